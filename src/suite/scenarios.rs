//! Scenarios as cases: each at some rank count, parameters and profile.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::{Case, Plan, ShardOptions, SummaryOptions};
use crate::options::{BudgetOptions, CheckOptions, ProfileOptions};
use crate::range::Checked;
use crate::scenario::{Expectation, Scenario, Settings};
use crate::{Status, stored};

/// The most cases in one command.
pub const MAX_CASES: usize = 1 << 20;

/// One check of a scenario.
#[derive(Clone, Debug, Default, Hash)]
pub struct Trial {
    /// The scenario, by its index.
    pub scenario: usize,
    /// The rank count, in place of the scenario's own.
    pub ranks: Option<u32>,
    /// Values for its parameters.
    pub parameters: Vec<(String, String)>,
    /// Profile names, applied after the scenario's own.
    pub profile: Vec<String>,
    /// The fault budget, in place of the scenario's own.
    pub faults: Option<u32>,
    /// Whether it must be clean, whatever the scenario expects.
    pub clean: bool,
}

impl Trial {
    /// The options with which `check` does the same.
    fn options(&self) -> String {
        let ranks = self.ranks.map(|ranks| format!("--ranks {ranks}"));
        let set = self.parameters.iter().map(|(key, value)| format!("--set {key}={value}"));
        let profile = self.profile.iter().map(|name| format!("--profile {name}"));
        let faults = self.faults.map(|faults| format!("--faults {faults}"));
        ranks.into_iter().chain(set).chain(profile).chain(faults).join(" ")
    }
}

/// The options of a command that runs [`Trial`]s.
#[derive(Clone, Debug, clap::Args)]
pub struct TrialOptions {
    /// When to give up on one case.
    #[command(flatten)]
    pub budget: BudgetOptions,
    /// Which cases to run.
    #[command(flatten)]
    pub shard: ShardOptions,
    /// Where the results go.
    #[command(flatten)]
    pub summary: SummaryOptions,
}

/// Refuses more cases than [`MAX_CASES`], given the sizes whose product is their count.
pub fn ensure_few(sizes: impl IntoIterator<Item = usize>) -> Result<()> {
    let cases = sizes.into_iter().fold(1, usize::saturating_mul);
    ensure!(cases <= MAX_CASES, "that makes more than {MAX_CASES} cases");
    Ok(())
}

impl TrialOptions {
    /// Runs `trials` of `scenarios`. One that did not load is an error in each of its cases.
    pub fn run(
        &self,
        scenarios: &[(PathBuf, Result<Scenario>)],
        trials: &[Trial],
    ) -> Result<Status> {
        self.summary.ci.ensure_writable()?;
        let sources = scenarios.iter().map(|(path, loaded)| (path, loaded.iter().next()));
        let sources = sources.map(|(path, scenario)| (path, scenario.map(Scenario::source)));
        let plan = Plan::new(trials.len(), (sources.collect::<Vec<_>>(), trials));
        let summary = self.shard.run(&plan, |index, folder| {
            let trial = &trials[index];
            let (path, loaded) = &scenarios[trial.scenario];
            let case = match loaded {
                Ok(scenario) => {
                    self.judge(scenario, trial, folder).unwrap_or_else(|e| Case::error(&e))
                }
                Err(error) => Case::error(error),
            };
            case.named(path.to_string_lossy(), trial.options())
        })?;
        Ok(self.shard.status(self.summary.deliver(&summary)?))
    }

    fn judge(&self, scenario: &Scenario, trial: &Trial, folder: Option<&Path>) -> Result<Case> {
        let parameters = trial.parameters.iter().cloned().collect();
        let settings = Settings { ranks: trial.ranks, parameters, budget: self.budget.budget() };
        let instance = scenario.instantiate(&settings)?;
        let profile = ProfileOptions { names: trial.profile.clone() };
        let options = CheckOptions { profile, faults: trial.faults, budget: self.budget.clone() };
        let checker = options.checker(instance.profile, instance.faults)?;
        let checked = Checked::from(checker.check(&instance.program)?);

        let expected = instance.expected.filter(|_| !trial.clean).unwrap_or(Expectation::CLEAN);
        let kept = folder.filter(|_| !expected.is_met_by(&checked.report));
        match (kept, folder) {
            (Some(folder), _) => stored::save(folder, &checked, &instance.program)?,
            // What an earlier run has kept there is out of date.
            (None, Some(folder)) if folder.is_dir() => {
                stored::clear(folder)?;
                _ = std::fs::remove_dir(folder);
            }
            _ => {}
        }
        Ok(Case::judged(&checked, expected, kept))
    }
}
