//! An open MPI file: the calls that the application and HDF5 make, handed to ROMIO or OMPIO.

use std::hash::Hash;
use std::sync::Arc;

use itertools::Itertools;

use super::romio::Route;
use super::view::View;
use super::{Hints, Mode, hints, ompio, romio};
use crate::call::{self, Direction, Name};
use crate::engine::{IoResult, Rank, Tier, Value};
use crate::fs::{Descriptor, Extent, FileId};
use crate::mpi::{Comm, Gathered, Meeting};
use crate::profile::{Driver, Fork, MpiIo};

/// What a view's file type looks like to the library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FileType {
    Contiguous,
    Strided,
    /// A derived type with no block.
    Empty,
}

/// The arguments of `MPI_File_open`.
pub(crate) struct Opening<'a> {
    pub path: &'a Name,
    pub mode: Mode,
    pub hints: &'a call::Hints,
    pub invalid_info: bool,
}

/// An open file on one rank: ROMIO's `ADIO_File`.
#[derive(Clone, Hash)]
pub struct File {
    pub(super) comm: Comm,
    /// Who calls on it.
    tier: Tier,
    pub(super) path: Name,
    pub(crate) id: FileId,
    pub(super) mode: Mode,
    pub(crate) driver: Driver,
    pub(super) hints: Arc<Hints>,
    pub(super) aggregators: Aggregators,
    /// Stripe size and count, once this rank knows them.
    pub(super) striping: Option<(u64, u32)>,
    /// `None` while the open is deferred.
    pub(super) descriptor: Option<Descriptor>,
    /// The shared pointer's hidden file, once this rank has opened it.
    pub(super) pointer_file: Option<Box<Descriptor>>,
    pub(super) file_type: FileType,
    /// Stands for the view that the application has set.
    pub(super) view: u64,
    /// Whether the ranks' views are not all the same.
    pub(super) views_differ: bool,
    pub(crate) atomic: bool,
    /// Whether this rank has written since its last sync. ROMIO forgets the writes that it makes with `aio`.
    pub(super) written: bool,
    /// Whether the present access hands its contiguous writes to `aio`.
    pub(super) aio: bool,
    /// Whether flattening a view has written past an allocation.
    pub(super) heap_corrupted: bool,
    /// The size of the collective buffer, which the open allocates.
    pub(super) io_buf_size: u64,
    /// `fp_ind`, the offset of this rank's file pointer, if that is not where the standard has it.
    pub(super) stray: Option<u64>,
    /// `orig_fp` of a nonblocking collective access: where it puts the pointer if it falls back on independent I/O.
    pub(super) orig_fp: Option<u64>,
    /// What the routines without sieving make of the present access, if that differs.
    pub(super) naive: Option<Arc<Route>>,
    /// Whether the last collective read's status stops at the end of the file. ROMIO's two-phase read counts from 5.0.
    pub(crate) counted: bool,
}

/// The list that rank 0 broadcast, shared by all ranks.
#[derive(Clone, Hash)]
pub(super) struct Aggregators(pub crate::engine::Value);

fn is_romio(rank: &Rank) -> bool {
    rank.profile().mpiio == MpiIo::Romio
}

/// The name of a collective access. All forms meet each other in every library, and PnetCDF relies on that.
pub(super) fn access_name(direction: Direction) -> &'static str {
    match direction {
        Direction::Read => "MPI_File_read_at_all",
        Direction::Write => "MPI_File_write_at_all",
    }
}

/// Ends a collective call. The standard lets it synchronise; beneath HDF5, HDF5's own rule covers that.
pub(super) async fn conclude<T>(rank: &Rank, tier: Tier, meeting: Meeting, result: T) -> T {
    if tier == Tier::Application {
        rank.synchronise(meeting).await;
    }
    result
}

