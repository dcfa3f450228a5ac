//! The folder that `reproduce` writes, fit to attach to a bug report.

mod reduction;
mod report;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rankcheck_model::report::{Counterexample, Finding, Report};
use rankcheck_properties::Checker;
use rankcheck_properties::shrink::Fault;
use rankcheck_real_runner::{CText, c_text};

use crate::output;
use crate::render::tame;
use crate::scenario::{Expectation, Listing, Scenario, Settings};
use crate::stored::{self, Stored};

pub use reduction::Reduction;
pub use report::Observed;

/// The C program.
pub const C_FILE: &str = "repro.c";
/// The same as a scenario.
pub const SCENARIO_FILE: &str = "repro.rhai";
/// What is wrong, and how to see it.
pub const REPORT_FILE: &str = "report.md";

/// In the first line of each of the three, to tell them from a user's files.
const MARK: &str = "Written by rankcheck reproduce.";

/// A shrunk counterexample, in every form.
pub struct Reproducer {
    /// Its calls have their places in the scenario.
    pub counterexample: Counterexample,
    /// The text of [`SCENARIO_FILE`].
    pub scenario: String,
    /// What a real stack did with it.
    pub observed: Option<Observed>,
}

impl Reproducer {
    /// Writes `smallest` as a scenario and checks that, so that the folder's files say the same.
    /// A fault that the model does not `predict` keeps the finding that it has.
    fn new(checker: &Checker, smallest: Counterexample, predicted: bool) -> Result<Self> {
        let Counterexample { program, profile, faults, findings, .. } = &smallest;
        let finding = findings.first().context("the counterexample has no finding")?;
        let expected = predicted.then_some(Expectation::Kind(finding.kind));
        let listing =
            Listing { program, profile, faults: *faults, expected, finding: Some(finding) };
        let scenario = format!(
            "// {MARK}\n// {}: {}\n\n{}",
            finding.kind,
            tame(&finding.title),
            listing.text()
        );
        if !predicted {
            return Ok(Self { counterexample: smallest, scenario, observed: None });
        }
        let instance = Scenario::new(SCENARIO_FILE, &scenario)?.instantiate(&Settings::default())?;
        let counterexample = same_fault(&smallest, checker.check(&instance.program)?);
        let counterexample =
            counterexample.context("the shrunk program, as a scenario, has lost its fault")?;
        Ok(Self { counterexample, scenario, observed: None })
    }

    /// The root cause.
    pub fn finding(&self) -> &Finding {
        &self.counterexample.findings[0]
    }

    /// Writes the files. With `keep_stored`, the folder's `counterexample.json` stays as it is.
    pub fn save(&self, folder: &Path, keep_stored: bool) -> Result<()> {
        let CText { source, build } = c_text(&self.counterexample)?;
        let report = report::text(self, &build);
        ensure_writable(folder)?;
        output::write_atomically(&folder.join(C_FILE), format!("/* {MARK} */\n{source}"))?;
        output::write_atomically(&folder.join(SCENARIO_FILE), &self.scenario)?;
        output::write_atomically(&folder.join(REPORT_FILE), format!("<!-- {MARK} -->\n{report}"))?;
        match keep_stored {
            true => Ok(()),
            false => {
                output::write_json(&Stored::Counterexample.path_in(folder), &self.counterexample)
            }
        }
    }
}

/// The counterexample of `report`, if it has the fault of `original`.
fn same_fault(original: &Counterexample, report: Report) -> Option<Counterexample> {
    let fault = Fault::of(original)?;
    report
        .counterexample
        .filter(|found| Fault::of(found).is_some_and(|other| fault.is_like(&other)))
}

/// Refuses a `folder` in which a file that is not ours would be replaced.
pub fn ensure_writable(folder: &Path) -> Result<()> {
    ensure!(!folder.as_os_str().is_empty(), "`--out` names no folder");
    stored::ensure_savable(folder)?;
    let ours = |text: &str| text.lines().next().is_some_and(|line| line.contains(MARK));
    [C_FILE, SCENARIO_FILE, REPORT_FILE]
        .iter()
        .try_for_each(|name| output::ensure_replaceable(&folder.join(name), ours))
}
