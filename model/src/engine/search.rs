//! The search: passes of Stateright's depth-first checker, until one finds no new conflict.

mod explorer;

use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use itertools::Itertools;
use stateright::{Checker, Model, Property};

use super::budget::Meter;
use super::livelock::StateGraph;
use super::machine::Machine;
use super::marks::{Marks, Point};
use super::world::{Setup, World};
use super::{Action, Budget, Dependence, Happening, Place, Progress, Reduction, Run, digest};
use crate::protocols::Protocols;
use crate::report::{Counts, Finding, RankState};
use crate::{Profile, Program};

/// Says what is wrong with a run; nothing if it is right.
pub type Judge = Arc<dyn Fn(&Run) -> Vec<Finding> + Send + Sync>;

/// Says whether a step of an API call is worth keeping.
pub type TraceFilter = Arc<dyn Fn(Place, &Happening) -> bool + Send + Sync>;

/// A search over the schedules of one valid program.
#[derive(Clone, Default)]
#[must_use = "call `run` to search"]
pub struct Search {
    /// What each rank calls.
    pub program: Arc<Program>,
    /// The libraries.
    pub profile: Profile,
    /// The replaceable steps.
    pub protocols: Protocols,
    /// How many I/O calls may fail in one run.
    pub faults: u32,
    /// When to give up.
    pub budget: Budget,
    /// Which schedules to leave out.
    pub reduction: Reduction,
    /// Judge every run, and go on past faults, in place of stopping at the first.
    pub exhaustive: bool,
    /// Tell apart the runs that differ only in the order of locked updates. `exhaustive` implies it.
    pub every_content: bool,
    /// Keep every step in [`Run::trace`].
    pub trace: bool,
    /// Keep only the steps that this accepts.
    pub trace_filter: Option<TraceFilter>,
    /// Is called a few times a second.
    pub progress: Option<Progress>,
}

/// What a search found.
#[derive(Default)]
pub struct Searched {
    /// The states that it stored, over all passes.
    pub states: u64,
    /// The first run that was judged wrong.
    pub fault: Option<(Run, Vec<Finding>)>,
    /// The work of the first run in which every rank finished.
    pub counts: Option<Counts>,
    /// Why it does not cover every schedule.
    pub gaps: Vec<String>,
}

/// A state where the search has a choice, or an end.
#[derive(Clone)]
pub struct State(Arc<Stored>);

struct Stored {
    fingerprint: u64,
    /// `None` at an end, which nothing follows.
    world: Option<World>,
    actions: Vec<Action>,
    /// How many of the actions every library must allow.
    guaranteed: usize,
    findings: Vec<String>,
}

impl Hash for State {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.fingerprint.hash(hasher);
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        self.0.fingerprint == other.0.fingerprint
    }
}

#[derive(Default)]
struct Found {
    searched: Searched,
    marks: Marks,
    graph: StateGraph,
}

/// The transition relation under one set of marks, as a Stateright model.
pub struct Schedules {
    setup: Arc<Setup>,
    marks: Arc<Marks>,
    judge: Judge,
    found: Arc<Mutex<Found>>,
    first: OnceLock<State>,
    /// The states of the passes before it.
    states_before: u64,
    /// Whether it goes on after a fault, for a person who steps through it.
    browsing: bool,
}

impl Schedules {
    fn new(setup: &Arc<Setup>, marks: &Marks, judge: &Judge) -> Self {
        let states_before = setup.meter.states.load(Relaxed);
        let (setup, marks, judge) = (setup.clone(), Arc::new(marks.clone()), judge.clone());
        Self {
            setup,
            marks,
            judge,
            found: Arc::default(),
            first: OnceLock::new(),
            states_before,
            browsing: false,
        }
    }

