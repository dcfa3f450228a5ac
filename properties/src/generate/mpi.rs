//! Communicators, collectives and messages. Each move completes without any buffering.

use itertools::Itertools;
use rankcheck_model::call::{
    ANY, Call, Datatype, Handle, Operator, Pattern, SendMode, Timing, args,
};
use strum::IntoEnumIterator;

use super::dice::Dice;
use super::script::{Group, Script};

/// The communicators of an episode, made from the current one.
pub(super) fn groups(script: &mut Script, dice: &Dice) -> Vec<Group> {
    let Group { comm, members } = script.group.clone();
    match dice.below(12) {
        0 => vec![Group { comm: script.all(Call::MPI_Comm_dup(args::Comm { comm })), members }],
        1 => vec![Group { comm: Handle::SELF, members: vec![dice.pick(members)] }],
        2 | 3 => {
            let colors = members.iter().map(|_| dice.pick([0, 0, 0, 1, 1, -1])).collect_vec();
            let keys = dice.order(members.len());
            let split = |m: usize| args::Split { comm, color: colors[m], key: keys[m] as i64 };
            let comm = script.each(|member| Call::MPI_Comm_split(split(member)));
            let part = |color| {
                let part = (0..members.len()).filter(|&member| colors[member] == color);
                Group {
                    comm,
                    members: part.sorted_by_key(|&m| keys[m]).map(|m| members[m]).collect(),
                }
            };
            [0, 1].map(part).into_iter().filter(|group| !group.members.is_empty()).collect()
        }
        4 if dice.one_in(2) => {
            let mut chosen = dice.order(members.len());
            chosen.truncate(1 + dice.below(members.len()));
            let a = args::Members { comm, members: chosen.iter().map(|&m| m as u32).collect() };
            let create = Call::MPI_Comm_create_group(a);
            let comm = script.some(|member| chosen.contains(&member).then(|| create.clone()));
            vec![Group { comm, members: chosen.into_iter().map(|m| members[m]).collect() }]
        }
        _ => vec![Group { comm, members }],
    }
}

/// One collective, or one exchange of messages.
pub(super) fn communicate(script: &mut Script, dice: &Dice) {
    match dice.below(8) {
        0 | 1 if script.size() > 1 => pair(script, dice),
        2 if script.size() > 1 => funnel(script, dice),
        3 => ring(script, dice),
        _ => collective(script, dice),
    }
}

/// The members that `owns` picks complete `requests`.
pub(super) fn complete(
    script: &mut Script,
    dice: &Dice,
    requests: &[Handle],
    owns: impl Fn(usize) -> bool,
) {
    let all = args::Requests { requests: requests.to_vec() };
    let wait = |&request| Call::MPI_Wait(args::Wait { request, status: false });
    let calls = match dice.below(8) {
        0 => vec![Call::MPI_Waitany(all.clone()), Call::MPI_Waitall(all)],
        1 => vec![Call::MPI_Test(args::Request { request: requests[0] }), Call::MPI_Waitall(all)],
        2 | 3 => vec![Call::MPI_Waitall(all)],
        _ => requests.iter().map(wait).collect(),
    };
    for call in calls {
        // Every rank's poll multiplies the schedules, so only the first two members poll.
        let polls = call.returns().is_some();
        script.some(|member| (owns(member) && (member < 2 || !polls)).then(|| call.clone()));
    }
}

fn datatype(dice: &Dice) -> Datatype {
    dice.pick([Datatype::Int, Datatype::Int, Datatype::Long, Datatype::Double])
}

