//! OMPIO's reads and writes, and their locks (`fbtl_posix_*.c`).

use std::ops::Range;

use itertools::Itertools;

use crate::call::{Direction, LockKind};
use crate::engine::{IoResult, Rank};
use crate::fs::{Extent, Label, Purpose, clip, overlay, span};
use crate::mpiio::{File, FileType};
use crate::profile::{FileSystem, Version};
use crate::report::Owner;

/// `f_fs_block_size`.
const BLOCK: u64 = 4096;
/// Sieving needs a mean entry and a mean distance between entries of at most these.
const SIEVED: (u64, u64) = (1 << 20, 4096);
/// `mca_fbtl_posix_max_tmpbuf_size`.
const BUFFER: u64 = 64 << 20;

/// An entry for each block of the view.
fn entries(file: &File, extents: &[Extent]) -> Vec<Range<u64>> {
    match file.file_type {
        _ if span(extents).is_empty() => Vec::new(),
        FileType::Contiguous => vec![span(extents)],
        _ => extents.iter().map(Extent::range).collect(),
    }
}

/// `mca_common_ompio_file_read` and `mca_common_ompio_file_write`. Only a read sieves.
pub async fn independent(
    rank: &Rank,
    file: &mut File,
    direction: Direction,
    extents: &[Extent],
) -> IoResult<Vec<Extent>> {
    let entries = entries(file, extents);
    transfer(rank, file, direction, &entries, extents, direction == Direction::Read).await
}

/// `mca_common_ompio_file_iread` and `mca_common_ompio_file_iwrite`, which also stand for the
/// nonblocking and split collectives.
pub async fn nonblocking(
    rank: &Rank,
    file: &mut File,
    direction: Direction,
    extents: &[Extent],
) -> IoResult<Vec<Extent>> {
    let entries = entries(file, extents);
    transfer_by_aio(rank, file, direction, &entries, extents).await
}

/// `mca_fbtl_posix_ipreadv` and `mca_fbtl_posix_ipwritev`, up to their completion: one lock, and a request for each entry.
pub(super) async fn transfer_by_aio(
    rank: &Rank,
    file: &mut File,
    direction: Direction,
    entries: &[Range<u64>],
    data: &[Extent],
) -> IoResult<Vec<Extent>> {
    let Some((first, last)) = entries.first().zip(entries.last()) else { return Ok(Vec::new()) };
    let whole = lock_range(rank, first.start..last.end, file.atomic);
    let each_entry = async |file: &mut File| {
        let (descriptor, mut found) = (file.descriptor(rank).await?, Vec::new());
        for entry in entries.iter().cloned() {
            if direction == Direction::Write {
                let _frame = rank.enter("aio_write");
                descriptor.write(rank, &clip(data, entry).collect_vec(), Purpose::Plain).await?;
            } else {
                let _frame = rank.enter("aio_read");
                found.extend(descriptor.read(rank, entry, Purpose::Plain).await?);
            }
        }
        Ok(found)
    };
    locked(rank, file, direction, whole, each_entry).await
}

/// What is locked for an access to `range`. On NFS that is the whole file. On a local disk it is
/// nothing before 5.0, and on Lustre nothing but for atomic mode.
fn lock_range(rank: &Rank, range: Range<u64>, atomic: bool) -> Option<Range<u64>> {
    match rank.profile().filesystem {
        _ if range.is_empty() => None,
        FileSystem::Nfs => Some(0..u64::MAX),
        FileSystem::Lustre if !atomic => None,
        _ => (rank.profile().ompio >= Version(5, 0, 0)).then_some(range),
    }
}

/// `OMPIO_LOCK_SELECTIVE`: what is locked of a range that may fill some blocks.
fn partial_blocks(Range { start, end }: Range<u64>) -> Range<u64> {
    match (start % BLOCK, end % BLOCK) {
        (front, 0) => start..start + front,
        (0, back) => end - back..end,
        _ => start..end,
    }
}

async fn locked<T>(
    rank: &Rank,
    file: &mut File,
    direction: Direction,
    range: Option<Range<u64>>,
    work: impl AsyncFnOnce(&mut File) -> IoResult<T>,
) -> IoResult<T> {
    let Some(range) = range else { return work(file).await };
    let kind = if direction == Direction::Write { LockKind::Write } else { LockKind::Read };
    let taken = file.descriptor(rank).await?.lock(rank, kind, range.clone(), true).await;
    // A refusal is the cause, even where HDF5 hangs on it and never returns it.
    taken.inspect_err(|error| rank.fail(error.clone(), false))?;
    let result = work(file).await;
    file.descriptor(rank).await?.lock(rank, LockKind::Unlock, range, true).await?;
    result
}