    fn found(&self) -> MutexGuard<'_, Found> {
        self.found.lock().expect("a property panicked")
    }

    fn start(&self) -> Machine {
        let mut machine = Machine::new(World::new(self.setup.clone(), self.marks.clone()));
        machine.run();
        machine
    }

    fn first(&self) -> &State {
        self.first.get_or_init(|| self.store(self.start()))
    }

    fn is_over(&self) -> bool {
        let found = self.found();
        let faulty = found.searched.fault.is_some() && !self.setup.search.exhaustive;
        // A pass that has found new marks gives way to the next once it has cost as much as all before it.
        let patience = 2 * self.states_before + 256;
        let outdated = !found.marks.is_empty() && self.setup.meter.states.load(Relaxed) > patience;
        !self.browsing && (faulty || outdated || self.setup.meter.spent().is_some())
    }

    /// Ends a transition.
    fn store(&self, mut machine: Machine) -> State {
        let mut stored = Stored {
            fingerprint: 0,
            world: None,
            actions: Vec::new(),
            guaranteed: 0,
            findings: Vec::new(),
        };
        if self.setup.meter.spent().is_some() {
            return State(Arc::new(stored));
        }
        let guaranteed = machine.world().guaranteed_actions();
        stored.guaranteed = guaranteed.len();
        if stored.guaranteed > 0 || self.setup.search.exhaustive {
            stored.actions = machine.world().with_releases(guaranteed);
        }
        if self.marks.branching {
            stored.fingerprint = digest(&*machine.world());
        } else if !stored.actions.is_empty() {
            // No task has kept what resumes it. The next pass will.
            stored.actions.clear();
            self.found().marks.branching = true;
        }
        if stored.guaranteed == 0 {
            stored.findings = self.end(&mut machine);
        }
        let marks = machine.new_marks(stored.actions.is_empty() && stored.guaranteed > 0);
        self.found().marks.absorb(marks);
        stored.world = (!stored.actions.is_empty()).then(|| machine.into_world());
        State(Arc::new(stored))
    }

    /// Judges a run that has ended or is stuck.
    fn end(&self, machine: &mut Machine) -> Vec<String> {
        let ends = machine.ends();
        let finished = ends.iter().all(|end| end.state == RankState::Finished);
        let settled = !finished && !self.setup.search.exhaustive && machine.settle();
        let usual_ends = settled.then(|| machine.ends());
        if self.setup.meter.spent().is_some() {
            return Vec::new();
        }
        let found = &mut self.found();
        found.marks.absorb(machine.new_marks(true));
        if machine.world().order_withheld && !found.marks.is_empty() {
            // What looks like a race may be ordered. The next pass will tell.
            return Vec::new();
        }
        let run = Run::new(&machine.world(), ends, usual_ends);
        let appends_matter =
            self.setup.search.reduction != Reduction::Ignoring(Dependence::Appends);
        if appends_matter && !self.marks.contains(Point::APPENDS) && !run.history.appends_commute()
        {
            found.marks.insert(Point::APPENDS);
        }
        if finished {
            found.searched.counts.get_or_insert(run.counts);
        }
        for reason in run.last_ends().iter().filter_map(|end| end.unknown.as_deref()).dedup() {
            const MOST_GAPS: usize = 8;
            if found.searched.gaps.len() < MOST_GAPS
                && !found.searched.gaps.iter().any(|gap| gap == reason)
            {
                found.searched.gaps.push(reason.into());
            }
        }
        self.judge(run, found)
    }

    fn judge(&self, run: Run, found: &mut Found) -> Vec<String> {
        let findings = (self.judge)(&run);
        let titles =
            findings.iter().map(|finding| format!("{}: {}", finding.kind, finding.title)).collect();
        if !findings.is_empty() {
            found.searched.fault.get_or_insert((run, findings));
        }
        titles
    }

    /// Tries a few schedules that are far from each other and from the first. Depth-first order
    /// varies the end of a run, so it is slow to find a fault that needs an early switch.
    fn probe(&self) {
        const PROBES: u64 = 8;
        const MOST_CHOICES: u64 = 200_000;
        for probe in 0..PROBES {
            let mut machine = self.start();
            for turn in 0..MOST_CHOICES / if self.marks.everything { 100 } else { 1 } {
                if self.is_over() {
                    return;
                }
                let actions = machine.world().guaranteed_actions();
                if actions.is_empty() {
                    self.end(&mut machine);
                    break;
                }
                let pick = [turn, actions.len() as u64 - 1]
                    .get(probe as usize)
                    .copied()
                    .unwrap_or(digest((probe, turn)));
                machine.take(actions[pick as usize % actions.len()]);
            }
        }
    }

    fn look_for_livelock(&self) {
        let Some((way_in, turn)) = self.found().graph.livelock(self.first().0.fingerprint) else {
            return;
        };
        let mut machine = self.start();
        way_in.into_iter().for_each(|action| machine.take(action));
        let before = machine.world().choices.len();
        turn.into_iter().for_each(|action| machine.take(action));
        let ends = machine.ends();
        let mut run = Run::new(&machine.world(), ends, None);
        run.cycle = Some(run.choices[before..].to_vec());
        self.judge(run, &mut self.found());
    }

    /// Runs the pass.
    fn explore(self) -> Found {
        self.setup.meter.states.fetch_add(1, Relaxed);
        let conclude = |pass: &Self| {
            if pass.marks.everything && !pass.is_over() {
                pass.look_for_livelock();
            }
            std::mem::take(&mut *pass.found())
        };
        if self.first().0.actions.is_empty() {
            conclude(&self)
        } else {
            conclude(self.checker().spawn_dfs().join().model())
        }
    }
}

