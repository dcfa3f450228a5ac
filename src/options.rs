//! The groups of options that several commands share.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use rankcheck_model::{Budget, Profile, Program};
use rankcheck_properties::Checker;

use crate::range::{Checked, RankOptions};
use crate::scenario::{Expectation, Settings};
use crate::suite::{Case, CiOptions};
use crate::view::ViewOptions;
use crate::{Status, output, render, stored};

/// `--ranks` and `--set`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ScenarioOptions {
    /// The rank counts.
    #[command(flatten)]
    pub ranks: RankOptions,
    /// Set a parameter of the scenario; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
}

impl ScenarioOptions {
    /// The settings for the least rank count. A later `--set` of a key wins.
    pub fn settings(&self, budget: Budget) -> Settings {
        let parameters = self.set.iter().cloned().collect();
        Settings { ranks: self.ranks.counts().first().copied(), parameters, budget }
    }
}

/// Parses `KEY=VALUE`.
pub fn assignment(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("expected KEY=VALUE, as in fixed=true")?;
    Ok((key.trim().into(), value.into()))
}

/// `--profile`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ProfileOptions {
    /// A profile, a variant or a KEY=VALUE setting (see `rankcheck profiles`); can be repeated
    #[arg(long = "profile", value_name = "NAME")]
    pub names: Vec<String>,
}

impl ProfileOptions {
    /// `base` with each name applied in turn.
    pub fn apply(&self, mut base: Profile) -> Result<Profile> {
        self.names.iter().try_for_each(|name| base.apply(name))?;
        Ok(base)
    }
}

/// `--max-time`, `--max-memory` and `--max-states`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct BudgetOptions {
    /// Give up on a search after this long, in seconds or as in `10min` [default: 300]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub max_time: Option<Duration>,
    /// Give up when the process holds this much memory, as in `16GiB` [default: 3GiB]
    #[arg(long, value_name = "SIZE")]
    pub max_memory: Option<ByteSize>,
    /// Give up on a search after this many states
    #[arg(long, value_name = "N")]
    pub max_states: Option<u64>,
}

impl BudgetOptions {
    /// The default budget, with the limits that were given.
    pub fn budget(&self) -> Budget {
        let default = Budget::default();
        Budget {
            time: self.max_time.unwrap_or(default.time),
            memory: self.max_memory.map_or(default.memory, |size| size.as_u64()),
            states: self.max_states.unwrap_or(default.states),
        }
    }
}

/// Parses a number of seconds, or a time with its unit.
pub fn duration(text: &str) -> Result<Duration> {
    Ok(match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)?,
        Err(_) => humantime::parse_duration(text)?,
    })
}

/// All that sets up a [`Checker`]: `--profile`, `--faults` and the budget.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct CheckOptions {
    /// The libraries to model.
    #[command(flatten)]
    pub profile: ProfileOptions,
    /// Let up to this many I/O calls fail in one run [default: the input's own, or 0]
    #[arg(long, value_name = "N")]
    pub faults: Option<u32>,
    /// When to give up.
    #[command(flatten)]
    pub budget: BudgetOptions,
}

impl CheckOptions {
    /// A checker for an input that states `profile` and `faults`. The command line wins.
    pub fn checker(&self, profile: Profile, faults: u32) -> Result<Checker> {
        let mut checker = Checker::new(self.profile.apply(profile)?);
        checker.faults = self.faults.unwrap_or(faults);
        checker.budget = self.budget.budget();
        Ok(checker)
    }
}

/// `--json`.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct FormatOptions {
    /// Print one JSON object in place of text
    #[arg(long)]
    pub json: bool,
}

impl FormatOptions {
    /// Prints `value` with `--json`, and `text()` without.
    pub fn print(self, value: &impl serde::Serialize, text: impl FnOnce() -> String) -> Result<()> {
        output::print(if self.json { serde_json::to_string(value)? } else { text() })
    }
}

/// Where a report goes: `--json`, `--out`, `--html`, `--dot`, `--junit` and `--sarif`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ReportOptions {
    /// Text or JSON.
    #[command(flatten)]
    pub format: FormatOptions,
    /// Keep the report and the counterexample in this folder, for `replay` and `reproduce`
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// The files to look at.
    #[command(flatten)]
    pub view: ViewOptions,
    /// The files for CI.
    #[command(flatten)]
    pub ci: CiOptions,
}

impl ReportOptions {
    /// Refuses to replace a file that is not ours. Call it before long work.
    pub fn ensure_writable(&self) -> Result<()> {
        self.out.iter().try_for_each(|folder| stored::ensure_savable(folder))?;
        self.view.ensure_writable()?;
        self.ci.ensure_writable()
    }

    /// Saves and prints the report on `program`, and gives the status that goes with it.
    pub fn deliver(&self, checked: &Checked, program: &Program) -> Result<Status> {
        if let Some(folder) = &self.out {
            stored::save(folder, checked, program)?;
        }
        if self.ci.junit.is_some() || self.ci.sarif.is_some() {
            let first = program.ranks.iter().find_map(|text| text.steps.first());
            let case = Case::judged(checked, Expectation::CLEAN, self.out.as_deref());
            self.ci.write(&[case.named(first.map_or("", |step| &step.site.file), "")])?;
        }
        self.format.print(checked, || render::checked(checked, self.out.as_deref()))?;
        self.view.write(&checked.report, program, &[])?;
        Ok(checked.report.verdict.into())
    }
}

/// Which generated programs are tried.
#[derive(clap::Args)]
pub struct SeedOptions {
    /// Decides the programs [default: a new one, which is printed]
    #[arg(long, value_name = "S")]
    pub seed: Option<u64>,
    /// Try only this case of the seed, from 1
    #[arg(long, value_name = "K", requires = "seed", conflicts_with = "cases", value_parser = clap::value_parser!(u64).range(1..))]
    pub case: Option<u64>,
}

impl SeedOptions {
    /// The most ranks of a generated program.
    pub const MOST_RANKS: u32 = 64;

    /// The given seed, or a new one.
    pub fn seed(&self) -> u64 {
        self.seed.unwrap_or_else(|| RandomState::new().hash_one(()) >> 32)
    }
}
