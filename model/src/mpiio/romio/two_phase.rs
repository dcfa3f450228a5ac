//! Two-phase I/O of the generic driver (`ad_write_coll.c`, `ad_read_coll.c`).

use std::collections::VecDeque;
use std::ops::Range;

use itertools::Itertools;

use super::control::result_of;
use super::domains::{FileDomains, Plan, Schedule, schedule};
use super::independent::{fall_back, read_contig, write_contig};
use super::{forks, lustre, old};
use crate::call::{Direction, Operator, SendMode};
use crate::engine::{IoResult, Rank, Value};
use crate::fs::{Extent, Label, clip, overlay, size_of, span};
use crate::mpi::{Comm, Gathered, Message};
use crate::mpiio::{File, FileType, Switch};
use crate::profile::{Defect, Driver, Fork};
use crate::report::Owner;

/// What every rank learns from everyone's first and last offset.
pub(super) struct Survey {
    pub span: Range<u64>,
    pub interleaved: bool,
}

impl Survey {
    /// Only neighbours in rank order are compared, and an overlap of one byte does not count.
    pub fn of(offsets: &Value) -> std::sync::Arc<Self> {
        Gathered::of(offsets).derive(|offsets| {
            let accesses = || offsets.iter().map(Value::pair);
            let interleaved = accesses()
                .tuple_windows()
                .any(|((_, before), (start, end))| start < before && start <= end);
            let (first, last) =
                accesses().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
            Self { span: first as u64..(last + 1) as u64, interleaved }
        })
    }

    /// One `MPI_Allgather` of the first offsets, and one of the last.
    pub async fn gather(rank: &Rank, file: &File, extents: &[Extent]) -> std::sync::Arc<Self> {
        rank.allgather(&file.comm, Value::None).await;
        Self::of(&rank.allgather(&file.comm, Self::offsets(file, extents)).await)
    }

    /// This rank's first and last offset. An empty access ends just before it starts, or through
    /// a strided view at 0.
    pub fn offsets(file: &File, extents: &[Extent]) -> Value {
        let Range { start, end } = span(extents);
        let end = if start == end && file.file_type == FileType::Strided { 1 } else { end };
        Value::Pair(start as i64, end as i64 - 1)
    }
}

/// The first half of both directions. `None` if the ranks do better on their own.
async fn plan(rank: &Rank, file: &File, hint: Switch, extents: &[Extent]) -> Option<Plan> {
    if hint == Switch::Disable {
        return None;
    }
    let survey = Survey::gather(rank, file, extents).await;
    if !survey.interleaved && hint == Switch::Automatic {
        return None;
    }
    // The Lustre driver's open replaces the hint by the file's own stripe size.
    let stripe = file.lustre_stripe().or(file.hints.striping_unit);
    let domains = FileDomains::new(rank, file, survey.span.clone(), stripe);
    Some(
        Plan::new(rank, &file.comm, file.aggregators(), extents, |offset| domains.locate(offset))
            .await,
    )
}

/// `ADIOI_GEN_WriteStridedColl`, or the Lustre driver's.
pub async fn write_all(rank: &Rank, file: &mut File, extents: &[Extent]) -> IoResult<()> {
    let lustre = file.driver == Driver::Lustre;
    let _frame = rank.enter(if lustre {
        "ADIOI_LUSTRE_WriteStridedColl"
    } else {
        "ADIOI_GEN_WriteStridedColl"
    });
    let plan = if lustre {
        lustre::plan(rank, file, extents).await
    } else {
        plan(rank, file, file.hints.cb_write, extents).await
    };
    match plan {
        Some(plan) => rank.protocols().exchange.write(rank, file, &plan).await,
        None => Box::pin(fall_back(rank, file, Direction::Write, extents)).await.map(drop),
    }
}

/// The collective that closes a two-phase write. It shares errors, and it keeps the ranks' later
/// writes out of the aggregators' read-modify-write, which takes no lock.
pub async fn share_result(rank: &Rank, file: &File, mine: IoResult<()>) -> IoResult<()> {
    if let [only] = file.aggregators() {
        return result_of(rank, &file.comm, *only, mine).await;
    }
    match rank.allreduce(&file.comm, Operator::Max, mine.is_err().into()).await {
        0 => Ok(()),
        _ => mine.and(Err(rank.error("the write fails on another rank").echo())),
    }
}

/// An aggregator's windows, and the rounds that all ranks run.
struct Rounds {
    asked: Range<u64>,
    buffer: u64,
    mine: Schedule,
    /// The most that any aggregator needs, and which of them move any data.
    all: std::sync::Arc<(u64, Vec<u64>)>,
}