impl Model for Schedules {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![self.first().clone()]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        /// A pass that gets this large is worth probing.
        const PROBE_AT: u64 = 200;
        if state != self.first() {
            let states = self.setup.meter.states.fetch_add(1, Relaxed) - self.states_before;
            if states == PROBE_AT && !self.setup.search.exhaustive && !self.browsing {
                self.probe();
            }
        }
        // The last successor is explored first.
        actions.extend(state.0.actions.iter().rev());
    }

    fn next_state(&self, state: &State, action: Action) -> Option<State> {
        self.setup.meter.look();
        if self.is_over() {
            return None;
        }
        let mut machine = Machine::new(state.0.world.clone()?);
        machine.take(action);
        let next = self.store(machine);
        if self.marks.everything && next.0.world.is_some() {
            self.found().graph.add(
                state.0.fingerprint,
                &state.0.actions[..state.0.guaranteed],
                action,
                next.0.fingerprint,
            );
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("no fault", |pass: &Self, state: &State| {
            !pass.is_over() && (state.0.findings.is_empty() || pass.setup.search.exhaustive)
        })]
    }
}

impl Search {
    fn setup(self) -> Arc<Setup> {
        let meter = Meter::new(self.budget, self.progress.clone());
        Arc::new(Setup {
            search: self,
            meter,
            foreign_end: OnceLock::new(),
            memo: Default::default(),
        })
    }

    /// Searches until `judge` finds a run wrong, no schedule is left, or the budget is spent.
    pub fn run(self, judge: &Judge) -> Searched {
        self.passes(judge).0
    }

    fn passes(self, judge: &Judge) -> (Searched, Marks) {
        /// A fault is found again with its conflicts marked, so that its choices give their order, if that is cheap.
        const MOST_RANKS_TO_ORDER: u32 = 16;
        let setup = self.setup();
        let mut marks = if setup.search.reduction == Reduction::Plain {
            Marks::all()
        } else {
            Marks::default()
        };
        let mut earlier_fault = None;
        loop {
            let Found { mut searched, marks: new, .. } =
                Schedules::new(&setup, &marks, judge).explore();
            let complete = new.is_empty();
            marks.absorb(new);
            let ordering = searched.fault.is_some()
                && earlier_fault.is_none()
                && setup.search.program.size() <= MOST_RANKS_TO_ORDER;
            searched.fault = searched.fault.or(earlier_fault);
            let faulty = searched.fault.is_some() && !ordering && !setup.search.exhaustive;
            if complete || faulty || setup.meter.spent().is_some() {
                searched.states = setup.meter.states.load(Relaxed);
                searched.gaps.extend(setup.meter.spent().cloned());
                return (searched, marks);
            }
            earlier_fault = searched.fault;
        }
    }
}
