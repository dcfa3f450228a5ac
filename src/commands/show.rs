//! `rankcheck show`.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rankcheck_model::RankId;
use rankcheck_model::program::{End, Step};
use rankcheck_real_runner::recording::{Api, Logged, Origin, Recording, short_place};
use rankcheck_real_runner::spmd::{self, Line, Node, Number};
use serde_json::{Value, json};

use crate::{Status, output, render};

/// Stands for a number in a line's text.
const HOLE: char = '\0';
/// The longest list that is written out.
const LONGEST_LIST: usize = 8;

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

/// Writes `value` with its numbers moved to `numbers`.
fn argument(value: &Value, text: &mut String, numbers: &mut Vec<i64>) {
    match value {
        Value::Number(number) => {
            text.push(HOLE);
            numbers.push(number.as_i64().unwrap_or(i64::MAX));
        }
        Value::Array(items) if items.len() > LONGEST_LIST => {
            *text += &format!("[{} items]", items.len())
        }
        Value::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                *text += if index == 0 { "" } else { ", " };
                argument(item, text, numbers);
            }
            text.push(']');
        }
        Value::Object(map) => {
            text.push('{');
            arguments(map, text, numbers);
            text.push('}');
        }
        other => *text += &other.to_string(),
    }
}

/// Digests say nothing to a reader, and would keep loops from folding.
fn arguments(map: &serde_json::Map<String, Value>, text: &mut String, numbers: &mut Vec<i64>) {
    let shown =
        map.iter().filter(|(name, _)| !["digest", "value", "shape"].contains(&name.as_str()));
    for (index, (name, value)) in shown.enumerate() {
        *text += &format!("{}{}: ", if index == 0 { "" } else { ", " }, render::tame(name));
        argument(value, text, numbers);
    }
}

fn line(step: &Step, source: Logged) -> Line<String> {
    let (mut shape, mut numbers) = (String::new(), Vec::new());
    if step.call.spec().makes().is_some() {
        numbers.push(step.out.0.into());
        shape += &format!("{HOLE} = ");
    }
    shape += &format!("{}(", render::tame(step.name()));
    arguments(&step.call.arguments(), &mut shape, &mut numbers);
    let fate = if source.failed() {
        ", failed"
    } else if source.exit.is_none() {
        ", did not return"
    } else {
        ""
    };
    shape += &format!(")  // {}{fate}", render::tame(&short_place(&step.site)));

    let inner =
        source.beneath().filter(|call| call.origin == Origin::Hdf5 && call.api() == Api::Mpi);
    let inner = inner.map(|call| call.name().trim_start_matches("MPI_")).dedup().join(" ");
    Line { shape, numbers, notes: (!inner.is_empty()).then_some(inner).into_iter().collect() }
}

fn number(number: &Number) -> String {
    match number {
        Number::Sum(sum) => sum.to_string(),
        Number::ByRank(parts) if parts.len() > LONGEST_LIST => "(by rank)".into(),
        Number::ByRank(parts) => {
            format!("({})", parts.iter().map(|(ranks, sum)| format!("{sum} on {ranks}")).join("; "))
        }
    }
}

fn listing(nodes: &[Node<String>], depth: usize, out: &mut String) -> std::fmt::Result {
    let indent = "    ".repeat(depth);
    for node in nodes {
        match node {
            Node::Line { shape, numbers, notes } => {
                let parts =
                    shape.split(HOLE).map(String::from).interleave(numbers.iter().map(number));
                writeln!(out, "{indent}{}", parts.format(""))?;
                for inner in notes.iter().take(3) {
                    writeln!(out, "{indent}    // MPI: {}", render::tame(inner))?;
                }
            }
            Node::Loop { variable, count, body } => {
                writeln!(out, "{indent}for {variable} in 0..{}:", number(count))?;
                listing(body, depth + 1, out)?;
            }
            Node::If { arms, .. } => {
                for (ranks, body) in arms {
                    writeln!(out, "{indent}on {ranks}:")?;
                    listing(body, depth + 1, out)?;
                }
            }
        }
    }
    Ok(())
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

    fn text(&self, recording: &Recording) -> Result<String> {
        let translation = recording.translate();
        let program = &translation.program;
        let ranks = (0..recording.size).map(RankId).filter(|&rank| self.wants(rank)).collect_vec();
        let lines = ranks.iter().map(|&rank| {
            let steps = program.text(rank).steps.iter().zip(recording.sources(&translation, rank));
            steps.map(|(step, source)| line(step, source)).collect()
        });
        let mpi = render::tame(&recording.mpi_name().unwrap_or_else(|| "no MPI".into()));
        let size = render::count(recording.size.into(), "rank");
        let mut text = format!("// {size} on {mpi}; {}\n", recording.profile());
        text += "// Handles are numbered as they are made; 0 is MPI_COMM_WORLD, 1 MPI_COMM_SELF.\n";
        listing(&spmd::merge(lines.collect()), 0, &mut text)?;

        let cut = ranks.iter().filter_map(|&rank| match &program.text(rank).end {
            End::Unknown(reason) => Some((reason, rank)),
            _ => None,
        });
        let cut = cut.into_group_map().into_iter().sorted().collect_vec();
        let places = if cut.is_empty() { Vec::new() } else { recording.last_places() };
        let cut = cut.into_iter().map(|(reason, ranks)| {
            format!("{}: {reason}", rankcheck_model::RankSet::from_iter(ranks))
        });
        let remarks = cut.chain(places).chain(program.gaps.iter().cloned());
        text.extend(remarks.map(|remark| format!("// {}\n", render::tame(&remark))));
        Ok(text)
    }

    pub fn run(self) -> Result<Status> {
        let recording = Recording::open(&self.folder);
        let recording =
            recording.with_context(|| format!("cannot load {}", self.folder.display()))?;
        let size = recording.size;
        ensure!(self.rank.is_none_or(|rank| rank < size), "the job has only {size} ranks");
        if !self.raw {
            output::print(self.text(&recording)?.trim_end())?;
        } else if let Err(error) = self.print_raw(&recording) {
            ensure!(error.kind() == io::ErrorKind::BrokenPipe, "cannot write the calls: {error}");
        }
        Ok(Status::Clean)
    }
}
