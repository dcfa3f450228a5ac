//! Holds the model to a real stack: compares a [`Prediction`] with a [`Witnessed`] run.
//!
//! `docs/conformance.md` says what is compared, and what is left free.

mod files;
mod operation;
mod pattern;
mod prediction;
pub(crate) mod recorded;

use std::collections::BTreeMap;

use itertools::Itertools;
use rankcheck_model::engine::Place;
use rankcheck_model::report::Outcome;
use serde::{Deserialize, Serialize};

use self::operation::Operation;
pub use self::prediction::Prediction;
use crate::Observation;

/// A real run, with what its libraries did beneath each call.
pub struct Witnessed {
    /// How it ended.
    pub observation: Observation,
    /// Whether its processes had opened no MPI file before it.
    pub(crate) fresh: bool,
    pub(crate) beneath: BTreeMap<Place, Vec<Operation>>,
}

/// Something that really happened, and that the model does not allow.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Disagreement {
    /// One line with no numbers in it, which alike disagreements share.
    pub cause: String,
    /// Where it is.
    pub place: String,
    /// What the model has.
    pub model: String,
    /// What the stack did.
    pub real: String,
}

/// How many things agreed with the model, and how many of those it had left no free choice for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Agreed {
    /// All of them.
    pub compared: u64,
    /// Those for which the model allows one result only.
    pub exact: u64,
}

/// What has agreed so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// HDF5 calls, each rank's counted.
    pub hdf5_calls: Agreed,
    /// MPI-IO calls, likewise.
    pub mpiio_calls: Agreed,
    /// The steps beneath those calls.
    pub steps: u64,
    /// The outcomes of clean programs, with their files.
    pub clean_outcomes: Agreed,
    /// The outcomes of faulty programs.
    pub faulty_outcomes: Agreed,
}

impl Agreed {
    fn count(&mut self, exact: bool) {
        self.compared += 1;
        self.exact += u64::from(exact);
    }
}

/// Whether a run that really ends in `real` is one that the model describes as `predicted`.
fn fits(predicted: Outcome, real: Outcome) -> bool {
    // Calls that differ need not reach MPI, and what they leave in a file is undefined.
    predicted == real
        || (predicted == Outcome::Mismatch && matches!(real, Outcome::Pass | Outcome::Corrupt))
}

impl Prediction {
    /// The first way in which `run` departs from the model. What agrees is added to `tally`.
    pub fn compare(&self, run: &Witnessed, tally: &mut Tally) -> Option<Disagreement> {
        self.compare_calls(run, tally).or_else(|| self.compare_end(&run.observation, tally))
    }

    fn compare_calls(&self, run: &Witnessed, tally: &mut Tally) -> Option<Disagreement> {
        let ranks = (0..).map(rankcheck_model::RankId).zip(&run.observation.ranks);
        let calls =
            ranks.flat_map(|(rank, trace)| trace.calls.iter().map(move |call| (rank, call)));
        let returned = calls.filter(|(_, call)| call.left.is_some());
        for (rank, call) in returned.sorted_by_key(|(_, call)| call.step) {
            let place = Place { rank, step: call.step };
            let Some(expected) = self.calls.get(&place) else { continue };
            let seen = run.beneath.get(&place).into_iter().flatten();
            let seen = seen.filter(|operation| expected.compares(operation));
            let seen = seen.dedup_by(|a, b| expected.repeats(a, b)).cloned().collect_vec();
            let refusals = expected
                .patterns
                .iter()
                .map(|pattern| Some((pattern.refusal(&seen, run.fresh)?, pattern)));
            if let Some(refusals) = refusals.collect::<Option<Vec<_>>>() {
                let ((at, wanted), pattern) =
                    refusals.into_iter().max_by_key(|((at, _), _)| *at)?;
                let [wanted, found] =
                    [wanted, seen.get(at)].map(|it| it.map_or("nothing".into(), Operation::name));
                let other = if wanted == found { "another " } else { "" };
                return Some(Disagreement {
                    cause: format!(
                        "beneath {} the model has {wanted}, and the library {other}{found}",
                        call.call
                    ),
                    place: format!("{rank}, call {}, step {} beneath it", call.step + 1, at + 1),
                    model: pattern.to_string(),
                    real: seen.iter().join(" "),
                });
            }
            let exact = matches!(&expected.patterns[..], [only] if only.is_exact(run.fresh))
                && !expected.unplaced;
            if call.written.is_some() {
                if expected.is_of_hdf5() { &mut tally.hdf5_calls } else { &mut tally.mpiio_calls }
                    .count(exact);
            }
            tally.steps += seen.len() as u64;
        }
        None
    }

    fn compare_end(&self, seen: &Observation, tally: &mut Tally) -> Option<Disagreement> {
        // Wrong bytes in a compressed chunk show when it is read.
        let garbled =
            seen.symptom.groups.iter().any(|it| it.site.label.contains("inflate() failed"));
        let (real, outcomes) =
            (seen.outcome(), self.ends.iter().map(|end| end.outcome).unique().collect_vec());
        let unseen = seen.unjudged && real == Outcome::Pass;
        let ends = self
            .ends
            .iter()
            .filter(|end| {
                fits(end.outcome, real) || ((garbled || unseen) && end.outcome == Outcome::Corrupt)
            })
            .collect_vec();
        let model = outcomes.iter().join(" or ");
        if ends.is_empty() && !self.undefined {
            let groups = seen.symptom.groups.iter().map(|group| &group.site);
            let groups =
                groups.map(|site| format!("; {} in {} {}", site.ranks, site.call, site.label));
            return Some(Disagreement {
                cause: format!("the model predicts {model}, and the outcome is {real}"),
                place: "the end of the run".into(),
                model,
                real: seen.symptom.summary.clone() + &groups.collect::<String>(),
            });
        }
        let differences = ends.iter().map(|end| {
            self.difference(end, seen).filter(|_| {
                !garbled
                    && !self.undefined
                    && matches!(end.outcome, Outcome::Pass | Outcome::Corrupt)
            })
        });
        if let Some(real) =
            differences.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().next())
        {
            let cause = "a file's bytes are not the model's".into();
            return Some(Disagreement { cause, place: "the end of the run".into(), model, real });
        }
        let exact = outcomes.len() == 1 && !self.undefined;
        if self.faulty { &mut tally.faulty_outcomes } else { &mut tally.clean_outcomes }
            .count(exact);
        None
    }
}
