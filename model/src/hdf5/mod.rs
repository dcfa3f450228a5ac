//! HDF5 with its MPI-IO and serial drivers, 1.8 to 2.x. Functions name the C functions that they stand for.
//!
//! Each rank keeps its own metadata, cache and end of allocation, which are never compared. The
//! search does not branch on what the file's layout decides. The model follows one plausible
//! layout, which is a function of the rank's modifying calls, and a call that could communicate
//! under any layout is taken to synchronise without ordering anything.
//!
//! Start at `flush` for flush and close, and at `transfer` for `H5Dwrite`. The steps that older
//! releases took are in `old`.

mod api;
mod buffers;
mod cache;
mod catalog;
mod driver;
mod file;
mod fill;
mod filtered;
mod flush;
mod foreign;
mod identifiers;
mod metadata;
mod objects;
mod old;
mod residency;
mod selection;
mod short_read;
mod space;
mod storage;
mod transfer;

pub use flush::{Flush, flush_entries};
pub(crate) use identifiers::Library;
pub(crate) use metadata::Memo;
pub use objects::ALLOCATING_OPEN;
