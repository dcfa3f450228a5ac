//! An open file (`H5Fint.c`): opening it, and what surrounds every call that touches its metadata.

use std::any::Any;
use std::hash::Hash;
use std::sync::Arc;

use super::buffers::Buffers;
use super::cache::Cache;
use super::catalog::{ObjectId, Refusal};
use super::driver::{Driver, Mpio};
use super::foreign;
use super::metadata::Metadata;
use super::residency::Residency;
use super::storage::Index;
use crate::call::{CloseDegree, Direction, Name, Strategy, args};
use crate::engine::{Happening, IoResult, Level, OpenChoice, Rank, Started, Tier, Value, digest};
use crate::fs::{Extent, Label};
use crate::mpi::{Comm, Meeting};
use crate::profile::Version;

/// The access properties that shape a protocol.
#[derive(Clone, Copy, Hash)]
pub(super) struct Settings {
    pub writable: bool,
    pub strategy: Strategy,
    pub collective_write: bool,
    pub collective_read: bool,
    pub threshold: u64,
    pub cache_size: u64,
    pub degree: CloseDegree,
}

/// `H5F_shared_t`.
#[derive(Clone, Hash)]
pub(super) struct File {
    pub path: Name,
    pub driver: Driver,
    pub settings: Settings,
    pub metadata: Arc<Metadata>,
    pub buffers: Buffers,
    pub residency: Residency,
    /// The end of allocation at the last truncate.
    pub last_eoa: u64,
    /// On the leading rank: the changes since the last flush, as an access that has begun.
    pub unflushed: Option<Started>,
    /// Whether a chunk look-up has left collective reads switched off.
    pub reads_left_off: bool,
}

/// A collective API call, as the ranks compare it.
#[derive(Clone, Copy, Hash)]
pub(super) struct Act {
    pub name: &'static str,
    /// The object that it starts from.
    pub object: ObjectId,
    pub arguments: u64,
}

impl Settings {
    fn new(rank: &Rank, a: &args::FileAccess, create: bool) -> IoResult<Self> {
        if (1..512).contains(&a.dirty_threshold) {
            return Err(rank.error("dirty_bytes_threshold is too small: the least is 512"));
        }
        let degree = match a.close_degree {
            CloseDegree::Default if a.serial => CloseDegree::Weak,
            CloseDegree::Default => CloseDegree::Semi,
            degree => degree,
        };
        let since_1_10 = rank.profile().hdf5 >= Version(1, 10, 0);
        let (collective_write, collective_read) =
            (a.coll_metadata_write && since_1_10, a.coll_metadata_read && since_1_10);
        let threshold = if a.dirty_threshold == 0 { u64::MAX } else { a.dirty_threshold };
        Ok(Self {
            writable: create || a.write,
            strategy: a.strategy,
            collective_write,
            collective_read,
            threshold,
            cache_size: a.cache_size,
            degree,
        })
    }
}

/// Reads the superblock, which stands for all of the metadata.
async fn read_superblock(rank: &Rank, driver: &mut Driver, size: u64) -> IoResult<Value> {
    let found = driver
        .access(rank, Level::Metadata, Direction::Read, &[Extent::new(0..8, Label::HOLE)])
        .await?;
    Ok(match &found[0].label {
        Label::Existing { hdf5: true } => {
            Value::new(Arc::new(Metadata::foreign(rank, size.max(foreign::end(rank)))))
        }
        label => label.record().clone(),
    })
}

/// `H5F__super_read`. From 1.10.2 rank 0 reads for all.
async fn find_metadata(
    rank: &Rank,
    driver: &mut Driver,
    path: &Name,
    size: u64,
) -> IoResult<Arc<Metadata>> {
    let _frame = rank.enter("H5F__super_read");
    let shared = rank.profile().hdf5 >= Version(1, 10, 2)
        && driver.comm().is_some_and(|comm| comm.size() > 1);
    let mine = if driver.leads() || !shared {
        read_superblock(rank, driver, size).await
    } else {
        Ok(Value::None)
    };
    let superblock = match driver.mpio().filter(|_| shared) {
        Some(mpio) => mpio.rank_0s(rank, mine).await?,
        None => mine?,
    };
    rank.trace(|| Happening::Open(OpenChoice::MetadataBroadcasts));
    let missing = || {
        rank.error(format!("unable to open `{path}`: file signature not found"))
            .help("close the file on every rank that writes it, before it is opened")
    };
    superblock.get::<Arc<Metadata>>().cloned().ok_or_else(missing)
}

