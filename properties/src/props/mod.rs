//! Generated programs against the properties that the checker and sound protocols must have.

mod cause;
mod coverage;
mod oracle;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use rankcheck_model::profile::{Defect, MpiIo};
use rankcheck_model::program::OnError;
use rankcheck_model::report::{Counterexample, Outcome, Owner, Report, Verdict};
use rankcheck_model::{Profile, Program};

use crate::Checker;
use crate::generate::{self, Edit, Edited, Options};
use crate::shrink::{self, Fault, Shrinker};

pub use coverage::Coverage;
pub use oracle::{Comparison, Ending, Endings};

/// How long a failure is shrunk beyond what its generator can do.
const SHRINK_TIME: Duration = Duration::from_secs(20);

/// What must hold of every generated program.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumMessage,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum Claim {
    /// The checker raises no false alarm, and the protocols have no defect.
    #[strum(message = "a legal program is clean")]
    Legal,
    /// The checker misses nothing, and says where.
    #[strum(message = "an illegal edit is a fault at that edit")]
    Edited,
    /// An argument that a library checks makes the call fail, and leaves no rank waiting.
    #[strum(message = "a refused call leaves no rank waiting")]
    Refused,
    /// When an I/O call fails and the rank closes what it has, the libraries keep the ranks together.
    #[strum(message = "a library outlives an I/O error")]
    Errors,
    /// The reduced and the plain search reach the same ends.
    #[strum(message = "the reductions lose no ending")]
    Reductions,
    /// A shrunk program has the same fault, under other names too.
    #[strum(message = "shrinking keeps the fault")]
    Shrinking,
}

impl Claim {
    /// What it says, in a line.
    pub fn statement(self) -> &'static str {
        strum::EnumMessage::get_message(&self).unwrap_or_default()
    }
}

/// A run of numbered cases. A case depends only on its number and on these fields.
#[derive(Clone)]
pub struct Props {
    /// The libraries, the fault budget, and when to give up on a case.
    pub checker: Checker,
    /// What the programs may contain.
    pub options: Options,
    /// Decides the programs.
    pub seed: u64,
    /// The properties, which the cases take in turn.
    pub claims: Vec<Claim>,
}

/// How a case came out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trial {
    /// The property holds.
    Passed,
    /// A search was not complete, for this reason.
    Inconclusive(String),
    /// The property does not hold.
    Failed {
        /// One line, which is the same for failures with one cause.
        cause: String,
        /// What is known of this failure.
        details: String,
    },
}

/// What a case is about.
#[derive(Debug)]
enum Subject {
    Whole(Program),
    Edited(Edited),
}

impl Subject {
    fn program(&self) -> &Program {
        let (Self::Whole(program) | Self::Edited(Edited { program, .. })) = self;
        program
    }
}

fn failed(cause: impl ToString, details: impl ToString) -> Trial {
    Trial::Failed { cause: cause.to_string(), details: details.to_string() }
}

impl Props {
    /// All properties that today's libraries keep, once the defects that no release has fixed are
    /// mended; with a fault budget, only [`Claim::Errors`].
    pub fn new(mut checker: Checker, seed: u64) -> Self {
        use Claim::*;
        let Profile { variants, mended, .. } = &mut checker.profile;
        mended
            .extend(Defect::all().filter(|defect| defect.is_open() && !variants.contains(defect)));
        let ompio_races = checker.profile.mpiio != MpiIo::Ompio;
        let options = Options { ompio_races, ..Options::for_model(checker.profile.clone()) };
        let mut claims = [[Legal, Edited, Legal, Reductions, Legal, Edited, Legal]; 2].concat();
        claims.extend([Refused, Shrinking]);
        let claims = if checker.faults > 0 { vec![Errors] } else { claims };
        Self { checker, options, seed, claims }
    }

