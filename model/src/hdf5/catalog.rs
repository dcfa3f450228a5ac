//! A file's objects, links and attributes, and the search along a path (`H5Gtraverse.c`).

use smallvec::SmallVec;

use super::cache::Entry;
use super::storage::Storage;
use crate::call::{HandleKind, Name};
use crate::engine::{Map, digest};

/// Why the library refuses a call.
pub(super) type Refusal = String;

/// An object of a file. Ranks with equal histories number them alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum ObjectId {
    #[default]
    Root,
    Made(u32),
    /// It was there before the job, and is known by the path that first led to it.
    Foreign(u64),
}

#[derive(Clone)]
pub(super) enum Link {
    Hard(ObjectId),
    Soft(Name),
    /// Hides what a group from before the job may have had under this name.
    Deleted,
}

#[derive(Clone)]
pub(super) struct Object {
    pub kind: HandleKind,
    /// The header, then the pieces of a group's link table or a dataset's chunk index.
    pub entries: SmallVec<[Entry; 4]>,
    pub links: u32,
    pub attributes: u32,
    pub storage: Option<std::sync::Arc<Storage>>,
}

/// A name within an object, by its hash.
pub(super) type Key = (ObjectId, u64);

#[derive(Clone, Default)]
pub(super) struct Catalog {
    pub root: ObjectId,
    pub objects: Map<ObjectId, Object>,
    pub links: Map<Key, Link>,
    /// Whether each exists.
    pub attributes: Map<Key, bool>,
}

pub(super) fn key(object: ObjectId, name: &str) -> Key {
    (object, digest(name))
}

/// The names along `path`.
pub(super) fn components(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}

/// `path` without its last name, and that name.
pub(super) fn split(path: &str) -> Result<(&str, &str), Refusal> {
    let trimmed = path.trim_end_matches('/');
    let (parent, name) = trimmed.split_at(trimmed.rfind('/').map_or(0, |slash| slash + 1));
    if matches!(name, "" | ".") {
        Err(format!("`{path}` names no link"))
    } else {
        Ok((parent, name))
    }
}

impl Catalog {
    const MOST_SOFT_LINKS: u32 = 16;

    pub fn start(&self, from: ObjectId, path: &str) -> ObjectId {
        if path.starts_with('/') { self.root } else { from }
    }

    /// What `key` leads to. With `assume`, a group from before the job has every name.
    pub fn link(&self, key: Key, assume: bool) -> Option<Link> {
        match self.links.get(&key) {
            Some(Link::Deleted) => None,
            None if assume && matches!(key.0, ObjectId::Foreign(_)) => {
                Some(Link::Hard(ObjectId::Foreign(digest(key))))
            }
            link => link.cloned(),
        }
    }

    pub fn has_attribute(&self, key: Key, assume: bool) -> bool {
        self.attributes
            .get(&key)
            .copied()
            .unwrap_or(assume && matches!(key.0, ObjectId::Foreign(_)))
    }

    pub fn find(&self, from: ObjectId, path: &str, assume: bool) -> Result<ObjectId, Refusal> {
        self.traverse(from, path, assume, &mut 0)
    }

    fn traverse(
        &self,
        from: ObjectId,
        path: &str,
        assume: bool,
        soft_links: &mut u32,
    ) -> Result<ObjectId, Refusal> {
        components(path).try_fold(self.start(from, path), |group, name| {
            match self.link(key(group, name), assume) {
                Some(Link::Hard(object)) => Ok(object),
                Some(Link::Soft(target)) if *soft_links < Self::MOST_SOFT_LINKS => {
                    *soft_links += 1;
                    self.traverse(group, &target, assume, soft_links)
                }
                Some(Link::Soft(_)) => Err(format!("too many soft links on the way to `{path}`")),
                _ => Err(format!("object `{name}` doesn't exist")),
            }
        })
    }

    /// The last link of `path`, which must exist.
    pub fn find_link(
        &self,
        from: ObjectId,
        path: &str,
        assume: bool,
    ) -> Result<(Key, Link), Refusal> {
        let (parent, name) = split(path)?;
        let key = key(self.find(from, parent, true)?, name);
        Ok((key, self.link(key, assume).ok_or_else(|| format!("link `{name}` doesn't exist"))?))
    }

    /// [`HandleKind::Object`] if it is not known.
    pub fn kind(&self, object: ObjectId) -> HandleKind {
        self.objects.get(&object).map_or(HandleKind::Object, |object| object.kind)
    }
}
