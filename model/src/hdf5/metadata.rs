//! What one rank believes about a file, and how modifying calls change it. No step here communicates.

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::cache::{Cache, Entry};
use super::catalog::{Catalog, Key, Link, Object, ObjectId, Refusal, components, key, split};
use super::space::{Space, Usage};
use super::storage::{Allocation, Storage};
use crate::call::HandleKind;
use crate::engine::{Rank, Value, digest};
use crate::fs::{Extent, Label};
use crate::profile::Version;

/// The usual sizes of a file format's pieces, in bytes.
struct Format {
    superblock: u64,
    group: &'static [u64],
    dataset: u64,
    /// A node of a group's link table, for every four links.
    link_node: u64,
    /// What the chunk index takes at first, and for each chunk.
    chunk_index: (u64, u64),
}

const OLD_FORMAT: Format = Format {
    superblock: 96,
    group: &[40, 544, 120],
    dataset: 272,
    link_node: 328,
    chunk_index: (2096, 37),
};
const NEW_FORMAT: Format =
    Format { superblock: 48, group: &[147], dataset: 272, link_node: 468, chunk_index: (2096, 37) };

/// A file's metadata as one rank has it.
#[derive(Clone)]
pub(super) struct Metadata {
    pub catalog: Catalog,
    pub space: Space,
    pub cache: Cache,
    /// The bytes of all entries that the job has made.
    pub size: u64,
    format: &'static Format,
    /// Stands for all of the above: the history of changes.
    history: u64,
}

impl Hash for Metadata {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.history.hash(hasher);
    }
}

type Outcome = (Arc<Metadata>, Box<dyn Any + Send + Sync>);

/// Recent changes by the history that they end. Many ranks make each, and then share one copy.
#[derive(Default)]
pub(crate) struct Memo(Mutex<FxHashMap<u64, Outcome>>);

impl Metadata {
    fn empty(rank: &Rank, history: u64) -> Self {
        let format =
            if rank.profile().hdf5 >= Version(2, 0, 0) { &NEW_FORMAT } else { &OLD_FORMAT };
        Self {
            catalog: Catalog::default(),
            space: Space::default(),
            cache: Cache::default(),
            size: 0,
            format,
            history,
        }
    }

    /// Of a new file.
    pub fn new(rank: &Rank) -> Arc<Self> {
        let mut new = Arc::new(Self::empty(rank, 0));
        new.change(rank, "create", |metadata| {
            metadata.allocate(metadata.format.superblock);
            metadata.insert(ObjectId::Root, HandleKind::Group);
        });
        new
    }

    /// Of a file from before the job, which ends at `eoa`.
    pub fn foreign(rank: &Rank, eoa: u64) -> Self {
        let mut foreign = Self::empty(rank, digest(("foreign", eoa)));
        (foreign.catalog.root, foreign.space.eoa, foreign.cache) =
            (ObjectId::Foreign(0), eoa, Cache::cold());
        foreign
    }

    /// Applies `edit`, which must depend on nothing but the metadata and `what`.
    pub fn change<T: Any + Clone + Send + Sync>(
        self: &mut Arc<Self>,
        rank: &Rank,
        what: impl Hash,
        edit: impl FnOnce(&mut Self) -> T,
    ) -> T {
        const LEAST_RANKS: u32 = 8;
        const MOST_KEPT: usize = 1 << 14;
        let history = digest((self.history, what));
        let apply = |this: &mut Arc<Self>| {
            let metadata = Arc::make_mut(this);
            metadata.history = history;
            edit(metadata)
        };
        if rank.setup.search.program.size() < LEAST_RANKS {
            return apply(self);
        }
        let mut memo = rank.setup.memo.0.lock().expect("an edit panicked");
        if memo.len() > MOST_KEPT {
            memo.clear();
        }
        let (changed, result) = memo.entry(history).or_insert_with(|| {
            let result = apply(self);
            (self.clone(), Box::new(result))
        });
        *self = changed.clone();
        result.downcast_ref::<T>().expect("equal changes have one type").clone()
    }

