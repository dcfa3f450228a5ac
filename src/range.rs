//! Checks one scenario at several rank counts, on all cores, and gives one report.

use std::str::FromStr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rankcheck_model::Program;
use rankcheck_model::program::MAX_RANKS;
use rankcheck_model::report::{Report, Verdict};
use rayon::prelude::*;
use serde::Serialize;

use crate::input::Source;
use crate::options::CheckOptions;
use crate::progress;
use crate::scenario::Settings;

/// The rank counts from `first` to `last`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RankRange {
    /// The least.
    pub first: u32,
    /// The largest.
    pub last: u32,
}

/// `--ranks`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RankOptions {
    /// Rank counts, and ranges that include both ends [default: the scenario's own, or 2]
    #[arg(long = "ranks", value_name = "N|A..B,...", value_delimiter = ',')]
    ranges: Vec<RankRange>,
}

impl RankOptions {
    /// Each count once, the least first.
    pub fn counts(&self) -> Vec<u32> {
        self.ranges.iter().map(|range| range.first..=range.last).kmerge().dedup().collect()
    }

    /// The same; without any, a single `None` for the scenario's own count.
    pub fn each(&self) -> Vec<Option<u32>> {
        self.counts().into_iter().map(Some).pad_using(1, |_| None).collect()
    }
}

/// Rising `counts` as the first and last of each run.
fn runs(counts: &[u32]) -> Vec<[u32; 2]> {
    counts.chunk_by(|a, b| a + 1 == *b).map(|run| [run[0], run[run.len() - 1]]).collect()
}

/// Such as "2 to 4, 8 ranks".
pub fn describe(runs: &[[u32; 2]]) -> String {
    let run = |&[first, last]: &[u32; 2]| {
        if first == last { first.to_string() } else { format!("{first} to {last}") }
    };
    format!("{} ranks", runs.iter().map(run).format(", "))
}

impl FromStr for RankRange {
    type Err = anyhow::Error;
    fn from_str(text: &str) -> Result<Self> {
        let count = |text: &str| {
            let count = text.trim().parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
            count.with_context(|| format!("expected N or A..B, with counts from 1 to {MAX_RANKS}"))
        };
        let (first, last) = text.split_once("..").unwrap_or((text, text));
        let (first, last) = (count(first)?, count(last.strip_prefix('=').unwrap_or(last))?);
        ensure!(first <= last, "the range ends before it starts");
        Ok(Self { first, last })
    }
}

/// A report, and the rank counts that it stands for if they are several.
#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    /// Of a range: the first fault's, else the first inconclusive one, else the largest count's.
    /// Its `states` are then those of all counts.
    #[serde(flatten)]
    pub report: Report,
    /// The first and last of each run of counts that was checked. A fault ends the check early.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checked: Vec<[u32; 2]>,
}

impl From<Report> for Checked {
    fn from(report: Report) -> Self {
        Self { report, checked: Vec::new() }
    }
}

/// The results so far. Only the program of the report that leads is kept.
#[derive(Default)]
struct Tally {
    states: Vec<(u32, u64)>,
    leader: Option<(u32, Result<(Report, Program)>)>,
}

impl Tally {
    fn add(&mut self, ranks: u32, result: Result<(Report, Program)>) {
        let precedence = |ranks: u32, result: &Result<(Report, Program)>| match result {
            Ok((report, _)) if report.verdict == Verdict::Clean => (2, u32::MAX - ranks),
            Ok((report, _)) if report.verdict == Verdict::Inconclusive => (1, ranks),
            _ => (0, ranks),
        };
        self.states.extend(result.iter().map(|(report, _)| (ranks, report.states)));
        let leader = self.leader.as_ref().map(|(ranks, result)| precedence(*ranks, result));
        if leader.is_none_or(|leader| precedence(ranks, &result) < leader) {
            self.leader = Some((ranks, result));
        }
    }
}

/// Checks `source` at each of the rising `counts`. They share the time budget.
pub fn check(
    source: &Source,
    counts: &[u32],
    settings: &Settings,
    options: &CheckOptions,
) -> Result<(Checked, Program)> {
    let began = Instant::now();
    let time_left = || settings.budget.time.saturating_sub(began.elapsed());
    let check_one = |ranks| -> Result<_> {
        let input = source.input(&Settings { ranks: Some(ranks), ..settings.clone() })?;
        let mut checker = options.checker(input.profile, input.faults)?;
        checker.budget.time = time_left();
        Ok((checker.check(&input.program)?, input.program))
    };
    let bar = progress::bar(counts.len() as u64, "rank counts");
    let (tally, end) = (Mutex::new(Tally::default()), AtomicU32::new(u32::MAX));
    let wanted = |&ranks: &u32| {
        ranks <= end.load(Ordering::Relaxed) && (ranks == counts[0] || !time_left().is_zero())
    };
    counts.iter().copied().take_while(wanted).par_bridge().for_each(|ranks| {
        let result = check_one(ranks);
        if !result.as_ref().is_ok_and(|(report, _)| report.verdict != Verdict::Fault) {
            end.fetch_min(ranks, Ordering::Relaxed);
        }
        tally.lock().expect("no holder of this lock panics").add(ranks, result);
        bar.inc(1);
    });

    let (Tally { mut states, leader }, end) = (tally.into_inner()?, end.into_inner());
    let (mut report, program) = leader.expect("the first count is always checked").1?;
    states.retain(|&(ranks, _)| ranks <= end);
    report.states = states.iter().map(|(_, states)| states).sum();
    let due = &counts[..counts.partition_point(|&ranks| ranks <= end)];
    let (done, left) = due.split_at(states.len());
    if !left.is_empty() {
        (report.verdict, report.counts) = (Verdict::Inconclusive, None);
        report.reasons.push(format!("the time ran out before {}", describe(&runs(left))));
    }
    Ok((Checked { report, checked: runs(done) }, program))
}
