//! A recording as one listing for all ranks, with loops folded.

use std::fmt::Write;

use anyhow::Result;
use itertools::Itertools;
use rankcheck_model::program::{End, Step};
use rankcheck_model::{RankId, RankSet};
use rankcheck_real_runner::recording::{Api, Logged, Origin, Recording, short_place};
use rankcheck_real_runner::spmd::{self, Line, Node, Number};
use serde_json::Value;

use super::{count, tame};

/// Stands for a number in a line's text.
const HOLE: char = '\0';
/// The longest list that is written out.
const LONGEST_LIST: usize = 8;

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
        *text += &format!("{}{}: ", if index == 0 { "" } else { ", " }, tame(name));
        argument(value, text, numbers);
    }
}

fn line(step: &Step, source: Logged) -> Line<String> {
    let (mut shape, mut numbers) = (String::new(), Vec::new());
    if step.call.spec().makes().is_some() {
        numbers.push(step.out.0.into());
        shape += &format!("{HOLE} = ");
    }
    shape += &format!("{}(", tame(step.name()));
    arguments(&step.call.arguments(), &mut shape, &mut numbers);
    let fate = if source.failed() {
        ", failed"
    } else if source.exit.is_none() {
        ", did not return"
    } else {
        ""
    };
    shape += &format!(")  // {}{fate}", tame(&short_place(&step.site)));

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
                    writeln!(out, "{indent}    // MPI: {}", tame(inner))?;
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

/// The calls of `ranks`, and what is known of their ends.
pub fn text(recording: &Recording, ranks: &[RankId]) -> Result<String> {
    let translation = recording.translate();
    let program = &translation.program;
    let lines = ranks.iter().map(|&rank| {
        let steps = program.text(rank).steps.iter().zip(recording.sources(&translation, rank));
        steps.map(|(step, source)| line(step, source)).collect()
    });
    let mpi = tame(&recording.mpi_name().unwrap_or_else(|| "no MPI".into()));
    let size = count(recording.size.into(), "rank");
    let mut text = format!("// {size} on {mpi}; {}\n", recording.profile());
    text += "// Handles are numbered as they are made; 0 is MPI_COMM_WORLD, 1 MPI_COMM_SELF.\n";
    listing(&spmd::merge(lines.collect()), 0, &mut text)?;

    let cut = ranks.iter().filter_map(|&rank| match &program.text(rank).end {
        End::Unknown(reason) => Some((reason, rank)),
        _ => None,
    });
    let cut = cut.into_group_map().into_iter().sorted().collect_vec();
    let places = if cut.is_empty() { Vec::new() } else { recording.last_places() };
    let cut =
        cut.into_iter().map(|(reason, ranks)| format!("{}: {reason}", RankSet::from_iter(ranks)));
    let remarks = cut.chain(places).chain(program.gaps.iter().cloned());
    text.extend(remarks.map(|remark| format!("// {}\n", tame(&remark))));
    Ok(text)
}
