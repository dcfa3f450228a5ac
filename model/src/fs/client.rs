//! An NFS client's cache of one file.

use std::ops::Range;

use super::{Descriptor, Extent, Purpose, clip, overlay, span};
use crate::engine::{Data, Rank};
use crate::report::SystemCallName;

/// The laziest cache that NFS allows: it writes back only at an unlock, sync or close, and reads
/// again only after a lock or an open. Each rank counts as a client, whose descriptors share it.
#[derive(Clone, Default, Hash)]
pub(super) struct ClientCache {
    known: Vec<Extent>,
    dirty: Vec<Extent>,
}

impl ClientCache {
    /// What the client finds in `range`, where the server holds `stored`.
    pub fn read(&mut self, range: Range<u64>, stored: &[Extent]) -> Vec<Extent> {
        self.known = overlay(&[stored, &self.known, &self.dirty].concat());
        clip(&self.known, range).collect()
    }

    pub fn write(&mut self, data: &[Extent]) {
        self.dirty.extend_from_slice(data);
    }
}

impl Descriptor {
    /// `None` where there is no cache.
    pub(super) fn cache<T: Data + Clone>(
        &self,
        rank: &Rank,
        apply: impl FnOnce(&mut ClientCache) -> T,
    ) -> Option<T> {
        self.caching.then(|| {
            rank.effect(|world, task| {
                let caches = &mut world.files[self.file].caches;
                if !caches.contains_key(&task) {
                    caches.insert_mut(task, ClientCache::default());
                }
                apply(caches.get_mut(&task).expect("it has just been inserted"))
            })
        })
    }

    /// Sends the client's dirty data to the server.
    pub(super) async fn write_back(&mut self, rank: &Rank, purpose: Purpose<'_>) {
        let dirty = self.cache(rank, |cache| {
            let dirty = overlay(&std::mem::take(&mut cache.dirty));
            cache.known.extend_from_slice(&dirty);
            dirty
        });
        for run in dirty.unwrap_or_default().chunk_by(|a, b| a.end() == b.offset) {
            let mut pending = self.pending(SystemCallName::Write, &span(run));
            let point = rank.schedule(&mut pending);
            rank.admission(&pending).await;
            rank.effect(|world, task| world.store(task, point, self.file, run, purpose));
        }
    }

    /// Forgets what the client has read.
    pub(super) fn revalidate(&self, rank: &Rank) {
        self.cache(rank, |cache| cache.known.clear());
    }

    /// Writes the client's dirty data back, and forgets what it has read.
    pub(crate) async fn drop_cache(&mut self, rank: &Rank) {
        self.write_back(rank, Purpose::Plain).await;
        self.revalidate(rank);
    }
}