impl File {
    #[expect(clippy::too_many_arguments, reason = "each is a field with no default")]
    pub(super) fn new(
        comm: Comm,
        tier: Tier,
        path: Name,
        id: FileId,
        mode: Mode,
        driver: Driver,
        hints: Hints,
        aggregators: Aggregators,
    ) -> Self {
        let (io_buf_size, hints, file_type) =
            (hints.cb_buffer_size, Arc::new(hints), FileType::Contiguous);
        let (striping, descriptor, pointer_file, atomic, written, aio, heap_corrupted) =
            Default::default();
        Self {
            comm,
            tier,
            path,
            id,
            mode,
            driver,
            hints,
            aggregators,
            striping,
            descriptor,
            pointer_file,
            file_type,
            view: 0,
            views_differ: false,
            atomic,
            written,
            aio,
            heap_corrupted,
            io_buf_size,
            stray: None,
            orig_fp: None,
            naive: None,
            counted: false,
        }
    }

    /// The stripe size, if the Lustre driver knows it.
    pub(super) fn lustre_stripe(&self) -> Option<u64> {
        self.striping.filter(|_| self.driver == Driver::Lustre).map(|striping| striping.0)
    }

    /// The library's private duplicate of the user's communicator.
    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    /// The hints in force.
    pub fn hints(&self) -> &Hints {
        &self.hints
    }

    /// The aggregators, as ranks of [`File::comm`]. There is at least one.
    pub fn aggregators(&self) -> &[u32] {
        Some(self.aggregators.0.items()).filter(|list| !list.is_empty()).unwrap_or(&[0])
    }

    pub(super) fn announce(
        &self,
        rank: &Rank,
        name: &'static str,
        arguments: impl Hash,
    ) -> Meeting {
        rank.announce(&self.comm, self.tier, name, arguments)
    }

    pub(super) fn conclude<T>(
        &self,
        rank: &Rank,
        meeting: Meeting,
        result: T,
    ) -> impl Future<Output = T> {
        conclude(rank, self.tier, meeting, result)
    }

    pub(crate) async fn open(rank: &Rank, comm: &mut Comm, opening: Opening<'_>) -> IoResult<Self> {
        let _frame = rank.enter("MPI_File_open");
        let meeting = rank.announce(
            comm,
            comm.tier,
            "MPI_File_open",
            (opening.path, opening.mode, hints::must_agree(opening.hints)),
        );
        // Open MPI's binding checks this first, and alone.
        if opening.invalid_info && (!is_romio(rank) || rank.profile().fork == Fork::OpenMpi) {
            return Err(rank.error("invalid info object"));
        }
        let file = if is_romio(rank) {
            Box::pin(romio::open(rank, comm, opening)).await
        } else {
            Box::pin(ompio::open(rank, comm, opening)).await
        };
        conclude(rank, comm.tier, meeting, file).await
    }

    pub(crate) async fn close(&mut self, rank: &Rank) -> IoResult<()> {
        let _frame = rank.enter("MPI_File_close");
        let meeting = self.announce(rank, "MPI_File_close", ());
        let closed = if is_romio(rank) {
            Box::pin(romio::close(rank, self)).await
        } else {
            Box::pin(ompio::close(rank, self)).await
        };
        let closed = self.conclude(rank, meeting, closed).await;
        rank.comm_free(&self.comm);
        closed
    }

    /// `MPI_File_set_view`, for a view that has passed the local checks. `etype` is the elementary type's size.
    pub(crate) async fn set_view(
        &mut self,
        rank: &Rank,
        file_type: FileType,
        etype: u64,
        hints: &call::Hints,
    ) -> IoResult<()> {
        self.change_view(rank, file_type, (etype, ""), hints, false).await.map(drop)
    }

