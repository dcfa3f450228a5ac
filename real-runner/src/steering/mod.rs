//! How a real run is led along a counterexample, only in ways that the standard allows a library.

mod freedoms;
mod places;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use rankcheck_model::call::{Call, Handles, Layer, SendMode, Timing};
use rankcheck_model::profile::{Driver, Locks, MpiIo};
use rankcheck_model::program::Step;
use rankcheck_model::report::{
    Counterexample, Decision, Kind, Outcome, Owner, SystemCall, SystemCallName,
};
use rankcheck_model::{Profile, Program, RankId, RankSet};

use freedoms::waits_for_lock;
pub(crate) use freedoms::{is_solitary, may_be_delayed, may_return_early};
pub use places::Place;
use places::blocked;
pub(crate) use places::{is_at, places, racing, step_at};

/// The most calls that are put in order. The rank program plans at most 256 beneath one API call.
const TURNS: usize = 250;

/// What is done to one call.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Nudge {
    /// The send completes only when its receive is posted.
    Unbuffered,
    /// The send completes at once.
    Buffered,
    /// The wildcard matches this sender.
    Match(u32),
    /// `MPI_Waitany` or `MPI_Test` gives this answer.
    Answer(u32),
    /// The whole call waits for its turn. One that `blocks` passes the turn on first.
    Turn { turn: u32, blocks: bool },
    /// The write, with those that follow it, is made after the next MPI calls: among the next this many.
    Delayed(usize),
    /// A system call beneath it waits for its turn, or without one fails.
    Beneath { call: SystemCall, turn: Option<u32> },
}

/// All that a run does beyond its program's calls. The default does nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Steering {
    pub(crate) nudges: BTreeMap<Place, Vec<Nudge>>,
    pub(crate) turns: u32,
    /// The collective calls, by name, that start with a barrier.
    pub(crate) synchronising: BTreeSet<&'static str>,
    /// HDF5's dirty-byte threshold is as low as it goes.
    pub(crate) early_sync_points: bool,
    /// The call whose `digest` becomes a real property, as the ranks differ in it.
    pub(crate) differing: Option<String>,
    /// What lock requests meet, where that is not left to the file system.
    pub(crate) locks: Option<Locks>,
    /// The prefix that selects ROMIO's driver for a path that has none.
    pub(crate) prefix: &'static str,
    /// The library takes a prefix for a part of the name.
    pub(crate) ignores_prefixes: bool,
    /// Each rank may aggregate, as if it had a node of its own.
    pub(crate) aggregators_everywhere: bool,
    /// Each step starts by opening a file that is not there, which a recorder sees.
    pub(crate) marks_steps: bool,
}

/// The search orders every contended system call, but most faults do not rest on those of a library.
fn order_matters(found: &Counterexample, place: Place, call: SystemCallName) -> bool {
    use SystemCallName::*;
    let own = |step: &Step| is_solitary(&step.call) && !matches!(*step.call, Call::Transfer(..));
    // OMPIO's ranks act on the size that each finds.
    let sizes =
        |step: &Step| matches!((&*step.call, call), (Call::MPI_File_preallocate(_), Size | Write));
    step_at(&found.program, place).is_some_and(|step| own(step) || sizes(step))
        || match found.findings.first().map(|finding| finding.kind) {
            Some(Kind::CollectiveMismatch | Kind::ArgumentMismatch | Kind::UnflushedFile) => false,
            Some(Kind::Deadlock | Kind::Livelock) => matches!(call, ReadLock | WriteLock | Unlock),
            Some(Kind::LibraryError) => !matches!(call, Read | Write | Sync | Size),
            _ => true,
        }
}

impl Steering {
    /// What makes any disk behave as `profile`'s file system does: its driver and its locks.
    pub fn for_profile(profile: &Profile) -> Self {
        let romio = profile.mpiio == MpiIo::Romio;
        let locks = match profile.locks {
            Locks::Coherent => None,
            Locks::NodeLocal if profile.ranks_per_node == 0 => None,
            locks => Some(locks),
        };
        let prefix = if romio && profile.driver == Driver::Nfs { "nfs:" } else { "" };
        Self { locks, prefix, ignores_prefixes: !romio, ..Self::default() }
    }

