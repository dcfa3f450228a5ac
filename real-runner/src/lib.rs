//! Runs programs on real MPI and HDF5.

mod atomic;
mod c_text;
mod confirm;
pub mod conform;
mod content;
mod lower;
pub mod mount;
mod objects;
pub mod process;
pub mod rank_program;
pub mod recording;
mod replay;
pub mod runner;
#[allow(dead_code, reason = "the rank program uses the rest")]
#[path = "../rank/src/script.rs"]
mod script;
mod selection;
pub mod spmd;
pub mod stack;
mod steering;

pub use atomic::write_atomically;
pub use c_text::{CText, c_text, c_text_of};
pub use content::Damage;
pub use lower::{EXISTING_BYTE, EXISTING_BYTES};
pub use replay::Replay;
pub use runner::{Observation, Runner, Site};
pub use stack::Stack;
pub use steering::Steering;
