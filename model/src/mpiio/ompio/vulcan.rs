//! OMPIO's collective accesses (`fcoll_vulcan_file_*_all.c`). No collective closes them.
//!
//! The library exchanges data in cycles. Here one exchange comes first, and only the I/O is in cycles.

use std::collections::VecDeque;
use std::ops::Range;

use itertools::Itertools;

use super::fbtl::{independent, transfer, transfer_by_aio};
use crate::call::{Direction, Operator, SendMode};
use crate::engine::{IoResult, Rank, Value};
use crate::fs::{Extent, clip, overlay, size_of, span};
use crate::mpi::{Comm, Gathered, Message};
use crate::mpiio::romio::by_key;
use crate::mpiio::{File, group_leaders};

/// The tags of a collective read: what a rank wants, and its data.
const WISH: i32 = 1;
const ANSWER: i32 = 123;

/// `mca_common_ompio_forced_grouping`: the first rank of each group, which aggregates. Without
/// `cb_nodes` the library's cost model allows a group for every 8 ranks; the nodes stand in for it.
pub(super) fn aggregators(rank: &Rank, comm: &Comm, cb_nodes: Option<u64>) -> Vec<u32> {
    let size = comm.size();
    let nodes = comm.members().iter().map(|&member| rank.profile().node(member)).unique().count();
    group_leaders(size, cb_nodes.unwrap_or((nodes as u64).min((size / 8).into())))
}

/// The `individual` component for up to two ranks, else `vulcan`.
pub async fn collective(
    rank: &Rank,
    file: &mut File,
    direction: Direction,
    extents: &[Extent],
) -> IoResult<Vec<Extent>> {
    match direction {
        _ if file.comm.size() <= 2 => independent(rank, file, direction, extents).await,
        Direction::Write => write_all(rank, file, extents).await,
        Direction::Read => read_all(rank, file, extents).await,
    }
}

/// A piece of the file, and the rank that it belongs to.
type Piece = (u32, Range<u64>);

/// `ompi_fcoll_base_sort_iovec`. It is not stable, and its order of equal offsets shapes the system calls.
fn heap_sort(pieces: &mut [Piece]) {
    let sift = |heap: &mut [Piece], mut at: usize| loop {
        let larger = |best: usize, child: usize| {
            if heap[child].1.start > heap[best].1.start { child } else { best }
        };
        let largest = (2 * at + 1..heap.len().min(2 * at + 3)).fold(at, larger);
        if largest == at {
            break;
        }
        heap.swap(at, largest);
        at = largest;
    };
    (0..pieces.len() / 2).rev().for_each(|at| sift(pieces, at));
    for end in (1..pieces.len()).rev() {
        pieces.swap(0, end);
        sift(&mut pieces[..end], 0);
    }
}

/// An aggregator's entries in each cycle: the next `bytes` bytes of the pieces that `messages` list,
/// by offset, and joined where one starts as the one before ends.
fn cycles(messages: &[Message], bytes: u64) -> impl Iterator<Item = Vec<Range<u64>>> + use<> {
    let pieces = messages.iter().flat_map(|message| {
        let extents = message.value.items::<Extent>().iter().filter(|extent| extent.length > 0);
        extents.map(|extent| (message.source, extent.range()))
    });
    let mut left = VecDeque::from_iter(pieces);
    heap_sort(left.make_contiguous());
    std::iter::from_fn(move || {
        let (mut taken, mut room) = (Vec::new(), bytes);
        while let Some((owner, next)) = left.pop_front_if(|_| room > 0) {
            let cut = next.end.min(next.start + room);
            if cut < next.end {
                left.push_front((owner, cut..next.end));
            }
            room -= cut - next.start;
            taken.push((owner, next.start..cut));
        }
        taken.sort_by_key(|piece| piece.0);
        heap_sort(&mut taken);
        let join = |a: Range<u64>, b: Range<u64>| {
            if a.end == b.start { Ok(a.start..b.end) } else { Err((a, b)) }
        };
        (!taken.is_empty()).then(|| taken.into_iter().map(|piece| piece.1).coalesce(join).collect())
    })
}

fn message(data: Vec<Extent>) -> Message {
    Message::new(0, size_of(&data), Value::new(data))
}