    /// What leads a run to the fault of `found`.
    pub fn of(found: &Counterexample) -> Self {
        let mut steering = Self::for_profile(&found.profile);
        steering.follow_choices(found);
        steering.order(found);
        let Some(finding) = found.findings.first() else { return steering };
        if finding.kind == Kind::ArgumentMismatch {
            let guilty = finding.sites.first().and_then(|site| places(&found.program, site).next());
            steering.differing = guilty.map(|(_, step)| step.call.name().into());
        }
        for (place, step) in blocked(found) {
            steering.set_buffering(&found.program, place, step, Nudge::Unbuffered);
        }
        let Some(symptom) = &finding.symptom else { return steering };
        let in_sync_point = |frame: &String| frame.contains("sync_point");
        steering.early_sync_points = finding.kind == Kind::Deadlock
            && symptom.groups.iter().any(|group| {
                group.stack.iter().any(in_sync_point)
                    && !group
                        .stack
                        .iter()
                        .any(|frame| frame.contains("flush") || frame.contains("dest"))
            });
        let by_luck = finding.kind == Kind::Deadlock && symptom.outcome == Outcome::Pass;
        if by_luck && !steering.early_sync_points {
            steering = steering.synchronised(found);
        }
        steering
    }

    /// The same, and the collective calls in which `found` has ranks wait, or differ, synchronise.
    /// A library's own deadlock gets no such help.
    pub fn synchronised(&self, found: &Counterexample) -> Self {
        let finding = found.findings.first().filter(|finding| finding.owner == Owner::Application);
        let differing = finding.filter(|finding| finding.kind == Kind::CollectiveMismatch);
        let guilty = differing.and_then(|finding| finding.sites.first());
        let guilty = guilty.into_iter().flat_map(|site| places(&found.program, site));
        let calls =
            blocked(found).filter(|_| finding.is_some()).chain(guilty).map(|(_, step)| &step.call);
        let mut steering = self.clone();
        steering
            .synchronising
            .extend(calls.filter(|call| may_return_early(call)).map(|call| call.name()));
        steering
    }

    /// The same, but only `first` and `second` take turns. MPI lets a write stay in a buffer until
    /// the next sync, so a barrier after `second` does not keep `first` from overtaking it.
    pub(crate) fn in_order(&self, program: &Program, [first, second]: [Place; 2]) -> Self {
        let mut steering = Self { turns: 0, ..self.clone() };
        for nudges in steering.nudges.values_mut() {
            nudges.retain(|n| {
                !matches!(n, Nudge::Turn { .. } | Nudge::Beneath { turn: Some(_), .. })
            });
        }
        for place in [first, second] {
            steering.take_turn(place, |turn| Nudge::Turn { turn, blocks: false });
        }
        let communicates = |call: &Call| {
            call.spec().layer == Layer::Mpi
                && !matches!(call, Call::MPI_Finalize(_) | Call::MPI_Abort(_))
        };
        let calls =
            program.text(second.0).steps.iter().skip(second.1 as usize).map(|step| &*step.call);
        let calls =
            calls.take_while(|call| may_be_delayed(call) || communicates(call)).collect_vec();
        if let Some(last) = calls.into_iter().rposition(communicates) {
            steering.add(second, Nudge::Delayed(last + 1));
        }
        steering
    }

    fn add(&mut self, place: Place, nudge: Nudge) {
        self.nudges.entry(place).or_default().push(nudge);
    }

    fn follow_choices(&mut self, found: &Counterexample) {
        for choice in &found.choices {
            let place = (choice.rank, choice.step);
            let Some(step) = step_at(&found.program, place) else { continue };
            match (&choice.decision, &*step.call) {
                (Decision::Match(source), _) => self.add(place, Nudge::Match(*source)),
                (Decision::Release, _) => {
                    self.set_buffering(&found.program, place, step, Nudge::Buffered)
                }
                (Decision::Answer(answer), Call::MPI_Waitany(_) | Call::MPI_Test(_)) => {
                    self.add(place, Nudge::Answer(*answer));
                }
                (Decision::Fail(call), _)
                    if self.nudges.get(&place).is_none_or(|n| n.len() < 5) =>
                {
                    self.add(place, Nudge::Beneath { call: call.clone(), turn: None });
                }
                _ => {}
            }
        }
    }

    /// Nudges the standard sends that `step` makes or waits for, unless that has been done.
    fn set_buffering(
        &mut self,
        program: &Program,
        (rank, index): Place,
        step: &Step,
        nudge: Nudge,
    ) {
        let mut awaited = Vec::new();
        step.call.each_handle(&mut |handle| awaited.push(handle));
        for (at, earlier) in (0..=index).zip(&program.text(rank).steps) {
            let concerned = match &*earlier.call {
                Call::Send((SendMode::Standard, Timing::Nonblocking), _) => {
                    awaited.contains(&earlier.out)
                }
                Call::Send((SendMode::Standard, _), _) | Call::MPI_Sendrecv(_) => at == index,
                _ => false,
            };
            let decided = |own: &Vec<Nudge>| own.contains(&Nudge::Buffered) || own.contains(&nudge);
            if concerned && !self.nudges.get(&(rank, at)).is_some_and(decided) {
                self.add((rank, at), nudge.clone());
            }
        }
    }

