//! Runs programs under the recorder, to see what the libraries do beneath each call.

use std::fs;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rankcheck_model::Program;
use rankcheck_model::engine::Place;
use tempfile::TempDir;

use super::{Runner, Setting};
use crate::Steering;
use crate::conform::Witnessed;
use crate::conform::recorded::Recorded;
use crate::recording::{Log, Recorder};

/// A [`Runner`] whose ranks carry the recorder.
pub struct Witness {
    runner: Runner,
    _recorder: Recorder,
    logs: TempDir,
}

impl Witness {
    /// The logs go to the runner's own folder, which every node sees.
    pub fn new(mut runner: Runner) -> Result<Self> {
        let logs = runner.new_folder()?;
        let recorder = Recorder::new(logs.path(), true)?;
        let preload = recorder.preload(&std::env::var_os("LD_PRELOAD").unwrap_or_default());
        runner.site.rank_env.insert("LD_PRELOAD".into(), preload.to_string_lossy().into());
        Ok(Self { runner, _recorder: recorder, logs })
    }

    /// Runs `programs` as [`Runner::run_batch`] does.
    pub fn run(&self, programs: &[Program], setting: &Setting) -> Result<Vec<Witnessed>> {
        let steering = Steering { marks_steps: true, ..Steering::default() };
        let runs = programs.iter().map(|program| (program, &steering)).collect_vec();
        let observations = self.runner.run_all(&runs, setting)?;
        let mut recorded = Recorded::default();
        for entry in fs::read_dir(self.logs.path())? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "log") {
                recorded.read(&Log::parse(fs::read(&path)?)?);
                fs::remove_file(path)?;
            }
        }
        ensure!(
            programs.is_empty() || !recorded.steps.is_empty(),
            "the recorder saw no call; can every node load a library from {}?",
            self.logs.path().display()
        );
        let witnessed = |(program, observation)| Witnessed {
            observation,
            fresh: !recorded.warm.contains(&program),
            beneath: Default::default(),
        };
        let mut all = observations.into_iter().enumerate().map(witnessed).collect_vec();
        for ((program, rank, step), operations) in recorded.steps {
            all[program].beneath.insert(Place { rank, step }, operations);
        }
        Ok(all)
    }
}