/// Stripes of one size go round the aggregators, counted from offset 0. A rank with no data counts as one at 0.
async fn write_all(rank: &Rank, file: &mut File, extents: &[Extent]) -> IoResult<Vec<Extent>> {
    let (_frame, comm) = (rank.enter("mca_fcoll_vulcan_file_write_all"), file.comm.clone());
    let mine = Some(span(extents)).filter(|span| !span.is_empty()).unwrap_or_default();
    let start = rank.allreduce(&comm, Operator::Min, mine.start as i64).await as u64;
    let end = rank.allreduce(&comm, Operator::Max, mine.end as i64).await as u64;
    let count = file.aggregators().len() as u64;
    let stripe = (end - start).div_ceil(count);
    let locate = |offset| (offset / stripe % count, (offset / stripe + 1) * stripe);
    let requests = by_key(rank, extents, locate).await.into_iter();
    let requests =
        requests.map(|(index, pieces)| (file.aggregators()[index as usize], pieces)).collect_vec();
    rank.allreduce(&comm, Operator::Sum, 0).await;
    rank.allgather(&comm, Value::None).await;
    let sizes = Value::new(requests.iter().map(|(to, data)| (*to, size_of(data))).collect_vec());
    let all = Gathered::of(&rank.share(&comm, "Allgatherv", sizes).await).derive(|lists| {
        let sent = (0..).zip(lists).flat_map(|(from, list)| {
            list.items::<(u32, u64)>().iter().map(move |&(to, bytes)| (to, (from, bytes)))
        });
        let senders = sent.into_group_map();
        let most = senders.values().map(|all| all.iter().map(|sent| sent.1).sum::<u64>()).max();
        (senders, most.unwrap_or(0))
    });
    // Half the buffer is filled while the other half is written.
    let each = (file.hints.cb_buffer_size / 2).max(1);
    let (senders, count) = (all.0.get(&comm.rank()), all.1.div_ceil(each));
    rank.count_rounds(&comm, count);

    let mut slots = Vec::new();
    for &(from, _) in senders.into_iter().flatten() {
        slots.push(rank.irecv(&comm, from, 0).await);
    }
    for (to, pieces) in requests {
        slots.push(rank.isend(&comm, to, SendMode::Standard, message(pieces)).await);
    }
    let received = rank.waitall(slots).await;
    let data =
        received.iter().flat_map(|message| message.value.items::<Extent>()).cloned().collect_vec();
    let buffer = overlay(&data);
    for entries in cycles(&received, each) {
        if count > 2 {
            transfer_by_aio(rank, file, Direction::Write, &entries, &buffer).await?;
        } else {
            transfer(rank, file, Direction::Write, &entries, &buffer, true).await?;
        }
    }
    Ok(Vec::new())
}

/// Each group works by itself: its members tell their aggregator what they want, and it reads for them.
async fn read_all(rank: &Rank, file: &mut File, extents: &[Extent]) -> IoResult<Vec<Extent>> {
    let (_frame, comm) = (rank.enter("mca_fcoll_vulcan_file_read_all"), file.comm.clone());
    let next = file.aggregators().partition_point(|&leader| leader <= comm.rank());
    let group =
        file.aggregators()[next - 1]..file.aggregators().get(next).map_or(comm.size(), |&it| it);
    rank.count_rounds(&comm, 1);
    let answer = rank.irecv(&comm, group.start as i32, ANSWER).await;
    let wish = Message::new(WISH, 16 * extents.len() as u64, Value::new(extents.to_vec()));
    let mut slots = vec![answer, rank.isend(&comm, group.start, SendMode::Standard, wish).await];
    if comm.rank() == group.start {
        let mut wishes = Vec::new();
        for member in group {
            wishes.push(rank.irecv(&comm, member as i32, WISH).await);
        }
        let wishes = rank.waitall(wishes).await;
        let mut found = Vec::new();
        for entries in cycles(&wishes, file.hints.cb_buffer_size) {
            found.extend(transfer(rank, file, Direction::Read, &entries, &[], true).await?);
        }
        let buffer = overlay(&found);
        for wish in wishes {
            let pieces = wish.value.items::<Extent>().iter();
            let data = pieces.flat_map(|piece| clip(&buffer, piece.range())).collect_vec();
            let answer = Message::new(ANSWER, size_of(&data), Value::new(data));
            slots.push(rank.isend(&comm, wish.source, SendMode::Standard, answer).await);
        }
    }
    Ok(rank.waitall(slots).await[0].value.items().to_vec())
}