impl File {
    /// `H5F_open`, on the access list's communicator or with the serial driver.
    pub async fn open(
        rank: &Rank,
        list: Option<&Comm>,
        a: &args::FileAccess,
        create: bool,
    ) -> IoResult<Self> {
        let (_frame, settings) = (rank.enter("H5F_open"), Settings::new(rank, a, create)?);
        let (mut driver, size) = match list {
            Some(list) => Mpio::open(rank, rank.comm_dup(list, Tier::Hdf5).await, a, create)
                .await
                .map(|(mpio, size)| (Driver::Mpio(mpio), size))?,
            None => Driver::open_serial(rank, a, create).await?,
        };
        let found = if create {
            Ok(Metadata::new(rank))
        } else {
            find_metadata(rank, &mut driver, &a.path, size).await
        };
        let metadata = match found {
            Ok(metadata) => metadata,
            Err(error) => return driver.close(rank).await.and(Err(error)),
        };
        let mut file = Self {
            path: a.path.clone(),
            driver,
            settings,
            residency: if create {
                Residency::default()
            } else {
                Residency::of_opened(&metadata.catalog)
            },
            metadata,
            buffers: Buffers::default(),
            last_eoa: 0,
            unflushed: None,
            reads_left_off: false,
        };
        if create {
            if file.driver.leads() {
                let (id, open) = file.driver.ids();
                rank.log_truncation(id, open, 0);
            }
            file.after_change(rank).await;
        }
        Ok(file)
    }

    /// The serial driver has nobody to meet.
    pub fn announce(&self, rank: &Rank, act: Act) -> Option<Meeting> {
        self.driver.comm().map(|comm| {
            rank.announce(comm, Tier::Application, act.name, (act.object, act.arguments))
        })
    }

    /// Whether the release acts on `H5Pset_all_coll_metadata_ops` for a whole file.
    pub fn reads_collectively(&self, rank: &Rank) -> bool {
        let within = |first, fix| (first..fix).contains(&rank.profile().hdf5);
        self.settings.collective_read
            && !within(Version(1, 10, 5), Version(1, 10, 9))
            && !within(Version(1, 12, 0), Version(1, 12, 2))
    }

    /// Whether a flush has something to write.
    pub fn has_changes(&self) -> bool {
        !self.metadata.cache.dirty.is_empty() || self.buffers.has_compact_data()
    }

    /// Whether some layout has reached the dirty-byte threshold.
    pub fn may_sync(&self) -> bool {
        self.metadata.cache.bound.saturating_add(self.buffers.bound) >= self.settings.threshold
            && self.driver.comm().is_some()
    }

    /// Tells a trace what another layout could add here, in a call that `broadcasts` its reads or not.
    pub fn note_open_choices(&self, rank: &Rank, broadcasts: bool) {
        let cache = &self.metadata.cache;
        let syncs = self.may_sync();
        if broadcasts && (cache.cold || syncs) {
            rank.trace(|| Happening::Open(OpenChoice::MetadataBroadcasts));
        }
        if syncs {
            rank.trace(|| Happening::Open(OpenChoice::SyncPoints));
        }
    }

    /// `H5C_protect` under collective reads: rank 0 broadcasts the entries that are not on the list.
    pub async fn protect(&mut self, rank: &Rank, object: ObjectId) {
        let Some(comm) = self.driver.comm() else { return };
        self.note_open_choices(rank, true);
        if self.metadata.cache.misses(object) {
            if !self.reads_left_off {
                let _frame = rank.enter("H5C_protect");
                rank.guessed_bcast(comm, Value::None).await;
            }
            self.metadata.change(rank, ("protect", object), |metadata| {
                metadata.cache.listed.insert_mut(object, ())
            });
        }
    }

    /// Lets a call that could communicate under some layout wait for the other ranks.
    async fn conclude(&self, rank: &Rank, meeting: Option<Meeting>, broadcasts: bool) {
        let cache = &self.metadata.cache;
        if let Some(meeting) = meeting.filter(|_| (broadcasts && cache.cold) || self.may_sync()) {
            rank.synchronise(meeting).await;
        }
    }