    pub fn has_dirty_header(&self, id: ObjectId) -> bool {
        let header = self.catalog.objects.get(&id).map(|object| object.entries[0]);
        header.is_some_and(|header| self.cache.dirty.contains_key(&header.address))
    }

    pub fn dirty_superblock(&mut self) {
        self.cache.mark_dirty(Entry { address: 0, size: self.format.superblock });
    }

    /// The dirty entries by address, which are clean from now on. The superblock stands for the
    /// whole catalog, so that a later open finds what was flushed.
    pub fn take_dirty(&mut self) -> Arc<[Extent]> {
        self.space.free_aggregators();
        let dirty = std::mem::replace(&mut self.cache, Cache::cold()).dirty;
        let label = |address| {
            if address == 0 {
                Label::Record(Arc::new(Value::new(Arc::new(self.clone()))))
            } else {
                Label::Digest(self.history)
            }
        };
        dirty
            .iter()
            .map(|(&offset, &length)| Extent { offset, length, label: label(offset) })
            .collect()
    }

    fn allocate(&mut self, size: u64) -> Entry {
        let entry = Entry { address: self.space.allocate(Usage::Metadata, size), size };
        self.size = self.size.saturating_add(size);
        self.cache.mark_dirty(entry);
        entry
    }

    fn insert(&mut self, id: ObjectId, kind: HandleKind) {
        let sizes = if kind == HandleKind::Group {
            self.format.group
        } else {
            std::slice::from_ref(&self.format.dataset)
        };
        let entries = sizes.iter().map(|&size| self.allocate(size)).collect();
        self.catalog
            .objects
            .insert_mut(id, Object { kind, entries, links: 0, attributes: 0, storage: None });
        self.cache.listed.insert_mut(id, ());
    }

    pub fn create(&mut self, kind: HandleKind) -> ObjectId {
        let id = ObjectId::Made(self.catalog.objects.size() as u32);
        self.insert(id, kind);
        id
    }

    /// Changes an object, and dirties its header or with `index` its other entries.
    /// One from before the job gets a place in the layout now.
    pub fn modify(&mut self, id: ObjectId, index: bool) -> &mut Object {
        if !self.catalog.objects.contains_key(&id) {
            self.insert(id, HandleKind::Object);
        }
        let object = self.catalog.objects.get_mut(&id).expect("it has just been inserted");
        let (header, rest) = object.entries.split_at(1);
        (if index && !rest.is_empty() { rest } else { header })
            .iter()
            .for_each(|&entry| self.cache.mark_dirty(entry));
        object
    }

    /// [`Metadata::modify`], for a change that the model does not keep.
    pub fn touch(&mut self, id: ObjectId, index: bool) -> Result<(), Refusal> {
        self.modify(id, index);
        Ok(())
    }

    pub fn set_link(&mut self, key: Key, link: Link) {
        self.space.freed |= matches!(link, Link::Deleted);
        let group = self.modify(key.0, true);
        let links = group.links;
        group.links += u32::from(!matches!(link, Link::Deleted));
        // The new format keeps the first few links in the header.
        if links != group.links
            && links.is_multiple_of(4)
            && (group.entries.len() > 1 || links >= 8)
        {
            let (node, fixed) = (self.allocate(self.format.link_node), self.format.group.len());
            let entries = &mut self.modify(key.0, true).entries;
            entries.truncate(fixed);
            entries.push(node);
        }
        self.catalog.links.insert_mut(key, link);
    }

    /// Where a new link named `path` goes.
    pub fn vacancy(
        &mut self,
        from: ObjectId,
        path: &str,
        intermediate: bool,
    ) -> Result<Key, Refusal> {
        let (parent, name) = split(path)?;
        let mut group = self.catalog.start(from, path);
        for step in components(parent) {
            if intermediate && self.catalog.link(key(group, step), true).is_none() {
                let made = self.create(HandleKind::Group);
                self.set_link(key(group, step), Link::Hard(made));
            }
            group = self.catalog.find(group, step, true)?;
        }
        match self.catalog.kind(group) {
            HandleKind::Dataset | HandleKind::Datatype => {
                Err(format!("`{path}` does not lie in a group"))
            }
            _ if self.catalog.link(key(group, name), false).is_some() => {
                Err(format!("name `{name}` already exists"))
            }
            _ => Ok(key(group, name)),
        }
    }

