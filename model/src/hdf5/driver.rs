//! The file drivers: `H5FDmpio.c`, and the serial default `H5FDsec2.c`.

use super::old;
use super::short_read::Destination;
use crate::call::{Amode, Direction, Hints, LockKind, args};
use crate::engine::{Error, IoResult, Level, OpenId, Rank, Started, Value, digest};
use crate::fs::{
    Descriptor, Errno, Extent, FileId, Label, OpenFlags, Purpose, overlay, size_of, span,
};
use crate::mpi::Comm;
use crate::mpiio::{self, FileType, Mode, Opening};
use crate::profile::{self, Defect, MpiIo, Version};

/// `H5FD_mpio_t`.
#[derive(Clone, Hash)]
pub(super) struct Mpio {
    /// The file's private communicator.
    pub comm: Comm,
    pub file: mpiio::File,
    /// Whether the last transfer's view is still in place.
    pub stale_view: bool,
}

#[derive(Clone, Hash)]
#[expect(clippy::large_enum_variant, reason = "nearly every file has the large one")]
pub(super) enum Driver {
    Mpio(Mpio),
    Sec2(Descriptor),
}

/// One rank's part in a collective transfer.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub direction: Direction,
    pub extents: &'a [Extent],
    pub file_type: FileType,
    /// `H5FD_MPIO_INDIVIDUAL_IO`: only the views are collective.
    pub individual: bool,
    /// Whether it is the program's own data.
    pub logged: bool,
    pub hints: &'a Hints,
    /// Of a read whose buffer need not have the file's order.
    pub destination: Option<Destination<'a>>,
}

impl<'a> Part<'a> {
    /// A rank with nothing to move views plain bytes.
    pub fn new(direction: Direction, extents: &'a [Extent]) -> Self {
        static NO_HINTS: Hints = Hints(std::collections::BTreeMap::new());
        let file_type = if extents.is_empty() { FileType::Contiguous } else { FileType::Strided };
        Self {
            direction,
            extents,
            file_type,
            individual: false,
            logged: false,
            hints: &NO_HINTS,
            destination: None,
        }
    }
}

fn function(direction: Direction) -> &'static str {
    if direction == Direction::Write { "H5FD__mpio_write" } else { "H5FD__mpio_read" }
}

impl Mpio {
    /// `H5FD__mpio_open`. Returns the file's size too.
    pub async fn open(
        rank: &Rank,
        mut comm: Comm,
        a: &args::FileAccess,
        create: bool,
    ) -> IoResult<(Self, u64)> {
        let _frame = rank.enter("H5FD__mpio_open");
        let flags = [
            if create || a.write { Amode::Rdwr } else { Amode::Rdonly },
            Amode::Create,
            Amode::Excl,
        ];
        let mode = Mode::new(&flags[..if create { 2 + usize::from(a.exclusive) } else { 1 }]);
        let opened = mpiio::File::open(
            rank,
            &mut comm,
            Opening { path: &a.path, mode, hints: &a.hints, invalid_info: false },
        )
        .await;
        let mut this =
            Self { file: opened.inspect_err(|_| rank.comm_free(&comm))?, comm, stale_view: false };
        let size = async {
            let size = this.size(rank).await?;
            if !create || size == 0 {
                return Ok(size);
            }
            this.resize(rank, 0).await.map(|()| 0)
        };
        match size.await {
            Ok(size) => Ok((this, size)),
            Err(error) => this.close(rank).await.and(Err(error)),
        }
    }

    /// `H5FD__mpio_close`.
    pub async fn close(&mut self, rank: &Rank) -> IoResult<()> {
        let _frame = rank.enter("H5FD__mpio_close");
        let closed = self.file.close(rank).await;
        rank.comm_free(&self.comm);
        closed
    }

    /// Broadcasts the `result` of work that rank 0 did alone.
    pub async fn rank_0s(&self, rank: &Rank, result: IoResult<Value>) -> IoResult<Value> {
        let value = match result {
            Err(error) if rank.has(Defect::Hdf5SkippedBroadcast) => return Err(error),
            result => rank.bcast(&self.comm, 0, result.unwrap_or_else(Value::new)).await,
        };
        value.get::<Error>().cloned().map_or(Ok(value), Err)
    }

