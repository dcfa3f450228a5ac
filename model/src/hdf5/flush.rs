//! Flush and close (`H5Fint.c`, `H5ACmpio.c`). As in the library, a step that fails does not stop the later ones.

use super::cache::Cache;
use super::catalog::ObjectId;
use super::driver::{Driver, Mpio, Part};
use super::file::{Act, File, Settings};
use super::identifiers::Top;
use super::metadata::Metadata;
use super::old;
use crate::call::{Direction, Strategy};
use crate::engine::{Happening, IoResult, OpenChoice, Rank, Value};
use crate::fs::Extent;
use crate::mpi::Comm;
use crate::mpiio::FileType;
use crate::profile::{Defect, Version};
use crate::report::Owner;

/// One flush of the metadata cache on one rank.
pub struct Flush<'a> {
    driver: &'a mut Mpio,
    settings: Settings,
    /// Whether the ranks have met since their last raw write, so that no opening barrier is needed.
    pub after_barrier: bool,
}

impl Flush<'_> {
    /// The file's private communicator.
    pub fn comm(&self) -> &Comm {
        &self.driver.comm
    }

    /// `H5C_apply_candidate_list`: this rank's share of `entries`. The first ranks take one more.
    pub fn share<'e>(&self, entries: &'e [Extent]) -> &'e [Extent] {
        let share = share(self.comm(), entries.len() as u64);
        &entries[share.start as usize..share.end as usize]
    }

    /// Writes each of `entries` with an independent call.
    pub async fn write(&mut self, rank: &Rank, entries: &[Extent]) -> IoResult<()> {
        for entry in entries.chunks(1) {
            self.driver.independent(rank, Direction::Write, entry).await?;
        }
        Ok(())
    }

    /// `H5C__collective_write`: writes `entries` with one collective call, through a view.
    pub async fn write_collectively(&mut self, rank: &Rank, entries: &[Extent]) -> IoResult<()> {
        let _frame = rank.enter("H5C__collective_write");
        let hints = old::metadata_view_hints(rank, self.driver, entries);
        let mut part = Part { hints: &hints, ..Part::new(Direction::Write, entries) };
        if entries.len() == 1 && rank.profile().hdf5 >= Version(1, 14, 0) {
            part.file_type = FileType::Contiguous;
        }
        self.driver.collective(rank, part).await.map(drop)
    }
}

/// This member's run of `count` things that are dealt out in rank order.
fn share(comm: &Comm, count: u64) -> std::ops::Range<u64> {
    let (me, size) = (u64::from(comm.rank()), u64::from(comm.size()));
    let start = |member: u64| member * (count / size) + member.min(count % size);
    start(me)..start(me + 1)
}

/// `H5AC__flush_entries`. Each rank goes by its own `dirty` list.
pub async fn flush_entries(rank: &Rank, mut flush: Flush<'_>, dirty: &[Extent]) -> IoResult<()> {
    let comm = flush.comm().clone();
    if flush.settings.strategy == Strategy::Process0 {
        let _frame = rank.enter("H5AC__rsp__p0_only__flush");
        if !flush.after_barrier {
            rank.barrier(&comm).await;
        }
        if comm.rank() == 0 {
            flush.write(rank, dirty).await?;
        }
        if rank.bcast(&comm, 0, Value::Int(dirty.len() as i64)).await.int() > 0 {
            rank.bcast(&comm, 0, Value::None).await;
        }
    } else if !dirty.is_empty() {
        let _frame = rank.enter("H5AC__rsp__dist_md_write__flush");
        if !flush.after_barrier {
            rank.barrier(&comm).await;
        }
        let mine = flush.share(dirty);
        if flush.settings.collective_write {
            flush.write_collectively(rank, mine).await?
        } else {
            flush.write(rank, mine).await?
        }
        rank.barrier(&comm).await;
    }
    Ok(())
}

impl File {
    /// A sync point inside a collective transfer, which has entries to write once 70% of the cache
    /// is dirty. It keeps the transfer's mode, so that each entry takes a collective call. Only the
    /// distributed strategy has been mended.
    pub async fn sync_point_in_transfer(&mut self, rank: &Rank) -> IoResult<()> {
        let (cache, settings) = (&self.metadata.cache, self.settings);
        let keeps_mode = match settings.strategy {
            Strategy::Process0 => rank.has(Defect::Hdf5ProcessZeroSyncPoint),
            _ => !settings.collective_write && rank.has(Defect::Hdf5SyncPointInTransfer),
        };
        if !keeps_mode || !self.may_sync() {
            return Ok(());
        }
        if cache.bound > settings.cache_size / 10 * 7 {
            rank.trace(|| Happening::Open(OpenChoice::TransferSyncPoints));
        }
        // Under a threshold this low, the index that the last sync point cleaned is enough.
        let writes = cache.dirtied.max(Cache::SLACK) >= settings.threshold
            && cache.dirty_size > settings.cache_size / 10 * 7;
        let Some(driver) = self.driver.mpio().filter(|_| writes) else { return Ok(()) };
        let entries = cache.dirty.size() as u64;
        let mine = match settings.strategy {
            Strategy::Process0 => 0..if driver.comm.rank() == 0 { entries } else { 0 },
            // The layout decides how many entries there are, so an even split cannot be counted on.
            _ => share(
                &driver.comm,
                entries + u64::from(entries.is_multiple_of(driver.comm.size().into())),
            ),
        };
        let _frame = rank.enter("H5AC__run_sync_point");
        // With more ranks a hang comes first.
        if driver.comm.size() == 1 && rank.profile().hdf5 < Version(1, 14, 0) {
            let error = rank.error(
                "metadata can be written with the MPI datatypes of the transfer that is under way",
            );
            return Err(error.owner(Owner::Hdf5).help("enlarge the metadata cache, or use the distributed strategy with collective metadata writes").undefined());
        }
        for _ in mine {
            driver.collective(rank, Part::new(Direction::Write, &[])).await?;
        }
        match settings.strategy {
            Strategy::Process0 => drop(rank.bcast(&driver.comm, 0, Value::None).await),
            _ => rank.barrier(&driver.comm).await,
        }
        Ok(())
    }

