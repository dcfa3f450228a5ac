//! Collective transfers of compressed chunks (`H5D__link_chunk_filtered_collective_io`).
//!
//! A chunk is read, changed and written whole, by one owner among the ranks that write to it.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::driver::Part;
use super::file::File;
use super::old;
use super::transfer::Piece;
use crate::call::{Direction, SendMode};
use crate::engine::{IoResult, Level, Rank, Value};
use crate::fs::{Extent, Label, overlay, size_of};
use crate::mpi::{Comm, Gathered, Message};
use crate::profile::{Defect, Version};

/// Who writes to one chunk.
#[derive(Default)]
pub(super) struct Writers {
    pub owner: u32,
    pub members: Vec<u32>,
    /// Whether none of them overwrites all of it, so that it must be read first.
    partial: bool,
}

/// `H5D__mpio_redistribute_shared_chunks`: each goes to the writer that owns the fewest so far.
fn assign(lists: &[Value]) -> (BTreeMap<u64, Writers>, bool) {
    let (mut chunks, mut owned) =
        (BTreeMap::<u64, Writers>::new(), FxHashMap::<u32, u32>::default());
    for (member, list) in (0..).zip(lists) {
        for &(address, whole) in list.items::<(u64, bool)>() {
            let writers = chunks
                .entry(address)
                .or_insert_with(|| Writers { partial: true, ..Writers::default() });
            writers.members.push(member);
            writers.partial &= !whole;
        }
    }
    for writers in chunks.values_mut() {
        writers.owner = writers
            .members
            .iter()
            .copied()
            .min_by_key(|member| owned.get(member).copied())
            .unwrap_or(0);
        *owned.entry(writers.owner).or_default() += 1;
    }
    let any_partial = chunks.values().any(|writers| writers.partial);
    (chunks, any_partial)
}

/// The chunks that `piece` writes to, by their addresses.
pub(super) fn touched<'c>(
    piece: &Piece,
    chunks: &'c BTreeMap<u64, Writers>,
) -> impl Iterator<Item = (&'c u64, &'c Writers)> {
    piece.selected.chunks.iter().filter_map(|address| chunks.get_key_value(address))
}

/// Each writer's part of a chunk goes to its owner. Nobody waits before all is under way.
async fn exchange(
    rank: &Rank,
    comm: &Comm,
    piece: &Piece<'_>,
    chunks: &BTreeMap<u64, Writers>,
) -> Vec<Message> {
    let (owned, lent): (Vec<_>, Vec<_>) =
        touched(piece, chunks).partition(|(_, writers)| writers.owner == comm.rank());
    let mut slots = Vec::new();
    let members = owned.iter().flat_map(|(_, writers)| &writers.members);
    for &member in members.filter(|&&member| member != comm.rank()) {
        slots.push(rank.irecv(comm, member as i32, 0).await);
    }
    for (&address, writers) in lent {
        let data = piece.within(address);
        let message = Message::new(0, size_of(&data), Value::new(data));
        slots.push(rank.isend(comm, writers.owner, SendMode::Synchronous, message).await);
    }
    rank.waitall(slots).await
}

pub(super) async fn transfer(
    rank: &Rank,
    file: &mut File,
    direction: Direction,
    piece: &Piece<'_>,
) -> IoResult<()> {
    let _frame = rank.enter("H5D__link_chunk_filtered_collective_io");
    let (hdf5, extents) = (rank.profile().hdf5, &piece.selected.extents);
    match direction {
        Direction::Read if hdf5 < Version(1, 14, 0) => {
            file.driver.access(rank, Level::Dataset, direction, extents).await.map(drop)
        }
        Direction::Read => file
            .driver
            .mpio()
            .expect("it is collective")
            .collective(rank, piece.part(direction, extents))
            .await
            .map(drop),
        Direction::Write if hdf5 < Version(1, 10, 2) => {
            Err(rank.error("parallel I/O does not support filters before HDF5 1.10.2"))
        }
        Direction::Write => write(rank, file, piece, hdf5 >= Version(1, 14, 0)).await,
    }
}

async fn write(rank: &Rank, file: &mut File, piece: &Piece<'_>, modern: bool) -> IoResult<()> {
    let driver = file.driver.mpio().expect("it is collective");
    let (comm, bytes) = (driver.comm.clone(), piece.storage.chunk_bytes());
    // The collectives that follow order it before all later calls.
    rank.finish_access(
        driver.start_access(rank, Direction::Write),
        piece.selected.extents.as_slice().into(),
    );

    let mine = Value::new(
        piece
            .selected
            .chunks
            .iter()
            .map(|&address| (address, size_of(&piece.within(address)) == bytes))
            .collect_vec(),
    );
    let lists = if modern {
        rank.allgather(&comm, Value::None).await;
        rank.share(&comm, "Allgatherv", mine).await
    } else {
        rank.share(&comm, "Allreduce", Value::None).await;
        rank.gather(&comm, "Gather", 0, Value::None).await;
        let lists = rank.gather(&comm, "Gatherv", 0, mine).await;
        rank.scatter(&comm, "Scatterv", 0, lists).await
    };
    let assigned = Gathered::of(&lists).derive(assign);
    let (chunks, any_partial) = &*assigned;
    let owned = touched(piece, chunks).filter(|(_, writers)| writers.owner == comm.rank());
    let owned = owned.collect_vec();

    let received = if rank.has(Defect::Hdf5InterleavedChunkMessages) {
        Box::pin(old::exchange_in_one_loop(rank, &comm, piece, chunks)).await?
    } else {
        exchange(rank, &comm, piece, chunks).await
    };

    let old = owned
        .iter()
        .filter(|(_, writers)| writers.partial)
        .map(|(address, _)| Extent::new(**address..**address + bytes, Label::HOLE))
        .collect_vec();
    let mut layers = Vec::new();
    if modern {
        rank.share(&comm, "Ibarrier", Value::None).await;
        if *any_partial {
            layers = driver.collective(rank, Part::new(Direction::Read, &old)).await?;
        }
    } else {
        layers = driver.independent(rank, Direction::Read, &old).await?;
        rank.share(&comm, "Allreduce", Value::None).await;
        rank.allgather(&comm, Value::None).await;
    }
    layers.extend(owned.iter().flat_map(|(address, _)| piece.within(**address)));
    layers.extend(received.iter().flat_map(|message| message.value.items::<Extent>()).cloned());

    // Every rank allocates space for every changed chunk, and enters it in the index.
    rank.share(&comm, "Allgatherv", Value::None).await;
    if !modern {
        rank.allgather(&comm, Value::None).await;
    }
    driver.collective(rank, Part::new(Direction::Write, &overlay(&layers))).await?;
    if modern {
        rank.share(&comm, "Allgatherv", Value::None).await;
    }
    if !chunks.is_empty() {
        file.protect(rank, piece.object).await;
        let _ = file.change(rank, ("reinsert", piece.object), |metadata| {
            metadata.touch(piece.object, true)
        });
        old::sync_point_in_transfer(rank, file).await?;
        file.after_change(rank).await;
    }
    Ok(())
}
