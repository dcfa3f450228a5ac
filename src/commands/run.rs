//! `rankcheck run`.

use anyhow::{Context, Result, bail};
use rankcheck_real_runner::recording::Ending;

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
        if let (0, Ending::Exited(status @ 1..)) = (recording.size, recording.ending()) {
            bail!(
                "the job did not start: its command exited with status {status} before any process \
                 got through MPI_Init; see its output above"
            );
        }
        let input = Input::from(recording);
        let checker = self.check.checker(input.profile.clone(), 0)?;
        let mut report = progress::check(checker, &input.program)?;
        input.evidence.add_to(&mut report, &input.program);
        let checked = report.into();
        let status = self.report.deliver(&checked, &input.program);
        std::mem::forget((checked, input));
        status
    }
}