    /// Gives turns to the contended system calls. A call that takes its turns in a row, and
    /// involves no other rank, takes one as a whole: that needs no hook beneath the library.
    fn order(&mut self, found: &Counterexample) {
        let proceeding = found.choices.iter().filter_map(|choice| match &choice.decision {
            Decision::Proceed(call) => Some(((choice.rank, choice.step), call)),
            _ => None,
        });
        let proceeding = proceeding.filter(|&(place, call)| order_matters(found, place, call.name));
        let proceeding = proceeding.take(TURNS).collect_vec();
        let runs = proceeding.chunk_by(|a, b| a.0 == b.0).collect_vec();
        let counts = runs.iter().map(|run| run[0].0).counts();
        let waiting = blocked(found)
            .filter(|(at, step)| waits_for_lock(&step.call) && !counts.contains_key(at));
        let waiting = waiting.map(|(place, _)| place).unique_by(|(rank, _)| *rank).collect_vec();
        if runs.is_empty() || counts.keys().chain(&waiting).map(|(rank, _)| rank).all_equal() {
            return;
        }
        for run in runs {
            let place = run[0].0;
            let Some(step) = step_at(&found.program, place) else { continue };
            let blocks =
                || blocked(found).any(|(at, _)| at == place) && !waits_for_lock(&step.call);
            if counts[&place] == 1 && is_solitary(&step.call) && !blocks() {
                self.take_turn(place, |turn| Nudge::Turn { turn, blocks: false });
                continue;
            }
            for &(_, call) in run {
                self.take_turn(place, |turn| Nudge::Beneath {
                    call: call.clone(),
                    turn: Some(turn),
                });
            }
        }
        for place in waiting {
            self.take_turn(place, |turn| Nudge::Turn { turn, blocks: true });
        }
    }

    fn take_turn(&mut self, place: Place, nudge: impl FnOnce(u32) -> Nudge) {
        self.add(place, nudge(self.turns));
        self.turns += 1;
    }

    /// What is steered, one line for each way.
    pub fn describe(&self) -> Vec<String> {
        let nudges =
            self.nudges.iter().flat_map(|(place, own)| own.iter().map(move |n| (place.0, n)));
        let by_way = nudges.into_group_map_by(|(_, nudge)| match nudge {
            Nudge::Unbuffered => "sends are not buffered".into(),
            Nudge::Buffered => "sends are buffered".into(),
            Nudge::Match(_) => "wildcard receives match the counterexample's senders".into(),
            Nudge::Answer(_) => "requests complete in the counterexample's order".into(),
            Nudge::Beneath { call, turn: None } => format!("one {} fails with EIO", call.name),
            Nudge::Delayed(_) => {
                "a write stays in a buffer past the next MPI calls, as it may until a sync".into()
            }
            _ => "locks and accesses take turns".to_owned(),
        });
        let ranks =
            |nudges: Vec<(RankId, _)>| nudges.iter().map(|(rank, _)| *rank).collect::<RankSet>();
        let mut lines = by_way
            .into_iter()
            .map(|(way, own)| format!("{}: {way}", ranks(own)))
            .sorted()
            .collect_vec();
        lines.extend(
            self.synchronising
                .iter()
                .map(|call| format!("{call} synchronises, by a barrier before it")),
        );
        let others = [
            (self.early_sync_points, "HDF5's sync points come early, at 512 dirty bytes"),
            (!self.prefix.is_empty(), "the prefix `nfs:` selects ROMIO's NFS driver"),
            (self.aggregators_everywhere, "each rank may aggregate, as on a node of its own"),
        ];
        lines.extend(others.into_iter().filter(|(used, _)| *used).map(|(_, line)| line.into()));
        lines.extend(self.locks.map(|locks| lock_behaviour(locks).into()));
        lines
    }
}

/// What injecting `locks` does.
pub(crate) fn lock_behaviour(locks: Locks) -> &'static str {
    match locks {
        Locks::Coherent => "locks are left to the file system",
        Locks::NodeLocal => {
            "every lock is granted at once, as between nodes under localflock or nolock"
        }
        Locks::Unsupported => "every lock fails with ENOSYS, as under noflock",
        Locks::Held => "a foreign lock covers each file",
        Locks::Silent => "no lock request is answered",
        Locks::Failing => "every lock fails with ENOLCK",
    }
}
