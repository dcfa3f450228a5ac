//! The engine: one transition relation over the ranks' protocols, searched by Stateright.
//!
//! It owns scheduling, happens-before and the reductions. What a call means is left to the
//! layers, and what counts as wrong to whoever judges a [`Run`].

mod actions;
mod budget;
mod cells;
pub(crate) mod clock;
pub(crate) mod conflicts;
mod error;
mod history;
mod known;
mod livelock;
mod machine;
pub(crate) mod marks;
mod rank;
mod run;
mod search;
pub(crate) mod task;
mod trace;
mod value;
pub(crate) mod world;

pub use actions::Action;
pub use budget::{Budget, Progress};
pub use cells::Cells;
pub use error::{Details, Error, IoResult};
pub(crate) use history::Started;
pub use history::{Access, History, Level, OpenId, Truncation};
pub use marks::{Dependence, Reduction};
pub use rank::{Frame, Rank, Steps};
pub(crate) use run::Blockers;
pub use run::{Blocker, Divergence, Failure, Place, Post, RankEnd, Run, Tier};
pub use search::{Judge, Schedules, Search, Searched, State, TraceFilter};
pub use trace::{Event, Happening, OpenChoice};
pub use value::{Data, Value};
pub(crate) use value::{Digested, Map, digest, digest_set};
