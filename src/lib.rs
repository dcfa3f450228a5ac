//! Scenarios, rendering and the `rankcheck` command.

pub mod commands;
pub mod conform;
pub mod input;
pub mod options;
pub mod output;
pub mod progress;
pub mod range;
mod reference;
pub mod render;
pub mod replay;
pub mod reproducer;
pub mod scenario;
mod status;
pub mod stored;
pub mod suite;
pub mod view;

pub use rankcheck_model as model;
pub use rankcheck_properties as properties;
pub use status::Status;
