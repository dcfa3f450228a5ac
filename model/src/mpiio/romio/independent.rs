//! Independent I/O: contiguous, sieved, and in atomic mode (`ad_write_str.c`, `ad_read_str.c`, `ad_nfs_*.c`).

use std::ops::Range;

use crate::call::{Direction, LockKind};
use crate::engine::{IoResult, Rank};
use crate::fs::{Descriptor, Errno, Extent, Purpose, clip, overlay, span};
use crate::mpiio::{File, FileType, Switch};
use crate::profile::{Defect, Driver, Version};

/// `ADIOI_GEN_SetLock`: `F_SETLKW`. It ignores `EBADF`, and any other error ends the job.
pub async fn set_lock(rank: &Rank, descriptor: &mut Descriptor, kind: LockKind, range: Range<u64>) {
    let _frame = rank.enter("ADIOI_GEN_SetLock");
    match descriptor.lock(rank, kind, range, true).await {
        Err(error) if error.errno != Some(Errno::BadDescriptor) => rank.abort(error).await,
        _ => {}
    }
}

/// Runs `work`, under a lock of `kind` on `range` if there is one.
async fn locked<T>(
    rank: &Rank,
    file: &mut File,
    kind: Option<LockKind>,
    range: Range<u64>,
    work: impl AsyncFnOnce(&mut File) -> IoResult<T>,
) -> IoResult<T> {
    let kind = kind.filter(|_| !range.is_empty());
    if let Some(kind) = kind {
        rank.protocols()
            .locking
            .lock(rank, file.descriptor(rank).await?, kind, range.clone())
            .await;
    }
    let result = work(file).await;
    if kind.is_some() {
        rank.protocols()
            .locking
            .lock(rank, file.descriptor(rank).await?, LockKind::Unlock, range)
            .await;
    }
    result
}

/// `ADIO_WriteContig`. The NFS driver locks, so that the client writes the data back.
pub async fn write_contig(rank: &Rank, file: &mut File, data: &[Extent]) -> IoResult<()> {
    let _frame = rank.enter("ADIO_WriteContig");
    file.written = true;
    let lock = (file.driver == Driver::Nfs).then_some(LockKind::Write);
    locked(rank, file, lock, span(data), async |file| {
        file.descriptor(rank).await?.write(rank, data, Purpose::Plain).await
    })
    .await
}

/// `ADIO_ReadContig`. The NFS driver locks, so that the client drops its cache.
pub async fn read_contig(rank: &Rank, file: &mut File, range: Range<u64>) -> IoResult<Vec<Extent>> {
    let _frame = rank.enter("ADIO_ReadContig");
    let lock = (file.driver == Driver::Nfs).then_some(if file.atomic {
        LockKind::Write
    } else {
        LockKind::Read
    });
    locked(rank, file, lock, range.clone(), async |file| {
        file.descriptor(rank).await?.read(rank, range, Purpose::Plain).await
    })
    .await
}

/// The windows of at most `limit(start)` bytes in which sieving covers `extents`.
fn windows(extents: &[Extent], limit: impl Fn(u64) -> u64) -> impl Iterator<Item = Range<u64>> {
    let (mut at, end) = (0, span(extents).end);
    std::iter::from_fn(move || {
        let start =
            at.max(extents.get(extents.partition_point(|extent| extent.end() <= at))?.offset);
        at = end.min(start + limit(start));
        Some(start..at)
    })
}

/// `MPIOI_File_read` and `MPIOI_File_write`. Atomic mode holds a write lock over the span, for reads too.
pub async fn independent(
    rank: &Rank,
    file: &mut File,
    direction: Direction,
    extents: &[Extent],
) -> IoResult<Vec<Extent>> {
    let strided = file.file_type != FileType::Contiguous;
    let sieving = strided
        && (if direction == Direction::Write { file.hints.ds_write } else { file.hints.ds_read })
            != Switch::Disable;
    let atomic = file.atomic.then_some(LockKind::Write);
    match direction {
        _ if span(extents).is_empty() => Ok(Vec::new()),
        Direction::Write if sieving => {
            Box::pin(write_strided(rank, file, extents)).await.map(|()| Vec::new())
        }
        Direction::Write => {
            let each_run = async |file: &mut File| {
                for run in extents.chunk_by(|a, b| a.end() == b.offset) {
                    write_contig(rank, file, run).await?;
                }
                Ok(Vec::new())
            };
            locked(rank, file, atomic, span(extents), each_run).await
        }
        Direction::Read => {
            let buffer = file.hints.ind_rd_buffer_size;
            let ranges: Vec<_> = if sieving && extents.len() > 1 {
                windows(extents, |_| buffer).collect()
            } else {
                extents.iter().map(Extent::range).collect()
            };
            let each_range = async |file: &mut File| {
                let mut found = Vec::new();
                for range in ranges {
                    let window = read_contig(rank, file, range.clone()).await?;
                    found.extend(
                        clip(extents, range).flat_map(|piece| clip(&window, piece.range())),
                    );
                }
                Ok(found)
            };
            Box::pin(locked(rank, file, atomic, span(extents), each_range)).await
        }
    }
}

/// `ADIOI_GEN_WriteStrided`: data sieving. It reads a window, patches it, and writes all of it back.
async fn write_strided(rank: &Rank, file: &mut File, extents: &[Extent]) -> IoResult<()> {
    let _frame = rank.enter("ADIOI_GEN_WriteStrided");
    let write_lock = |wanted: bool| wanted.then_some(LockKind::Write);
    if let [_] = extents {
        // One block needs no sieving, but the lock keeps a neighbour's sieving off it.
        let lock = write_lock(
            file.driver != Driver::Nfs && (file.atomic || !rank.has(Defect::RomioMissingLock)),
        );
        return locked(rank, file, lock, span(extents), async |file| {
            write_contig(rank, file, extents).await
        })
        .await;
    }
    file.written = true;
    let whole_span =
        file.atomic || (file.driver == Driver::Ufs && rank.profile().romio >= Version(4, 0, 0));
    let (buffer, stripe) = (
        file.hints.ind_wr_buffer_size,
        file.striping.filter(|_| file.driver == Driver::Lustre).map(|striping| striping.0),
    );
    let each_window = async |file: &mut File| {
        for window in
            windows(extents, |start| stripe.map_or(buffer, |stripe| stripe - start % stripe))
        {
            let sieve = async |file: &mut File| {
                let descriptor = file.descriptor(rank).await?;
                let mut layers =
                    descriptor.read(rank, window.clone(), Purpose::Sieve(extents)).await?;
                layers.extend(clip(extents, window.clone()));
                descriptor.write(rank, &overlay(&layers), Purpose::Sieve(extents)).await
            };
            locked(rank, file, write_lock(!whole_span), window.clone(), sieve).await?;
        }
        Ok(())
    };
    locked(rank, file, write_lock(whole_span), span(extents), each_window).await
}
