//! `H5Dread` and `H5Dwrite` (`H5Dio.c`, `H5Dmpio.c`).

use std::sync::Arc;

use itertools::Itertools;

use super::buffers::chunk_cache_size;
use super::catalog::ObjectId;
use super::driver::{Mpio, Part};
use super::file::{Act, File};
use super::identifiers::Top;
use super::selection::Selected;
use super::short_read::Destination;
use super::storage::Storage;
use super::{filtered, old};
use crate::call::{Direction, Operator, args};
use crate::engine::{IoResult, Level, Rank, Value, digest};
use crate::fs::{Extent, clip, overlay, size_of};
use crate::mpi::Gathered;
use crate::mpiio::FileType;
use crate::profile::{Defect, Version};
use crate::report::Owner;

/// One dataset's part in a transfer.
pub(super) struct Piece<'a> {
    pub object: ObjectId,
    pub top: Top,
    pub storage: Arc<Storage>,
    pub selected: Selected,
    pub options: &'a args::Transfer,
}

/// A rank's reasons against collective I/O, as `H5Pget_mpio_no_collective_cause` numbers them.
const CONVERSION: i64 = 0x02;
const COMPACT: i64 = 0x20;
/// Not a reason: some rank does not read all of one contiguous dataset.
const PARTIAL: i64 = 0x1000;

/// Whether the transfer goes to the driver as selections. Chunks that HDF5 could cache do not.
fn has_selection_io(rank: &Rank, writable: bool, pieces: &[Piece]) -> bool {
    let cached = |Piece { storage, .. }: &Piece| {
        storage.filter
            || (storage.chunked && !writable && storage.chunk_bytes() <= chunk_cache_size(rank).1)
    };
    rank.profile().hdf5 >= Version(1, 14, 2) && !pieces.iter().any(cached)
}

fn reasons(rank: &Rank, direction: Direction, pieces: &[Piece], selection_io: bool) -> i64 {
    let of = |Piece { storage, selected, options, .. }: &Piece| {
        let converts = options.convert && (!selection_io || size_of(&selected.extents) > 1 << 20);
        let whole = selected.all
            && !storage.chunked
            && storage.chunk_bytes() < 2 << 30
            && pieces.len() == 1;
        let shared_read =
            whole && direction == Direction::Read && rank.profile().hdf5 >= Version(1, 10, 5);
        [(converts, CONVERSION), (storage.compact, COMPACT), (!shared_read, PARTIAL)]
            .iter()
            .map(|&(holds, bit)| if holds { bit } else { 0 })
            .sum::<i64>()
    };
    pieces.iter().map(of).fold(0, |all, reasons| all | reasons)
}

