//! What makes two faults the same one.

use std::collections::BTreeSet;
use std::sync::Arc;

use rankcheck_model::engine::Judge;
use rankcheck_model::report::{CallSite, Counterexample, Finding, Kind, Outcome, Owner, RankState};
use rankcheck_model::{Program, RankSet};

use crate::{Checker, finding};

/// A fault and its symptom, apart from the program that shows them.
#[derive(Clone, Debug)]
pub struct Fault {
    kind: Kind,
    owner: Owner,
    guilty: Option<CallSite>,
    outcome: Option<Outcome>,
    /// The calls that fail or crash, each with the library function where it does.
    failures: BTreeSet<(String, Option<String>)>,
    /// The kinds of the program's own faults. A removal must not add one.
    misuses: BTreeSet<Kind>,
}

impl Fault {
    /// The root cause of `counterexample`. `None` if it has no finding.
    pub fn of(counterexample: &Counterexample) -> Option<Self> {
        let Counterexample { findings, .. } = counterexample;
        let Finding { kind, owner, sites, symptom, .. } = findings.first()?;
        let groups = symptom.iter().flat_map(|symptom| &symptom.groups);
        let failed =
            groups.filter(|group| matches!(group.state, RankState::Aborted | RankState::Crashed));
        let misuses = findings.iter().filter(|finding| finding.owner == Owner::Application);
        Some(Self {
            kind: *kind,
            owner: *owner,
            guilty: sites.first().cloned(),
            outcome: symptom.as_ref().map(|symptom| symptom.outcome),
            failures: failed
                .map(|group| (group.site.call.clone(), group.stack.last().cloned()))
                .collect(),
            misuses: misuses.map(|finding| finding.kind).chain([Kind::Deadlock]).collect(),
        })
    }

    /// Whether `other` has the same kind, owner and symptom, wherever its calls are written.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.kind, self.owner, self.outcome) == (other.kind, other.owner, other.outcome)
    }

    /// Whether `smaller`, which is of a part of the same program, still shows this fault.
    pub fn remains_in(&self, smaller: &Counterexample) -> bool {
        let Some(other) = Self::of(smaller) else { return false };
        let place = |site: &CallSite| {
            (site.call.clone(), site.file.clone(), site.line, site.function.clone())
        };
        let same_call =
            |guilty| smaller.findings[0].sites.iter().any(|site| place(site) == place(guilty));
        self.is_like(&other)
            && self.guilty.as_ref().is_none_or(same_call)
            && other.failures.is_subset(&self.failures)
            && other.misuses.is_subset(&self.misuses)
    }
}

/// One rank for each part that the root cause and its symptom name.
pub(super) fn suspects(counterexample: &Counterexample) -> RankSet {
    let findings = || counterexample.findings.iter().take(1);
    let groups =
        findings().flat_map(|finding| &finding.symptom).flat_map(|symptom| &symptom.groups);
    let sites =
        findings().flat_map(|finding| &finding.sites).chain(groups.map(|group| &group.site));
    sites.filter_map(|site| site.ranks.first()).collect()
}

/// Whether every rank finishes in some schedule, on libraries that buffer as usual.
pub(super) fn can_end_well(checker: &Checker, program: &Program) -> bool {
    // The search stops at the first run that has a finding.
    let finishes: Judge = Arc::new(|run| {
        let all = run.last_ends().iter().all(|end| end.state == RankState::Finished);
        let stop = || finding(Kind::Deadlock, Owner::Application, "none", Vec::new(), "");
        all.then(stop).into_iter().collect()
    });
    checker.search(program).is_ok_and(|search| search.run(&finishes).fault.is_some())
}
