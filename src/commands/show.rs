//! `rankcheck show`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rankcheck_model::RankId;
use rankcheck_real_runner::recording::{Recording, short_place};
use serde_json::json;

use crate::{Status, output, render};

/// Print a recording: all ranks' calls as one listing, with loops folded
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rankcheck show job.rec --rank 3")]
pub struct Args {
    /// The folder that `record --out` or `run --out` wrote
    folder: PathBuf,
    /// Only this rank
    #[arg(long, value_name = "N")]
    rank: Option<u32>,
    /// Every logged call, the libraries' too, as one JSON object a line
    #[arg(long)]
    raw: bool,
}

impl Args {
    fn wants(&self, rank: RankId) -> bool {
        self.rank.is_none_or(|wanted| wanted == rank.0)
    }

    fn print_raw(&self, recording: &Recording) -> io::Result<()> {
        let mut out = io::BufWriter::new(io::stdout().lock());
        for (rank, log) in recording.logs().filter(|(rank, _)| self.wants(*rank)) {
            for call in log.calls() {
                let line = json!({
                    "rank": rank,
                    "index": call.index,
                    "parent": call.parent().map(|parent| parent.index),
                    "by": format!("{:?}", call.origin).to_lowercase(),
                    "call": call.name(),
                    "site": recording.site(rank, call).map(short_place),
                    "arguments": call.entry.to_json(),
                    "results": call.exit.map(|results| results.to_json()),
                });
                writeln!(out, "{line}")?;
            }
        }
        out.flush()
    }

    pub fn run(self) -> Result<Status> {
        let recording = Recording::open(&self.folder);
        let recording =
            recording.with_context(|| format!("cannot load {}", self.folder.display()))?;
        let size = recording.size;
        ensure!(self.rank.is_none_or(|rank| rank < size), "the job has only {size} ranks");
        if !self.raw {
            let ranks = (0..size).map(RankId).filter(|&rank| self.wants(rank)).collect_vec();
            output::print(render::recording::text(&recording, &ranks)?.trim_end())?;
        } else if let Err(error) = self.print_raw(&recording) {
            ensure!(error.kind() == io::ErrorKind::BrokenPipe, "cannot write the calls: {error}");
        }
        Ok(Status::Clean)
    }
}