impl Rounds {
    async fn agree(rank: &Rank, file: &File, plan: &Plan) -> Self {
        let (asked, buffer) = (plan.asked_span(), file.hints.cb_buffer_size);
        let round_of = |offset| (offset - asked.start) / buffer;
        let mine = schedule(rank, plan.others_requests(), |offset| {
            (round_of(offset), asked.start + (round_of(offset) + 1) * buffer)
        })
        .await;
        // The real Allreduce carries only the count. The list lets a run of empty rounds take one step.
        let busy = if mine.is_empty() {
            Value::None
        } else {
            Value::new(mine.keys().copied().collect_vec())
        };
        let all = Gathered::of(&rank.share(&file.comm, "Allreduce", busy).await).derive(|lists| {
            let busy = lists
                .iter()
                .flat_map(Value::items::<u64>)
                .copied()
                .sorted_unstable()
                .dedup()
                .collect_vec();
            (busy.last().map_or(0, |last| last + 1), busy)
        });
        rank.count_rounds(&file.comm, all.0);
        Self { asked, buffer, mine, all }
    }

    fn window(&self, round: u64) -> Range<u64> {
        let start = self.asked.start.saturating_add(round.saturating_mul(self.buffer));
        start..self.asked.end.min(start.saturating_add(self.buffer))
    }

    /// Each busy round, with the number of empty ones that follow it.
    fn busy(&self) -> impl Iterator<Item = (u64, u64)> {
        self.all
            .1
            .iter()
            .chain([&self.all.0])
            .tuple_windows()
            .map(|(round, next)| (*round, next - round - 1))
    }

    fn pieces(&self, round: u64) -> &[(u32, Vec<Extent>)] {
        self.mine.get(&round).map_or(&[], Vec::as_slice)
    }

    /// Aggregators say how many bytes they move for whom in `round`.
    fn announce(
        &self,
        rank: &Rank,
        comm: &Comm,
        round: u64,
    ) -> impl Future<Output = Vec<(u32, u64)>> {
        rank.alltoall(
            comm,
            self.pieces(round).iter().map(|(peer, pieces)| (*peer, size_of(pieces))).collect(),
        )
    }
}

/// An aggregator puts `window` in its buffer.
async fn use_buffer(rank: &Rank, file: &File, window: &Range<u64>) {
    let (bytes, room) = (window.end - window.start, file.io_buf_size);
    if bytes > room && rank.has(Defect::RomioBufferNotRegrown) {
        let error = rank
            .error(format!("heap overflow: {bytes} bytes go into the collective buffer, which has had {room} since the open"))
            .owner(Owner::MpiLibrary)
            .undefined();
        rank.crash::<()>(
            error.help("give cb_buffer_size to MPI_File_open, and do not raise it later"),
        )
        .await;
    }
}

/// The tag of a round's data. Messages keep their order, so one tag does for all.
fn data_tag(rank: &Rank, comm: &Comm, peer: u32, round: u64) -> i32 {
    let growing = old::data_tag(comm.rank(), peer, round);
    match rank.profile().fork {
        _ if rank.has(Defect::RomioTagOverflow) => growing,
        Fork::Intel => growing.rem_euclid(rank.profile().tag_ub),
        _ => 0,
    }
}

/// Takes the first `bytes` of `unsent`.
fn take(unsent: &mut VecDeque<Extent>, mut bytes: u64) -> Vec<Extent> {
    let mut taken = Vec::new();
    while let Some(next) = unsent.pop_front_if(|_| bytes > 0) {
        let cut = next.offset + bytes.min(next.length);
        if cut < next.end() {
            unsent.push_front(next.clipped(&(cut..u64::MAX)));
        }
        bytes -= cut - next.offset;
        taken.push(next.clipped(&(0..cut)));
    }
    taken
}

/// The messages of one round of a write. In atomic mode an aggregator receives one rank's data at
/// a time, so that the highest rank wins an overlap.
pub(super) async fn exchange_data(
    rank: &Rank,
    file: &File,
    round: u64,
    incoming: &[(u32, Vec<Extent>)],
    outgoing: Vec<(u32, Vec<Extent>)>,
    mode: SendMode,
) -> IoResult<Vec<Message>> {
    let (comm, tag) = (&file.comm, |peer| data_tag(rank, &file.comm, peer, round));
    let (posted, blocking) = incoming.split_at(if file.atomic { 0 } else { incoming.len() });
    let mut slots = Vec::with_capacity(posted.len() + outgoing.len());
    for &(from, _) in posted {
        slots.push(rank.irecv(comm, from as i32, tag(from)).await);
    }
    for (to, data) in outgoing {
        let message = Message::new(tag(to), size_of(&data), Value::new(data));
        slots.push(rank.isend(comm, to, mode, message).await);
    }
    let mut received = Vec::new();
    for &(from, _) in blocking {
        received.push(rank.recv(comm, from as i32, tag(from)).await?);
    }
    received.extend(rank.waitall(slots).await);
    Ok(received)
}