    /// The same. With `current`, for `MPI_DISPLACEMENT_CURRENT`, it returns where the shared pointer was.
    pub(super) async fn change_view(
        &mut self,
        rank: &Rank,
        file_type: FileType,
        (etype, datarep): (u64, &str),
        hints: &call::Hints,
        current: bool,
    ) -> IoResult<Option<u64>> {
        let _frame = rank.enter("MPI_File_set_view");
        let meeting = self.announce(
            rank,
            "MPI_File_set_view",
            (
                etype,
                datarep,
                (!hints.0.is_empty())
                    .then(|| hints::must_agree(hints))
                    .filter(|same| same.iter().any(Option::is_some)),
            ),
        );
        self.file_type = file_type;
        let set = if is_romio(rank) {
            romio::set_view(rank, self, hints, current).await
        } else {
            ompio::set_view(rank, self, current).await
        };
        self.conclude(rank, meeting, set).await
    }

    /// The barrier that ends `MPI_File_set_view`. The real one carries nothing; this one tells
    /// whether the views differ, which the standard's rule for the shared pointer asks.
    pub(super) async fn barrier_after_view(&mut self, rank: &Rank) {
        if self.tier != Tier::Application {
            return rank.barrier(&self.comm).await;
        }
        let views = rank.share(&self.comm, "Barrier", Value::Int(self.view as i64)).await;
        self.views_differ =
            !*Gathered::of(&views).derive(|views| views.iter().map(Value::int).all_equal());
    }

    pub(crate) async fn set_info(&mut self, rank: &Rank, hints: &call::Hints) -> IoResult<()> {
        let _frame = rank.enter("MPI_File_set_info");
        let meeting = self.announce(rank, "MPI_File_set_info", hints::must_agree(hints));
        let set = if is_romio(rank) { romio::set_info(rank, self, hints).await } else { Ok(()) };
        self.conclude(rank, meeting, set).await
    }

    pub(crate) async fn set_size(&mut self, rank: &Rank, size: i64) -> IoResult<()> {
        let _frame = rank.enter("MPI_File_set_size");
        let meeting = self.announce(rank, "MPI_File_set_size", size);
        let resized = match self.new_size(rank, size) {
            Ok(size) if is_romio(rank) => Box::pin(romio::set_size(rank, self, size)).await,
            Ok(size) => Box::pin(ompio::set_size(rank, self, size)).await,
            Err(error) => Err(error),
        };
        self.conclude(rank, meeting, resized).await
    }

    /// `position` is this rank's file pointer in `view`.
    pub(super) async fn preallocate(
        &mut self,
        rank: &Rank,
        size: i64,
        view: &View,
        position: u64,
    ) -> IoResult<()> {
        let _frame = rank.enter("MPI_File_preallocate");
        let meeting = self.announce(rank, "MPI_File_preallocate", size);
        let allocated = match self.new_size(rank, size) {
            Ok(size) if is_romio(rank) => romio::preallocate(rank, self, size).await,
            Ok(size) => ompio::preallocate(rank, self, size, view, position).await,
            Err(error) => Err(error),
        };
        self.conclude(rank, meeting, allocated).await
    }

    fn new_size(&self, rank: &Rank, size: i64) -> IoResult<u64> {
        self.check_direction(rank, Direction::Write)?;
        u64::try_from(size).map_err(|_| rank.error("the size is negative"))
    }

    pub(super) fn check_direction(&self, rank: &Rank, direction: Direction) -> IoResult<()> {
        match direction {
            Direction::Write if self.mode.has(call::Amode::Rdonly) => {
                Err(rank.error("the file is open read-only"))
            }
            Direction::Read if self.mode.has(call::Amode::Wronly) => {
                Err(rank.error("the file is open write-only"))
            }
            _ => Ok(()),
        }
    }

    /// The file's size as a read that has just ended has met it.
    pub(crate) fn size(&self, rank: &Rank) -> u64 {
        rank.effect(|world, _| world.files[self.id].size)
    }

