//! A task: a rank, or one of its nonblocking collective file operations.
//!
//! Futures cannot be cloned or hashed. So a state holds, for each task, a snapshot from the start
//! of its current API call and the answers that it has had since.

use std::future::Future;
use std::hash::{Hash, Hasher};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use rpds::ListSync;
use slab::Slab;

use super::clock::{Clock, Known};
use super::conflicts::Section;
use super::marks::Point;
use super::value::Digested;
use super::{Data, Rank, Value};
use crate::RankId;
use crate::call::Name;
use crate::fs::PendingCall;
use crate::mpi::{Mailbox, Request, RequestState};
use crate::program::Text;
use crate::report::RankState;

/// A rank's main task has the rank's number; background tasks follow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TaskId(pub u32);

impl From<RankId> for TaskId {
    fn from(rank: RankId) -> Self {
        Self(rank.0)
    }
}

/// A snapshot that a task can be run from.
pub(crate) trait Resumable: Data {
    fn resume(&self, rank: Rc<Rank>) -> Pin<Box<dyn Future<Output = ()>>>;
}

pub(crate) type Snapshot = Arc<Digested<dyn Resumable>>;

/// What a task waits for.
#[derive(Clone, Hash)]
pub(crate) enum Wait {
    Request(Request),
    AnyRequest(Arc<[Request]>),
    Test(Request),
    /// A system call that is contended, or that a lock keeps waiting.
    System(Arc<PendingCall>),
    /// Whether this system call fails.
    Fault(Arc<PendingCall>),
    /// One of this many alternatives.
    Choice(u32),
    /// The next turn of a retry loop.
    Retry,
    /// In the plain search, the turn to take any step that others can see.
    Turn,
}

/// A text that a rank went on to, from a step onward.
#[derive(Clone)]
pub(crate) struct Leg {
    pub first_step: u32,
    pub text: Arc<Text>,
    /// Whether the model made it up: the closes after an error, or the last `MPI_Finalize`.
    pub implied: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Task {
    pub rank: RankId,
    pub step: u32,
    pub wait: Option<Wait>,
    /// What an action has answered to `wait`.
    pub granted: Option<u32>,
    /// `None` while it runs.
    pub ended: Option<RankState>,
    pub queued: bool,
    pub clock: Clock,
    pub requests: Slab<RequestState>,
    /// Numbers this task's sends and receives.
    pub posted: u32,
    pub snapshot: Option<Snapshot>,
    pub answers: Vec<Value>,
    /// The waits that it could have left early, since it last did what others can notice.
    pub releasable: Vec<Point>,
    /// Its critical sections.
    pub sections: Vec<Section>,
    /// Whether its current call appends through a shared pointer.
    pub appending: bool,
    /// Whether its system calls now make one read or write of the program's, and take no lock in between.
    pub indivisible: bool,
    /// Whether ROMIO has read the system's hints in this process.
    pub has_system_hints: bool,
    /// Whether it has opened a shared pointer's file, which leaves its host name on `MPI_COMM_SELF`.
    pub has_own_host_name: bool,
    pub mailbox: Mailbox,
    /// Inside a run of wildcard receives with other calls between them: the run, and what its
    /// messages tell. That is learnt only at its end, since their order is not searched.
    pub loose_run: Option<(Point, Known)>,
    /// Of a background task: the main task's request for it, until that is waited for.
    pub parent: Option<Request>,
    /// Of a main task: its background tasks, which are used again once waited for.
    pub children: Vec<TaskId>,
    pub legs: ListSync<Leg>,
    pub unknown: Option<Name>,
    pub suspects: Vec<(u32, super::Failure)>,
}

impl Hash for Task {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.step, &self.wait, self.ended, &self.clock, &self.snapshot, &self.answers)
            .hash(hasher);
        (&self.releasable, &self.sections, self.appending, &self.mailbox, self.parent).hash(hasher);
        (&self.loose_run, self.has_system_hints, self.has_own_host_name).hash(hasher);
        self.requests.iter().for_each(|request| request.hash(hasher));
    }
}
