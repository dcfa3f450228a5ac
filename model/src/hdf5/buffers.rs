//! What an open dataset holds back on one rank: compact data (`H5Dcompact.c`) and the chunk cache
//! (`H5Dchunk.c`). Collective transfers go past that cache, and no rank tells another of a change.

use std::sync::Arc;

use itertools::Itertools;

use super::cache::Cache;
use super::catalog::ObjectId;
use super::file::File;
use super::identifiers::{Location, Top};
use super::storage::Storage;
use super::transfer::Piece;
use crate::call::{Direction, Fill};
use crate::engine::{IoResult, Map, Rank};
use crate::fs::{Extent, Label, clip, overlay, span};
use crate::profile::{Defect, Version};

/// The cause of what an outdated entry does, and the way round it.
const STALE_CACHE: &str = "a collective write leaves HDF5's chunk cache as an independent read filled it: read compressed datasets collectively, or close the dataset after the read";

/// `H5D_rdcc_ent_t`.
#[derive(Clone, Hash)]
struct CachedChunk {
    content: Arc<[Extent]>,
    dirty: bool,
    /// Whether a collective write has replaced the chunk since it was read.
    outdated: bool,
    last_use: u64,
}

/// `H5D_rdcc_t`.
#[derive(Clone, Hash)]
struct ChunkCache {
    top: Top,
    /// By address.
    chunks: Map<u64, CachedChunk>,
    uses: u64,
}

/// The buffers of all datasets of one file.
#[derive(Clone, Default, Hash)]
pub(super) struct Buffers {
    /// The compact datasets whose data has changed. `None` is one that has been closed since:
    /// ranks may close at different times, so its header counts as dirty only from the next flush.
    compact: Map<ObjectId, Option<Top>>,
    /// More than those make dirty in any layout.
    pub bound: u64,
    caches: Map<ObjectId, ChunkCache>,
    /// `H5D_chunk_cached_t`: the chunk that was looked up last, where that matters.
    pub last_lookup: Map<ObjectId, u64>,
}

/// The default cache's slots and bytes.
pub(super) fn chunk_cache_size(rank: &Rank) -> (u64, u64) {
    if rank.profile().hdf5 >= Version(2, 0, 0) { (8191, 8 << 20) } else { (521, 1 << 20) }
}

impl Buffers {
    pub fn has_compact_data(&self) -> bool {
        !self.compact.is_empty()
    }

    pub fn holds(&self, object: ObjectId) -> bool {
        self.compact.contains_key(&object)
            || self.caches.contains_key(&object)
            || self.last_lookup.contains_key(&object)
    }

    /// `H5D__compact_writevv`.
    pub fn write_compact(&mut self, object: ObjectId, top: Top, storage: &Storage) {
        if self.compact.get(&object).is_none_or(Option::is_none) {
            self.bound = self.bound.saturating_add(Cache::bound_of(storage.chunk_bytes()));
        }
        self.compact.insert_mut(object, Some(top));
    }

    fn cached(&self, object: ObjectId, address: u64) -> Option<&CachedChunk> {
        self.caches.get(&object)?.chunks.get(&address)
    }

    /// What the cache has of a chunk that has been replaced. `H5D__chunk_lookup` answers from that
    /// entry, with the place and size that the chunk had then.
    pub fn outdated(&self, object: ObjectId, address: u64) -> Option<&[Extent]> {
        self.cached(object, address).filter(|chunk| chunk.outdated).map(|chunk| &*chunk.content)
    }

    /// A collective write has replaced the chunks that are `written`.
    pub fn replace(&mut self, rank: &Rank, object: ObjectId, written: impl Fn(u64) -> bool) {
        let Some(cache) = self.caches.get_mut(&object) else { return };
        for address in cache.chunks.keys().copied().filter(|&it| written(it)).collect_vec() {
            if rank.has(Defect::Hdf5StaleChunkCache) {
                cache.chunks.get_mut(&address).into_iter().for_each(|it| it.outdated = true);
            } else {
                cache.chunks.remove_mut(&address);
            }
        }
    }

