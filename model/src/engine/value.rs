//! Values that ranks exchange and that the engine keeps as answers.

use std::any::Any;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

/// A map that a state shares with its successors.
pub(crate) type Map<K, V> = rpds::RedBlackTreeMapSync<K, V>;

/// A 64-bit hash that is the same in every run.
pub(crate) fn digest(item: impl Hash) -> u64 {
    foldhash::quality::FixedState::with_seed(0).hash_one(item)
}

/// A hash that does not depend on the items' order.
pub(crate) fn digest_set(items: impl IntoIterator<Item: Hash>) -> u64 {
    items.into_iter().map(digest).fold(0, u64::wrapping_add)
}

/// Anything that can be part of a state.
pub trait Data: Any + Send + Sync {
    /// Its hash.
    fn digest(&self) -> u64;
}

impl<T: Any + Send + Sync + Hash> Data for T {
    fn digest(&self) -> u64 {
        digest(self)
    }
}

/// Data that is hashed at most once, however many ranks and states hold it.
pub struct Digested<T: ?Sized> {
    digest: OnceLock<u64>,
    pub(crate) data: T,
}

impl<T> Digested<T> {
    pub(crate) fn new(data: T) -> Arc<Self> {
        Arc::new(Self { digest: OnceLock::new(), data })
    }
}

impl<T: Data + ?Sized> Hash for Digested<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(*self.digest.get_or_init(|| self.data.digest()));
    }
}

/// The content of a message or of one rank's part in a collective.
///
/// A mismatched collective can deliver a value of another type, so reading one never panics.
#[derive(Clone, Default)]
pub enum Value {
    /// Nothing.
    #[default]
    None,
    /// An integer.
    Int(i64),
    /// Two integers.
    Pair(i64, i64),
    /// Anything else, shared.
    Data(Arc<Digested<dyn Data>>),
}

impl Value {
    /// Shares `data`.
    pub fn new(data: impl Data) -> Self {
        Self::Data(Digested::new(data))
    }

    /// The integer, or 0.
    pub fn int(&self) -> i64 {
        self.pair().0
    }

    /// The two integers, or zeros.
    pub fn pair(&self) -> (i64, i64) {
        match *self {
            Self::Int(first) => (first, 0),
            Self::Pair(first, second) => (first, second),
            _ => (0, 0),
        }
    }

    /// The data, if it is a `T`.
    pub fn get<T: Any>(&self) -> Option<&T> {
        match self {
            Self::Data(shared) => (&shared.data as &dyn Any).downcast_ref(),
            _ => None,
        }
    }

    /// The items of a `Vec<T>`, or none.
    pub fn items<T: Any>(&self) -> &[T] {
        self.get::<Vec<T>>().map_or(&[], Vec::as_slice)
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::mem::discriminant(self).hash(hasher);
        if let Self::Data(data) = self { data.hash(hasher) } else { self.pair().hash(hasher) }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        digest(self) == digest(other)
    }
}

impl Eq for Value {}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Value({:016x})", digest(self))
    }
}