    pub async fn size(&mut self, rank: &Rank) -> IoResult<u64> {
        let size = if self.comm.rank() == 0 { self.file.get_size(rank).await } else { Ok(0) };
        Ok(self.rank_0s(rank, size.map(|size| Value::Int(size as i64))).await?.int() as u64)
    }

    pub async fn resize(&mut self, rank: &Rank, size: u64) -> IoResult<()> {
        self.file.set_size(rank, size as i64).await?;
        rank.barrier(&self.comm).await;
        Ok(())
    }

    /// Whether the MPI library says that a write is visible only after `MPI_File_sync`.
    pub fn needs_sync(&self, rank: &Rank) -> bool {
        let profile = rank.profile();
        profile.hdf5 >= Version(1, 14, 0)
            && profile.mpiio == MpiIo::Romio
            && profile.romio >= Version(4, 1, 0)
            && self.file.driver == profile::Driver::Nfs
    }

    pub async fn reset_view(&mut self, rank: &Rank) -> IoResult<()> {
        self.file.set_view(rank, FileType::Contiguous, 1, &Hints::default()).await
    }

    /// One `MPI_File_read_at` or `MPI_File_write_at` for each contiguous run.
    pub async fn independent(
        &mut self,
        rank: &Rank,
        direction: Direction,
        extents: &[Extent],
    ) -> IoResult<Vec<Extent>> {
        let (_frame, mut found) = (rank.enter(function(direction)), Vec::new());
        for run in extents.chunk_by(|a, b| a.end() == b.offset) {
            old::reset_stale_view(rank, self).await?;
            found.extend(self.file.independent(rank, direction, run).await?);
        }
        Ok(found)
    }

    /// A collective transfer: set the view, move the data, put the view back.
    pub async fn collective(&mut self, rank: &Rank, part: Part<'_>) -> IoResult<Vec<Extent>> {
        let _frame = rank.enter(function(part.direction));
        self.file.set_view(rank, part.file_type, 1, part.hints).await?;
        let started = part.logged.then(|| self.start_access(rank, part.direction));
        let nothing = [Extent::new(0..0, Label::HOLE)];
        let extents = if part.extents.is_empty() { &nothing } else { part.extents };
        let mut found = if part.individual {
            self.file.independent(rank, part.direction, extents).await?
        } else {
            self.file.collective(rank, part.direction, extents).await?
        };
        if part.direction == Direction::Write && self.needs_sync(rank) {
            self.file.sync(rank).await?;
        }
        // OMPIO counts what it has read where it does not aggregate.
        let counted = std::mem::take(&mut self.file.counted)
            || (rank.profile().mpiio == MpiIo::Ompio && (part.individual || self.comm.size() <= 2));
        let may_be_short = counted
            && rank.has(Defect::Hdf5ShortReadZeroes)
            && !part.extents.is_empty()
            && found.last().is_some_and(|last| last.label == Label::HOLE);
        if let Some(destination) = part.destination.filter(|_| may_be_short) {
            let wiped = Box::pin(destination.wiped(rank, self, &found)).await;
            found = overlay(&[found, wiped].concat());
        }
        if let Some(started) = started {
            rank.finish_access(
                started,
                if part.direction == Direction::Write {
                    part.extents.into()
                } else {
                    found.as_slice().into()
                },
            );
        }
        self.stale_view = rank.has(Defect::Hdf5LazyViewReset);
        if !self.stale_view {
            self.reset_view(rank).await?;
        }
        Ok(found)
    }

    /// The program starts to read or write a dataset.
    pub fn start_access(&self, rank: &Rank, direction: Direction) -> Started {
        rank.start_access(self.file.id, self.open_id(), Level::Dataset, direction)
    }

    fn open_id(&self) -> OpenId {
        OpenId(self.comm.id.0)
    }
}

