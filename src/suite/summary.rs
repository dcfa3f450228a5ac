//! The results of many cases, counted and printed.

use std::fmt;

use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use serde::Serialize;

use super::{Case, Judgement, Shard};
use crate::Status;
use crate::render::{count, tame};

/// How many cases are listed, and how many of them in full.
const LISTED: usize = 100;
const DETAILED: usize = 3;

/// The results of many cases.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// How many cases there are.
    pub cases: usize,
    /// How many are as expected.
    pub passed: usize,
    /// How many are not.
    pub failed: usize,
    /// How many could not be checked.
    pub errors: usize,
    /// How many searches were not complete.
    pub inconclusive: usize,
    /// How many have no result.
    pub missing: usize,
    /// The shard, if these are only its cases.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// The results, in the plan's order. One more stands for all that are missing.
    pub results: Vec<Case>,
}

impl Summary {
    pub(super) fn new(mut results: Vec<Case>, missing: usize, shard: Option<Shard>) -> Self {
        let judged = |judgement| results.iter().filter(|case| case.judgement == judgement).count();
        let [passed, inconclusive, errors, failed] =
            [Judgement::Passed, Judgement::Inconclusive, Judgement::Error, Judgement::Failed]
                .map(judged);
        let cases = results.len() + missing;
        if missing > 0 {
            let message = format!(
                "no result for {missing} of {cases} cases: a shard is missing or was cut off"
            );
            results.push(Case::new(Judgement::Inconclusive, message).named("", "all shards"));
        }
        Self { cases, passed, failed, errors, inconclusive, missing, shard, results }
    }

    fn worst(&self) -> Judgement {
        self.results.iter().map(|case| case.judgement).max().unwrap_or(Judgement::Passed)
    }

    /// The status of the worst case.
    pub fn status(&self) -> Status {
        match self.worst() {
            Judgement::Passed => Status::Clean,
            Judgement::Inconclusive => Status::Inconclusive,
            Judgement::Error => Status::BadInput,
            Judgement::Failed => Status::Fault,
        }
    }
}

fn style(judgement: Judgement) -> Style {
    let colour = match judgement {
        Judgement::Passed => AnsiColor::Green,
        Judgement::Inconclusive => AnsiColor::Yellow,
        Judgement::Error | Judgement::Failed => AnsiColor::Red,
    };
    colour.on_default().bold()
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let troubled = self.results.iter().filter(|case| case.judgement != Judgement::Passed);
        let troubled = troubled.sorted_by_key(|case| std::cmp::Reverse(case.judgement));
        let troubled: Vec<_> = troubled.collect();
        for case in troubled.iter().filter(|case| !case.details.is_empty()).take(DETAILED) {
            writeln!(f, "---- {} ----\n{}\n", tame(&case.name()), case.details)?;
        }
        let listed = if self.cases <= LISTED { self.results.iter().collect() } else { troubled };
        for case in listed.iter().take(LISTED) {
            let (style, word) = (style(case.judgement), case.judgement);
            writeln!(
                f,
                "{style}{word:>12}{style:#} {}: {}",
                tame(&case.name()),
                tame(&case.message)
            )?;
        }
        if listed.len() > LISTED {
            writeln!(f, "{:>12} `--json` lists {} more", "...", listed.len() - LISTED)?;
        }
        let counts = [
            (self.passed, "passed"),
            (self.failed, "failed"),
            (self.errors, "could not be checked"),
            (self.inconclusive, "inconclusive"),
            (self.missing, "missing"),
        ];
        let counts = counts.iter().filter(|(number, word)| *number > 0 || *word == "passed");
        let counts =
            counts.format_with(", ", |(number, word), f| f(&format_args!("{number} {word}")));
        let shard = self.shard.map(|shard| format!(" in shard {shard}")).unwrap_or_default();
        let (style, cases) = (style(self.worst()), count(self.cases as u64, "case"));
        write!(f, "{style}{cases}{shard}{style:#}: {counts}")
    }
}
