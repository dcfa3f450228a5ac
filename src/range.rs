//! Checks one scenario at every rank count of a range, on all cores, and gives one report.

use std::str::FromStr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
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

impl RankRange {
    /// Each count of `range`; without one, a single `None` for the scenario's own count.
    pub fn each(range: Option<Self>) -> Vec<Option<u32>> {
        range.map_or(vec![None], |range| (range.first..=range.last).map(Some).collect())
    }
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
    /// The least and the largest count that was checked. A fault ends a range early.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checked: Option<(u32, u32)>,
}

impl From<Report> for Checked {
    fn from(report: Report) -> Self {
        Self { report, checked: None }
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

/// Checks `source` at each count of `range`, the small ones first. They share the time budget.
pub fn check(
    source: &Source,
    range: RankRange,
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
    let bar = progress::bar((range.last - range.first + 1).into(), "rank counts");
    let (tally, end) = (Mutex::new(Tally::default()), AtomicU32::new(range.last));
    let wanted = |&ranks: &u32| {
        ranks <= end.load(Ordering::Relaxed) && (ranks == range.first || !time_left().is_zero())
    };
    (range.first..).take_while(wanted).par_bridge().for_each(|ranks| {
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
    let last = range.first + states.len() as u32 - 1;
    if last < end {
        (report.verdict, report.counts) = (Verdict::Inconclusive, None);
        report.reasons.push(format!("the time ran out before {} to {end} ranks", last + 1));
    }
    Ok((Checked { report, checked: Some((range.first, last)) }, program))
}
