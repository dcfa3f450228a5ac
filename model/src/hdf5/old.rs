//! Steps that older releases took, where they are more than a line. See [`Defect`].

use super::catalog::ObjectId;
use super::driver::Mpio;
use super::file::File;
use super::filtered::{Chunk, Writers};
use super::storage::Storage;
use super::transfer::Piece;
use crate::call::{Hints, SendMode};
use crate::engine::{IoResult, Rank, Value};
use crate::fs::{Extent, size_of};
use crate::mpi::{Comm, Message};
use crate::profile::Defect;
use crate::report::{Kind, Owner};

/// A collective transfer left its view in place, for the next independent one to put back.
pub async fn reset_stale_view(rank: &Rank, driver: &mut Mpio) -> IoResult<()> {
    if std::mem::take(&mut driver.stale_view) {
        Box::pin(driver.reset_view(rank)).await
    } else {
        Ok(())
    }
}

/// Ranks with metadata to write passed the file's info object to the view, and the others none.
pub fn metadata_view_hints(rank: &Rank, driver: &Mpio, entries: &[Extent]) -> Hints {
    let passes_info = rank.has(Defect::Hdf5IdleRankInfo) && !entries.is_empty();
    Hints(
        passes_info
            .then(|| ("cb_buffer_size".into(), driver.file.hints().cb_buffer_size.to_string()))
            .into_iter()
            .collect(),
    )
}

/// Today each rank looks up its chunks by itself. Some of those look-ups were collective reads.
pub async fn look_up_chunks(rank: &Rank, file: &mut File, piece: &Piece<'_>) {
    let idle = piece.selected.chunks.is_empty();
    file.reads_left_off |= rank.has(Defect::Hdf5ReadFlagLeftOff) && !idle;
    // An idle rank asked for some chunk's address, to have one for its view.
    let collective = (rank.has(Defect::Hdf5IdleChunkLookup) && idle)
        || (rank.has(Defect::Hdf5CollectiveChunkLookup) && !idle)
        // Rank 0 maps all chunks to their addresses before a multi-chunk transfer.
        || (rank.has(Defect::Hdf5RankZeroReadsCollectively) && piece.options.multi_chunk && file.driver.leads());
    if let Some(comm) = file
        .driver
        .comm()
        .filter(|_| collective && file.settings.collective_read && file.metadata.cache.cold)
    {
        let (_look_up, _protect) = (rank.enter("H5D__chunk_lookup"), rank.enter("H5C_protect"));
        rank.bcast(comm, 0, Value::None).await;
    }
}

/// `H5D__chunk_redistribute_shared_chunks` took its chunks one by one: it started a send for one
/// that it lent, and waited for the parts of one that it owned. The list came out of a `qsort` by
/// rank alone, which may keep the order of equal entries or not.
pub async fn exchange_in_one_loop(
    rank: &Rank,
    comm: &Comm,
    list: &[(&Writers, Chunk)],
) -> IoResult<Vec<Message>> {
    let _frame = rank.enter("H5D__chunk_redistribute_shared_chunks");
    let mut list: Vec<_> = list.iter().collect();
    if list.len() > 1 && rank.choose(2).await == 1 {
        list.reverse();
    }
    let (mut sends, mut received) = (Vec::new(), Vec::new());
    for (writers, Chunk { place, data }) in list {
        let tag = (place.start / (place.end - place.start)) as i32;
        if writers.owner != comm.rank() {
            let message = Message::new(tag, size_of(data), Value::new(data.clone()));
            sends.push(rank.isend(comm, writers.owner, SendMode::Standard, message).await);
            continue;
        }
        for &member in writers.members.iter().filter(|&&member| member != comm.rank()) {
            received.push(rank.recv(comm, member as i32, tag).await?);
        }
    }
    rank.waitall(sends).await;
    Ok(received)
}

/// `H5D__chunk_prune_by_extent` looks the first chunk up, and takes it out of the index. The look-up
/// leaves collective metadata reads off, except on a rank that remembers that very chunk.
pub async fn remove_first_chunk(
    rank: &Rank,
    file: &File,
    dataset: ObjectId,
    old: &Storage,
    dims: &[u64],
) -> IoResult<()> {
    let axis = dims.iter().zip(&old.dims).position(|(now, before)| now < before);
    let axis =
        axis.filter(|&axis| dims[axis].is_multiple_of(old.chunk[axis]) && !old.dims.contains(&0));
    let Some((axis, comm)) = axis.zip(file.driver.comm()) else { return Ok(()) };
    let _frame = rank.enter("H5D__chunk_prune_by_extent");
    let mut first = vec![0; dims.len()];
    first[axis] = dims[axis] / old.chunk[axis];
    let reads_collectively = file.buffers.last_lookup.get(&dataset) == Some(&old.address(&first));
    let mine = Value::Int(reads_collectively.into());
    if rank.guessed_bcast(comm, mine.clone()).await.int() == mine.int() {
        return Ok(());
    }
    let error = rank.error("only some ranks broadcast the chunk index, because they have just used the first chunk that goes");
    Err(error
        .owner(Owner::Hdf5)
        .kind(Kind::CollectiveMismatch)
        .help("close the dataset and open it again before shrinking it, or use HDF5 1.14")
        .undefined())
}