impl File {
    /// `H5D__read` and `H5D__write`.
    pub async fn transfer(
        &mut self,
        rank: &Rank,
        name: &'static str,
        direction: Direction,
        pieces: &[Piece<'_>],
        collective: bool,
    ) -> IoResult<()> {
        let _frame =
            rank.enter(if direction == Direction::Write { "H5D__write" } else { "H5D__read" });
        if direction == Direction::Write {
            self.require_write_intent(rank)?;
        }
        for Piece { object, storage, selected, options, .. } in pieces {
            // All ranks enter compressed chunks in the index.
            let by_all = storage.filter && direction == Direction::Write;
            if storage.chunked && !selected.chunks.is_empty() && !by_all {
                // For one chunk at a time, rank 0 looks up all.
                let root = self.driver.comm().is_some_and(|comm| comm.rank() == 0);
                self.load_index(
                    *object,
                    if collective && options.multi_chunk && root { &[] } else { &selected.chunks },
                );
                if rank.has(Defect::Hdf5PruneLookup) {
                    self.buffers
                        .last_lookup
                        .insert_mut(*object, selected.chunks[selected.chunks.len() - 1]);
                }
            }
        }
        let Some(comm) = self.driver.comm().filter(|_| collective).cloned() else {
            return Box::pin(self.independent(rank, name, direction, pieces)).await;
        };
        let agreed = pieces
            .iter()
            .map(|piece| (piece.object, piece.options.multi_chunk, piece.options.individual_io));
        let _ = self.announce(
            rank,
            Act { name, object: ObjectId::Root, arguments: digest(agreed.collect_vec()) },
        );
        let (hdf5, selection_io) =
            (rank.profile().hdf5, has_selection_io(rank, self.settings.writable, pieces));
        let loads_index = hdf5 >= Version(1, 14, 3) && self.reads_collectively(rank);
        let loads_index = loads_index && pieces.iter().any(|piece| piece.storage.chunked);

        let unallocated = |piece: &&Piece| !piece.storage.is_allocated(rank);
        if direction == Direction::Write {
            for piece in
                pieces.iter().filter(unallocated).filter(|it| it.storage.is_incremental(rank))
            {
                self.create_index(rank, piece.object);
                self.note_open_choices(rank, self.reads_collectively(rank));
                Box::pin(self.sync_point_in_transfer(rank)).await?;
                self.after_change(rank).await;
            }
        } else if rank.has(Defect::Hdf5UnallocatedReadReturns)
            && pieces.iter().all(|piece| unallocated(&piece) && !piece.selected.extents.is_empty())
        {
            // The buffer gets the fill value.
            return Ok(());
        }
        let reasons = {
            let _frame = rank.enter("H5D__mpio_opt_possible");
            rank.allreduce(&comm, Operator::Bor, reasons(rank, direction, pieces, selection_io))
                .await
        };
        if reasons & !PARTIAL != 0 {
            return Box::pin(self.independent(rank, name, direction, pieces)).await;
        }
        if loads_index {
            self.note_open_choices(rank, true);
        }
        let by_dataset = !selection_io && pieces.iter().any(|piece| piece.options.multi_chunk);
        let all = pieces.iter().collect_vec();
        for linked in all.chunks(if by_dataset { 1 } else { all.len() }) {
            self.collective(rank, direction, linked, by_dataset, reasons == 0).await?;
        }
        Ok(())
    }

    /// `H5D__piece_io`, for datasets that go together. `shared` says that all ranks read all of one.
    async fn collective(
        &mut self,
        rank: &Rank,
        direction: Direction,
        pieces: &[&Piece<'_>],
        by_chunk: bool,
        shared: bool,
    ) -> IoResult<()> {
        let (compressed, plain): (Vec<&Piece>, Vec<_>) =
            pieces.iter().partition(|piece| piece.storage.filter);
        if !compressed.is_empty() {
            Box::pin(filtered::transfer(rank, self, direction, &compressed)).await?;
        }
        let Some(first) = plain.first() else { return Ok(()) };
        if first.storage.chunked {
            Box::pin(old::look_up_chunks(rank, self, first)).await;
        }
        let driver = self.driver.mpio().expect("it has a communicator");
        if shared && !first.options.individual_io {
            return Box::pin(read_and_broadcast(rank, driver, first)).await;
        }
        if first.storage.chunked && by_chunk {
            return Box::pin(multi_chunk(rank, driver, direction, first)).await;
        }
        let _frame = rank.enter(if first.storage.chunked {
            "H5D__link_piece_collective_io"
        } else {
            "H5D__inter_collective_io"
        });
        if first.storage.chunked && rank.profile().hdf5 < Version(1, 14, 0) {
            rank.allreduce(&driver.comm, Operator::Sum, first.selected.chunks.len() as i64).await;
        }
        let joined = (plain.len() > 1).then(|| {
            overlay(&plain.iter().flat_map(|piece| &piece.selected.extents).cloned().collect_vec())
        });
        let mut part = first.part(direction, joined.as_ref().unwrap_or(&first.selected.extents));
        if plain.len() == 1
            && !first.storage.chunked
            && size_of(part.extents) == first.storage.chunk_bytes()
        {
            part.file_type = FileType::Contiguous;
        }
        if direction == Direction::Read && (first.storage.chunked || plain.len() > 1) {
            part.destination = Some(Destination { pieces: &plain, earlier: &[] });
        }
        if part.extents.is_empty() && rank.has(Defect::Hdf5EmptyTransferReturns) {
            return Ok(());
        }
        driver.collective(rank, part).await.map(drop)
    }

    /// One rank's own read or write of a dataset. Only a parallel file that can change needs the chunk cache modelled.
    async fn access(
        &mut self,
        rank: &Rank,
        direction: Direction,
        piece: &Piece<'_>,
    ) -> IoResult<()> {
        let cached = piece.storage.filter
            && self.settings.writable
            && self.driver.comm().is_some()
            && (direction == Direction::Write || piece.storage.is_allocated(rank));
        if cached {
            return self.through_cache(rank, direction, piece).await;
        }
        self.driver.access(rank, Level::Dataset, direction, &piece.selected.extents).await.map(drop)
    }

    async fn independent(
        &mut self,
        rank: &Rank,
        name: &'static str,
        direction: Direction,
        pieces: &[Piece<'_>],
    ) -> IoResult<()> {
        let writes = direction == Direction::Write;
        for piece @ Piece { object, top, storage, selected, options } in pieces {
            if storage.compact {
                if writes {
                    // The data is metadata, so all ranks must write the same.
                    let places = selected.extents.iter().map(Extent::range).collect_vec();
                    let act = Act {
                        name,
                        object: *object,
                        arguments: digest((places, options.value, options.digest)),
                    };
                    let _ = self.announce(rank, act);
                    if !selected.extents.is_empty() {
                        self.buffers.write_compact(*object, *top, storage);
                        self.note_change(rank);
                    }
                }
                continue;
            }
            if let Some(driver) = self.driver.mpio().filter(|_| writes) {
                if storage.filter
                    && (driver.comm.size() > 1 || rank.profile().hdf5 < Version(1, 10, 9))
                {
                    let error =
                        rank.error("can't perform independent write with filters in pipeline");
                    return Err(error.help("write a compressed dataset with H5FD_MPIO_COLLECTIVE, and with no type conversion"));
                }
                if driver.needs_sync(rank) {
                    let error = rank.error("can't perform independent write when MPI_File_sync is required by ROMIO driver");
                    return Err(error
                        .owner(Owner::Hdf5)
                        .help("on NFS, write with H5FD_MPIO_COLLECTIVE"));
                }
            }
            if storage.chunked
                && rank.has(Defect::Hdf5IndependentEviction)
                && !selected.chunks.is_empty()
                && !self.metadata.cache.dirty.is_empty()
            {
                self.sync_point(rank).await;
            }
            if writes && self.driver.comm().is_none() && !selected.extents.is_empty() {
                Box::pin(self.note_serial_write(rank, *object)).await;
            }
            Box::pin(self.access(rank, direction, piece)).await?;
            if writes && storage.filter && !selected.chunks.is_empty() {
                self.note_written(rank, *object);
                self.after_change(rank).await;
            }
        }
        Ok(())
    }
}

impl Piece<'_> {
    pub fn part<'e>(&self, direction: Direction, extents: &'e [Extent]) -> Part<'e> {
        Part {
            individual: self.options.individual_io,
            logged: true,
            ..Part::new(direction, extents)
        }
    }

