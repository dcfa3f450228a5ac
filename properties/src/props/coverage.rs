//! Which calls and which branches of the protocols the searches have been through.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use rankcheck_model::Program;
use rankcheck_model::call::TABLE;
use rankcheck_model::engine::{Event, Happening, Place, Run};
use rankcheck_model::program::InvalidProgram;
use rankcheck_model::report::{Finding, Report};
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::{Checker, Property};

/// What some runs have covered.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Coverage {
    /// The API calls that were made.
    pub calls: BTreeSet<&'static str>,
    /// For each library function that was entered: the functions, operations and system calls that
    /// it went on to.
    pub branches: BTreeMap<&'static str, BTreeSet<&'static str>>,
}

/// Notes every run, and finds none wrong.
impl Property for Mutex<Coverage> {
    fn check(&self, run: &Run) -> Vec<Finding> {
        self.lock().expect("a judge panicked").add(run);
        Vec::new()
    }

    fn needs_trace(&self) -> bool {
        true
    }

    fn needs_every_content(&self) -> bool {
        false
    }
}

impl Coverage {
    /// [`Checker::check`], which also adds what its runs go through.
    pub fn check(
        &mut self,
        checker: &Checker,
        program: &Program,
    ) -> Result<Report, InvalidProgram> {
        let (mut checker, covered) = (checker.clone(), Arc::new(Mutex::new(Self::default())));
        checker.properties.push(covered.clone());
        let report = checker.check(program);
        self.merge(std::mem::take(&mut covered.lock().expect("a judge panicked")));
        report
    }

    fn add(&mut self, run: &Run) {
        let branch = |Event { stack, what, .. }: &Event| {
            let mut frames = stack.iter().rev().copied();
            let step = match what {
                Happening::Enter => frames.next()?,
                Happening::Collective { name, .. } => name,
                Happening::Repeat(_) => "empty rounds",
                Happening::Send { .. } => "send",
                Happening::Receive { .. } => "receive",
                Happening::System(call) => call.name.into(),
                _ => return None,
            };
            Some((frames.next()?, step))
        };
        for (function, step) in FxHashSet::from_iter(run.trace.iter().filter_map(branch)) {
            self.branches.entry(function).or_default().insert(step);
        }
        for end in run.last_ends() {
            let steps =
                (0..=end.place.step).filter_map(|step| run.step(Place { step, ..end.place }));
            self.calls.extend(steps.map(|step| step.call.name()));
        }
    }

    /// Adds what other runs have covered.
    pub fn merge(&mut self, other: Self) {
        self.calls.extend(other.calls);
        for (function, steps) in other.branches {
            self.branches.entry(function).or_default().extend(steps);
        }
    }

    /// The modelled calls that no run made.
    pub fn missed_calls(&self) -> impl Iterator<Item = &'static str> {
        TABLE.iter().map(|spec| spec.name).filter(|name| !self.calls.contains(name))
    }

    /// How many branches were taken.
    pub fn branch_count(&self) -> usize {
        self.branches.values().map(BTreeSet::len).sum()
    }
}