impl Driver {
    /// `H5FD__sec2_open`, then `H5FD__sec2_lock`: a file is truncated before its lock is asked for.
    pub async fn open_serial(
        rank: &Rank,
        a: &args::FileAccess,
        create: bool,
    ) -> IoResult<(Self, u64)> {
        let (_frame, write) = (rank.enter("H5FD__sec2_open"), create || a.write);
        let mut descriptor = rank
            .open(
                &a.path,
                OpenFlags { write, create, exclusive: a.exclusive, ..OpenFlags::default() },
            )
            .await?;
        let size = async {
            if create {
                descriptor.truncate(rank, 0).await?;
            }
            let hdf5 = rank.profile().hdf5;
            if a.locking && hdf5 >= Version(1, 10, 0) {
                let _frame = rank.enter("H5FD__sec2_lock");
                match descriptor
                    .flock(rank, if write { LockKind::Write } else { LockKind::Read }, false)
                    .await
                {
                    Err(error)
                        if error.errno == Some(Errno::NotImplemented)
                            && hdf5 >= Version(1, 10, 7) => {}
                    Err(error) if error.errno == Some(Errno::WouldBlock) => {
                        return Err(error.help("open the file with the MPI-IO driver, or let its other users close it first"));
                    }
                    locked => locked?,
                }
            }
            descriptor.size(rank).await
        };
        match size.await {
            Ok(size) => Ok((Self::Sec2(descriptor), size)),
            Err(error) => {
                descriptor.close(rank).await;
                Err(error)
            }
        }
    }

    pub fn mpio(&mut self) -> Option<&mut Mpio> {
        if let Self::Mpio(mpio) = self { Some(mpio) } else { None }
    }

    pub fn comm(&self) -> Option<&Comm> {
        if let Self::Mpio(mpio) = self { Some(&mpio.comm) } else { None }
    }

    /// Whether this rank is the one that acts for all.
    pub fn leads(&self) -> bool {
        self.comm().is_none_or(|comm| comm.rank() == 0)
    }

    pub fn ids(&self) -> (FileId, OpenId) {
        match self {
            Self::Mpio(mpio) => (mpio.file.id, mpio.open_id()),
            Self::Sec2(descriptor) => (descriptor.file, OpenId(digest(descriptor.opened))),
        }
    }

    pub async fn independent(
        &mut self,
        rank: &Rank,
        direction: Direction,
        extents: &[Extent],
    ) -> IoResult<Vec<Extent>> {
        let descriptor = match self {
            Self::Mpio(mpio) => return mpio.independent(rank, direction, extents).await,
            Self::Sec2(descriptor) => descriptor,
        };
        let mut found = Vec::new();
        for run in extents.chunk_by(|a, b| a.end() == b.offset) {
            match direction {
                Direction::Write => descriptor.write(rank, run, Purpose::Plain).await?,
                Direction::Read => {
                    found.extend(descriptor.read(rank, span(run), Purpose::Plain).await?)
                }
            }
        }
        Ok(found)
    }

    /// [`Driver::independent`], as an access of the program's at `level`.
    pub async fn access(
        &mut self,
        rank: &Rank,
        level: Level,
        direction: Direction,
        extents: &[Extent],
    ) -> IoResult<Vec<Extent>> {
        let (file, open) = self.ids();
        let atomic = level == Level::Dataset
            && self.mpio().is_some_and(|mpio| mpio.file.atomic)
            && size_of(extents) == span(extents).end - span(extents).start;
        let level = if atomic { Level::AtomicDataset } else { level };
        let started = rank.start_access(file, open, level, direction);
        let found = self.independent(rank, direction, extents).await?;
        rank.finish_access(
            started,
            if direction == Direction::Write { extents.into() } else { found.as_slice().into() },
        );
        Ok(found)
    }

    pub async fn close(&mut self, rank: &Rank) -> IoResult<()> {
        match self {
            Self::Mpio(mpio) => mpio.close(rank).await,
            Self::Sec2(descriptor) => {
                descriptor.close(rank).await;
                Ok(())
            }
        }
    }
}
