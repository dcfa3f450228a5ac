//! Filling new storage (`H5Dcontig.c`, `H5Dchunk.c`). The MPI-IO driver forces early allocation.

use super::driver::{Mpio, Part};
use super::storage::{Allocation, Storage};
use crate::call::{Direction, Fill};
use crate::engine::{IoResult, Rank};
use crate::fs::{Extent, Label, size_of};
use crate::mpiio::FileType;
use crate::profile::{Defect, Version};

/// `H5D__init_storage`.
pub(super) async fn initialise(
    rank: &Rank,
    driver: &mut Mpio,
    storage: &Storage,
    new: Allocation,
) -> IoResult<()> {
    let hdf5 = rank.profile().hdf5;
    let fills = match storage.fill {
        _ if new.chunks == 0 || storage.compact => false,
        _ if storage.filter => !storage.is_incremental(rank),
        Fill::Default => storage.chunked && hdf5 >= Version(1, 10, 0),
        fill => fill == Fill::Value,
    };
    if !fills {
        return Ok(());
    }
    let label = if storage.fill == Fill::Value { Label::Digest(0) } else { Label::HOLE };
    let bytes = |chunks: std::ops::Range<u64>| {
        let address = |chunk| new.address + chunk * storage.chunk_bytes();
        Vec::from_iter(
            (!chunks.is_empty())
                .then(|| Extent::new(address(chunks.start)..address(chunks.end), label.clone())),
        )
    };
    let comm = driver.comm.clone();
    if !storage.chunked || hdf5 < Version(1, 8, 14) {
        let _frame =
            rank.enter(if storage.chunked { "H5D__chunk_allocate" } else { "H5D__contig_fill" });
        if comm.rank() == 0 {
            driver.independent(rank, Direction::Write, &bytes(0..new.chunks)).await?;
        }
        rank.barrier(&comm).await;
        return Ok(());
    }

    let _frame = rank.enter("H5D__chunk_collective_fill");
    // Each rank takes an equal run, and the first ranks one each of the chunks that are left over.
    let (me, size) = (u64::from(comm.rank()), u64::from(comm.size()));
    let (each, extra) = (new.chunks / size, new.chunks / size * size + me);
    let mine =
        [bytes(me * each..(me + 1) * each), bytes(extra..new.chunks.min(extra + 1))].concat();
    let mut part = Part::new(Direction::Write, &mine);
    if mine.is_empty() && rank.has(Defect::Hdf5EmptyFillType) {
        part.file_type = FileType::Empty;
    } else if hdf5 >= Version(1, 14, 0) && size_of(&mine) <= storage.chunk_bytes() {
        part.file_type = FileType::Contiguous;
    }
    let barrier_first = hdf5 >= Version(1, 14, 0);
    if barrier_first {
        rank.barrier(&comm).await;
    }
    driver.collective(rank, part).await?;
    if !barrier_first {
        rank.barrier(&comm).await;
    }
    Ok(())
}
