//! `rankcheck check`.

use std::path::PathBuf;

use anyhow::Result;

use crate::input::Source;
use crate::options::{CheckOptions, ReportOptions, ScenarioOptions};
use crate::{Status, progress, range};

/// Check a program on every schedule
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rankcheck check set_size.rhai --ranks 2..64 --set fixed=true")]
pub struct Args {
    /// A scenario, a recording, a stored program or counterexample, or the folder of an earlier `--out`
    file: PathBuf,
    #[command(flatten)]
    scenario: ScenarioOptions,
    #[command(flatten)]
    check: CheckOptions,
    #[command(flatten)]
    report: ReportOptions,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        self.report.ensure_writable()?;
        let source = Source::open(&self.file)?;
        let settings = self.scenario.settings(self.check.budget.budget());
        let (checked, program) = match &self.scenario.ranks.counts()[..] {
            counts @ [_, _, ..] => range::check(&source, counts, &settings, &self.check)?,
            _ => {
                let spinner = progress::spinner("running the scenario");
                let input = source.input(&settings)?;
                drop(spinner);
                let checker = self.check.checker(input.profile, input.faults)?;
                let mut report = progress::check(checker, &input.program)?;
                input.evidence.add_to(&mut report, &input.program);
                (report.into(), input.program)
            }
        };
        let status = self.report.deliver(&checked, &program);
        // The process is about to exit; freeing millions of steps one by one would only delay it.
        std::mem::forget((checked, program));
        status
    }
}
