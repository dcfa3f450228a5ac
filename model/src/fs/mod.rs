//! The file system: names, sizes, symbolic bytes, locks and client caches. These are primitives of the engine.

pub(crate) mod api;
mod bytes;
mod client;
mod content;
mod descriptor;
mod files;
mod kernel;
mod locks;
mod names;

pub(crate) use bytes::outside;
pub use bytes::{Extent, Label, clip, coalesce, overlap, overlay, size_of, span};
pub use descriptor::{Descriptor, Purpose};
pub use files::FileId;
pub(crate) use files::Files;
pub use kernel::Errno;
pub(crate) use kernel::PendingCall;
pub(crate) use locks::Family;
pub use names::OpenFlags;
