//! The entry point: check a program under a profile.

use rankcheck_model::program::InvalidProgram;
use rankcheck_model::report::{Report, Verdict};
use rankcheck_model::{Budget, Profile, Program, Progress};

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
}

impl Checker {
    /// A checker for `profile`, with no injected fault and the default budget.
    pub fn new(profile: Profile) -> Self {
        Self { profile, ..Self::default() }
    }

    /// Checks `program` on every schedule.
    pub fn check(&self, program: &Program) -> Result<Report, InvalidProgram> {
        program.validate()?;
        Ok(Report {
            verdict: Verdict::Inconclusive,
            ranks: program.size(),
            states: 0,
            findings: Vec::new(),
            counts: None,
            reasons: vec!["no search was run".into()],
            notes: program.notes.clone(),
            profile: self.profile.clone(),
            faults: self.faults,
            counterexample: None,
        })
    }
}
