//! `rankcheck merge`.

use std::path::PathBuf;

use anyhow::Result;

use crate::Status;
use crate::suite::{self, SummaryOptions};

/// Join the results of shards into one verdict
///
/// A case that no shard has finished makes the result inconclusive.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    srun rankcheck sweep io.rhai --ranks 2..512 --shard auto --out results --exit-zero\n  \
    rankcheck merge results --junit junit.xml")]
pub struct Args {
    /// The `--out` folders of the shards, or folders that hold them
    #[arg(required = true)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    summary: SummaryOptions,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        self.summary.deliver(&suite::merge(&self.folders)?)
    }
}
