//! One run that can go no further, as properties see it.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::task::{Leg, TaskId, Wait};
use super::world::{Setup, World};
use super::{Error, Event, History, digest_set};
use crate::call::{Call, Name, args};
use crate::fs::{Extent, FileId, Files};
use crate::mpi::RoundId;
use crate::program::{End, Step, Text};
use crate::report::{Choice, Counts, Decision, RankState, SystemCall};
use crate::{Profile, Program, RankId, RankSet};

/// One API call of one rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The rank.
    pub rank: RankId,
    /// How many calls it made before.
    pub step: u32,
}

/// Who makes the calls that must match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    /// The application.
    Application,
    /// HDF5, calling MPI or MPI-IO.
    Hdf5,
    /// MPI-IO, calling MPI.
    MpiIo,
}

/// One rank's collective call, as it is compared with the others'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Post {
    /// The API call that it is, or is part of.
    pub place: Place,
    /// Its name. Calls that may meet each other have the same.
    pub name: &'static str,
    /// Stands for the arguments that must agree.
    pub arguments: u64,
    /// Who makes it.
    pub tier: Tier,
    /// Beneath the API: the library function that makes it.
    pub function: &'static str,
}

/// Collective calls on a communicator or file that do not match.
#[derive(Clone, Debug)]
pub struct Divergence {
    /// The calls of the ranks that got there.
    pub posts: Vec<Post>,
    /// Puts incidents of one run in order.
    pub time: u64,
}

impl Divergence {
    /// Whether the calls themselves differ, and not only their arguments.
    pub fn is_of_calls(&self) -> bool {
        !self.posts.iter().map(|post| post.name).all_equal()
    }
}

impl Hash for Divergence {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        digest_set(&self.posts).hash(hasher);
    }
}

/// A call that failed, or a misuse that a library let pass.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The API call.
    pub place: Place,
    /// Why.
    pub error: Error,
    /// Whether the library ended the rank, so that the program had no say.
    pub fatal: bool,
    /// Puts incidents of one run in order.
    pub time: u64,
}

impl Hash for Failure {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.place, &self.error, self.fatal).hash(hasher);
    }
}

/// What keeps a rank waiting.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Blocker {
    /// An MPI collective that some ranks have not entered.
    Collective { name: &'static str, missing: Arc<RankSet> },
    /// A collective call that may synchronise, and that some ranks have not entered.
    Meeting { missing: Arc<RankSet> },
    /// A send that has no receive.
    Send { to: RankId, tag: i32, synchronous: bool },
    /// A receive that has no message from any of these ranks.
    Receive { from: Arc<RankSet>, tag: i32 },
    /// Any one of several.
    Any(Vec<Blocker>),
    /// A lock that these calls took. With none, the holder or the trouble is outside the job.
    Lock { call: SystemCall, holders: Vec<Place> },
    /// Nothing: it can go on, in a loop.
    Nothing,
}

/// Where a rank is.
#[derive(Clone, Debug)]
pub struct RankEnd {
    /// Its last API call.
    pub place: Place,
    /// What it is doing.
    pub state: RankState,
    /// If it waits: the library functions that it is in.
    pub stack: Vec<&'static str>,
    /// If it waits: for what.
    pub blocker: Option<Blocker>,
    /// If its call is, or has made, a collective call that some member has not entered: who made
    /// the outermost such call.
    pub ahead: Option<Tier>,
    /// If its state is unknown: why.
    pub unknown: Option<Name>,
}

/// Works out blockers, sharing the sets of ranks that many of them hold.
#[derive(Default)]
pub(crate) struct Blockers {
    pub missing: FxHashMap<RoundId, Arc<RankSet>>,
}

impl Blockers {
    pub(super) fn of(&mut self, world: &World, task: TaskId) -> Blocker {
        match &world[task].wait {
            Some(Wait::Request(request)) => world.request_blocker(task, *request, self),
            Some(Wait::AnyRequest(requests)) => Blocker::Any(
                requests
                    .iter()
                    .map(|&request| world.request_blocker(task, request, self))
                    .collect(),
            ),
            Some(Wait::System(call)) => {
                world.blockers(task, call).map_or(Blocker::Nothing, |holders| Blocker::Lock {
                    call: call.call.clone(),
                    holders,
                })
            }
            _ => Blocker::Nothing,
        }
    }
}

/// A run that has ended, is stuck, or has entered a loop that it need never leave.
pub struct Run {
    /// Where each rank is, if no library does more than it must.
    pub ends: Vec<RankEnd>,
    /// If some ranks wait there but usual libraries let them go on: where they are after that.
    pub usual_ends: Option<Vec<RankEnd>>,
    /// If ranks can retry for ever: the choices of one turn of the loop.
    pub cycle: Option<Vec<Choice>>,
    /// The collective calls that did not match, the earliest first.
    pub divergences: Vec<Divergence>,
    /// The calls that failed, the earliest first.
    pub failures: Vec<Failure>,
    /// Calls that were meant to close a file and left it open, where it still is.
    pub suspects: Vec<Failure>,
    /// The program's reads and writes.
    pub history: History,
    /// The choices that led here.
    pub choices: Vec<Choice>,
    /// The work done.
    pub counts: Counts,
    /// Every step, if the search was asked to trace.
    pub trace: Vec<Event>,
    files: Files,
    legs: Vec<Vec<Leg>>,
    setup: Arc<Setup>,
}

