//! One process's part of a plan.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};

/// Part `index` of `count`, which takes every `count`-th case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(into = "String")]
pub struct Shard {
    /// From 0, though it is written from 1.
    index: u32,
    count: u32,
}

impl Default for Shard {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

/// The variables that hold a process's rank and the number of processes. An `mpiexec` inside a
/// Slurm job starts its daemons with `srun`, so its own come first.
const LAUNCHERS: [(&str, &str); 3] = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
];

impl Shard {
    fn new(index: Option<u32>, count: u32) -> Result<Self> {
        let index = index.filter(|&index| index < count);
        Ok(Self { index: index.context("the shard's number is not from 1 to their count")?, count })
    }

    /// The numbers of this shard's cases, of `total`.
    pub fn cases(self, total: usize) -> impl ExactSizeIterator<Item = usize> + Send {
        (self.index as usize..total).step_by(self.count as usize)
    }

    /// A launcher inside a job array divides that job's part further.
    fn from_environment() -> Result<Self> {
        let number = |name: &str| std::env::var(name).ok()?.parse::<u32>().ok();
        let launcher = LAUNCHERS
            .iter()
            .find_map(|(rank, size)| Some(Self::new(Some(number(rank)?), number(size)?)));
        let slurm_array = || {
            let offset =
                number("SLURM_ARRAY_TASK_ID")?.checked_sub(number("SLURM_ARRAY_TASK_MIN")?);
            let index = offset?.checked_div(number("SLURM_ARRAY_TASK_STEP").unwrap_or(1));
            let shard = Self::new(index, number("SLURM_ARRAY_TASK_COUNT")?);
            Some(shard.context("the job array's indices are not evenly spaced"))
        };
        let gitlab =
            || Some(Self::new(number("CI_NODE_INDEX")?.checked_sub(1), number("CI_NODE_TOTAL")?));
        let (job, process) = (slurm_array().or_else(gitlab).transpose()?, launcher.transpose()?);
        ensure!(
            job.or(process).is_some(),
            "no variable of srun, mpiexec, a Slurm array or GitLab's `parallel` is set; give I/N"
        );
        let (job, process) = (job.unwrap_or_default(), process.unwrap_or_default());
        let count = job.count.checked_mul(process.count).context("there are too many shards")?;
        Ok(Self { index: job.index * process.count + process.index, count })
    }
}

impl FromStr for Shard {
    type Err = anyhow::Error;
    fn from_str(text: &str) -> Result<Self> {
        if text == "auto" {
            return Self::from_environment();
        }
        let (number, count) = text.split_once('/').context("expected I/N, as in 1/4, or auto")?;
        Self::new(number.parse::<u32>()?.checked_sub(1), count.parse()?)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index + 1, self.count)
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}
