//! The values that arguments take, and the forms of the call families.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use smallvec::SmallVec;

use super::{Handle, Handles};

/// `MPI_ANY_SOURCE` and `MPI_ANY_TAG`.
pub const ANY: i32 = -1;

/// `H5S_UNLIMITED`, in `maxdims`.
pub const UNLIMITED: u64 = i64::MAX as u64;

/// A path or an object's name.
pub type Name = Arc<str>;

/// One number for each dimension of a dataspace.
pub type Dims = SmallVec<[u64; 2]>;

macro_rules! words {
    ($( $(#[doc = $doc:literal])* $name:ident { $($body:tt)* } )*) => { $(
        $(#[doc = $doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[allow(missing_docs)]
        pub enum $name { $($body)* }
        impl Handles for $name {}
    )* };
}

words! {
    /// An element type. `packed` is bytes that match any type; `opaque` is any other type, by size.
    Datatype { Byte, Char, Short, #[default] Int, Long, Float, Double, Packed, Opaque(u64) }
    /// A reduction operator. `other` is any operator that is not listed.
    Operator { #[default] Sum, Prod, Max, Min, Land, Lor, Lxor, Band, Bor, Bxor, Maxloc, Minloc, Other }
    /// One flag of `MPI_File_open`'s access mode.
    Amode { Rdonly, #[default] Rdwr, Wronly, Create, Excl, DeleteOnClose, UniqueOpen, Sequential, Append }
    /// What a seek counts from.
    Whence { #[default] Set, Cur, End }
    /// What a lock call asks for. For `flock`, `read` is shared and `write` exclusive.
    LockKind { Read, #[default] Write, Unlock }
    /// Who writes HDF5's dirty metadata.
    Strategy { #[default] Distributed, Process0 }
    /// What `H5Fclose` does while objects of the file are open. The default is the driver's.
    CloseDegree { #[default] Default, Weak, Semi, Strong }
    /// Whether new storage is filled: as HDF5 sees fit, never, or with the user's fill value.
    Fill { #[default] Default, Never, Value }
}

impl Datatype {
    /// The size of one element in bytes.
    pub fn size(self) -> u64 {
        match self {
            Self::Byte | Self::Char | Self::Packed => 1,
            Self::Short => 2,
            Self::Int | Self::Float => 4,
            Self::Long | Self::Double => 8,
            Self::Opaque(size) => size,
        }
    }

    /// Whether data sent as `self` may be received as `other`.
    pub fn matches(self, other: Self) -> bool {
        self == other || self == Self::Packed || other == Self::Packed
    }
}

/// The keys and values of an `MPI_Info`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Hints(pub BTreeMap<String, String>);

/// Numbers and switches are taken as their text.
impl<'de> Deserialize<'de> for Hints {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let hints = BTreeMap::<String, serde_json::Value>::deserialize(deserializer)?;
        let text = |value: serde_json::Value| {
            value.as_str().map_or_else(|| value.to_string(), str::to_owned)
        };
        Ok(Self(hints.into_iter().map(|(key, value)| (key, text(value))).collect()))
    }
}

/// A collective operation of MPI.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr, strum::EnumIter,
)]
#[allow(missing_docs, non_camel_case_types)]
pub enum Pattern {
    Barrier,
    Bcast,
    Gather,
    Gatherv,
    Scatter,
    Scatterv,
    Allgather,
    Allgatherv,
    Alltoall,
    Alltoallv,
    Alltoallw,
    Reduce,
    Allreduce,
    Reduce_scatter,
    Reduce_scatter_block,
    Scan,
    Exscan,
}

/// Whether a call returns when it is done, or with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Timing {
    /// When it is done.
    Blocking,
    /// With a request.
    Nonblocking,
    /// The `_begin` half of a split collective.
    Split,
}

/// When a send may complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SendMode {
    /// Before or after its receive is posted, as the library likes.
    Standard,
    /// Only once its receive is posted.
    Synchronous,
    /// At once.
    Buffered,
}

/// Which way data moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Direction {
    /// From the file.
    Read,
    /// To the file.
    Write,
}

/// Where an MPI-IO access starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointer {
    /// At the `offset` argument.
    Explicit,
    /// At this rank's file pointer.
    Individual,
    /// At the shared file pointer; in rank order if the call is collective.
    Shared,
}

/// Which of MPI-IO's read and write calls this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct AccessForm {
    pub direction: Direction,
    pub pointer: Pointer,
    pub collective: bool,
    pub timing: Timing,
}

impl Handles for Handle {
    fn each_handle(&self, visit: &mut dyn FnMut(Handle)) {
        visit(*self);
    }
    fn each_handle_mut(&mut self, visit: &mut dyn FnMut(&mut Handle)) {
        visit(self);
    }
}

impl<T: Handles> Handles for Vec<T> {
    fn each_handle(&self, visit: &mut dyn FnMut(Handle)) {
        self.iter().for_each(|item| item.each_handle(visit));
    }
    fn each_handle_mut(&mut self, visit: &mut dyn FnMut(&mut Handle)) {
        self.iter_mut().for_each(|item| item.each_handle_mut(visit));
    }
}

impl<T> Handles for Option<T> {}
impl Handles for bool {}
impl Handles for i32 {}
impl Handles for u32 {}
impl Handles for i64 {}
impl Handles for u64 {}
impl Handles for Name {}
impl Handles for Dims {}
impl Handles for Hints {}
