//! The arguments of a collective operation. The model has one datatype where MPI has two.

use std::ops::Range;

use rankcheck_model::call::{Call, Datatype, Operator, Pattern, Timing, args};

use super::mpi::{Comm, datatype};
use crate::recording::Fields;
use crate::recording::format::Key;

fn operator(number: i64) -> Operator {
    use Operator::*;
    const LISTED: [Operator; 13] =
        [Other, Max, Min, Sum, Prod, Land, Band, Lor, Bor, Lxor, Bxor, Minloc, Maxloc];
    LISTED.get(number as usize).copied().unwrap_or(Other)
}

/// The type of all data that a call sends and receives; packed bytes if there are several.
pub(super) fn common_type(fields: Fields) -> Datatype {
    let moves =
        |keys: [Key; 2]| keys.into_iter().any(|key| fields.list(key).any(|bytes| bytes != 0));
    let sides = [
        ([Key::Bytes, Key::SentEach], Key::Element),
        ([Key::Room, Key::ReceivedEach], Key::RoomElement),
    ];
    let used =
        sides.map(|(sizes, key)| moves(sizes).then(|| datatype(fields.int(key), Datatype::Packed)));
    match used {
        [Some(sent), Some(received)] if sent != received => Datatype::Packed,
        [sent, received] => sent.or(received).unwrap_or_default(),
    }
}

/// On an intercommunicator: an exchange that says whose data each member waits for.
fn across(root: i64, pattern: Pattern, comm: &Comm, remote: &Range<usize>) -> args::Collective {
    // `MPI_ROOT` is -3 or -4, and `MPI_PROC_NULL` -1 or -2.
    let partners = match root {
        ..=-3 => remote.clone(),
        -2..0 => 0..0,
        _ => comm.peer(root) as usize..(comm.peer(root) as usize).saturating_add(1),
    };
    let (sends_to, receives_from) = match (pattern, root < 0) {
        (Pattern::Bcast | Pattern::Scatter | Pattern::Scatterv, true)
        | (Pattern::Gather | Pattern::Gatherv | Pattern::Reduce, false) => (partners, 0..0),
        (Pattern::Bcast | Pattern::Scatter | Pattern::Scatterv, false)
        | (Pattern::Gather | Pattern::Gatherv | Pattern::Reduce, true) => (0..0, partners),
        _ => (remote.clone(), remote.clone()),
    };
    let [sendcounts, recvcounts] = [sends_to, receives_from]
        .map(|peers| (0..comm.members.len()).map(|peer| peers.contains(&peer).into()).collect());
    args::Collective { comm: comm.handle, sendcounts, recvcounts, ..Default::default() }
}

pub(super) fn call(
    fields: Fields,
    form @ (pattern, timing): (Pattern, Timing),
    comm: &Comm,
) -> Call {
    match &comm.remote {
        Some(remote) => Call::Collective(
            (Pattern::Alltoallv, timing),
            across(fields.int(Key::Root), pattern, comm, remote),
        ),
        None => Call::Collective(form, arguments(fields, pattern, comm)),
    }
}

fn arguments(fields: Fields, pattern: Pattern, comm: &Comm) -> args::Collective {
    if pattern == Pattern::Barrier {
        return args::Collective { comm: comm.handle, ..args::Collective::default() };
    }
    let datatype = common_type(fields);
    let elements = |bytes: i64| bytes.max(0) as u64 / datatype.size();
    let [mut sendcounts, recvcounts] = [Key::SentEach, Key::ReceivedEach]
        .map(|key| fields.list(key).map(elements).collect::<Vec<_>>());
    // With `MPI_IN_PLACE`, the one side that is given stands for both.
    if matches!(pattern, Pattern::Alltoallv | Pattern::Alltoallw) && sendcounts.is_empty() {
        sendcounts = recvcounts.clone();
    }
    let sides =
        if pattern == Pattern::Gather { [Key::Room, Key::Bytes] } else { [Key::Bytes, Key::Room] };
    let own = recvcounts.get(comm.me).or(sendcounts.get(comm.me)).copied();
    args::Collective {
        comm: comm.handle,
        root: fields.int(Key::Root) as u32,
        op: fields.get(Key::Operator).map(operator).unwrap_or_default(),
        count: sides.into_iter().find_map(|key| fields.get(key)).map(elements).or(own).unwrap_or(0),
        datatype,
        sendcounts,
        recvcounts,
        value: None,
    }
}
