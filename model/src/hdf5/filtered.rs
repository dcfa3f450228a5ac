//! Collective transfers of compressed chunks (`H5D__link_chunk_filtered_collective_io`).
//!
//! A chunk is read, changed and written whole, by one owner among the ranks that write to it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::driver::Part;
use super::file::File;
use super::old;
use super::storage::Index;
use super::transfer::Piece;
use crate::call::{Direction, Operator, SendMode};
use crate::engine::{IoResult, Level, Rank, Value};
use crate::fs::{Extent, Label, clip, overlay, size_of, span};
use crate::mpi::{Comm, Gathered, Message};
use crate::profile::{Defect, Version};

/// One rank's part of a chunk.
#[derive(Clone)]
pub(super) struct Chunk {
    pub place: Range<u64>,
    pub data: Vec<Extent>,
}

impl Chunk {
    fn is_whole(&self) -> bool {
        size_of(&self.data) == self.place.end - self.place.start
    }

    fn all_of(&self) -> Extent {
        Extent::new(self.place.clone(), Label::HOLE)
    }
}

/// Who writes to one chunk.
#[derive(Default)]
pub(super) struct Writers {
    pub owner: u32,
    pub members: Vec<u32>,
}

/// Who writes each chunk, by its address.
struct Owners {
    chunks: BTreeMap<u64, Writers>,
    /// The most chunks that one rank owns.
    most: usize,
}

/// `H5D__mpio_redistribute_shared_chunks`: each goes to the writer that owns the fewest so far.
fn assign(lists: &[Value]) -> Owners {
    let (mut chunks, mut owned) = (BTreeMap::<u64, Writers>::new(), FxHashMap::default());
    for (member, list) in (0..).zip(lists) {
        list.items()
            .iter()
            .for_each(|&address| chunks.entry(address).or_default().members.push(member));
    }
    for Writers { owner, members } in chunks.values_mut() {
        *owner =
            members.iter().copied().min_by_key(|member| owned.get(member).copied()).unwrap_or(0);
        *owned.entry(*owner).or_insert(0) += 1;
    }
    Owners { chunks, most: owned.into_values().max().unwrap_or(0) }
}

fn chunks(pieces: &[&Piece]) -> Vec<Chunk> {
    let of = |piece: &&Piece| {
        let chunk = |&address| Chunk {
            place: address..address + piece.storage.chunk_bytes(),
            data: piece.within(address),
        };
        piece.selected.chunks.iter().map(chunk).collect_vec()
    };
    pieces.iter().flat_map(of).sorted_by_key(|chunk| chunk.place.start).collect()
}

/// What each round moves: all of `chunks`, or in a multi-chunk transfer of so many `rounds` one each.
fn rounds(chunks: &[Chunk], rounds: Option<usize>) -> impl Iterator<Item = &[Chunk]> {
    let each = if rounds.is_some() { 1 } else { chunks.len().max(1) };
    chunks.chunks(each).chain(std::iter::repeat(&[][..])).take(rounds.unwrap_or(1))
}

async fn most_of(rank: &Rank, comm: &Comm, count: usize) -> usize {
    rank.allreduce(comm, Operator::Max, count as i64).await as usize
}

