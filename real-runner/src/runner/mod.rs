//! Runs programs on a stack, each in a new folder of its own, and says what happened.

mod job;
mod launch;
mod observation;
mod setting;
mod trace;
mod witness;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rankcheck_model::report::Outcome;
use rankcheck_model::{Profile, Program};
use tempfile::TempDir;

use self::job::Job;
pub use self::observation::{Divergence, Observation};
pub use self::setting::Setting;
pub use self::trace::{CallRecord, Ending, RankTrace};
pub use self::witness::Witness;
use crate::content::Intent;
use crate::lower::Lowering;
use crate::mount::Mount;
use crate::stack::{Launcher, Variables};
use crate::{Stack, Steering, rank_program};

/// The most ranks that are started on one machine.
pub const MAX_LOCAL_RANKS: u32 = 256;

/// Where and how jobs run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Site {
    /// Where the job's own folder is made. Further ones are the same folder through other mounts,
    /// which the nodes take in turn. By default it is the temporary folder, or with a given
    /// launcher the working folder.
    pub folders: Vec<PathBuf>,
    /// How ranks are started.
    pub launcher: Launcher,
    /// A job hangs when no rank has made progress for this long.
    pub patience: Duration,
    /// A launch that takes longer than this is given up, as an error.
    pub max_time: Duration,
    /// Variables for the ranks but not for the launcher, such as a recorder's `LD_PRELOAD`.
    pub rank_env: Variables,
    /// Leave the job's folder in place.
    pub keep: bool,
    /// Lead a replay along its counterexample. Without, the libraries choose the schedule.
    pub steers: bool,
}

impl Default for Site {
    fn default() -> Self {
        Self {
            folders: Vec::new(),
            launcher: Launcher::Local,
            patience: Duration::from_secs(2),
            max_time: Duration::from_secs(600),
            rank_env: Variables::new(),
            keep: false,
            steers: true,
        }
    }
}

/// A stack that is ready to run programs.
pub struct Runner {
    stack: Stack,
    site: Site,
    /// The mount of each of the site's folders.
    mounts: Vec<Mount>,
    program: PathBuf,
    has_lustre_driver: OnceLock<bool>,
}

impl Runner {
    /// Builds the rank program for `stack`, unless the cache has it.
    pub fn new(stack: Stack, mut site: Site) -> Result<Self> {
        if site.folders.is_empty() {
            let shared = site.launcher != Launcher::Local;
            site.folders.push(if shared { std::env::current_dir()? } else { std::env::temp_dir() });
        }
        let mounts = site.folders.iter().map(|folder| Mount::of(folder)).try_collect()?;
        site.folders = site.folders.iter().map(|folder| folder.canonicalize()).try_collect()?;
        let program = rank_program::get(&stack)?;
        Ok(Self { stack, site, mounts, program, has_lustre_driver: OnceLock::new() })
    }

    /// The stack.
    pub fn stack(&self) -> &Stack {
        &self.stack
    }

    pub(crate) fn site(&self) -> &Site {
        &self.site
    }

    /// Runs `program` under `steering`, on a file system as near to `profile`'s as there is.
    pub fn run(
        &self,
        program: &Program,
        profile: &Profile,
        steering: &Steering,
    ) -> Result<Observation> {
        let mut seen = self.run_all(&[(program, steering)], &self.setting(profile)?)?;
        Ok(seen.remove(0))
    }

    /// Runs `programs` without steering, in as few launches as it can: one for each rank count, and
    /// one more after each program that hangs or aborts. Between two programs a barrier and
    /// `H5close` stand for `MPI_Finalize`, so a message that one leaves unreceived reaches the next.
    pub fn run_batch(&self, programs: &[Program], profile: &Profile) -> Result<Vec<Observation>> {
        let unsteered = Steering::default();
        self.run_all(
            &programs.iter().map(|program| (program, &unsteered)).collect_vec(),
            &self.setting(profile)?,
        )
    }

    fn new_folder(&self) -> Result<TempDir> {
        let parent = &self.site.folders[0];
        let folder = tempfile::Builder::new().prefix("rankcheck-replay-").tempdir_in(parent);
        folder.with_context(|| format!("cannot make a folder in {}", parent.display()))
    }

    pub(crate) fn run_all(
        &self,
        runs: &[(&Program, &Steering)],
        setting: &Setting,
    ) -> Result<Vec<Observation>> {
        let mut folder = self.new_folder()?;
        folder.disable_cleanup(self.site.keep);
        if let Some(layout) = setting.layout {
            layout.apply(folder.path()).context("cannot set the folder's striping")?;
        }
        let folder = Arc::new(folder);
        let mut jobs = Vec::new();
        for (number, &(program, steering)) in runs.iter().enumerate() {
            program.validate()?;
            ensure!(
                program.size() <= MAX_LOCAL_RANKS || self.site.launcher != Launcher::Local,
                "{} ranks are too many for one machine (the limit is {MAX_LOCAL_RANKS}); shrink \
                 the program with `rankcheck reproduce`, or name a `--launcher`",
                program.size()
            );
            let lowering = Lowering::new(program, &setting.adjust(steering));
            jobs.push(Job::new(folder.path(), number, program, lowering, 0)?);
        }
        self.launch_all(&folder, jobs.iter_mut().collect(), setting)?;
        let mut seen = jobs.iter_mut().map(|job| Observation::new(job, &folder)).collect_vec();
        self.check_contents(&folder, &jobs, &mut seen, setting)?;
        Ok(seen)
    }

    /// Compares the files of the jobs that ended well with what they wrote. HDF5 files are read by
    /// one more process, which has the serial driver.
    fn check_contents(
        &self,
        folder: &TempDir,
        jobs: &[Job],
        seen: &mut [Observation],
        setting: &Setting,
    ) -> Result<()> {
        let ended = jobs
            .iter()
            .zip(seen)
            .filter(|(_, seen)| matches!(seen.outcome(), Outcome::Pass | Outcome::Mismatch));
        let mut checks = Vec::new();
        for (job, seen) in ended {
            let intent = Intent::of(&seen.ranks, &job.program.files);
            let reader = intent.reader().map(|reader| {
                let lowering = Lowering::new(&reader, &Steering::default());
                job.lowering.files().iter().for_each(|path| _ = lowering.file_number(path));
                Job::new(folder.path(), job.number, &reader, lowering, job.program.size())
            });
            checks.push((seen, intent, reader.transpose()?));
        }
        self.launch_all(
            folder,
            checks.iter_mut().filter_map(|(.., reader)| reader.as_mut()).collect(),
            setting,
        )?;
        for (seen, intent, reader) in checks {
            let reader = reader.as_ref().map(|reader| &reader.traces[0]);
            let (damage, contents) = intent.compare(&seen.files, reader);
            (seen.contents, seen.unjudged) =
                (contents, !(intent.judges_all_datasets() && intent.judges_all_files()));
            seen.add_damage(damage);
        }
        Ok(())
    }
}
