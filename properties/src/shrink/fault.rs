//! What makes two faults the same one.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use rankcheck_model::engine::Judge;
use rankcheck_model::report::{CallSite, Counterexample, Finding, Kind, Outcome, Owner, RankState};
use rankcheck_model::{Program, RankSet};

use crate::{Checker, finding};

/// A fault and its symptom, apart from the program that shows them.
#[derive(Clone, Debug)]
pub struct Fault {
    kind: Kind,
    owner: Owner,
    /// The calls that must remain: the guilty one, and in a race the other one too.
    guilty: Vec<CallSite>,
    /// Of a race: what its title says is missing between the two calls, an order or the syncs.
    missing: Option<String>,
    /// How many pairs of lines race. A smaller offset must not add one.
    races: usize,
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
        let Finding { kind, owner, title, sites, symptom, .. } = findings.first()?;
        let groups = symptom.iter().flat_map(|symptom| &symptom.groups);
        let failed =
            groups.filter(|group| matches!(group.state, RankState::Aborted | RankState::Crashed));
        let misuses = findings.iter().filter(|finding| finding.owner == Owner::Application);
        let is_race = *kind == Kind::DataRace;
        Some(Self {
            kind: *kind,
            owner: *owner,
            guilty: sites.iter().take(1 + usize::from(is_race)).cloned().collect(),
            missing: title.rsplit_once("`, ").filter(|_| is_race).map(|(_, end)| end.into()),
            races: findings.iter().filter(|finding| finding.kind == Kind::DataRace).count(),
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
        let mut unmatched = smaller.findings[0].sites.iter().collect_vec();
        let remains = |guilty| {
            let at = unmatched.iter().position(|site| place(site) == place(guilty));
            at.map(|at| unmatched.swap_remove(at)).is_some()
        };
        self.is_like(&other)
            && self.guilty.iter().all(remains)
            && self.missing == other.missing
            && other.races <= self.races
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
