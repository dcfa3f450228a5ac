//! `rankcheck compare`.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use rankcheck_model::{Profile, Program};
use rankcheck_properties::Checker;
use rankcheck_properties::compare::{self, Candidate, Change, Workload};

use crate::options::{BudgetOptions, CheckOptions, FormatOptions, ScenarioOptions};
use crate::scenario::{Scenario, ScenarioError, Settings};
use crate::suite::scenarios::ensure_few;
use crate::{Status, input, render};

/// Compare two protocols over scenarios and rank counts
///
/// Says what broke and what was mended, and counts the messages, rounds and locks of each side.
/// A variant that one side names is held against its fix, under the settings that it needs.
/// The status is 1 if anything broke, and else 3 if a search was not complete.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  rankcheck compare scenarios --after romio-missing-lock\n  \
    rankcheck compare io.rhai --ranks 2..8 --before mpich --after openmpi")]
#[command(group = clap::ArgGroup::new("sides").args(["before", "after"]).required(true).multiple(true))]
pub struct Args {
    /// Scenarios, and folders to search for `*.rhai`
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// A profile, variant or setting of the first side; can be repeated [default: the scenario's own]
    #[arg(long, value_name = "NAME")]
    before: Vec<String>,
    /// The same for the second side
    #[arg(long, value_name = "NAME")]
    after: Vec<String>,
    #[command(flatten)]
    scenario: ScenarioOptions,
    #[command(flatten)]
    check: CheckOptions,
    #[command(flatten)]
    format: FormatOptions,
}

/// A scenario under the options that both sides share.
struct Configured<'a> {
    scenario: Scenario,
    args: &'a Args,
}

impl Workload for Configured<'_> {
    fn name(&self) -> String {
        self.scenario.name()
    }

    fn prepare(&self, ranks: Option<u32>) -> Result<(Program, Checker), compare::Error> {
        let Args { scenario, check, .. } = self.args;
        let mut settings = Settings { ranks, ..scenario.settings(check.budget.budget()) };
        settings.parameters.retain(|key, _| self.scenario.parameters().contains(key));
        let instance = self.scenario.instantiate(&settings)?;
        Ok((instance.program, check.checker(instance.profile, instance.faults)?))
    }
}

fn candidate(names: &[String], budget: &BudgetOptions) -> Result<Candidate> {
    Profile::named(names)?;
    let mut candidate = Candidate::named(names);
    candidate.budget = budget.budget();
    Ok(candidate)
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let before = candidate(&self.before, &self.check.budget)?;
        let after = candidate(&self.after, &self.check.budget)?;
        let files = input::scenario_files(&self.paths)?;
        let load =
            |path: &PathBuf| Ok(Configured { scenario: input::scenario(path)?, args: &self });
        let workloads: Vec<_> = files.iter().map(load).collect::<Result<_>>()?;
        for (key, _) in &self.scenario.set {
            let known = workloads.iter().any(|known| known.scenario.parameters().contains(key));
            ensure!(known, "none of the scenarios has a parameter `{key}`");
        }
        let ranks = self.scenario.ranks.each();
        ensure_few([workloads.len(), ranks.len()])?;

        let comparison = compare::compare(&before, &after, &workloads, ranks.into_iter().flatten())
            .map_err(|error| match error.downcast::<ScenarioError>() {
                Ok(error) => anyhow!(*error),
                Err(error) => anyhow!(error),
            })?;
        let text = || comparison.to_string().lines().map(render::tame).join("\n");
        self.format.print(&comparison, text)?;
        let any = |change| comparison.with(change).next().is_some();
        Ok(match (any(Change::Broke), any(Change::Undecided)) {
            (true, _) => Status::Fault,
            (false, true) => Status::Inconclusive,
            (false, false) => Status::Clean,
        })
    }
}