fn collective(script: &mut Script, dice: &Dice) {
    use Pattern::*;
    let (size, pattern) = (script.size(), dice.pick(Pattern::iter()));
    let timing = dice.pick([Timing::Blocking, Timing::Nonblocking]);
    let mut a = args::Collective { comm: script.comm(), ..Default::default() };
    if pattern != Barrier {
        (a.count, a.datatype) = (dice.pick([0, 1, 1, 2, 3]), datatype(dice));
    }
    if matches!(pattern, Bcast | Gather | Gatherv | Scatter | Scatterv | Reduce) {
        a.root = dice.below(size) as u32;
    }
    if matches!(pattern, Reduce | Allreduce | Reduce_scatter | Reduce_scatter_block | Scan | Exscan)
    {
        a.op = dice.pick([Operator::Sum, Operator::Max, Operator::Min]);
    }
    if matches!(pattern, Bcast | Allreduce) && timing == Timing::Blocking && dice.one_in(2) {
        (a.count, a.datatype, a.value) = (1, Datatype::Int, Some(dice.within(0..=9) as i64));
    }
    // `counts[from][to]`. A call with one list takes the first row.
    let row = |_| (0..size).map(|_| dice.within(0..=2)).collect_vec();
    let counts = (0..size).map(row).collect_vec();
    let request = script.each(|member| {
        let (mut a, list) = (a.clone(), counts[0].clone());
        let is_root = a.root as usize == member;
        match pattern {
            Gatherv if is_root => (a.count, a.recvcounts) = (list[member], list),
            Scatterv if is_root => (a.count, a.sendcounts) = (list[member], list),
            Gatherv | Scatterv => a.count = list[member],
            Allgatherv => (a.count, a.recvcounts) = (list[member], list),
            Reduce_scatter => (a.count, a.recvcounts) = (1, list),
            Alltoallv | Alltoallw => {
                (a.count, a.sendcounts) = (1, counts[member].clone());
                a.recvcounts = counts.iter().map(|row| row[member]).collect();
            }
            _ => {}
        }
        Call::Collective((pattern, timing), a)
    });
    if timing == Timing::Nonblocking {
        if dice.one_in(3) {
            ring(script, dice);
        }
        complete(script, dice, &[request], |_| true);
    }
}

/// One message, in any mode and of a size that libraries buffer or do not.
fn pair(script: &mut Script, dice: &Dice) {
    let (order, comm, tag) = (dice.order(script.size()), script.comm(), script.tag());
    let (from, to) = (order[0], order[1]);
    let (count, datatype) = (dice.pick([0, 1, 2, 5000]), datatype(dice));
    let mode = dice.pick([SendMode::Standard, SendMode::Synchronous, SendMode::Buffered]);
    let timing = dice.pick([Timing::Blocking, Timing::Nonblocking]);
    let send = args::Send { dest: to as u32, tag, comm, count, datatype, value: 0 };
    let sent = script.only(from, Call::Send((mode, timing), send));

    // Messages of one sender do not overtake, so one wildcard at a time still finds this message.
    let (source, tag) = dice.pick([(from as i32, tag), (ANY, tag), (from as i32, ANY)]);
    let count = count + dice.within(0..=1);
    let recv = args::Recv { source, tag, comm, count, datatype, status: false };
    if dice.one_in(3) {
        script.only(to, Call::MPI_Probe(recv.clone()));
    }
    if dice.one_in(2) {
        script.only(to, Call::MPI_Recv(recv));
    } else {
        let received = script.only(to, Call::MPI_Irecv(recv));
        complete(script, dice, &[received], |member| member == to);
    }
    if timing == Timing::Nonblocking && dice.one_in(3) {
        script.only(from, Call::MPI_Request_free(args::Request { request: sent }));
        script.barrier();
    } else if timing == Timing::Nonblocking {
        complete(script, dice, &[sent], |member| member == from);
    }
}

/// One member takes a message from each of the others, in any order.
fn funnel(script: &mut Script, dice: &Dice) {
    let (to, comm, tag) = (dice.below(script.size()), script.comm(), script.tag());
    let send = args::Send { dest: to as u32, tag, comm, ..Default::default() };
    let send = Call::Send((SendMode::Standard, Timing::Blocking), send);
    script.some(|member| (member != to).then(|| send.clone()));
    for _ in 1..script.size() {
        script
            .only(to, Call::MPI_Recv(args::Recv { source: ANY, tag, comm, ..Default::default() }));
    }
}

/// Each member sends to the next.
fn ring(script: &mut Script, dice: &Dice) {
    let (size, comm, tag) = (script.size(), script.comm(), script.tag());
    let next = |member: usize| ((member + 1) % size) as u32;
    let previous = |member: usize| ((member + size - 1) % size) as i32;
    if dice.one_in(2) {
        let a = args::Sendrecv { comm, sendtag: tag, recvtag: tag, ..Default::default() };
        let a = |member| args::Sendrecv { dest: next(member), source: previous(member), ..a };
        script.some(|member| Some(Call::MPI_Sendrecv(a(member))));
        return;
    }
    let recv = |member| args::Recv { source: previous(member), tag, comm, ..Default::default() };
    let send = |member| args::Send { dest: next(member), tag, comm, ..Default::default() };
    let form = (SendMode::Standard, Timing::Nonblocking);
    let received = script.some(|member| Some(Call::MPI_Irecv(recv(member))));
    let sent = script.some(|member| Some(Call::Send(form, send(member))));
    complete(script, dice, &[received, sent], |_| true);
}
