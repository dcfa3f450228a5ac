//! From a fault to its reproducer: shrinks it against the model, a real stack, or both.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;
use rankcheck_model::Program;
use rankcheck_model::program::Text;
use rankcheck_model::report::{Counterexample, Finding, Kind, Outcome, Owner, RankState, Symptom};
use rankcheck_properties::Checker;
use rankcheck_properties::shrink::{self, Shrinker, Shrunk};
use rankcheck_real_runner::runner::RankTrace;
use rankcheck_real_runner::{Observation, Runner, Steering};

use super::{Observed, Reproducer, same_fault};

const NAMES_MATTER: &str = "the fault depends on the names; add `--keep-names`";

/// How to make a reproducer.
pub struct Reduction<'a> {
    /// The time limit, and where progress goes.
    pub shrinker: &'a Shrinker<'a>,
    /// The model.
    pub checker: &'a Checker,
    /// Leave the names of files and objects as they are.
    pub keep_names: bool,
}

impl Reduction<'_> {
    /// Shrinks `found` while the model finds its fault, and `confirms` agrees.
    pub fn in_model(
        &self,
        found: &Counterexample,
        confirms: impl FnMut(&Counterexample) -> bool,
    ) -> Result<Shrunk<Reproducer>> {
        let Shrunk { mut smallest, tried, minimal } =
            self.shrinker.counterexample(self.checker, found, confirms);
        let witnessed = shrink::with_witness(&smallest)
            .and_then(|program| self.checker.check(&program).ok()?.counterexample);
        smallest = witnessed.unwrap_or(smallest);
        if !self.keep_names {
            let keeps = |program: &_| same_fault(&smallest, self.checker.check(program).ok()?);
            smallest = shrink::renamed(&smallest.program, keeps).context(NAMES_MATTER)?.1;
        }
        Ok(Shrunk { smallest: Reproducer::new(self.checker, smallest, true)?, tried, minimal })
    }

    /// Shrinks the fault that the model has `found` in `program`, or else the one that the stack
    /// shows. `None` if there is neither.
    pub fn on_stack(
        &self,
        runner: &Runner,
        program: &Program,
        found: Option<&Counterexample>,
    ) -> Result<Option<Shrunk<Reproducer>>> {
        let Some(found) = found else { return self.unpredicted(runner, program) };
        let replayed = |mut shrunk: Shrunk<Reproducer>| {
            let replay = runner.replay(&shrunk.smallest.counterexample)?;
            let (outcome, confirmed) = (replay.outcome, replay.confirmed);
            shrunk.smallest.observed =
                Some(Observed { stack: replay.libraries, outcome, confirmed });
            anyhow::Ok((shrunk, confirmed))
        };
        // A real run costs as much as a thousand checks, so the model goes first, alone.
        let (shrunk, confirmed) = replayed(self.in_model(found, |_| true)?)?;
        let original = (!confirmed).then(|| runner.replay(found)).transpose()?;
        let Some(original) = original.filter(|original| original.confirmed) else {
            return Ok(Some(shrunk));
        };
        let confirms = |smaller: &_| {
            runner
                .replay(smaller)
                .is_ok_and(|replay| replay.confirmed && replay.outcome == original.outcome)
        };
        Ok(Some(replayed(self.in_model(found, confirms)?)?.0))
    }

    /// Shrinks while the stack fails in the same way, and the model still finds the program legal.
    fn unpredicted(
        &self,
        runner: &Runner,
        program: &Program,
    ) -> Result<Option<Shrunk<Reproducer>>> {
        let run =
            |program: &Program| runner.run(program, &self.checker.profile, &Steering::default());
        let first = run(program)?;
        if first.outcome() == Outcome::Pass {
            return Ok(None);
        }
        let (program, failure) = (as_run(program, &first), Failure::of(&first.symptom));
        let fails = |program: &Program| {
            run(program)
                .ok()
                .map(|seen| seen.symptom)
                .filter(|symptom| Failure::of(symptom).is_within(&failure))
        };
        let is_legal = |program: &Program| {
            self.checker.check(program).is_ok_and(|report| report.findings.is_empty())
        };
        let suspects =
            first.symptom.groups.iter().filter_map(|group| group.site.ranks.first()).collect();
        let mut symptom = first.symptom;
        let Shrunk { smallest: mut program, tried, minimal } =
            self.shrinker.program(&program, &suspects, |smaller| {
                is_legal(smaller) && fails(smaller).map(|seen| symptom = seen).is_some()
            });
        if !self.keep_names {
            (program, symptom) = shrink::renamed(&program, fails).context(NAMES_MATTER)?;
        }
        let observed = Observed {
            stack: runner.stack().to_string(),
            outcome: symptom.outcome,
            confirmed: true,
        };
        let (profile, findings) =
            (runner.setting(&self.checker.profile)?.profile, vec![finding(symptom)]);
        let found = Counterexample {
            version: Counterexample::VERSION,
            program,
            profile,
            faults: 0,
            choices: Vec::new(),
            findings,
        };
        let smallest =
            Reproducer { observed: Some(observed), ..Reproducer::new(self.checker, found, false)? };
        Ok(Some(Shrunk { smallest, tried, minimal }))
    }
}

/// How a real run fails.
struct Failure {
    outcome: Outcome,
    /// The calls that fail, or in a hang those that wait.
    calls: BTreeSet<String>,
}

impl Failure {
    fn of(symptom: &Symptom) -> Self {
        Self {
            outcome: symptom.outcome,
            calls: troubled(symptom).map(|site| site.call.clone()).collect(),
        }
    }

    fn is_within(&self, other: &Self) -> bool {
        self.outcome == other.outcome && self.calls.is_subset(&other.calls)
    }
}

fn troubled(symptom: &Symptom) -> impl Iterator<Item = &rankcheck_model::report::CallSite> {
    let is_troubled = |state| match state {
        RankState::Blocked => symptom.outcome == Outcome::Hang,
        _ => matches!(state, RankState::Aborted | RankState::Crashed),
    };
    symptom.groups.iter().filter(move |group| is_troubled(group.state)).map(|group| &group.site)
}

/// `program` with each branch replaced by the arm that the real run took.
fn as_run(program: &Program, seen: &Observation) -> Program {
    let straight = |(text, trace): (&Arc<Text>, &RankTrace)| {
        Arc::new(
            text.along(|step| trace.calls.iter().rfind(|call| call.step as usize == step)?.reply),
        )
    };
    shrink::completed(&Program {
        ranks: program.ranks.iter().zip(&seen.ranks).map(straight).collect(),
        ..program.clone()
    })
}

/// What a real run shows, as a finding.
fn finding(symptom: Symptom) -> Finding {
    let sites = troubled(&symptom).cloned().collect_vec();
    let kind = match symptom.outcome {
        Outcome::Hang => Kind::Deadlock,
        Outcome::Corrupt => Kind::WrongData,
        Outcome::Mismatch => Kind::CollectiveMismatch,
        _ => Kind::LibraryError,
    };
    let in_hdf5 = sites.iter().any(|site| site.call.starts_with("H5"));
    Finding {
        kind,
        owner: if in_hdf5 { Owner::Hdf5 } else { Owner::MpiLibrary },
        title: symptom.summary.clone(),
        sites,
        notes: vec!["the model finds no fault in this program; the failure may lie in a library beneath the call".into()],
        help: String::new(),
        bytes: None,
        symptom: Some(symptom),
    }
}