    pub(crate) async fn get_size(&mut self, rank: &Rank) -> IoResult<u64> {
        let _frame = rank.enter("MPI_File_get_size");
        if is_romio(rank) {
            Box::pin(romio::get_size(rank, self)).await
        } else {
            self.descriptor(rank).await?.size(rank).await
        }
    }

    pub(crate) async fn sync(&mut self, rank: &Rank) -> IoResult<()> {
        let _frame = rank.enter("MPI_File_sync");
        let meeting = self.announce(rank, "MPI_File_sync", ());
        let synced = if let Err(error) = self.check_direction(rank, Direction::Write) {
            Err(error.help("only a file that is open for writing can be synced"))
        } else if is_romio(rank) {
            Box::pin(romio::sync(rank, self)).await
        } else {
            Box::pin(ompio::sync(rank, self)).await
        };
        self.conclude(rank, meeting, synced).await
    }

    /// Both libraries compare the flag by a broadcast, so only the ranks that differ from rank 0 fail.
    pub(crate) async fn set_atomicity(&mut self, rank: &Rank, atomic: bool) -> IoResult<()> {
        let _frame = rank.enter("MPI_File_set_atomicity");
        let meeting = self.announce(rank, "MPI_File_set_atomicity", atomic);
        let mut set = self.descriptor(rank).await.map(drop);
        set = set.and(romio::same_as_rank_0(rank, &self.comm, atomic.into(), "flag").await);
        self.atomic = if set.is_ok() { atomic } else { self.atomic };
        self.conclude(rank, meeting, set).await
    }

    /// `MPI_File_read_at` or `MPI_File_write_at` of ascending `extents`. A read returns what it found.
    pub async fn independent(
        &mut self,
        rank: &Rank,
        direction: Direction,
        extents: &[Extent],
    ) -> IoResult<Vec<Extent>> {
        let _frame = rank.enter(if direction == Direction::Write {
            "MPI_File_write_at"
        } else {
            "MPI_File_read_at"
        });
        if is_romio(rank) {
            Box::pin(romio::independent(rank, self, direction, extents)).await
        } else {
            Box::pin(ompio::independent(rank, self, direction, extents)).await
        }
    }

    /// `MPI_File_read_at_all` or `MPI_File_write_at_all`.
    pub(crate) async fn collective(
        &mut self,
        rank: &Rank,
        direction: Direction,
        extents: &[Extent],
    ) -> IoResult<Vec<Extent>> {
        let _frame = rank.enter(access_name(direction));
        let meeting = self.announce(rank, access_name(direction), ());
        let moved = self.aggregate(rank, direction, extents).await;
        self.conclude(rank, meeting, moved).await
    }

    /// The library's part of a collective access.
    pub(super) async fn aggregate(
        &mut self,
        rank: &Rank,
        direction: Direction,
        extents: &[Extent],
    ) -> IoResult<Vec<Extent>> {
        match (is_romio(rank), direction) {
            (true, Direction::Write) => {
                Box::pin(romio::write_all(rank, self, extents)).await.map(|()| Vec::new())
            }
            (true, Direction::Read) => Box::pin(romio::read_all(rank, self, extents)).await,
            (false, _) => Box::pin(ompio::collective(rank, self, direction, extents)).await,
        }
    }

    /// Empties the NFS client's cache. A background access has a copy of the file, and for real the two share one cache.
    pub(super) async fn drop_cache(&mut self, rank: &Rank) {
        if let Some(descriptor) = &mut self.descriptor {
            Box::pin(descriptor.drop_cache(rank)).await;
        }
    }

    /// The system's descriptor. A rank that deferred its open makes it now, alone.
    pub async fn descriptor(&mut self, rank: &Rank) -> IoResult<&mut Descriptor> {
        let descriptor = match self.descriptor.take() {
            Some(descriptor) => descriptor,
            None => Box::pin(romio::immediate_open(rank, self)).await?,
        };
        Ok(self.descriptor.insert(descriptor))
    }
}
