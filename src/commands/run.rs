//! `rankcheck run`.

use anyhow::{Context, Result};

use super::record::JobOptions;
use crate::input::Input;
use crate::options::{CheckOptions, ReportOptions};
use crate::{Status, progress};

/// Record a job, then check its calls on every schedule
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rankcheck run -- mpiexec -n 4 ./app input.dat")]
pub struct Args {
    #[command(flatten)]
    check: CheckOptions,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    job: JobOptions,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        self.report.ensure_writable()?;
        self.check.checker(Default::default(), 0)?;
        let record = |folder: &_| self.job.record(folder, true, self.report.format.json);
        let recording = match &self.report.out {
            Some(folder) => record(folder)?,
            // The other nodes of a job share its working folder, but not `/tmp`.
            None => {
                let folder = tempfile::TempDir::with_prefix_in("rankcheck-", ".").context(
                    "cannot make a folder for the logs here; name another with `--out DIR`",
                )?;
                record(folder.path())?
            }
        };
        let input = Input::from(recording);
        let checker = self.check.checker(input.profile.clone(), 0)?;
        let mut report = progress::check(checker, &input.program)?;
        input.evidence.add_to(&mut report, &input.program);
        let status = self.report.deliver(&report, &input.program);
        std::mem::forget((report, input));
        status
    }
}