    /// `H5D__chunk_prune_by_extent` drops the chunks that are gone, and writes none of them.
    pub fn prune(&mut self, object: ObjectId, storage: &Storage) {
        let Some(cache) = self.caches.get_mut(&object) else { return };
        let gone = cache.chunks.keys().filter(|&&address| storage.chunk_at(address).is_none());
        gone.copied().collect_vec().iter().for_each(|address| _ = cache.chunks.remove_mut(address));
    }
}

impl File {
    /// `H5D__chunk_lock`: what the chunk at `address` holds, from the cache if it is there.
    async fn lock_chunk(
        &mut self,
        rank: &Rank,
        object: ObjectId,
        storage: &Storage,
        address: u64,
    ) -> IoResult<CachedChunk> {
        if let Some(cached) = self.buffers.cached(object, address) {
            return Ok(cached.clone());
        }
        let _frame = rank.enter("H5D__chunk_lock");
        let all = [Extent::new(address..address + storage.chunk_bytes(), Label::HOLE)];
        let content = self.driver.independent(rank, Direction::Read, &all).await?.into();
        Ok(CachedChunk { content, dirty: false, outdated: false, last_use: 0 })
    }

    /// `H5D__chunk_flush_entry`. It writes all of the chunk, whatever the file has by now.
    async fn write_back(&mut self, rank: &Rank, chunk: &CachedChunk) -> IoResult<()> {
        if !chunk.dirty {
            return Ok(());
        }
        let _frame = rank.enter("H5D__chunk_flush_entry");
        // A write of what is there already is taken as a read, which needs no order with other reads.
        let all = [Extent::new(span(&chunk.content), Label::HOLE)];
        let present = self.driver.independent(rank, Direction::Read, &all).await?;
        if overlay(&present) != overlay(&chunk.content) {
            rank.suspect_hdf5(
                self.driver.ids().0,
                span(&chunk.content),
                "HDF5 writes back the chunks that H5Dset_extent has cut, over later data: call H5Fflush after shrinking, or shrink to a chunk's edge",
            );
            self.driver.independent(rank, Direction::Write, &chunk.content).await?;
        }
        Ok(())
    }

    /// Puts `chunks` in the cache. `H5D__chunk_cache_prune` makes room; here the oldest go.
    async fn unlock_chunks(
        &mut self,
        rank: &Rank,
        (object, top): (ObjectId, Top),
        storage: &Storage,
        chunks: Vec<(u64, CachedChunk)>,
    ) -> IoResult<()> {
        let empty = ChunkCache { top, chunks: Map::default(), uses: 0 };
        let mut cache = self.buffers.caches.get(&object).cloned().unwrap_or(empty);
        for (address, chunk) in chunks {
            cache.uses += 1;
            cache.chunks.insert_mut(address, CachedChunk { last_use: cache.uses, ..chunk });
        }
        let (slots, bytes) = chunk_cache_size(rank);
        let room = slots.min(bytes / storage.chunk_bytes()) as usize;
        let by_age = cache.chunks.iter().map(|(&address, chunk)| (chunk.last_use, address));
        for (_, address) in by_age.k_smallest(cache.chunks.size().saturating_sub(room)) {
            self.write_back(rank, &cache.chunks[&address]).await?;
            cache.chunks.remove_mut(&address);
        }
        self.buffers.caches.insert_mut(object, cache);
        Ok(())
    }

    /// `H5D__chunk_read` and `H5D__chunk_write` of a compressed dataset, in a parallel file that can change.
    pub async fn through_cache(
        &mut self,
        rank: &Rank,
        direction: Direction,
        piece: &Piece<'_>,
    ) -> IoResult<()> {
        let Piece { object, top, storage, selected, .. } = piece;
        let driver = self.driver.mpio().expect("the file is parallel");
        let (started, mut found, mut chunks) =
            (driver.start_access(rank, direction), Vec::new(), Vec::new());
        for &address in &selected.chunks {
            let mut chunk = self.lock_chunk(rank, *object, storage, address).await?;
            let mine = piece.within(address);
            if chunk.outdated {
                self.suspect_cache(rank, span(&chunk.content));
            }
            if direction == Direction::Write {
                // The library waits with this until a flush. The file has no other rank to see that.
                let content = overlay(&[&chunk.content, &mine[..]].concat());
                self.driver.independent(rank, direction, &content).await?;
                (chunk.content, chunk.outdated) = (content.into(), false);
            }
            found.extend(mine.iter().flat_map(|run| clip(&chunk.content, run.range())));
            let missing = storage.is_incremental(rank)
                && chunk.content.iter().all(|run| run.label == Label::HOLE);
            if !(missing && storage.fill == Fill::Never) {
                chunks.push((address, chunk));
            }
        }
        rank.finish_access(started, found.into());
        self.unlock_chunks(rank, (*object, *top), storage, chunks).await
    }