/// Whether `entries` are small and near enough for sieving.
fn is_dense(entries: &[Range<u64>]) -> bool {
    let [first, .., last] = entries else { return false };
    let mean = |sum: u64| sum / entries.len() as u64;
    mean(entries.iter().map(|entry| entry.end - entry.start).sum()) <= SIEVED.0
        && (1..=SIEVED.1).contains(&mean(last.start - first.start))
}

/// The entries that each system call takes: all that fit the buffer, or else all that touch.
fn calls(mut entries: &[Range<u64>], sieving: bool) -> impl Iterator<Item = &[Range<u64>]> {
    std::iter::from_fn(move || {
        let start = entries.first()?.start;
        let joins = |(before, next): &(&Range<u64>, &Range<u64>)| {
            if sieving { next.end - start <= BUFFER } else { before.end == next.start }
        };
        let more = entries.iter().tuple_windows().take_while(joins).count();
        entries.split_off(..=more)
    })
}

/// An entry is copied past the end of the sieving buffer, and that part of it is never written.
async fn overflow<T>(rank: &Rank, bytes: u64) -> T {
    let error = rank
        .error(format!(
            "heap overflow: pieces overlap, and {bytes} bytes go past the end of the sieving buffer"
        ))
        .owner(Owner::MpiLibrary)
        .undefined();
    rank.crash(error.help("let one rank alone write each byte, or use ROMIO")).await
}

/// `mca_fbtl_posix_preadv` and `mca_fbtl_posix_pwritev`. `entries` ascend by their starts, and
/// `data` is what a write puts there. A read returns what it found.
pub(super) async fn transfer(
    rank: &Rank,
    file: &mut File,
    direction: Direction,
    entries: &[Range<u64>],
    data: &[Extent],
    may_sieve: bool,
) -> IoResult<Vec<Extent>> {
    let writes = direction == Direction::Write;
    let _frame =
        rank.enter(if writes { "mca_fbtl_posix_pwritev" } else { "mca_fbtl_posix_preadv" });
    let Some((first, last)) = entries.first().zip(entries.last()) else { return Ok(Vec::new()) };
    let atomic = file.atomic && rank.profile().ompio >= Version(5, 0, 0);
    let sieving = may_sieve && is_dense(entries);
    let each_call = async |file: &mut File| {
        let mut found = Vec::new();
        for call in calls(entries, sieving) {
            let furthest = call.iter().map(|entry| entry.end).max().unwrap_or(0);
            // The buffer ends with the last entry, though an earlier one can reach further. From 5.0 a read allows for that.
            let whole = !writes && rank.profile().ompio >= Version(5, 0, 0);
            let window = call[0].start..if whole { furthest } else { call[call.len() - 1].end };
            let guarded = if sieving || entries.len() == 1 {
                window.clone()
            } else {
                // The library's own end leaves out the last of several entries.
                partial_blocks(window.start..call[call.len().saturating_sub(2)].end)
            };
            let one_call = async |file: &mut File| {
                let (descriptor, mut buffer) = (file.descriptor(rank).await?, Vec::new());
                if sieving || !writes {
                    buffer = descriptor.read(rank, window.clone(), Purpose::Plain).await?;
                }
                if writes {
                    if furthest > window.end {
                        return Box::pin(overflow(rank, furthest - window.end)).await;
                    }
                    buffer.extend(clip(data, window.clone()));
                    return descriptor.write(rank, &overlay(&buffer), Purpose::Plain).await;
                }
                buffer.push(Extent::new(window.end..furthest, Label::Garbage));
                found.extend(call.iter().flat_map(|entry| clip(&buffer, entry.clone())));
                Ok(())
            };
            let range = lock_range(rank, guarded, false).filter(|_| !atomic);
            locked(rank, file, direction, range, one_call).await?;
        }
        Ok(found)
    };
    let whole = lock_range(rank, first.start..last.end, true).filter(|_| atomic);
    locked(rank, file, direction, whole, each_call).await
}