/// The collective buffer after the received pieces are copied into it, in rank order.
pub(super) fn fill_buffer(
    window: Range<u64>,
    read: Option<Vec<Extent>>,
    received: &[Message],
) -> Vec<Extent> {
    let mut layers = read.unwrap_or_else(|| vec![Extent::new(window.clone(), Label::Garbage)]);
    layers.extend(received.iter().flat_map(|message| clip(message.value.items(), window.clone())));
    overlay(&layers)
}

/// Whether `pieces` leave a hole at the front, in the middle or at the end of `window`.
fn has_hole(window: &Range<u64>, pieces: &[(u32, Vec<Extent>)]) -> bool {
    let ranges = pieces
        .iter()
        .flat_map(|(_, pieces)| pieces)
        .map(|piece| (piece.offset, piece.end()))
        .sorted_unstable();
    ranges.fold(
        window.start,
        |covered, (start, end)| if start <= covered { covered.max(end) } else { covered },
    ) < window.end
}

/// `ADIOI_Exch_and_write`, or the Lustre driver's. Every rank runs the largest round count of any
/// aggregator. An aggregator whose I/O fails returns at once.
pub async fn exchange_and_write(rank: &Rank, file: &mut File, plan: &Plan) -> IoResult<()> {
    if file.driver == Driver::Lustre {
        return lustre::exchange_and_write(rank, file, plan).await;
    }
    let _frame = rank.enter("ADIOI_Exch_and_write");
    let (rounds, comm) = (Rounds::agree(rank, file, plan).await, file.comm.clone());
    let mut unsent =
        plan.my_requests().map(|(to, pieces)| (to, VecDeque::from(pieces.to_vec()))).collect_vec();
    for (round, empty) in rounds.busy() {
        let (window, incoming) = (rounds.window(round), rounds.pieces(round));
        let exchange = rank.enter("ADIOI_W_Exchange_data");
        let wanted = rounds.announce(rank, &comm, round).await;
        if !incoming.is_empty() {
            Box::pin(use_buffer(rank, file, &window)).await;
            Box::pin(forks::test_requests(rank, file)).await;
        }
        let read = if !incoming.is_empty() && has_hole(&window, incoming) {
            Some(Box::pin(read_contig(rank, file, window.clone())).await?)
        } else {
            None
        };
        let outgoing = wanted.into_iter().map(|(to, bytes)| {
            let list = unsent.binary_search_by_key(&to, |list| list.0);
            (to, list.map(|at| take(&mut unsent[at].1, bytes)).unwrap_or_default())
        });
        let received =
            exchange_data(rank, file, round, incoming, outgoing.collect(), SendMode::Standard)
                .await?;
        drop(exchange);
        if !incoming.is_empty() {
            Box::pin(write_contig(rank, file, &fill_buffer(window, read, &received))).await?;
        }
        rank.repeat_collective(&comm, empty);
    }
    Ok(())
}

/// `ADIOI_GEN_ReadStridedColl` and `ADIOI_Read_and_exch`. No collective closes it, so errors are not shared.
pub async fn read_all(rank: &Rank, file: &mut File, extents: &[Extent]) -> IoResult<Vec<Extent>> {
    let _frame = rank.enter("ADIOI_GEN_ReadStridedColl");
    let plan = plan(rank, file, file.hints.cb_read, extents).await;
    file.counted = plan.is_some() && rank.profile().romio >= crate::profile::Version(5, 0, 0);
    let Some(plan) = plan else {
        return Box::pin(fall_back(rank, file, Direction::Read, extents)).await;
    };
    let _frame = rank.enter("ADIOI_Read_and_exch");
    let (rounds, comm) = (Rounds::agree(rank, file, &plan).await, file.comm.clone());
    let mut found = Vec::new();
    for (round, empty) in rounds.busy() {
        let outgoing = rounds.pieces(round);
        let buffer = if outgoing.is_empty() {
            Vec::new()
        } else {
            Box::pin(use_buffer(rank, file, &rounds.window(round))).await;
            Box::pin(read_contig(rank, file, rounds.window(round))).await?
        };
        let _frame = rank.enter("ADIOI_R_Exchange_data");
        let (mut receives, mut sends) = (Vec::new(), Vec::new());
        for (from, _) in rounds.announce(rank, &comm, round).await {
            receives.push(rank.irecv(&comm, from as i32, data_tag(rank, &comm, from, round)).await);
        }
        for (to, pieces) in outgoing {
            let data = pieces.iter().flat_map(|piece| clip(&buffer, piece.range())).collect_vec();
            sends.push(
                rank.isend(
                    &comm,
                    *to,
                    SendMode::Standard,
                    Message::new(
                        data_tag(rank, &comm, *to, round),
                        size_of(pieces),
                        Value::new(data),
                    ),
                )
                .await,
            );
        }
        found.extend(
            rank.waitall(receives)
                .await
                .iter()
                .flat_map(|message| message.value.items::<Extent>())
                .cloned(),
        );
        rank.waitall(sends).await;
        rank.repeat_collective(&comm, empty);
    }
    Ok(overlay(&found))
}