/// `pieces` are the compressed datasets of one transfer.
pub(super) async fn transfer(
    rank: &Rank,
    file: &mut File,
    direction: Direction,
    pieces: &[&Piece<'_>],
) -> IoResult<()> {
    let (hdf5, multi) = (rank.profile().hdf5, pieces[0].options.multi_chunk);
    let _frame = rank.enter(if multi {
        "H5D__multi_chunk_filtered_collective_io"
    } else {
        "H5D__link_chunk_filtered_collective_io"
    });
    if direction == Direction::Write && hdf5 < Version(1, 10, 2) {
        return Err(rank.error("parallel I/O does not support filters before HDF5 1.10.2"));
    }
    let mut mine = chunks(pieces);
    let outdated = moved_chunks(rank, file, pieces).await;
    let driver = file.driver.mpio().expect("it is collective");
    let (modern, comm) = (hdf5 >= Version(1, 14, 0), driver.comm.clone());
    if !modern && !multi {
        rank.allreduce(&comm, Operator::Sum, mine.len() as i64).await;
    }
    let most = if modern && multi { Some(most_of(rank, &comm, mine.len()).await) } else { None };
    let selected = |chunks: &[Chunk]| chunks.iter().flat_map(|it| &it.data).cloned().collect_vec();
    // An index with no chunk in it is not read.
    let stored = pieces
        .iter()
        .any(|piece| !piece.storage.is_incremental(rank) || piece.storage.index == Index::Filled);
    if direction == Direction::Read {
        // The chunk's old place still holds its old bytes, if nothing else has taken it.
        let wanted = selected(&mine);
        let old = wanted.iter().flat_map(|run| clip(&outdated, run.range())).collect_vec();
        if !old.is_empty() {
            rank.finish_access(driver.start_access(rank, direction), old.into());
        }
        if !modern || !stored {
            return file
                .driver
                .access(rank, Level::Dataset, direction, &selected(&mine))
                .await
                .map(drop);
        }
        for chunks in rounds(&mine, most) {
            driver.collective(rank, pieces[0].part(direction, &selected(chunks))).await?;
        }
        return Ok(());
    }
    if most == Some(0) {
        return Ok(());
    }
    // The collectives that follow order it before all later calls.
    rank.finish_access(driver.start_access(rank, direction), selected(&mine).into());
    if !outdated.is_empty() {
        // A chunk of the outdated size goes to the outdated place, where the index does not look.
        // One of another size frees that place a second time, which can spoil anything.
        let _frame = rank.enter("H5D__chunk_file_alloc");
        let is_lost = |chunk: &&mut Chunk| clip(&outdated, chunk.place.clone()).next().is_some();
        mine.iter_mut().filter(is_lost).for_each(|chunk| chunk.data.clear());
    }
    let owners = find_owners(rank, &comm, &mine, modern).await;
    let (owned, received) = share_data(rank, &comm, mine, &owners, modern).await?;
    let most = if multi && !modern { Some(most_of(rank, &comm, owned.len()).await) } else { most };
    let individual = pieces[0].options.individual_io;
    for (round, chunks) in rounds(&owned, most).enumerate() {
        let old = chunks.iter().filter(|chunk| !chunk.is_whole()).map(Chunk::all_of).collect_vec();
        let mut layers = match (modern, stored) {
            (true, true) => {
                driver
                    .collective(rank, Part { individual, ..Part::new(Direction::Read, &old) })
                    .await?
            }
            (true, false) => old,
            (false, _) => driver.independent(rank, Direction::Read, &old).await?,
        };
        for chunk in chunks {
            layers.extend(chunk.data.iter().cloned().chain(clip(&received, chunk.place.clone())));
        }
        // Every rank allocates space for every changed chunk, and later enters it in the index.
        let counts_known = !multi && comm.size() > 1;
        let any = round < owners.most;
        if modern {
            gather_changed(rank, &comm, counts_known, any).await;
        } else {
            rank.allreduce(&comm, Operator::Sum, chunks.len() as i64).await;
            if any {
                gather_changed(rank, &comm, false, any).await;
            }
            rank.allgather(&comm, Value::None).await;
        }
        if modern || !multi || any {
            driver
                .collective(rank, Part { individual, ..Part::new(direction, &overlay(&layers)) })
                .await?;
        }
        if modern {
            gather_changed(rank, &comm, counts_known, any).await;
        }
    }
    for piece in pieces {
        if piece.storage.addresses().any(|range| owners.chunks.range(range).next().is_some()) {
            file.buffers.replace(rank, piece.object, |chunk| owners.chunks.contains_key(&chunk));
            file.protect(rank, piece.object).await;
            file.note_written(rank, piece.object);
            file.sync_point_in_transfer(rank).await?;
            file.after_change(rank).await;
        }
    }
    Ok(())
}

/// The old content of the selected chunks that this rank would look for where they no longer are.
/// A chunk moves if its compressed size changes, which the data decides.
async fn moved_chunks(rank: &Rank, file: &File, pieces: &[&Piece<'_>]) -> Vec<Extent> {
    let selected =
        pieces.iter().flat_map(|it| it.selected.chunks.iter().map(|&at| (it.object, at)));
    let outdated = selected.filter_map(|(object, at)| file.buffers.outdated(object, at));
    let outdated = outdated.sorted_by_key(|content| span(content).start).collect_vec();
    if outdated.is_empty() || rank.choose(2).await == 1 {
        return Vec::new();
    }
    outdated.iter().for_each(|content| file.suspect_cache(rank, span(content)));
    outdated.concat()
}

/// `H5_mpio_gatherv_alloc`, or with counts that are not known its `_simple` form. `any` says that some count is not zero.
async fn gather_changed(rank: &Rank, comm: &Comm, counts_known: bool, any: bool) {
    if !counts_known {
        rank.allgather(comm, Value::None).await;
    }
    if any {
        rank.share(comm, "Allgatherv", Value::None).await;
    }
}

/// Before 1.14 rank 0 chose the owners for all.
async fn find_owners(rank: &Rank, comm: &Comm, mine: &[Chunk], modern: bool) -> Arc<Owners> {
    let list = Value::new(mine.iter().map(|chunk| chunk.place.start).collect_vec());
    if modern && comm.size() == 1 {
        return Arc::new(assign(&[list]));
    }
    let lists = if modern {
        let counts = rank.allgather(comm, Value::Int(mine.len() as i64)).await;
        if *Gathered::of(&counts).derive(|counts| counts.iter().all(|count| count.int() == 0)) {
            return Arc::new(assign(&[]));
        }
        rank.share(comm, "Allgatherv", list).await
    } else {
        let mut lists = Value::None;
        let any = rank.allreduce(comm, Operator::Sum, mine.len() as i64).await > 0;
        if any {
            rank.gather(comm, "Gather", 0, Value::None).await;
            lists = rank.gather(comm, "Gatherv", 0, list).await;
        }
        lists = rank.scatter(comm, "Scatterv", 0, lists).await;
        if !any {
            return Arc::new(assign(&[]));
        }
        lists
    };
    Gathered::of(&lists).derive(assign)
}

/// `H5D__mpio_share_chunk_modification_data`. Returns this rank's own chunks, and what others write to them.
async fn share_data(
    rank: &Rank,
    comm: &Comm,
    mine: Vec<Chunk>,
    owners: &Owners,
    modern: bool,
) -> IoResult<(Vec<Chunk>, Vec<Extent>)> {
    let list =
        mine.into_iter().map(|chunk| (&owners.chunks[&chunk.place.start], chunk)).collect_vec();
    let received = if rank.has(Defect::Hdf5InterleavedChunkMessages) {
        Box::pin(old::exchange_in_one_loop(rank, comm, &list)).await?
    } else {
        exchange(rank, comm, &list).await
    };
    if modern && comm.size() > 1 {
        rank.share(comm, "Ibarrier", Value::None).await;
    }
    let received = received.iter().flat_map(|message| message.value.items::<Extent>());
    let owned = list.into_iter().filter(|(writers, _)| writers.owner == comm.rank());
    Ok((owned.map(|(_, chunk)| chunk).collect(), overlay(&received.cloned().collect_vec())))
}

/// Each writer's part of a chunk goes to its owner. Nobody waits before all is under way.
async fn exchange(rank: &Rank, comm: &Comm, list: &[(&Writers, Chunk)]) -> Vec<Message> {
    let (owned, lent): (Vec<_>, Vec<_>) =
        list.iter().partition(|(writers, _)| writers.owner == comm.rank());
    let mut slots = Vec::new();
    let members = owned.iter().flat_map(|(writers, _)| &writers.members);
    for &member in members.filter(|&&member| member != comm.rank()) {
        slots.push(rank.irecv(comm, member as i32, 0).await);
    }
    for (writers, Chunk { data, .. }) in lent {
        let message = Message::new(0, size_of(data), Value::new(data.clone()));
        slots.push(rank.isend(comm, writers.owner, SendMode::Synchronous, message).await);
    }
    rank.waitall(slots).await
}
