//! Starts the rank program, and watches it until its jobs are over or can go no further.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use tempfile::TempDir;

use super::job::Job;
use super::{Ending, Runner, Setting};
use crate::process::ProcessTree;
use crate::script::Launch;

/// The most jobs of one launch.
const JOBS: usize = 1000;
/// How long all ranks must be stalled at once. Each says so only at its next tick.
const SETTLED: Duration = Duration::from_millis(250);
/// How long the launcher may take to exit after the last rank has finished, or one has died.
const EXIT: Duration = Duration::from_secs(20);
/// How many lines of a launch's output are kept.
const OUTPUT_LINES: usize = 200;

impl Runner {
    pub(super) fn launch_all(
        &self,
        folder: &TempDir,
        mut jobs: Vec<&mut Job>,
        setting: &Setting,
    ) -> Result<()> {
        let shape = |job: &Job| (job.program.size(), job.first_rank);
        jobs.sort_by_key(|job| shape(job));
        for alike in jobs.chunk_by_mut(|a, b| shape(a) == shape(b) && !a.ends_launch()) {
            for mut rest in alike.chunks_mut(JOBS) {
                while !rest.is_empty() {
                    let done = self.launch(folder, rest, setting)?;
                    rest = &mut rest[done..];
                }
            }
        }
        Ok(())
    }

    /// The job's folder through each mount.
    fn views(&self, folder: &TempDir) -> Result<Vec<PathBuf>> {
        let name = folder.path().file_name().context("the folder has no name")?;
        let view = |parent: &PathBuf| {
            let first = self.site.folders[0].display();
            ensure!(
                parent.join(name).is_dir(),
                "{} is not the folder {first} through another mount",
                parent.display()
            );
            Ok(parent.join(name))
        };
        self.site.folders.iter().map(view).collect()
    }

    fn command(&self, folder: &TempDir, jobs: &[&mut Job], setting: &Setting) -> Result<Command> {
        let serial = Some(jobs[0].first_rank).filter(|&rank| rank > 0);
        let launch = Launch {
            mounts: self.views(folder)?,
            ranks_per_node: setting.profile.ranks_per_node,
            programs: jobs.iter().map(|job| job.number).collect(),
            serial,
            patience: self.site.patience.as_secs_f64(),
            stripes: setting.stand_in.map(|layout| (layout.stripe_size, layout.stripe_count)),
        };
        let mut command = self.stack.command(&self.program);
        if serial.is_none() {
            command = self.stack.launch(&self.site.launcher, jobs[0].program.size())?;
            // Not every launcher passes its own environment on.
            let given =
                self.site.rank_env.iter().map(|(key, value)| (key.as_str(), value.as_str()));
            let variables = setting.variables(self.stack.family).into_iter().chain(given);
            command
                .arg("env")
                .args(variables.map(|(key, value)| format!("{key}={value}")))
                .arg(&self.program);
        }
        command.arg(serde_json::to_string(&launch)?).stdin(Stdio::null());
        Ok(command)
    }

    /// Runs `jobs` in one launch, up to the first that does not end well. Returns how many ran.
    fn launch(&self, folder: &TempDir, jobs: &mut [&mut Job], setting: &Setting) -> Result<usize> {
        let (output, output_path) = tempfile::Builder::new()
            .prefix("output-")
            .append(true)
            .tempfile_in(folder.path())?
            .keep()?;
        let mut command = self.command(folder, jobs, setting)?;
        let mut tree = ProcessTree::spawn(command.stdout(output.try_clone()?).stderr(output))?;
        let (start, mut present, mut still_since) = (Instant::now(), 0, None);
        let mut follow = |jobs: &mut [&mut Job]| -> Result<usize> {
            loop {
                jobs[present].poll()?;
                if present + 1 == jobs.len()
                    || !jobs[present].all(|ending| *ending == Ending::Finished)
                {
                    return Ok(present);
                }
                present += 1;
            }
        };
        let status = tree.wait_unless(|| {
            let job = &jobs[follow(jobs)?];
            let limit = self.site.max_time;
            ensure!(
                start.elapsed() < limit,
                "the job has neither ended nor hung after {limit:?}{}; raise `--max-run-time`",
                job.busy().unwrap_or_default()
            );
            // Open MPI's launcher can hang after it has killed the others, which then log no end.
            let dying =
                !job.all(|ending| !matches!(ending, Ending::Aborted(_) | Ending::Crashed(_)));
            let still =
                dying || job.all(|ending| !matches!(ending, Ending::Unstarted | Ending::Running));
            still_since = still.then(|| still_since.unwrap_or_else(Instant::now));
            let hung = job.all(|ending| matches!(ending, Ending::Stalled(_) | Ending::Finished))
                && !job.all(|ending| *ending == Ending::Finished);
            Ok(still_since.is_some_and(|since| since.elapsed() > if hung { SETTLED } else { EXIT }))
        })?;
        // What ranks log and print while they are being killed is not their doing.
        let last = follow(jobs)?;

        let output =
            String::from_utf8_lossy(&fs::read(output_path)?).lines().tail(OUTPUT_LINES).join("\n");
        drop(tree);
        if last == 0 && jobs[0].all(|ending| *ending == Ending::Unstarted) {
            bail!("`{}` started no rank:\n{output}", command.get_program().display());
        }
        jobs[last].output = output;
        jobs[last].launcher_failure =
            status.filter(|status| !status.success()).map(|status| status.to_string());
        Ok(last + 1)
    }
}