fn oldest_first<T: Clone>(list: &rpds::ListSync<T>) -> Vec<T> {
    let mut items = list.iter().cloned().collect_vec();
    items.reverse();
    items
}

impl Run {
    pub(super) fn new(world: &World, ends: Vec<RankEnd>, usual_ends: Option<Vec<RankEnd>>) -> Self {
        let unfinished = world.comms.values().flat_map(|comm| comm.unfinished_divergences());
        let divergences = world.divergences.iter().cloned().chain(unfinished);
        Self {
            legs: world.tasks[..ends.len()].iter().map(|task| oldest_first(&task.legs)).collect(),
            ends,
            usual_ends,
            cycle: None,
            divergences: divergences
                .sorted_by_key(|divergence| (divergence.time, divergence.posts[0].place))
                .collect(),
            failures: oldest_first(&world.failures),
            suspects: world
                .tasks
                .iter()
                .flat_map(|task| &task.suspects)
                .map(|suspect| suspect.1.clone())
                .collect(),
            history: History::new(&world.history),
            choices: oldest_first(&world.choices),
            counts: world.counts,
            trace: oldest_first(&world.trace),
            files: world.files.clone(),
            setup: world.setup.clone(),
        }
    }

    /// The libraries that were modelled.
    pub fn profile(&self) -> &Profile {
        &self.setup.search.profile
    }

    /// Where each rank is with usual libraries.
    pub fn last_ends(&self) -> &[RankEnd] {
        self.usual_ends.as_deref().unwrap_or(&self.ends)
    }

    /// Whether an I/O call was made to fail.
    pub fn has_injected_fault(&self) -> bool {
        self.choices.iter().any(|choice| matches!(choice.decision, Decision::Fail(_)))
    }

    /// The call at `place`. `None` past the known end of the rank's text.
    pub fn step(&self, place: Place) -> Option<&Step> {
        let legs = &self.legs[place.rank.index()];
        match legs[..legs.partition_point(|leg| leg.first_step <= place.step)].last() {
            Some(leg) => leg.text.steps.get((place.step - leg.first_step) as usize),
            None => self.setup.search.program.text(place.rank).steps.get(place.step as usize),
        }
    }

    /// Whether the program does not say how `rank` ends.
    pub fn is_cut_short(&self, rank: RankId) -> bool {
        matches!(self.setup.search.program.text(rank).end, End::Unknown(_))
    }

    /// The files that have a name at the end, with their sizes.
    pub fn files(&self) -> impl Iterator<Item = (&Name, FileId, u64)> {
        self.files.named()
    }

    /// The name that `file` was made with.
    pub fn path(&self, file: FileId) -> &Name {
        &self.files[file].path
    }

    /// What `range` of `file` holds at the end.
    pub fn content(&self, file: FileId, range: Range<u64>) -> Vec<Extent> {
        self.files[file].content.read(range)
    }

    /// The program with each branch replaced by the arm that this run took.
    pub fn program(&self) -> Program {
        let program = &self.setup.search.program;
        let ranks = (0..).zip(&program.ranks).map(|(rank, text)| match text.end {
            End::Branch(_) => Arc::new(self.straightened(RankId(rank), text)),
            _ => text.clone(),
        });
        Program { ranks: ranks.collect(), ..Program::clone(program) }
    }

    fn straightened(&self, rank: RankId, first: &Text) -> Text {
        let mut text = first.clone();
        for leg in self.legs[rank.index()].iter().filter(|leg| !leg.implied) {
            text.steps.extend(leg.text.steps.iter().cloned());
            text.end = leg.text.end.clone();
        }
        // The arm holds only for the message that was matched.
        for choice in self.choices.iter().filter(|choice| choice.rank == rank) {
            let (Decision::Match(source), Some(step)) =
                (&choice.decision, text.steps.get_mut(choice.step as usize))
            else {
                continue;
            };
            let source = *source as i32;
            step.call = Arc::new(match &*step.call {
                Call::MPI_Recv(a) if a.status => Call::MPI_Recv(args::Recv { source, ..a.clone() }),
                Call::MPI_Probe(a) if a.status => {
                    Call::MPI_Probe(args::Recv { source, ..a.clone() })
                }
                Call::MPI_Sendrecv(a) if a.status => {
                    Call::MPI_Sendrecv(args::Sendrecv { source, ..a.clone() })
                }
                _ => continue,
            });
        }
        if let End::Branch(_) = text.end {
            text.end = End::Unknown("the counterexample does not get past this call".into());
        }
        text
    }
}
