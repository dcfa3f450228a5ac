//! Which entries one rank's metadata cache holds (`H5C_protect`, `H5C__load_entry`).
//!
//! A modifying call reads metadata by broadcast. For an object header or a local heap, a rank that
//! has the entry passes its length, and one that lacks it a guess of 512 bytes. So those calls
//! work only while all ranks have the same entries, which nothing ensures.

use itertools::Itertools;

use super::catalog::{Catalog, ObjectId, components};
use super::file::File;
use crate::call::{Call, Strategy, args};
use crate::engine::{IoResult, Map, Rank, Value, digest};
use crate::profile::{Defect, Fork, MpiIo, Version};
use crate::report::Owner;

/// An entry whose length is not known before it is read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Speculative {
    Header(ObjectId),
    /// The names of a group's links, in the old format.
    Heap(ObjectId),
}

#[derive(Clone, Default, Hash)]
pub(super) struct Residency {
    /// How many objects the file had as it was opened. Later ones start in every cache.
    older: u32,
    /// The entries of older objects that this rank has read, and whether all ranks did so together.
    loaded: Map<Speculative, bool>,
    /// Stands for this rank's own reads, which reorder the entries that a full cache evicts.
    order: u64,
}

/// What the ranks' caches must agree in.
#[derive(PartialEq, Hash, Debug)]
struct Held {
    entries: Vec<bool>,
    order: u64,
}

impl Residency {
    pub fn of_opened(catalog: &Catalog) -> Self {
        Self { older: catalog.objects.size() as u32 + 1, ..Self::default() }
    }

    /// The open reads the root group on all ranks.
    fn is_read_later(&self, entry: Speculative, root: ObjectId) -> bool {
        let (Speculative::Header(object) | Speculative::Heap(object)) = entry;
        let made = matches!(object, ObjectId::Made(number) if number + 1 >= self.older);
        self.older > 0 && object != root && !made
    }
}

/// The path that `call` follows from its first location, and whether it reads the object at the end.
fn path(call: &Call) -> Option<(&str, bool)> {
    use Call::*;
    Some(match call {
        H5Lexists(a) | H5Gcreate(a) | H5Tcommit(a) => (&a.name, false),
        H5Gopen(a) | H5Dopen(a) | H5Oopen(a) | H5Topen(a) | H5Oget_info(a) | H5Oset_comment(a)
        | H5Ldelete(a) => (&a.name, true),
        H5Dcreate(a) => (&a.name, false),
        H5Acreate(a) | H5Aopen(a) | H5Aexists(a) | H5Arename(a) | H5Adelete(a) => (&a.object, true),
        H5Lcreate_hard(a) | H5Lmove(a) | H5Ocopy(a) => (&a.name, true),
        _ => return None,
    })
}

impl File {
    fn has_small_cache(&self) -> bool {
        self.settings.cache_size < args::FileAccess::default().cache_size
    }

    /// Whether the ranks' caches can part, and that matters.
    fn follows_residency(&self, rank: &Rank) -> bool {
        (self.residency.older > 0 || self.has_small_cache())
            && self.settings.writable
            && self.driver.comm().is_some_and(|comm| comm.size() > 1)
            && rank.has(Defect::Hdf5GuessedEntryLength)
    }

    /// The entries that a search along `path` reads. With `whole` it reads the object at the end too.
    pub fn entries_along(
        &self,
        rank: &Rank,
        from: ObjectId,
        path: &str,
        whole: bool,
    ) -> Vec<Speculative> {
        if !self.follows_residency(rank) {
            return Vec::new();
        }
        let (catalog, has_heaps) = (&self.metadata.catalog, rank.profile().hdf5 < Version(2, 0, 0));
        let (mut entries, mut at) = (Vec::new(), Some(catalog.start(from, path)));
        for name in components(path) {
            let Some(group) = at else { break };
            entries.push(Speculative::Header(group));
            entries.extend(has_heaps.then_some(Speculative::Heap(group)));
            at = catalog.find(group, name, true).ok();
        }
        entries.extend(at.filter(|_| whole).map(Speculative::Header));
        entries
    }

