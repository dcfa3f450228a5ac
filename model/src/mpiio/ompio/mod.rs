//! OMPIO, Open MPI's default (`common_ompio_file_*.c`, `io_ompio_file_open.c`).
//!
//! It compares arguments by broadcast, so it hangs where ROMIO returns an error. Before 5.0 it does
//! not enforce atomic mode.

mod fbtl;
mod vulcan;

use itertools::Itertools;

pub(super) use self::fbtl::{independent, nonblocking};
pub(super) use self::vulcan::collective;
use super::file::Aggregators;
use super::romio::{result_of, same_as_rank_0};
use super::view::View;
use super::{File, Hints, Opening, too_many_pieces};
use crate::call::{Amode, Direction, Operator};
use crate::engine::{IoResult, Rank, Tier, Value};
use crate::fs::{Label, Purpose};
use crate::mpi::{Comm, Gathered};
use crate::profile::{Defect, Driver};
use crate::report::Owner;

/// `mca_common_ompio_file_open`. It does not strip a prefix from the path.
pub async fn open(rank: &Rank, user_comm: &Comm, opening: Opening<'_>) -> IoResult<File> {
    let _frame = rank.enter("mca_common_ompio_file_open");
    let Opening { path, mode, .. } = opening;

    mode.check(rank)?;
    let comm = rank.comm_dup(user_comm, Tier::MpiIo).await;
    let opened = async {
        let first =
            if comm.rank() == 0 { Some(rank.open(path, mode.creating()).await) } else { None };
        result_of(rank, &comm, 0, first.clone().transpose().map(drop)).await?;
        let descriptor = match first {
            Some(descriptor) => descriptor?,
            None => rank.open(path, mode.opening()).await?,
        };
        // The shared pointer's component names its memory and waits for it. The list of aggregators rides along.
        let mut hints = Hints { cb_buffer_size: 32 << 20, ..Hints::default() };
        hints.update(rank.profile(), opening.hints, true, Driver::Ufs);
        let leaders = || Value::new(vulcan::aggregators(rank, &comm, hints.cb_nodes));
        let aggregators =
            rank.bcast(&comm, 0, if comm.rank() == 0 { leaders() } else { Value::None }).await;
        rank.barrier(&comm).await;
        rank.barrier(&comm).await;
        let mut file = File::new(
            comm.clone(),
            user_comm.tier,
            path.clone(),
            descriptor.file,
            mode,
            Driver::Ufs,
            hints,
            Aggregators(aggregators),
        );
        file.descriptor = Some(descriptor);
        rank.allreduce(&comm, Operator::Sum, 0).await;
        Ok(file)
    };
    let opened = opened.await;
    if opened.is_err() {
        // The handle's destructor closes the file.
        rank.barrier(&comm).await;
        rank.comm_free(&comm);
    }
    opened
}

/// `mca_common_ompio_file_close`. Every rank deletes, and no barrier follows.
pub async fn close(rank: &Rank, file: &mut File) -> IoResult<()> {
    let _frame = rank.enter("mca_common_ompio_file_close");
    rank.barrier(&file.comm).await;
    rank.barrier(&file.comm).await;
    file.close_pointer_file(rank).await;
    file.descriptor(rank).await?.close(rank).await;
    if file.mode.has(Amode::DeleteOnClose) {
        rank.discard(&file.path).await;
    }
    Ok(())
}

/// `mca_io_ompio_file_set_view`: the mean piece size, then the shared pointer goes back to 0.
pub async fn set_view(rank: &Rank, file: &mut File, current: bool) -> IoResult<Option<u64>> {
    let mut position = None;
    if current {
        position = Some(Box::pin(file.advance_shared(rank, 0, Purpose::Plain)).await?);
    }
    let pointer_used =
        rank.allreduce(&file.comm, Operator::Sum, file.pointer_file.is_some().into()).await > 0;
    let reset = if pointer_used && file.comm.rank() == 0 {
        Box::pin(file.set_shared(rank, 0)).await
    } else {
        Ok(())
    };
    file.barrier_after_view(rank).await;
    reset.map(|()| position)
}

