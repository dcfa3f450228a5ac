//! Many independent cases in one command: on all cores, over shards, with results for CI.
//!
//! A command says how many cases it has and how to judge case number `i`. All else is here, and
//! knows nothing of what a case is.

mod case;
mod journal;
mod junit;
mod sarif;
pub mod scenarios;
mod shard;
mod summary;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use case::{Case, Judgement};
pub use shard::Shard;
pub use summary::Summary;

use crate::options::FormatOptions;
use crate::{Status, output, progress};
use journal::Journal;

/// A numbered list of cases. Results of different plans are never mixed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// How many cases there are, over all shards.
    pub cases: usize,
    /// Stands for all that decides their results.
    pub digest: String,
}

impl Plan {
    /// A plan of `cases` whose results follow from `inputs` and this release.
    pub fn new(cases: usize, inputs: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        (env!("CARGO_PKG_VERSION"), cases, inputs).hash(&mut hasher);
        Self { cases, digest: format!("{:016x}", hasher.finish()) }
    }
}

/// `--junit` and `--sarif`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct CiOptions {
    /// Write the results to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write the findings to this file as SARIF 2.1.0
    #[arg(long, value_name = "FILE")]
    pub sarif: Option<PathBuf>,
}

impl CiOptions {
    /// Refuses to replace a file that is not ours. Call it before long work.
    pub fn ensure_writable(&self) -> Result<()> {
        self.junit.iter().try_for_each(|path| output::ensure_replaceable(path, junit::is_ours))?;
        self.sarif.iter().try_for_each(|path| output::ensure_replaceable(path, sarif::is_ours))
    }

    /// Writes the files that were asked for.
    pub fn write(&self, cases: &[Case]) -> Result<()> {
        self.ensure_writable()?;
        if let Some(path) = &self.junit {
            output::write_atomically(path, junit::document(cases)?)?;
        }
        self.sarif.iter().try_for_each(|path| output::write_json(path, &sarif::document(cases)))
    }
}

/// Where a [`Summary`] goes: `--json`, `--junit` and `--sarif`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct SummaryOptions {
    /// Text or JSON.
    #[command(flatten)]
    pub format: FormatOptions,
    /// The files for CI.
    #[command(flatten)]
    pub ci: CiOptions,
}

impl SummaryOptions {
    /// Writes and prints `summary`, and gives the status that goes with it.
    pub fn deliver(&self, summary: &Summary) -> Result<Status> {
        self.ci.write(&summary.results)?;
        self.format.print(summary, || summary.to_string())?;
        Ok(summary.status())
    }
}

/// `--shard`, `--out` and `--exit-zero`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ShardOptions {
    /// Run only part I of N (from 1); `auto` takes them from srun, mpiexec or a job array
    #[arg(long, value_name = "I/N|auto")]
    pub shard: Option<Shard>,
    /// Keep each result in this folder as it comes, for `merge`; a rerun does only what is missing
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Leave the verdict to `merge`, so that a launcher does not end the other shards
    #[arg(long, requires_all = ["shard", "out"])]
    pub exit_zero: bool,
}

impl ShardOptions {
    /// Judges this shard's cases of `plan`. With `--out`, `judge` is given a folder of the case's
    /// own, not yet made, in which to keep a failure.
    pub fn run(
        &self,
        plan: &Plan,
        judge: impl Fn(usize, Option<&Path>) -> Case + Sync,
    ) -> Result<Summary> {
        let shard = self.shard.unwrap_or_default();
        let out = self.out.as_deref();
        let journal = out.map(|folder| Journal::open(folder, plan, shard)).transpose()?;
        let bar = progress::bar(shard.cases(plan.cases).len() as u64, "cases");
        let result = |index: usize| {
            if let Some(case) = journal.as_ref().and_then(|journal| journal.settled(index)) {
                return Ok((index, case.clone()));
            }
            let began = Instant::now();
            let folder = out.map(|folder| folder.join(format!("case-{}", index + 1)));
            let mut case = judge(index, folder.as_deref());
            case.seconds = began.elapsed().as_secs_f32();
            journal.iter().try_for_each(|journal| journal.append(index, &case))?;
            Ok((index, case))
        };
        let results = shard.cases(plan.cases).par_bridge().map(result).inspect(|_| bar.inc(1));
        let mut results = results.collect::<Result<Vec<_>>>()?;
        results.sort_unstable_by_key(|(index, _)| *index);
        Ok(Summary::new(results.into_iter().map(|(_, case)| case).collect(), 0, self.shard))
    }

    /// The status to exit with.
    pub fn status(&self, status: Status) -> Status {
        if self.exit_zero { Status::Clean } else { status }
    }
}

/// The results that the shards of one plan have left in `folders`.
pub fn merge(folders: &[PathBuf]) -> Result<Summary> {
    let (plan, found) = journal::merge(folders)?;
    let missing = plan.cases - found.len();
    Ok(Summary::new(found.into_values().collect(), missing, None))
}
