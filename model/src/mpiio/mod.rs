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

/// The first rank of each of `groups` groups into which `ranks` ranks are cut. The first groups take one more.
fn group_leaders(ranks: u32, groups: u64) -> Vec<u32> {
    let groups = groups.clamp(1, ranks.into()) as u32;
    (0..groups).map(|group| group * (ranks / groups) + group.min(ranks % groups)).collect()
}