    /// Wrong data in `bytes` comes from an outdated entry of the cache.
    pub fn suspect_cache(&self, rank: &Rank, bytes: std::ops::Range<u64>) {
        rank.suspect_hdf5(self.driver.ids().0, bytes, STALE_CACHE);
    }

    /// `H5D__chunk_prune_fill`: every rank loads each chunk that the new extent cuts, and leaves it
    /// dirty in its cache. Writes of a parallel file never look there.
    pub async fn cut_chunks(
        &mut self,
        rank: &Rank,
        at: &Location,
        storage: &Storage,
        cut: Vec<u64>,
    ) -> IoResult<()> {
        let (_frame, mut chunks) = (rank.enter("H5D__chunk_prune_fill"), Vec::new());
        for address in cut {
            let chunk = self.lock_chunk(rank, at.object, storage, address).await?;
            chunks.push((address, CachedChunk { dirty: true, ..chunk }));
        }
        self.unlock_chunks(rank, (at.object, at.top), storage, chunks).await
    }

    /// `H5D__chunk_flush`. The chunks stay in the cache.
    async fn flush_chunks(&mut self, rank: &Rank, object: ObjectId) -> IoResult<()> {
        let Some(mut cache) = self.buffers.caches.get(&object).cloned() else { return Ok(()) };
        for (address, chunk) in cache.chunks.clone().iter().filter(|(_, chunk)| chunk.dirty) {
            self.write_back(rank, chunk).await?;
            cache.chunks.insert_mut(*address, CachedChunk { dirty: false, ..chunk.clone() });
        }
        self.buffers.caches.insert_mut(object, cache);
        Ok(())
    }

    /// `H5D_close`, of the dataset's last identifier.
    pub async fn close_dataset(&mut self, rank: &Rank, object: ObjectId) -> IoResult<()> {
        if self.buffers.compact.get(&object).is_some_and(Option::is_some) {
            self.note_open_choices(rank, self.reads_collectively(rank));
            if self.metadata.has_dirty_header(object) {
                self.buffers.compact.remove_mut(&object);
            } else {
                self.buffers.compact.insert_mut(object, None);
            }
        }
        let flushed = self.flush_chunks(rank, object).await;
        self.buffers.caches.remove_mut(&object);
        self.buffers.last_lookup.remove_mut(&object);
        flushed
    }

    /// `H5D_flush_all`: the datasets that were opened through `top`, or all. `broadcasts` says that
    /// the call reads metadata collectively.
    pub async fn flush_datasets(
        &mut self,
        rank: &Rank,
        top: Option<Top>,
        broadcasts: bool,
    ) -> IoResult<()> {
        let (_frame, due) = (rank.enter("H5D_flush_all"), |it| top.is_none_or(|top| top == it));
        let compact = self.buffers.compact.clone();
        for (&object, open) in compact.iter().filter(|(_, open)| open.is_none_or(due)) {
            if open.is_some() {
                self.note_open_choices(rank, broadcasts);
            }
            if !self.metadata.has_dirty_header(object) {
                let _ = self.change(rank, ("compact", object), |it| it.touch(object, false));
            }
            self.buffers.compact.remove_mut(&object);
        }
        if self.buffers.compact.is_empty() {
            self.buffers.bound = 0;
        }
        let caches = self.buffers.caches.iter().filter(|(_, cache)| due(cache.top));
        for object in caches.map(|(&object, _)| object).collect_vec() {
            self.flush_chunks(rank, object).await?;
        }
        Ok(())
    }
}