    /// `H5AC_flush`.
    async fn flush_cache(&mut self, rank: &Rank, after_barrier: bool) -> IoResult<()> {
        let _frame = rank.enter("H5AC_flush");
        if self.metadata.cache.doubtful && self.driver.comm().is_some() {
            rank.trace(|| Happening::Open(OpenChoice::Flush));
        }
        let dirty = self.metadata.change(rank, "flush", Metadata::take_dirty);
        // Whoever learns that a rank is past this flush learns it through the steps that follow.
        let changed =
            self.unflushed.take().map(|started| rank.finish_access(started, dirty.clone()));
        let flushed = match &mut self.driver {
            Driver::Mpio(driver) => {
                rank.protocols()
                    .metadata_flush
                    .flush(rank, Flush { driver, settings: self.settings, after_barrier }, &dirty)
                    .await
            }
            serial => serial.independent(rank, Direction::Write, &dirty).await.map(drop),
        };
        // A close rewrites the superblock with nothing new, so until now the file was whole.
        if changed.is_none() && self.driver.leads() && !dirty.is_empty() {
            rank.finish_access(self.start_change(rank), dirty);
        }
        flushed
    }

    /// `H5FD__mpio_truncate`. Each rank compares the file's size with its own end of allocation,
    /// if that has moved. Under another layout it may have, whenever the metadata has `changed`.
    async fn truncate(&mut self, rank: &Rank, changed: bool) -> IoResult<()> {
        let (eoa, last) = (self.metadata.space.eoa, self.last_eoa);
        match &mut self.driver {
            Driver::Mpio(driver) => {
                let _frame = rank.enter("H5FD__mpio_truncate");
                if changed && last > 0 {
                    rank.trace(|| Happening::Open(OpenChoice::Truncate));
                }
                let resizes = if eoa != last && rank.profile().hdf5 >= Version(1, 10, 2) {
                    let size = driver.size(rank).await?;
                    rank.trace(|| Happening::Open(OpenChoice::Resize));
                    size != eoa
                } else {
                    eoa > last
                };
                if resizes {
                    driver.resize(rank, eoa).await?;
                }
            }
            Driver::Sec2(descriptor) if eoa != last => descriptor.truncate(rank, eoa).await?,
            Driver::Sec2(_) => {}
        }
        self.last_eoa = eoa;
        Ok(())
    }

    /// `H5F__flush_phase2`. 1.8 truncates only as it closes.
    async fn flush_phase2(&mut self, rank: &Rank) -> IoResult<()> {
        let _frame = rank.enter("H5F__flush_phase2");
        let changed = !self.metadata.cache.dirty.is_empty();
        let first = self.flush_cache(rank, false).await;
        if rank.profile().hdf5 < Version(1, 10, 0) {
            return first;
        }
        let truncated = self.truncate(rank, changed).await;
        first
            .and(truncated)
            .and(self.flush_cache(rank, rank.profile().hdf5 >= Version(1, 10, 2)).await)
    }

    /// The API call `name`, which flushes the file if that is writable.
    pub async fn flush_call(&mut self, rank: &Rank, name: &'static str, top: Top) -> IoResult<()> {
        let meeting = self.announce(rank, Act { name, object: ObjectId::Root, arguments: 0 });
        if self.settings.writable {
            // Before 1.12 `H5Fflush` marked itself as a collective read.
            let broadcasts = self.reads_collectively(rank)
                || (name == "H5Fflush"
                    && (Version(1, 10, 2)..Version(1, 12, 0)).contains(&rank.profile().hdf5));
            let datasets = Box::pin(self.flush_datasets(rank, Some(top), broadcasts)).await;
            datasets.and(Box::pin(self.flush(rank)).await)?;
            if let Some(meeting) = meeting {
                rank.synchronise(meeting).await;
            }
        }
        Ok(())
    }

    /// `H5F__flush`.
    async fn flush(&mut self, rank: &Rank) -> IoResult<()> {
        let flushed = self.flush_phase2(rank).await;
        match &mut self.driver {
            Driver::Mpio(driver) => flushed.and(driver.file.sync(rank).await),
            Driver::Sec2(_) => flushed,
        }
    }

    /// `H5F__dest`. It never syncs.
    pub async fn close(&mut self, rank: &Rank) -> IoResult<()> {
        let _frame = rank.enter("H5F__dest");
        let mut result = Ok(());
        if self.settings.writable {
            result = Box::pin(self.flush_datasets(rank, None, self.reads_collectively(rank))).await;
            result = result.and(self.flush_phase2(rank).await);
            if rank.profile().hdf5 < Version(1, 10, 0) {
                result = result
                    .and(self.flush_cache(rank, false).await)
                    .and(self.truncate(rank, false).await);
            } else {
                self.metadata.change(rank, "close", Metadata::dirty_superblock);
                if self.metadata.space.freed && self.driver.comm().is_some() {
                    let _frame = rank.enter("H5MF_close");
                    rank.trace(|| Happening::Open(OpenChoice::Shrink));
                }
                result = result
                    .and(self.truncate(rank, false).await)
                    .and(self.flush_cache(rank, false).await);
            }
        }
        result.and(self.driver.close(rank).await)
    }
}