    /// Only the properties that a protocol's defect can break, with [`Options::hazards`].
    pub fn hunt(checker: Checker, seed: u64) -> Self {
        use Claim::*;
        let mut props = Self { checker: checker.clone(), ..Self::new(checker, seed) };
        (props.options.hazards, props.options.ompio_races) = (true, true);
        props.options.ranks = 2..=4;
        if props.checker.faults == 0 {
            props.claims = [[Legal; 14].as_slice(), &[Refused, Errors]].concat();
        }
        props
    }

    /// What the cases of `claim` are checked with.
    pub fn checker_for(&self, claim: Claim) -> Checker {
        let faults = if claim == Claim::Errors { self.checker.faults.max(1) } else { 0 };
        Checker { faults, ..self.checker.clone() }
    }

    /// The property of `case`.
    pub fn claim(&self, case: u64) -> Claim {
        self.claims[(case % self.claims.len() as u64) as usize]
    }

    fn strategy(&self, claim: Claim) -> BoxedStrategy<Subject> {
        let edited = |edits: &[Edit]| {
            generate::edited_by(&self.options, edits).prop_map(Subject::Edited).boxed()
        };
        match claim {
            Claim::Legal => generate::legal(&self.options).prop_map(Subject::Whole).boxed(),
            Claim::Errors => {
                // Each system call is a choice, and the first fault hides the later ones.
                let (on_error, options) = (OnError::Cleanup, self.options.clone());
                let options = Options { on_error, episodes: 1, moves: 2, large: false, ..options };
                generate::legal(&options).prop_map(Subject::Whole).boxed()
            }
            Claim::Reductions => generate::racy(&self.options).prop_map(Subject::Whole).boxed(),
            Claim::Refused => edited(&[Edit::Refused]),
            Claim::Edited | Claim::Shrinking => {
                edited(&[Edit::Skip, Edit::Argument, Edit::Independent, Edit::Overlap])
            }
        }
    }

    /// Tries `case`, and adds to `coverage` what it has been through.
    pub fn run(&self, case: u64, coverage: &mut Coverage) -> Trial {
        let claim = self.claim(case);
        self.judge(claim, &generate::sample(&self.strategy(claim), self.seed, case), Some(coverage))
    }

    /// The program of `case`.
    pub fn program(&self, case: u64) -> Program {
        generate::sample(&self.strategy(self.claim(case)), self.seed, case).program().clone()
    }

    /// The simplest program that fails as `case` does, with what is known of its failure.
    /// `None` if the case does not fail.
    pub fn shrink(&self, case: u64) -> Option<(Program, String)> {
        let claim = self.claim(case);
        let tree = generate::tree(&self.strategy(claim), self.seed, case);
        let Trial::Failed { cause, mut details } = self.judge(claim, &tree.current(), None) else {
            return None;
        };
        let mut fails = |subject: &Subject| match self.judge(claim, subject, None) {
            Trial::Failed { cause: own, details: known } if own == cause => {
                details = known;
                true
            }
            _ => false,
        };
        let simplest = generate::simplest(tree, &mut fails);
        // Removing calls could make a false alarm true, but leaves a library's fault the library's.
        let of_library = |found: &Counterexample| found.findings[0].owner != Owner::Application;
        let checker = self.checker_for(claim);
        let check = || checker.check(simplest.program()).ok()?.counterexample.filter(of_library);
        let found = matches!(claim, Claim::Legal | Claim::Errors)
            .then(|| catch_unwind(AssertUnwindSafe(check)).ok())
            .flatten()
            .flatten();
        let smallest = found.map(|found| {
            let keeps = |smaller: &Counterexample| fails(&Subject::Whole(smaller.program.clone()));
            let shrinker = Shrinker { time: SHRINK_TIME, ..Shrinker::default() };
            shrinker.counterexample(&checker, &found, keeps).smallest.program
        });
        Some((smallest.unwrap_or_else(|| simplest.program().clone()), details))
    }