    /// Creates an object under `path`; an empty one leaves it anonymous.
    pub fn create_named(
        &mut self,
        from: ObjectId,
        path: &str,
        intermediate: bool,
        kind: HandleKind,
    ) -> Result<ObjectId, Refusal> {
        let vacancy =
            (!path.is_empty()).then(|| self.vacancy(from, path, intermediate)).transpose()?;
        let id = self.create(kind);
        vacancy.into_iter().for_each(|key| self.set_link(key, Link::Hard(id)));
        Ok(id)
    }

    /// Gives dataset `id` this storage, with space for all of its extent.
    pub fn set_storage(
        &mut self,
        id: ObjectId,
        mut storage: Storage,
    ) -> Result<Allocation, Refusal> {
        let usage = if storage.compact { Usage::Metadata } else { Usage::Raw };
        let allocation = storage.allocate(|bytes| self.space.allocate(usage, bytes))?;
        if storage.chunked && allocation.chunks > 0 {
            let ((least, each), first) =
                (self.format.chunk_index, self.modify(id, true).entries.len() == 1);
            let grown = allocation.chunks.saturating_mul(each);
            if first || grown > least {
                let index = self.allocate(grown.max(least));
                let entries = &mut self.modify(id, false).entries;
                entries.truncate(1);
                entries.push(index);
            }
        }
        self.modify(id, false).storage = Some(Arc::new(storage));
        Ok(allocation)
    }

    pub fn create_attribute(
        &mut self,
        object: ObjectId,
        name: &str,
        bytes: u64,
    ) -> Result<(), Refusal> {
        /// A dataset's header has this much to spare.
        const ROOM: u64 = 120;
        if self.catalog.has_attribute(key(object, name), false) {
            return Err(format!("attribute `{name}` already exists"));
        }
        let (size, header) = (48 + name.len() as u64 + bytes, self.modify(object, false));
        header.attributes += 1;
        if header.kind == HandleKind::Group || header.attributes > 1 || size > ROOM {
            self.allocate(size);
        }
        self.catalog.attributes.insert_mut(key(object, name), true);
        Ok(())
    }

    pub fn delete_attribute(
        &mut self,
        object: ObjectId,
        name: &str,
        assume: bool,
    ) -> Result<(), Refusal> {
        if !self.catalog.has_attribute(key(object, name), assume) {
            return Err(format!("can't locate attribute `{name}`"));
        }
        self.modify(object, false);
        self.space.freed = true;
        self.catalog.attributes.insert_mut(key(object, name), false);
        Ok(())
    }

    /// `H5O__copy_header`, for `top` and all beneath it. The copies' raw data is not followed.
    pub fn copy(&mut self, source: &Catalog, top: ObjectId) -> Result<ObjectId, Refusal> {
        let (mut copies, mut unfilled) = (FxHashMap::default(), Vec::new());
        let mut copy_of = |this: &mut Self, original, unfilled: &mut Vec<_>| {
            *copies.entry(original).or_insert_with(|| {
                let foreign = ObjectId::Foreign(digest((this.history, original)));
                let copy = if let ObjectId::Foreign(_) = original {
                    foreign
                } else {
                    this.create(source.kind(original))
                };
                unfilled.push((original, copy));
                copy
            })
        };
        let top = copy_of(self, top, &mut unfilled);
        while let Some((original, copy)) = unfilled.pop() {
            let names = (original, 0)..=(original, u64::MAX);
            for (&(_, name), &exists) in source.attributes.range(names.clone()) {
                self.catalog.attributes.insert_mut((copy, name), exists);
            }
            for (&(_, name), link) in source.links.range(names).collect_vec() {
                let link = if let Link::Hard(child) = link {
                    Link::Hard(copy_of(self, *child, &mut unfilled))
                } else {
                    link.clone()
                };
                self.set_link((copy, name), link);
            }
            if let Some(storage) =
                source.objects.get(&original).and_then(|object| object.storage.as_deref())
            {
                self.set_storage(copy, storage.without_space())?;
            }
        }
        Ok(top)
    }
}
