//! `rankcheck test`.

use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;

use crate::options::ProfileOptions;
use crate::range::RankOptions;
use crate::suite::scenarios::{Trial, TrialOptions, ensure_few};
use crate::{Status, input};

/// Check a folder of scenarios against the results that they expect
///
/// A scenario without `expect` must be clean. One with a parameter `fixed` is checked a second
/// time with `fixed=true`, and must then be clean.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rankcheck test scenarios --junit junit.xml --sarif io.sarif")]
pub struct Args {
    /// Scenarios, and folders to search for `*.rhai`
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    ranks: RankOptions,
    #[command(flatten)]
    profile: ProfileOptions,
    #[command(flatten)]
    options: TrialOptions,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        self.profile.apply(Default::default())?;
        let files = input::scenario_files(&self.paths)?;
        let load = |path: PathBuf| (path.clone(), input::scenario(&path));
        let scenarios: Vec<_> = files.into_iter().map(load).collect();
        let counts = self.ranks.each();
        ensure_few([scenarios.len(), counts.len()])?;

        let mut trials = Vec::new();
        for ((scenario, (_, loaded)), &ranks) in
            scenarios.iter().enumerate().cartesian_product(&counts)
        {
            let trial =
                Trial { scenario, ranks, profile: self.profile.names.clone(), ..Trial::default() };
            trials.push(trial.clone());
            if loaded.as_ref().is_ok_and(|scenario| scenario.parameters().contains("fixed")) {
                let parameters = vec![("fixed".into(), "true".into())];
                trials.push(Trial { parameters, clean: true, ..trial });
            }
        }
        self.options.run(&scenarios, &trials)
    }
}