    /// What it selects in the chunk at `address`.
    pub fn within(&self, address: u64) -> Vec<Extent> {
        clip(&self.selected.extents, address..address + self.storage.chunk_bytes()).collect()
    }
}

/// Every rank reads all of a contiguous dataset: rank 0 reads it for them.
async fn read_and_broadcast(rank: &Rank, driver: &mut Mpio, piece: &Piece<'_>) -> IoResult<()> {
    let _frame = rank.enter("H5FD__mpio_read");
    driver.reset_view(rank).await?;
    let started = driver.start_access(rank, Direction::Read);
    let found = if driver.comm.rank() == 0 {
        driver.independent(rank, Direction::Read, &piece.selected.extents).await
    } else {
        Ok(Vec::new())
    };
    let found = driver.rank_0s(rank, found.map(Value::new)).await?;
    rank.finish_access(started, found.items().into());
    driver.reset_view(rank).await?;
    rank.bcast(&driver.comm, 0, Value::None).await;
    Ok(())
}

/// `H5D__multi_chunk_collective_io`: one transfer for every chunk of the dataset.
async fn multi_chunk(
    rank: &Rank,
    driver: &mut Mpio,
    direction: Direction,
    piece: &Piece<'_>,
) -> IoResult<()> {
    let (_frame, comm) = (rank.enter("H5D__multi_chunk_collective_io"), driver.comm.clone());
    // `H5D__obtain_mpio_mode`: a chunk is collective if over 60% of the ranks, and two at least, touch it.
    let touched = rank.gather(&comm, "Gather", 0, Value::new(piece.selected.chunks.clone())).await;
    let users =
        Gathered::of(&touched).values().iter().flat_map(Value::items::<u64>).copied().counts();
    let shared = users
        .into_iter()
        .filter(|&(_, users)| users > (comm.size() as usize * 60 / 100).max(1))
        .map(|(chunk, _)| chunk);
    let shared = rank.bcast(&comm, 0, Value::new(shared.sorted().collect_vec())).await;
    let (pieces, mut earlier) = ([piece], Vec::new());
    // The library sets the mode as it changes, so `H5FD_MPIO_INDIVIDUAL_IO` lasts until the first change.
    let mut untouched = true;
    for at in piece.storage.grid().iter().map(|&chunks| 0..chunks).multi_cartesian_product() {
        let address = piece.storage.address(&at);
        let (mine, collective) =
            (piece.within(address), shared.items().binary_search(&address).is_ok());
        let part = piece.part(direction, &mine);
        let destination = (direction == Direction::Read)
            .then_some(Destination { pieces: &pieces, earlier: &earlier });
        untouched &= collective;
        let part =
            Part { individual: (part.individual && untouched) || !collective, destination, ..part };
        let found = driver.collective(rank, part).await?;
        earlier.extend(found);
    }
    Ok(())
}
