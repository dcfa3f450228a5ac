//! MPI-IO: what the standard lays down, and two implementations of it, [`romio`] and OMPIO.

mod access;
pub(crate) mod api;
mod file;
mod hints;
mod mode;
mod ompio;
mod pointer;
pub mod romio;
mod rules;
mod view;

pub use file::File;
pub(crate) use file::{FileType, Opening};
pub use hints::{Hints, Switch};
pub(crate) use mode::Mode;
pub(crate) use view::{MAX_PIECES, too_many_pieces};