    /// A call that only reads metadata. It is collective if the file or `per_call` says so.
    pub async fn query(&mut self, rank: &Rank, act: Act, per_call: bool) {
        if self.settings.collective_read || (per_call && rank.profile().hdf5 >= Version(1, 10, 0)) {
            let meeting = self.announce(rank, act);
            if per_call || self.reads_collectively(rank) {
                self.protect(rank, act.object).await;
            }
            self.conclude(rank, meeting, true).await;
        }
    }

    pub fn require_write_intent(&self, rank: &Rank) -> IoResult<()> {
        if self.settings.writable {
            return Ok(());
        }
        Err(rank
            .error(format!("no write intent on `{}`", self.path))
            .help("open the file read-write"))
    }

    /// A modifying call. `edit` may depend only on `act` and `more`.
    pub async fn modify<T: Any + Clone + Send + Sync>(
        &mut self,
        rank: &Rank,
        act: Act,
        more: impl Hash,
        edit: impl FnOnce(&mut Metadata) -> Result<T, Refusal>,
    ) -> IoResult<T> {
        self.require_write_intent(rank)?;
        let (meeting, broadcasts) =
            (self.announce(rank, act), rank.profile().hdf5 >= Version(1, 10, 2));
        if broadcasts {
            self.protect(rank, act.object).await;
        }
        let result = self.change(rank, (act, digest(more)), edit);
        self.note_open_choices(rank, broadcasts);
        self.after_change(rank).await;
        self.conclude(rank, meeting, broadcasts).await;
        result.map_err(|why| rank.error(why))
    }

    /// Applies `edit`. If it succeeds, the superblock is dirty too.
    pub fn change<T: Any + Clone + Send + Sync>(
        &mut self,
        rank: &Rank,
        what: impl Hash,
        edit: impl FnOnce(&mut Metadata) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.metadata.change(rank, what, |metadata| {
            metadata.cache.bound = metadata.cache.bound.saturating_add(Cache::SLACK);
            metadata.cache.doubtful = false;
            edit(metadata).inspect(|_| metadata.dirty_superblock())
        })
    }

    /// `H5D__chunk_create`, at the first write of a dataset that is allocated bit by bit.
    pub fn create_index(&mut self, rank: &Rank, object: ObjectId) {
        let _ = self.change(rank, ("index", object), |metadata| {
            metadata.modify(object, false);
            let storage = metadata.modify(object, true).storage.as_mut();
            storage.into_iter().for_each(|it| Arc::make_mut(it).index = Index::Empty);
            Ok(())
        });
    }

    /// Enters the compressed chunks that have been written in the index of `object`.
    pub fn note_written(&mut self, rank: &Rank, object: ObjectId) {
        let clean = self.metadata.cache.dirty.is_empty() || self.metadata.cache.doubtful;
        let _ = self.change(rank, ("reinsert", object), |metadata| {
            let storage = metadata.modify(object, true).storage.as_mut();
            // Chunks that were filled at first may keep their size, and so their place.
            let first = storage.is_some_and(|it| {
                std::mem::replace(&mut Arc::make_mut(it).index, Index::Filled) != Index::Filled
                    && it.is_incremental(rank)
            });
            metadata.cache.doubtful = clean && !first;
            metadata.space.freed |= !first;
            Ok(())
        });
    }

    /// The metadata in the file starts to change.
    pub fn start_change(&self, rank: &Rank) -> Started {
        let (file, open) = self.driver.ids();
        rank.start_access(file, open, Level::Metadata, Direction::Write)
    }

    pub fn note_change(&mut self, rank: &Rank) {
        if self.unflushed.is_none() && self.driver.leads() && self.has_changes() {
            self.unflushed = Some(self.start_change(rank));
        }
    }

    pub async fn after_change(&mut self, rank: &Rank) {
        self.note_change(rank);
        self.note_open_choices(rank, false);
        if self.metadata.cache.dirtied >= self.settings.threshold {
            self.sync_point(rank).await;
        }
    }

    /// `H5AC__run_sync_point` at the dirty-byte threshold. Most write nothing, and none does here.
    pub async fn sync_point(&mut self, rank: &Rank) {
        let Some(comm) = self.driver.comm() else { return };
        let _frame = rank.enter("H5AC__run_sync_point");
        rank.guessed_barrier(comm).await;
        rank.guessed_bcast(comm, Value::None).await;
        self.metadata.change(rank, "sync point", |metadata| metadata.cache.dirtied = 0);
    }
}
