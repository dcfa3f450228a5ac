//! Scenarios, rendering and the `rankcheck` command.

pub mod commands;
pub mod input;
pub mod options;
pub mod output;
pub mod render;
mod status;

pub use status::Status;
