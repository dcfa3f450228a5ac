//! The metadata cache, as far as it decides who communicates (`H5ACmpio.c`, `H5Centry.c`).

use super::catalog::ObjectId;
use crate::engine::Map;

/// A piece of metadata in the file.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub address: u64,
    pub size: u64,
}

#[derive(Clone, Default)]
pub(super) struct Cache {
    /// Sizes by address.
    pub dirty: Map<u64, u64>,
    pub dirty_size: u64,
    /// Whether all of that comes from compressed chunks that were written again, and may have kept their size.
    pub doubtful: bool,
    /// Bytes made dirty since the last sync point, in the guessed layout.
    pub dirtied: u64,
    /// More than any layout makes dirty since the last flush.
    pub bound: u64,
    /// Whether entries may be clean and off the collective list, so that reading them broadcasts.
    pub cold: bool,
    /// The objects whose entries have been read collectively since then.
    pub listed: Map<ObjectId, ()>,
}

impl Cache {
    /// What no layout exceeds: this many times the guess, and a split B-tree node for each call.
    const SAFETY: u64 = 4;
    pub const SLACK: u64 = 2048;

    /// The cache of a file that has just been opened or flushed.
    pub fn cold() -> Self {
        Self { cold: true, ..Self::default() }
    }

    /// More than a call makes dirty, if it changes `size` bytes in the guessed layout.
    pub fn bound_of(size: u64) -> u64 {
        size.saturating_mul(Self::SAFETY).saturating_add(Self::SLACK)
    }

    pub fn mark_dirty(&mut self, Entry { address, size }: Entry) {
        if !self.dirty.contains_key(&address) {
            self.dirty.insert_mut(address, size);
            self.dirty_size = self.dirty_size.saturating_add(size);
            self.dirtied = self.dirtied.saturating_add(size);
            self.bound = self.bound.saturating_add(size.saturating_mul(Self::SAFETY));
        }
    }

    /// Whether a collective read of `object` broadcasts, in the guessed layout.
    pub fn misses(&self, object: ObjectId) -> bool {
        self.cold && !self.listed.contains_key(&object)
    }
}
