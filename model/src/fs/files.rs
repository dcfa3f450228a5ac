//! The files of a job and their names.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

use super::client::ClientCache;
use super::content::Content;
use super::locks::Lock;
use super::{Extent, Label};
use crate::Profile;
use crate::call::Name;
use crate::engine::clock::Stamp;
use crate::engine::task::TaskId;
use crate::engine::{Map, Rank, digest, digest_set};
use crate::program::ExistingFile;

/// A file, whatever its name is now. It is the same in every schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u64);

impl FileId {
    /// Stands in while an open is under way.
    pub(crate) const NONE: Self = Self(0);
}

#[derive(Clone)]
pub(crate) struct Inode {
    pub path: Name,
    pub size: u64,
    pub content: Content,
    /// Stripe size and count.
    pub(super) striping: (u64, u32),
    pub(super) locks: Vec<Lock>,
    pub(super) caches: Map<TaskId, ClientCache>,
    /// The tasks that wait for a lock.
    pub(super) waiters: Vec<TaskId>,
    /// When it got its name, and the last open that would have given it; `None` if it had it before the job.
    pub(super) named: Option<[Stamp; 2]>,
    /// Of an existing HDF5 file: the addresses given to its objects, and the bytes that those take.
    pub(super) claims: (Map<u64, u64>, u64),
}

impl Hash for Inode {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (
            self.size,
            &self.content,
            self.striping,
            digest_set(&self.locks),
            &self.caches,
            &self.claims,
        )
            .hash(hasher);
    }
}

impl Inode {
    pub(super) fn write(&mut self, data: &[Extent]) {
        self.content.write(data);
        self.size = self.size.max(super::span(data).end);
    }

    pub(super) fn truncate(&mut self, size: u64) {
        if size < self.size {
            self.content.write(&[Extent::new(size..self.size, Label::HOLE)]);
        }
        self.size = size;
    }
}

#[derive(Clone, Default)]
pub(crate) struct Files {
    pub(super) names: BTreeMap<Name, FileId>,
    /// How many files each name has been given to.
    generations: FxHashMap<Name, u32>,
    inodes: FxHashMap<FileId, Inode>,
}

impl Hash for Files {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.names, digest_set(&self.inodes)).hash(hasher);
    }
}

impl Index<FileId> for Files {
    type Output = Inode;
    fn index(&self, file: FileId) -> &Inode {
        &self.inodes[&file]
    }
}

impl IndexMut<FileId> for Files {
    fn index_mut(&mut self, file: FileId) -> &mut Inode {
        self.inodes.get_mut(&file).expect("inodes are never dropped")
    }
}

impl Files {
    pub fn new(existing: &[ExistingFile], profile: &Profile) -> Self {
        let mut files = Self::default();
        for ExistingFile { path, size, hdf5 } in existing {
            let file = files.create(path, (profile.stripe_size, profile.stripe_count), None);
            files[file].write(&[Extent::new(
                0..(*size).max(if *hdf5 { 2048 } else { 0 }),
                Label::Existing { hdf5: *hdf5 },
            )]);
        }
        files
    }

    pub(super) fn create(
        &mut self,
        path: &Name,
        striping: (u64, u32),
        named: Option<[Stamp; 2]>,
    ) -> FileId {
        let generation = self.generations.entry(path.clone()).or_default();
        *generation += 1;
        let file = FileId(digest((path, *generation)));
        let (content, locks, caches, waiters, claims) = Default::default();
        self.inodes.insert(
            file,
            Inode {
                path: path.clone(),
                size: 0,
                content,
                striping,
                locks,
                caches,
                waiters,
                named,
                claims,
            },
        );
        self.names.insert(path.clone(), file);
        file
    }

    pub fn named(&self) -> impl Iterator<Item = (&Name, FileId, u64)> {
        self.names.iter().map(|(name, &file)| (name, file, self[file].size))
    }
}

impl Rank {
    /// The place of an object in an existing HDF5 file: the first rank to ask sets `bytes` aside for `key`.
    pub(crate) fn claim(&self, file: FileId, key: u64, bytes: u64) -> u64 {
        self.effect(|world, _| {
            let (claims, taken) = &mut world.files[file].claims;
            claims.get(&key).copied().unwrap_or_else(|| {
                claims.insert_mut(key, *taken);
                std::mem::replace(taken, taken.saturating_add(bytes))
            })
        })
    }
}