    /// The entries that `call` reads from its first location, `from`.
    pub fn entries_of(&self, rank: &Rank, call: &Call, from: ObjectId) -> Vec<Speculative> {
        path(call).map_or(Vec::new(), |(path, whole)| self.entries_along(rank, from, path, whole))
    }

    /// This rank has read `entries` by itself.
    pub fn load_alone(&mut self, entries: &[Speculative]) {
        if self.has_small_cache() && !entries.is_empty() {
            self.residency.order = digest((self.residency.order, entries));
        }
        for &entry in entries {
            let known = self.residency.loaded.contains_key(&entry);
            if !known && self.residency.is_read_later(entry, self.metadata.catalog.root) {
                self.residency.loaded.insert_mut(entry, false);
            }
        }
    }

    /// This rank has looked up `chunks` in the index of `dataset`. Other ranks look up others, or none.
    pub fn load_index(&mut self, dataset: ObjectId, chunks: &[u64]) {
        if self.has_small_cache() {
            self.residency.order = digest((self.residency.order, dataset, chunks));
        }
    }

    /// A modifying call has read `entries` by broadcast.
    pub async fn load_together(&mut self, rank: &Rank, entries: &[Speculative]) -> IoResult<()> {
        let (residency, root) = (&self.residency, self.metadata.catalog.root);
        let fresh = entries.iter().copied().unique().filter(|&entry| {
            residency.is_read_later(entry, root) && residency.loaded.get(&entry) != Some(&true)
        });
        let fresh = fresh.collect_vec();
        let evicts = self.has_small_cache() && (self.metadata.cache.cold || self.may_sync());
        if !self.follows_residency(rank) || (fresh.is_empty() && !self.has_small_cache()) {
            return Ok(());
        }
        let (_frame, comm) =
            (rank.enter("H5C_protect"), self.driver.comm().expect("it is parallel"));
        let entries = fresh.iter().map(|entry| residency.loaded.contains_key(entry)).collect_vec();
        let (me, order) = (comm.rank(), residency.order);
        let first =
            rank.guessed_bcast(comm, Value::new(Held { entries: entries.clone(), order })).await;
        fresh.iter().for_each(|&entry| self.residency.loaded.insert_mut(entry, true));
        let Some(first) = first.get::<Held>().filter(|_| me > 0) else { return Ok(()) };

        let error =
            |message, help| Err(rank.error(message).owner(Owner::Hdf5).help(help).undefined());
        // Only MPICH refuses a broadcast that is shorter than its receiver expects.
        let strict = rank.profile().mpiio == MpiIo::Romio && rank.profile().fork == Fork::Mpich;
        if entries.iter().zip(&first.entries).any(|(&mine, &root)| mine != root && (mine || strict))
        {
            return error(
                "MPI_Bcast of a metadata entry has different lengths, because only some ranks have read that entry before",
                "make the earlier open or query of this object on all ranks, or on none",
            );
        }
        // Rank 0 alone makes room as it writes. Whether it evicts what this call reads, the layout
        // decides; one rank stands for those that then fail.
        let parted =
            first.order != order || (self.settings.strategy == Strategy::Process0 && me == 1);
        // Real caches have evicted where the guessed size was well below theirs. The search tries
        // answer 0 last, so a fault that needs no eviction is reported first.
        let held = self.metadata.size.saturating_add(512 * self.residency.loaded.size() as u64);
        if parted && evicts && held > self.settings.cache_size / 2 && rank.choose(2).await == 0 {
            return error(
                "MPI_Bcast of a metadata entry can have different lengths, because the ranks' full caches evict different entries",
                "enlarge the metadata cache until it holds all that the job reads and changes",
            );
        }
        Ok(())
    }
}
