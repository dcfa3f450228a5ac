//! rankcheck's model: programs, the protocol layers, and the search over their schedules.

pub mod call;
pub mod profile;
pub mod program;
mod ranks;
pub mod report;
mod search;

pub use profile::Profile;
pub use program::Program;
pub use ranks::{RankId, RankSet};
pub use search::{Budget, Progress};
