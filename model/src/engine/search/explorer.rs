//! The schedules in Stateright's Explorer, with states and choices put in words.

use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use itertools::Itertools;
use stateright::{Model, Property};

use super::{Judge, Schedules, Search, State};
use crate::RankSet;
use crate::engine::machine::Machine;
use crate::engine::marks::Marks;
use crate::engine::{Action, Budget, Place, RankEnd, Reduction, Run};
use crate::report::RankState;

impl State {
    /// The run so far; `None` at an end.
    fn run(&self) -> Option<Run> {
        let mut machine = Machine::new(self.0.world.clone()?);
        let ends = machine.ends();
        Some(Run::new(&machine.world(), ends, None))
    }
}

/// Such as "H5Fclose (a.rhai:12) > H5F__dest".
fn whereabouts(run: &Run, place: Place, stack: &[&str]) -> String {
    let call = run.step(place).map_or("its exit".into(), |step| match step.site.line {
        Some(line) => format!("{} ({}:{line})", step.name(), step.site.file),
        None => step.name().into(),
    });
    [call.as_str()].iter().chain(stack).join(" > ")
}

/// Where each group of ranks is, or the findings at an end.
impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.findings.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        let Some(run) = self.run() else {
            let news = if self.0.findings.is_empty() { "no finding" } else { "that" };
            return write!(f, "the run ends with {news}");
        };
        let standing = |end: &RankEnd| match end.state {
            RankState::Blocked => format!("in {}", whereabouts(&run, end.place, &end.stack)),
            state => state.to_string(),
        };
        let groups = run.ends.iter().map(|end| (standing(end), end.place.rank)).into_group_map();
        let groups = groups.into_iter().map(|(text, ranks)| (RankSet::from_iter(ranks), text));
        groups.sorted().try_for_each(|(ranks, text)| writeln!(f, "{ranks}: {text}"))
    }
}

/// Stateright asks for an action's words without its state, so here an action carries them.
struct Worded(Schedules);

impl Model for Worded {
    type State = State;
    type Action = (Action, String);

    fn init_states(&self) -> Vec<State> {
        self.0.init_states()
    }

    fn actions(&self, state: &State, actions: &mut Vec<Self::Action>) {
        let (Some(world), Some(run)) = (&state.0.world, state.run()) else { return };
        actions.extend(state.0.actions.iter().map(|&action| {
            let RankEnd { place, stack, .. } = &run.ends[world[action.task].rank.index()];
            let choice = world.choice(action);
            let step = choice.as_ref().map_or(place.step, |choice| choice.step);
            let at = whereabouts(&run, Place { step, ..*place }, stack);
            let what = choice.map_or("it goes on".into(), |choice| choice.decision.to_string());
            (action, format!("{} in {at}: {what}", place.rank))
        }));
    }

    fn next_state(&self, state: &State, (action, _): Self::Action) -> Option<State> {
        self.0.next_state(state, action)
    }

    fn format_action(&self, (_, words): &Self::Action) -> String {
        words.clone()
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("no fault", |_, state: &State| state.0.findings.is_empty())]
    }
}

impl Search {
    /// Serves the schedules that the search tells apart at `address`, until the process ends.
    /// `ready` is called once they are known.
    ///
    /// # Panics
    /// If the address is in use.
    pub fn explore(self, judge: &Judge, address: SocketAddr, ready: impl FnOnce()) {
        let mut marks = match self.reduction {
            Reduction::Plain => Marks::all(),
            _ => self.clone().passes(judge).1,
        };
        marks.branching = true;
        let budget = Budget { time: Duration::MAX, states: u64::MAX, ..self.budget };
        let schedules = Schedules::new(&Self { budget, ..self }.setup(), &marks, judge);
        ready();
        Worded(Schedules { browsing: true, ..schedules }).checker().serve(address);
    }
}
