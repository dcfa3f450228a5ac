//! File domains, and who asks which aggregator for what (`ad_aggregate.c`).

use std::ops::Range;

use crate::call::SendMode;
use crate::engine::{Rank, Value};
use crate::fs::Extent;
use crate::mpi::{Comm, Message};
use crate::mpiio::{File, MAX_PIECES, too_many_pieces};
use crate::profile::Version;

/// `ADIOI_Calc_file_domains`: one contiguous part of the accessed span for each aggregator.
pub struct FileDomains {
    span: Range<u64>,
    count: u64,
    size: u64,
    alignment: Option<u64>,
}

impl FileDomains {
    pub fn new(rank: &Rank, file: &File, span: Range<u64>, alignment: Option<u64>) -> Self {
        let (bytes, count) = (span.end.saturating_sub(span.start), file.aggregators().len() as u64);
        let size = rank.protocols().domains.size(bytes, count, &file.hints).max(1);
        Self { span, count, size, alignment }
    }

    /// Where domain `index` ends. With striping, that is the nearest stripe boundary.
    fn end(&self, index: u64) -> u64 {
        let even =
            self.span.start.saturating_add((index + 1).saturating_mul(self.size)).min(u64::MAX / 2);
        match self.alignment {
            _ if index + 1 == self.count => u64::MAX,
            Some(unit) => (even + unit / 2) / unit * unit,
            None => even,
        }
    }

    /// `ADIOI_Calc_aggregator`: the domain that holds `offset`, and its end.
    pub fn locate(&self, offset: u64) -> (u64, u64) {
        let (mut low, mut high) = (0, self.count - 1);
        while low < high {
            let middle = (low + high) / 2;
            (low, high) =
                if self.end(middle) <= offset { (middle + 1, high) } else { (low, middle) };
        }
        (low, self.end(low))
    }
}

/// Cuts `extents` where `locate` says that a key's bytes end, and groups the pieces by key, ascending.
pub async fn by_key(
    rank: &Rank,
    extents: &[Extent],
    locate: impl Fn(u64) -> (u64, u64),
) -> Vec<(u64, Vec<Extent>)> {
    let mut pieces = Vec::with_capacity(extents.len());
    for extent in extents {
        let mut at = extent.offset;
        while at < extent.end() {
            let (key, end) = locate(at);
            pieces.push((key, extent.clipped(&(at..end))));
            at = end;
            if pieces.len() > MAX_PIECES {
                return too_many_pieces(rank).await;
            }
        }
    }
    pieces.sort_by_key(|piece| piece.0);
    pieces
        .chunk_by(|a, b| a.0 == b.0)
        .map(|group| (group[0].0, group.iter().map(|piece| piece.1.clone()).collect()))
        .collect()
}

/// Who moves which bytes in one collective access, as one rank knows it.
pub struct Plan {
    mine: Vec<(u32, Value)>,
    others: Vec<(u32, Value)>,
}

fn pieces(lists: &[(u32, Value)]) -> impl Iterator<Item = (u32, &[Extent])> {
    lists.iter().map(|(member, pieces)| (*member, pieces.items()))
}

impl Plan {
    /// `ADIOI_Calc_my_req` and `ADIOI_Calc_others_req`. `locate` gives an index into `aggregators`.
    pub(super) async fn new(
        rank: &Rank,
        comm: &Comm,
        aggregators: &[u32],
        extents: &[Extent],
        locate: impl Fn(u64) -> (u64, u64),
    ) -> Self {
        let mine = by_key(rank, extents, locate).await.into_iter();
        let mut mine: Vec<_> =
            mine.map(|(index, pieces)| (aggregators[index as usize], Value::new(pieces))).collect();
        mine.sort_by_key(|request| request.0);

        let _frame = rank.enter("ADIOI_Calc_others_req");
        let askers = rank
            .alltoall(comm, pieces(&mine).map(|(to, pieces)| (to, pieces.len() as u64)).collect())
            .await;
        // Before 3.3 the offsets and the lengths went in a message each.
        let parts = if rank.profile().romio < Version(3, 3, 0) { 2 } else { 1 };
        let tags = |peer: u32| (0..parts).map(move |part| (comm.rank() + peer + part) as i32);
        let mut slots = Vec::with_capacity(askers.len() + mine.len());
        for &(from, _) in &askers {
            for tag in tags(from) {
                slots.push(rank.irecv(comm, from as i32, tag).await);
            }
        }
        for (to, list) in &mine {
            let bytes = u64::from(16 / parts) * list.items::<Extent>().len() as u64;
            for tag in tags(*to) {
                let message = Message::new(tag, bytes, list.clone());
                slots.push(rank.isend(comm, *to, SendMode::Standard, message).await);
            }
        }
        let lists = rank.waitall(slots).await.into_iter().step_by(parts as usize);
        let others = lists.take(askers.len()).map(|list| (list.source, list.value)).collect();
        Self { mine, others }
    }

    /// `my_req`: this rank's pieces for each aggregator that has some, in rank order.
    pub fn my_requests(&self) -> impl Iterator<Item = (u32, &[Extent])> {
        pieces(&self.mine)
    }

    /// `others_req`: each rank's pieces in this aggregator's domain, in rank order.
    /// Only their places may be used: the data has yet to be sent.
    pub fn others_requests(&self) -> impl Iterator<Item = (u32, &[Extent])> {
        pieces(&self.others)
    }

    /// From the first byte that this aggregator is asked for to the last.
    pub fn asked_span(&self) -> Range<u64> {
        let spans = self.others_requests().map(|(_, pieces)| crate::fs::span(pieces));
        spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
    }
}

/// Each round's peers and their pieces, for the rounds that have any.
pub(super) type Schedule = std::collections::BTreeMap<u64, Vec<(u32, Vec<Extent>)>>;

/// Sorts `requests` into rounds. `locate` gives a byte's round, and where that round's window ends.
pub(super) async fn schedule<'a>(
    rank: &Rank,
    requests: impl Iterator<Item = (u32, &'a [Extent])>,
    locate: impl Fn(u64) -> (u64, u64),
) -> Schedule {
    let mut rounds = Schedule::new();
    for (peer, pieces) in requests {
        for (round, pieces) in by_key(rank, pieces, &locate).await {
            rounds.entry(round).or_default().push((peer, pieces));
        }
    }
    rounds
}
