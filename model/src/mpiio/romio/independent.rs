//! Independent I/O: contiguous, sieved, and in atomic mode (`ad_write_str.c`, `ad_read_str.c`, `ad_nfs_*.c`).

use std::ops::Range;

use crate::call::{Direction, LockKind};
use crate::engine::{Error, IoResult, Rank};
use crate::fs::{Descriptor, Errno, Extent, Purpose, clip, overlay, span};
use crate::mpiio::{File, FileType, Switch};
use crate::profile::{Defect, Driver};
use crate::report::Owner;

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
    file.written |= !file.aio && file.driver != Driver::Nfs;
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

/// What `ADIOI_BUFFERED_READ` reads. To finish a piece it keeps the part that it has, and sizes the
/// next read from that piece's start, so that it can go past the last byte wanted.
fn read_windows(extents: &[Extent], buffer: u64) -> Vec<Range<u64>> {
    let (mut windows, mut had, end) = (Vec::new(), 0, span(extents).end);
    for piece in extents {
        while had < piece.end() {
            let start = had.max(piece.offset);
            had = start + buffer.min(end - piece.offset);
            windows.push(start..had);
        }
    }
    windows
}

/// `MPIOI_File_read` and `MPIOI_File_write`. Atomic mode holds a write lock over the span, for reads too.
pub async fn independent(
    rank: &Rank,
    file: &mut File,
    direction: Direction,
    extents: &[Extent],
) -> IoResult<Vec<Extent>> {
    let atomic = file.atomic && file.file_type == FileType::Contiguous;
    let access = async |file: &mut File| access(rank, file, direction, extents).await;
    locked(rank, file, atomic.then_some(LockKind::Write), span(extents), access).await
}

/// A collective call whose ranks do better on their own. Its survey has moved the file pointer, so that is put back first.
pub(super) async fn fall_back(
    rank: &Rank,
    file: &mut File,
    direction: Direction,
    extents: &[Extent],
) -> IoResult<Vec<Extent>> {
    file.stray = file.orig_fp.take().or(file.stray);
    let (Range { start, end }, naive) =
        (span(extents), file.hints.sieving(direction) == Switch::Disable);
    if start == end && naive && file.atomic && file.file_type == FileType::Strided {
        // The end of an empty access is taken to be byte 0, and the lock's length can be negative.
        let range = start.min(1)..start.max(1);
        return locked(rank, file, Some(LockKind::Write), range, async |_| Ok(Vec::new())).await;
    }
    access(rank, file, direction, extents).await
}

/// The driver's contiguous or strided access. A collective call that falls back on it has taken no
/// lock for atomic mode.
async fn access(
    rank: &Rank,
    file: &mut File,
    direction: Direction,
    extents: &[Extent],
) -> IoResult<Vec<Extent>> {
    match (direction, file.file_type) {
        _ if span(extents).is_empty() => Ok(Vec::new()),
        (Direction::Write, FileType::Contiguous) => {
            write_contig(rank, file, extents).await.map(|()| Vec::new())
        }
        (Direction::Read, FileType::Contiguous) => read_contig(rank, file, span(extents)).await,
        (Direction::Write, _) => {
            Box::pin(write_strided(rank, file, extents)).await.map(|()| Vec::new())
        }
        (Direction::Read, _) => Box::pin(read_strided(rank, file, extents)).await,
    }
}

/// `ADIOI_GEN_ReadStrided`. With sieving, an access that fits one block takes no lock even in atomic mode.
async fn read_strided(rank: &Rank, file: &mut File, extents: &[Extent]) -> IoResult<Vec<Extent>> {
    let nfs = file.driver == Driver::Nfs;
    let _frame = rank.enter(if nfs { "ADIOI_NFS_ReadStrided" } else { "ADIOI_GEN_ReadStrided" });
    let naive = file.take_naive_route(file.hints.ds_read);
    let extents = naive.as_deref().unwrap_or(extents);
    let ranges = match (file.hints.ds_read, extents) {
        (Switch::Disable, _) => extents.iter().map(Extent::range).collect(),
        (_, [only]) => return read_contig(rank, file, only.range()).await,
        _ => read_windows(extents, file.hints.ind_rd_buffer_size),
    };
    let atomic = file.atomic.then_some(LockKind::Write);
    let each_range = async |file: &mut File| {
        let mut found = Vec::new();
        for range in ranges {
            let window = if nfs && file.atomic {
                file.descriptor(rank).await?.read(rank, range.clone(), Purpose::Plain).await?
            } else {
                read_contig(rank, file, range.clone()).await?
            };
            found.extend(clip(extents, range).flat_map(|piece| clip(&window, piece.range())));
        }
        Ok(found)
    };
    locked(rank, file, atomic, span(extents), each_range).await
}

/// The program has asked only to write.
fn unreadable(error: Error) -> Error {
    match error.errno {
        Some(Errno::BadDescriptor) => error.owner(Owner::MpiLibrary).help(
            "sieving reads: open the file with MPI_MODE_RDWR, or do not set romio_no_indep_rw",
        ),
        _ => error,
    }
}

/// `ADIOI_GEN_WriteStrided`: data sieving. It reads a window, patches it, and writes all of it back.
async fn write_strided(rank: &Rank, file: &mut File, extents: &[Extent]) -> IoResult<()> {
    let nfs = file.driver == Driver::Nfs;
    let _frame = rank.enter(if nfs { "ADIOI_NFS_WriteStrided" } else { "ADIOI_GEN_WriteStrided" });
    file.written |= !nfs;
    let write_lock = |wanted: bool| wanted.then_some(LockKind::Write);
    if file.hints.ds_write == Switch::Disable {
        let naive = file.take_naive_route(Switch::Disable);
        let extents = naive.as_deref().unwrap_or(extents);
        let each_piece = async |file: &mut File| {
            for piece in extents.chunks(1) {
                write_contig(rank, file, piece).await?;
            }
            Ok(())
        };
        return locked(rank, file, write_lock(file.atomic), span(extents), each_piece).await;
    }
    let (buffer, stripe) = (file.hints.ind_wr_buffer_size, file.lustre_stripe());
    let to_stripe_end = |start| stripe.map(|stripe| stripe - start % stripe);
    let locks = !nfs && !rank.has(Defect::RomioMissingLock);
    if let [block] = extents {
        // One block needs no sieving, but the lock keeps a neighbour's sieving off it. The Lustre
        // driver writes a stripe at a time, and locks only the last.
        for part in windows(extents, |start| to_stripe_end(start).unwrap_or(block.length)) {
            let (lock, data) =
                (write_lock(locks && part.end == block.end()), [block.clipped(&part)]);
            locked(rank, file, lock, part, async |file| write_contig(rank, file, &data).await)
                .await?;
        }
        return Ok(());
    }
    let whole_span = file.atomic || locks;
    let each_window = async |file: &mut File| {
        for window in windows(extents, |start| to_stripe_end(start).unwrap_or(buffer)) {
            let sieve = async |file: &mut File| {
                let descriptor = file.descriptor(rank).await?;
                let mut layers = descriptor
                    .read(rank, window.clone(), Purpose::Sieve(extents))
                    .await
                    .map_err(unreadable)?;
                layers.extend(clip(extents, window.clone()));
                if nfs && !whole_span && window.end == span(extents).end {
                    descriptor.lock_again(rank, &window);
                }
                descriptor.write(rank, &overlay(&layers), Purpose::Sieve(extents)).await
            };
            locked(rank, file, write_lock(!whole_span), window.clone(), sieve).await?;
        }
        Ok(())
    };
    locked(rank, file, write_lock(whole_span), span(extents), each_window).await
}
