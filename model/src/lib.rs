//! rankcheck's model: programs, the protocol layers, and the search over their schedules.
//!
//! A [`Program`] says what each rank calls. Layers give the calls their meaning, and call only
//! downward: [`hdf5`], then [`mpiio`], then [`mpi`] and [`fs`]. Only the last two are primitives of
//! the [`engine`]. The rest is ordinary async Rust that one rank runs, written to be read beside
//! the C function that it stands for. [`protocols`] lists the steps that another crate can replace.
//!
//! What counts as wrong is the business of `rankcheck-properties`.

#[macro_use]
mod words;

pub mod call;
pub mod engine;
pub mod fs;
pub mod hdf5;
pub mod mpi;
pub mod mpiio;
mod process;
pub mod profile;
pub mod program;
pub mod protocols;
mod ranks;
pub mod report;

pub use engine::{Budget, Progress};
pub use profile::Profile;
pub use program::Program;
pub use ranks::{RankId, RankSet};
