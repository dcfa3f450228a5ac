//! `rankcheck check`.

use std::path::PathBuf;

use anyhow::Result;

use crate::options::{CheckOptions, ReportOptions, ScenarioOptions};
use crate::{Status, input};

/// Check a program on every schedule
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rankcheck check set_size.rhai --ranks 2..64 --set fixed=true")]
pub struct Args {
    /// A scenario, a stored program or counterexample, or the folder of an earlier `--out`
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
        let input = input::load(&self.file, &self.scenario)?;
        let report = self.check.checker(input.profile, input.faults)?.check(&input.program)?;
        self.report.deliver(&report, &input.program)
    }
}
