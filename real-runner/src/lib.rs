//! Runs programs on real MPI and HDF5.

mod c_text;
#[allow(dead_code, unused_imports)]
mod lower;
pub mod mount;
mod objects;
pub mod process;
#[allow(dead_code)]
pub mod rank_program;
pub mod recording;
#[allow(dead_code, reason = "the rank program uses the rest")]
#[path = "../rank/src/script.rs"]
mod script;
#[allow(dead_code)]
mod selection;
pub mod spmd;
pub mod stack;
#[allow(dead_code)]
mod steering;

pub use c_text::{c_text, c_text_of, c_text_steered};
pub use stack::Stack;
pub use steering::Steering;
