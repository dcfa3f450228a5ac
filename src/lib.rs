//! Scenarios, rendering and the `rankcheck` command.

pub mod commands;
pub mod input;
pub mod options;
pub mod output;
pub mod progress;
pub mod range;
pub mod render;
pub mod scenario;
mod status;

pub use status::Status;