/// `mca_fs_base_file_set_size`: every rank truncates.
async fn truncate(rank: &Rank, file: &mut File, size: u64) -> IoResult<()> {
    let truncated = file.descriptor(rank).await?.truncate(rank, size).await;
    result_of(rank, &file.comm, 0, truncated).await
}

/// `mca_io_ompio_file_set_size`. A rank whose size differs from rank 0's leaves the others waiting.
pub async fn set_size(rank: &Rank, file: &mut File, size: u64) -> IoResult<()> {
    let _frame = rank.enter("mca_io_ompio_file_set_size");
    same_as_rank_0(rank, &file.comm, size as i64, "size").await?;
    truncate(rank, file, size).await?;
    if !rank.has(Defect::OmpioResizeWithoutBarrier) {
        rank.barrier(&file.comm).await;
    }
    Ok(())
}

/// `mca_io_ompio_file_preallocate`. Each rank goes by the size that it sees itself, while rank 0
/// may be writing, and no barrier keeps a later write from a slow rank's truncation.
pub async fn preallocate(
    rank: &Rank,
    file: &mut File,
    size: u64,
    view: &View,
    position: u64,
) -> IoResult<()> {
    let _frame = rank.enter("mca_io_ompio_file_preallocate");
    same_as_rank_0(rank, &file.comm, size as i64, "size").await?;
    let present = file.descriptor(rank).await?.size(rank).await?;
    if present > size {
        return Ok(());
    }
    let mut written = Ok(());
    if file.comm.rank() == 0 {
        written = rewrite_and_extend(rank, file, [present, size], view, position).await;
    }
    let written = result_of(rank, &file.comm, 0, written).await;
    if size > present {
        _ = truncate(rank, file, size).await;
    }
    written
}

/// Rank 0 means to write back the old data, and then zeros. It goes through its view and its file
/// pointer, so the copy lands behind what it has read.
async fn rewrite_and_extend(
    rank: &Rank,
    file: &mut File,
    [present, size]: [u64; 2],
    view: &View,
    position: u64,
) -> IoResult<()> {
    let mut at = position.saturating_mul(view.etype);
    for (direction, bytes, label) in [
        (Direction::Read, present, Label::HOLE),
        (Direction::Write, present, Label::Digest(0)),
        (Direction::Write, size - present, Label::HOLE),
    ] {
        if bytes > 0 {
            file.check_direction(rank, direction).map_err(|error| {
                error.owner(Owner::MpiLibrary).help(
                    "OMPIO reads the old data to preallocate: open the file with MPI_MODE_RDWR",
                )
            })?;
        }
        let Some(mut extents) = view.place(at, bytes) else { return too_many_pieces(rank).await };
        extents.iter_mut().for_each(|extent| extent.label = label.clone());
        independent(rank, file, direction, &extents).await?;
        at = at.saturating_add(bytes);
    }
    Ok(())
}

/// `mca_io_ompio_file_sync`.
pub async fn sync(rank: &Rank, file: &mut File) -> IoResult<()> {
    rank.barrier(&file.comm).await;
    file.descriptor(rank).await?.sync(rank).await
}

/// `mca_sharedfp_sm_write_ordered`: rank 0 moves the pointer for all.
pub async fn ordered_position(rank: &Rank, file: &mut File, count: u64) -> IoResult<u64> {
    let _frame = rank.enter("mca_sharedfp_write_ordered");
    let counts = rank.gather(&file.comm, "Gather", 0, Value::Int(count as i64)).await;
    let mut starts = Value::None;
    if file.comm.rank() == 0 {
        let counts = || Gathered::of(&counts).values().iter().map(|count| count.int() as u64);
        let first = file
            .advance_shared(rank, counts().fold(0, u64::saturating_add), Purpose::Plain)
            .await?;
        starts = Value::new(
            counts()
                .scan(first, |next, count| {
                    Some(std::mem::replace(next, next.saturating_add(count)))
                })
                .collect_vec(),
        );
    }
    Ok(rank
        .scatter(&file.comm, "Scatter", 0, starts)
        .await
        .items()
        .get(file.comm.rank() as usize)
        .copied()
        .unwrap_or(0))
}
