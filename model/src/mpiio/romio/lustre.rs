//! The Lustre driver's collective write (`ad_lustre_wrcoll.c`, `ad_lustre_aggregate.c`).
//!
//! Stripes go round the aggregators, and a round covers one stripe of each. There is no collective
//! inside a round: both sides work out the sizes, so ranks drift apart.

use itertools::Itertools;

use super::domains::{Plan, schedule};
use super::independent::{read_contig, write_contig};
use super::old;
use super::two_phase::{Survey, exchange_data, fill_buffer};
use crate::call::{Operator, SendMode};
use crate::engine::{IoResult, Rank, Value};
use crate::fs::{Extent, Label, size_of};
use crate::mpiio::{File, FileType, Switch};
use crate::profile::Defect;
use crate::report::Owner;

/// `ADIOI_LUSTRE_Get_striping_info`: the stripe size, and how many aggregators are used.
async fn striping(rank: &Rank, file: &File) -> (u64, u64) {
    let Some((size, count)) = file.striping else {
        let _frame = rank.enter("ADIOI_LUSTRE_Get_striping_info");
        let error = rank
            .error("division by zero: this rank has never learnt the file's striping")
            .owner(Owner::MpiLibrary);
        return rank
            .crash(error.help("update the MPI library, or do not set romio_no_indep_rw"))
            .await;
    };
    let (count, nodes) = (u64::from(count), file.aggregators().len() as u64);
    let used = if nodes >= count {
        count * (nodes / count).min(file.hints.lustre_co_ratio)
    } else {
        (1..=nodes).rfind(|used| count % used == 0).unwrap_or(1)
    };
    (size, used)
}

/// The first half of `ADIOI_LUSTRE_WriteStridedColl`. `None` if the ranks do better on their own.
pub(super) async fn plan(rank: &Rank, file: &File, extents: &[Extent]) -> Option<Plan> {
    if file.hints.cb_write == Switch::Disable {
        return None;
    }
    // `ROMIO_TUNEGATHER`, which is on by default.
    let survey = if old::is_untuned(rank, file) {
        Survey::gather(rank, file, extents).await
    } else {
        // It takes the maximum with the others' zeros, so an empty access at 0 ends at 0.
        let (start, end) = Survey::offsets(file, extents).pair();
        Survey::of(&rank.share(&file.comm, "Allreduce", Value::Pair(start, end.max(0))).await)
    };
    if !survey.interleaved {
        // `ADIOI_LUSTRE_Docollect`: only large pieces, and only on request, go their own way.
        let bytes = rank.allreduce(&file.comm, Operator::Sum, size_of(extents) as i64).await as u64;
        // An empty access counts as a piece, if its view is contiguous.
        let counts = |piece: &&Extent| piece.length > 0 || file.file_type == FileType::Contiguous;
        let pieces = extents.iter().filter(counts).count() as i64;
        let pieces = rank.allreduce(&file.comm, Operator::Sum, pieces).await as u64;
        let threshold = file.hints.lustre_coll_threshold;
        if file.hints.cb_write == Switch::Automatic
            && threshold > 0
            && bytes.checked_div(pieces).unwrap_or(0) > threshold
        {
            return None;
        }
    }
    let (stripe, used) = striping(rank, file).await;
    Some(
        Plan::new(rank, &file.comm, file.aggregators(), extents, |offset| {
            (offset / stripe % used, (offset / stripe + 1) * stripe)
        })
        .await,
    )
}

/// `ADIOI_LUSTRE_Exch_and_write`. Rounds are numbered over the whole span of the call, empty ones too.
pub(super) async fn exchange_and_write(rank: &Rank, file: &mut File, plan: &Plan) -> IoResult<()> {
    let _frame = rank.enter("ADIOI_LUSTRE_Exch_and_write");
    let (comm, asked, (stripe, used)) =
        (file.comm.clone(), plan.asked_span(), striping(rank, file).await);
    let end = rank.allreduce(&comm, Operator::Max, asked.end as i64).await as u64;
    let start = rank
        .allreduce(
            &comm,
            Operator::Min,
            if asked.is_empty() { i64::MAX } else { asked.start as i64 },
        )
        .await as u64;
    let (origin, step) = (start - start % stripe, stripe * used);
    rank.count_rounds(&comm, end.saturating_sub(origin).div_ceil(step));

    let locate =
        |offset: u64| (offset.saturating_sub(origin) / step, (offset / stripe + 1) * stripe);
    let mut incoming = schedule(rank, plan.others_requests(), locate).await;
    let mut outgoing = schedule(rank, plan.my_requests(), locate).await;
    let mode = if rank.has(Defect::RomioUnboundedSends) {
        SendMode::Buffered
    } else {
        SendMode::Synchronous
    };
    for round in incoming.keys().merge(outgoing.keys()).dedup().copied().collect_vec() {
        let (incoming, outgoing) = (
            incoming.remove(&round).unwrap_or_default(),
            outgoing.remove(&round).unwrap_or_default(),
        );
        let pieces = incoming
            .iter()
            .flat_map(|(_, pieces)| pieces)
            .map(|piece| piece.offset..piece.end())
            .sorted_by_key(|piece| piece.start)
            .collect_vec();
        let window =
            pieces.first().map_or(0..0, |first| first.start..locate(first.start).1.min(asked.end));

        let exchange = rank.enter("ADIOI_LUSTRE_W_Exchange_data");
        // A hole at the window's end shows only in the byte count, which overlapping pieces inflate.
        let bytes: u64 = pieces.iter().map(|piece| piece.end - piece.start).sum();
        let hole = pieces.iter().tuple_windows().any(|(a, b)| a.end < b.start)
            || bytes < window.end - window.start;
        let sieving = file.hints.lustre_ds_in_coll != Switch::Disable;
        let read = if hole && sieving {
            Some(Box::pin(read_contig(rank, file, window.clone())).await?)
        } else {
            None
        };
        let received = exchange_data(rank, file, round, &incoming, outgoing, mode).await?;
        drop(exchange);

        if !window.is_empty() {
            let mut buffer = fill_buffer(window, read, &received);
            buffer.retain(|extent| !hole || sieving || extent.label != Label::Garbage);
            for run in buffer.chunk_by(|a, b| a.end() == b.offset) {
                Box::pin(write_contig(rank, file, run)).await?;
            }
        }
    }
    Ok(())
}