    /// A protocol that panics, as a new one may, fails its case and not the whole run.
    fn judge(&self, claim: Claim, subject: &Subject, coverage: Option<&mut Coverage>) -> Trial {
        let judge = || match claim {
            Claim::Reductions => self.reductions(subject.program()),
            _ => self.checked(claim, subject, coverage),
        };
        catch_unwind(AssertUnwindSafe(judge)).unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str);
            failed(
                "the model panics",
                message.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default(),
            )
        })
    }

    fn checked(&self, claim: Claim, subject: &Subject, coverage: Option<&mut Coverage>) -> Trial {
        let (program, checker) = (subject.program(), &self.checker_for(claim));
        let report = match coverage {
            Some(coverage) => coverage.check(checker, program),
            None => checker.check(program),
        };
        let report = match report {
            Ok(report) if report.verdict == Verdict::Inconclusive => {
                return Trial::Inconclusive(report.reasons.join("; "));
            }
            Ok(report) => report,
            Err(invalid) => return failed("a generator makes an invalid program", invalid),
        };
        let blame = |holds: fn(&Report) -> bool| match holds(&report) {
            true => Trial::Passed,
            false => failed(cause::of(checker, program, &report, holds), cause::story(&report)),
        };
        match (claim, subject) {
            (Claim::Refused, _) => blame(leaves_no_rank_waiting),
            // A rank that cleans up alone may well leave its own collective calls unmatched.
            (Claim::Errors, _) => blame(blames_no_library),
            (Claim::Shrinking, _) => {
                report.counterexample.as_ref().map_or(Trial::Passed, |found| self.shrinking(found))
            }
            (_, Subject::Whole(_)) => blame(|report| report.verdict == Verdict::Clean),
            (_, Subject::Edited(edited)) => self.edited(edited, &report),
        }
    }

    fn edited(&self, Edited { edit, rank, line, program }: &Edited, report: &Report) -> Trial {
        let details = format!("{edit}, by {rank} in statement {line}\n{}", cause::story(report));
        match report.findings.first() {
            None => failed(format!("an illegal edit is not noticed: {edit}"), details),
            Some(first) if first.sites.iter().any(|site| site.line == Some(*line)) => Trial::Passed,
            // The profile's libraries fail on the legal calls before the edit.
            Some(first) if first.owner != Owner::Application => {
                failed(cause::of(&self.checker, program, report, blames_no_library), details)
            }
            Some(_) => {
                failed(format!("the root cause is not at the illegal edit: {edit}"), details)
            }
        }
    }

    fn reductions(&self, program: &Program) -> Trial {
        match Comparison::of(&self.checker, program).map(|searches| searches.disagreement()) {
            Ok(None) => Trial::Passed,
            Ok(Some(difference)) => failed("the reduced and the plain search disagree", difference),
            Err(reason) => Trial::Inconclusive(reason),
        }
    }

    fn shrinking(&self, found: &Counterexample) -> Trial {
        let fault_of =
            |program: &Program| Fault::of(&self.checker.check(program).ok()?.counterexample?);
        let completed = self.checker.check(&shrink::completed(&found.program));
        let Some(found) = completed.ok().and_then(|report| report.counterexample) else {
            return failed("a counterexample's program has no fault", &found.findings[0].title);
        };
        let smallest =
            Shrinker::default().counterexample(&self.checker, &found, |_| true).smallest.program;
        let keeps = |program: &Program| {
            Fault::of(&found)?.is_like(&fault_of(program)?).then_some(Trial::Passed)
        };
        shrink::renamed(&smallest, keeps).map_or_else(
            || failed("shrinking loses the fault", &found.findings[0].title),
            |(_, passed)| passed,
        )
    }
}

fn blames_no_library(report: &Report) -> bool {
    report.findings.first().is_none_or(|root| root.owner == Owner::Application)
}

fn leaves_no_rank_waiting(report: &Report) -> bool {
    report
        .findings
        .iter()
        .flat_map(|finding| &finding.symptom)
        .all(|symptom| symptom.outcome != Outcome::Hang)
}
