//! Two protocols, side by side, over a set of workloads and rank counts.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use rankcheck_model::profile::{Defect, ProfileError};
use rankcheck_model::protocols::Protocols;
use rankcheck_model::report::{Counts, Report, Verdict};
use rankcheck_model::{Budget, Profile, Program};
use rayon::prelude::*;
use serde::Serialize;

use crate::{Checker, Property};

/// Why a workload has no program, or a candidate no profile.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// A program for any rank count, such as a scenario.
pub trait Workload: Sync {
    /// What a comparison calls it.
    fn name(&self) -> String;

    /// Its program at `ranks` or at its own count, and a checker with its profile and fault budget.
    fn prepare(&self, ranks: Option<u32>) -> Result<(Program, Checker), Error>;
}

/// One side of a comparison. The default is the libraries as each workload names them.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Candidate {
    /// Profiles, variants and settings, applied after each workload's own.
    pub profile: Vec<String>,
    /// The replaceable steps.
    pub protocols: Protocols,
    /// What must hold beside the built-in properties.
    pub properties: Vec<Arc<dyn Property>>,
    /// When to give up on one search.
    pub budget: Budget,
}

impl Candidate {
    /// The built-in steps under these profiles, variants and settings.
    pub fn named(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { profile: names.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// A variant brings the settings that it needs, such as a driver. So that it alone differs,
    /// this side takes the settings of `rival`'s variants too, and has their fixes.
    fn profile(&self, mut base: Profile, rival: &Self) -> Result<Profile, ProfileError> {
        for variant in rival.profile.iter().filter_map(|name| name.parse::<Defect>().ok()) {
            base.apply(variant.name())?;
            base.variants.remove(&variant);
            base.mended.insert(variant);
        }
        self.profile.iter().try_for_each(|name| base.apply(name))?;
        Ok(base)
    }

    fn check(&self, program: &Program, base: &Checker, rival: &Self) -> Result<Report, Error> {
        let mut checker = base.clone();
        checker.profile = self.profile(checker.profile, rival)?;
        (checker.protocols, checker.budget) = (self.protocols.clone(), self.budget);
        checker.properties.extend(self.properties.iter().cloned());
        Ok(checker.check(program)?)
    }
}

/// What the second candidate does to one case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumIter)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Change {
    /// It was clean, and has a fault.
    Broke,
    /// It had a fault, and is clean.
    Mended,
    /// It has a fault of another kind, or in another call.
    Changed,
    /// One of the searches is not complete.
    Undecided,
    /// It is still clean, or still has its fault.
    Unchanged,
}

impl Change {
    fn between(before: &Report, after: &Report) -> Self {
        let cause = |report: &Report| {
            let first = &report.findings[0];
            (first.kind, first.sites.first().map(|site| (site.call.clone(), site.line)))
        };
        match (before.verdict, after.verdict) {
            (Verdict::Inconclusive, _) | (_, Verdict::Inconclusive) => Self::Undecided,
            (Verdict::Clean, Verdict::Fault) => Self::Broke,
            (Verdict::Fault, Verdict::Clean) => Self::Mended,
            (Verdict::Fault, Verdict::Fault) if cause(before) != cause(after) => Self::Changed,
            _ => Self::Unchanged,
        }
    }
}

/// One workload at one rank count, under both candidates.
#[derive(Clone, Debug, Serialize)]
pub struct Case {
    /// The workload's name.
    pub name: String,
    /// The rank count.
    pub ranks: u32,
    /// How the reports differ.
    pub change: Change,
    /// The first candidate's report.
    pub before: Report,
    /// The second candidate's report.
    pub after: Report,
}

/// The result of [`compare`]. It prints as a table.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// By workload, then by rank count.
    pub cases: Vec<Case>,
}

/// Checks each workload at each of `ranks` under both candidates, on all cores. With no rank
/// count, each workload has its own.
pub fn compare(
    before: &Candidate,
    after: &Candidate,
    workloads: &[impl Workload],
    ranks: impl IntoIterator<Item = u32>,
) -> Result<Comparison, Error> {
    let ranks = ranks.into_iter().map(Some).pad_using(1, |_| None).collect_vec();
    let wanted = workloads.iter().cartesian_product(ranks).collect_vec();
    let cases = wanted.into_par_iter().map(|(workload, ranks)| {
        let (program, base) = workload.prepare(ranks)?;
        let (before, after) =
            (before.check(&program, &base, after)?, after.check(&program, &base, before)?);
        let change = Change::between(&before, &after);
        Ok(Case { name: workload.name(), ranks: program.size(), change, before, after })
    });
    Ok(Comparison { cases: cases.collect::<Result<_, Error>>()? })
}

impl Comparison {
    /// The cases that came out as `change`.
    pub fn with(&self, change: Change) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(move |case| case.change == change)
    }
}

type Count = fn(Counts) -> u64;

const COUNTS: [(&str, Count); 5] = [
    ("messages", |counts| counts.messages),
    ("collectives", |counts| counts.collectives),
    ("rounds", |counts| counts.rounds),
    ("locks", |counts| counts.locks),
    ("writes", |counts| counts.writes),
];

impl Case {
    fn row(&self) -> Vec<String> {
        let both = |cell: &dyn Fn(&Report) -> String| {
            [cell(&self.before), cell(&self.after)].into_iter().dedup().join(" -> ")
        };
        let result = both(&|report| match report.findings.first() {
            Some(finding) => finding.kind.to_string(),
            None => report.verdict.to_string(),
        });
        let counts = COUNTS.map(|(_, count)| {
            both(&|report| report.counts.map_or("?".into(), |counts| count(counts).to_string()))
        });
        [self.name.clone(), self.ranks.to_string(), result].into_iter().chain(counts).collect()
    }

    /// The fault that came or went, or why nothing is decided.
    fn explanation(&self) -> Option<String> {
        let finding = match self.change {
            Change::Broke | Change::Changed => &self.after.findings[0],
            Change::Mended => &self.before.findings[0],
            Change::Undecided => {
                return self.after.reasons.first().or(self.before.reasons.first()).cloned();
            }
            Change::Unchanged => return None,
        };
        let line = finding.sites.first().and_then(|site| site.line);
        Some(line.map(|line| format!("line {line}: ")).unwrap_or_default() + &finding.title)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let head = ["workload", "ranks", "result"].into_iter().chain(COUNTS.map(|count| count.0));
        let mut rows = vec![head.map(String::from).collect_vec()];
        rows.extend(self.cases.iter().map(Case::row));
        let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
        let widths = (0..rows[0].len()).filter_map(width).collect_vec();
        for row in &rows {
            let mut cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}"));
            writeln!(f, "{}", cells.join("  ").trim_end())?;
        }
        writeln!(f)?;
        // The least rank count stands for those after it.
        for case in self.cases.iter().dedup_by(|a, b| (&a.name, a.change) == (&b.name, b.change)) {
            if let Some(why) = case.explanation() {
                writeln!(f, "{} at {} ranks: {}, {why}", case.change, case.ranks, case.name)?;
            }
        }
        let tally = <Change as strum::IntoEnumIterator>::iter()
            .map(|change| format!("{} {change}", self.with(change).count()));
        write!(f, "{}", tally.format(", "))
    }
}
