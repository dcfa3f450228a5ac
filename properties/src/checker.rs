//! The entry point: check a program under a profile.

use std::sync::Arc;

use itertools::Itertools;
use rankcheck_model::engine::{Judge, Reduction, Run, Search};
use rankcheck_model::program::InvalidProgram;
use rankcheck_model::protocols::Protocols;
use rankcheck_model::report::{Counterexample, Finding, Report, Verdict};
use rankcheck_model::{Budget, Profile, Program, Progress};

use crate::{diagnosis, hints};

/// Something more that every run must satisfy.
///
/// It sees one run of each class of schedules that end alike, so it must not depend on the order
/// of steps that do not conflict.
pub trait Property: Send + Sync {
    /// What is wrong with `run`; nothing if it is right. See [`finding`](crate::finding).
    fn check(&self, run: &Run) -> Vec<Finding>;

    /// Whether it reads [`Run::trace`], which costs time and memory.
    fn needs_trace(&self) -> bool {
        false
    }

    /// Whether it tells apart runs that differ only in the order of locked updates.
    fn needs_every_content(&self) -> bool {
        true
    }
}

/// How to check.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Checker {
    /// The libraries to model.
    pub profile: Profile,
    /// How many I/O calls may fail in one run.
    pub faults: u32,
    /// When to give up.
    pub budget: Budget,
    /// Search every interleaving, with no reduction.
    pub plain: bool,
    /// Is called a few times a second during a long search.
    pub progress: Option<Progress>,
    /// The replaceable steps of the libraries.
    pub protocols: Protocols,
    /// What must hold beside the built-in properties.
    pub properties: Vec<Arc<dyn Property>>,
}

impl Checker {
    /// A checker for `profile`, with no injected fault and the default budget.
    pub fn new(profile: Profile) -> Self {
        Self { profile, ..Self::default() }
    }

    /// A checker that finds the fault of `counterexample` again in its program.
    pub fn of(counterexample: &Counterexample) -> Self {
        Self { faults: counterexample.faults, ..Self::new(counterexample.profile.clone()) }
    }

    /// The search that [`Checker::check`] runs.
    pub fn search(&self, program: &Program) -> Result<Search, InvalidProgram> {
        program.validate()?;
        Ok(Search {
            program: Arc::new(program.clone()),
            profile: self.profile.clone(),
            protocols: self.protocols.clone(),
            faults: self.faults,
            budget: self.budget,
            reduction: if self.plain { Reduction::Plain } else { Reduction::Sound },
            exhaustive: false,
            every_content: self.properties.iter().any(|property| property.needs_every_content()),
            trace: self.properties.iter().any(|property| property.needs_trace()),
            trace_filter: None,
            progress: self.progress.clone(),
        })
    }

    /// What [`Checker::check`] asks of each run.
    pub fn judge(&self) -> Judge {
        let properties = self.properties.clone();
        Arc::new(move |run| {
            diagnosis::diagnose(run, properties.iter().flat_map(|property| property.check(run)))
        })
    }

    /// Checks `program` on every schedule.
    pub fn check(&self, program: &Program) -> Result<Report, InvalidProgram> {
        let searched = self.search(program)?.run(&self.judge());
        let reasons = program.gaps.iter().cloned().chain(searched.gaps).unique().collect_vec();
        let counterexample = searched.fault.map(|(run, findings)| Counterexample {
            version: Counterexample::VERSION,
            program: run.program(),
            profile: self.profile.clone(),
            faults: self.faults,
            choices: run.choices,
            findings,
        });
        let verdict = match &counterexample {
            Some(_) => Verdict::Fault,
            None if reasons.is_empty() => Verdict::Clean,
            None => Verdict::Inconclusive,
        };
        Ok(Report {
            verdict,
            ranks: program.size(),
            states: searched.states,
            findings: counterexample
                .as_ref()
                .map(|found| found.findings.clone())
                .unwrap_or_default(),
            counts: searched.counts.filter(|_| verdict == Verdict::Clean),
            reasons,
            notes: [hints::doubts(program), program.notes.clone()].concat(),
            profile: self.profile.clone(),
            faults: self.faults,
            counterexample,
        })
    }
}
