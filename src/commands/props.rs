//! `rankcheck props`.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use rankcheck_model::Program;
use rankcheck_model::program::Reply;
use rankcheck_model::report::Verdict;
use rankcheck_properties::props::{Claim, Coverage, Props, Trial};
use rayon::prelude::*;
use serde::Serialize;
use strum::VariantNames;

use crate::options::{CheckOptions, SeedOptions};
use crate::range::RankRange;
use crate::render::count;
use crate::scenario::{Expectation, Listing, profile_names};
use crate::suite::{Case, Judgement, Plan, ShardOptions, SummaryOptions};
use crate::{Status, output, progress};

const MOST_CASES: u64 = 10_000_000;
const MOST_RANKS: u32 = SeedOptions::MOST_RANKS;
/// A generated program that needs more states is given up on, unless `--max-states` says otherwise.
const MOST_STATES: u64 = 1_000_000;
/// A hunt gains more from the next program than from the rest of a large search.
const MOST_STATES_IN_HUNT: u64 = 2_000;
const FIRST_LINE: &str = "// Found by `rankcheck props";

/// Check generated programs against the properties, or hunt for a library's defects
///
/// Legal programs must be clean, an illegal edit must be a fault at that edit, and neither the
/// reductions nor shrinking may lose a fault. Failures are grouped by cause, and one of each cause
/// is shrunk. With `--out` it is kept as a scenario, which `rankcheck test DIR` runs again.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  rankcheck props --cases 2000 --seed 1\n  \
    rankcheck props --hunt --profile lustre-localflock --out found")]
pub struct Args {
    /// How many programs to try
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..=MOST_CASES))]
    cases: u64,
    #[command(flatten)]
    draw: SeedOptions,
    /// Spend every case on the libraries, and add what today's are known to spoil, and I/O errors
    #[arg(long)]
    hunt: bool,
    /// Try only this property; can be repeated [default: all, in turn]
    #[arg(long, value_name = "NAME", value_parser = claim())]
    only: Vec<Claim>,
    /// The rank counts of the programs [default: 1..4]
    #[arg(long, value_name = "N|A..B")]
    ranks: Option<RankRange>,
    /// List each library function that was entered, with the branches taken from it
    #[arg(long)]
    coverage: bool,
    #[command(flatten)]
    check: CheckOptions,
    #[command(flatten)]
    shards: ShardOptions,
    #[command(flatten)]
    results: SummaryOptions,
}

fn claim() -> impl TypedValueParser<Value = Claim> {
    PossibleValuesParser::new(Claim::VARIANTS).try_map(|name| name.parse::<Claim>())
}

/// What `--json` prints.
#[derive(Serialize)]
struct Outcome {
    cases: usize,
    failures: usize,
    inconclusive: usize,
    seed: u64,
    profile: String,
    /// The most frequent first.
    causes: Vec<Cause>,
    /// For each inconclusive case, its number and the reason.
    reasons: Vec<String>,
    coverage: Coverage,
}

/// The failures that have one cause, and the first of them, shrunk.
#[derive(Serialize)]
struct Cause {
    cause: String,
    failures: usize,
    case: u64,
    property: String,
    details: String,
    ranks: u32,
    calls: usize,
    command: String,
    scenario: String,
    kept: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        self.results.ci.ensure_writable()?;
        ensure!(
            self.draw.seed.is_some() || self.shards.shard.is_none(),
            "all shards need the same `--seed`"
        );
        let seed = self.draw.seed();
        let props = self.props(seed)?;
        let (first, cases) = self.draw.case.map_or((0, self.cases), |case| (case - 1, 1));
        let command = self.command(&props);
        if self.draw.case.is_some() && !self.results.format.json {
            output::print(scenario(&props, first, &props.program(first), None))?;
        }
        let plan = Plan::new(cases as usize, (&command, first, self.check.budget.max_states));

        let covered = Mutex::new(Coverage::default());
        let summary = self.shards.run(&plan, |index, _| {
            let (case, mut coverage) = (first + index as u64, Coverage::default());
            let result = match props.run(case, &mut coverage) {
                Trial::Passed => Case::new(Judgement::Passed, "holds"),
                Trial::Inconclusive(reason) => Case::new(Judgement::Inconclusive, reason),
                Trial::Failed { cause, details } => {
                    let details = format!("{details}\n{command} --case {}", case + 1);
                    Case { details, ..Case::new(Judgement::Failed, cause) }
                }
            };
            covered.lock().expect("merging does not panic").merge(coverage);
            result.named(props.claim(case).statement(), format!("case {}", case + 1))
        })?;
        self.results.ci.write(&summary.results)?;

        let numbers = self
            .shards
            .shard
            .unwrap_or_default()
            .cases(plan.cases)
            .map(|index| first + index as u64);
        let numbered = numbers.zip(&summary.results).collect_vec();
        let judged =
            |judgement| numbered.iter().filter(move |(_, result)| result.judgement == judgement);
        let groups = judged(Judgement::Failed)
            .map(|(case, result)| (&result.message, *case))
            .into_group_map();
        let groups = groups
            .into_iter()
            .sorted_by_key(|(_, cases)| (std::cmp::Reverse(cases.len()), cases[0]))
            .collect_vec();
        let spinner = progress::spinner("shrinking");
        let causes = groups.par_iter().map(|(cause, cases)| self.cause(&props, cause, cases));
        let outcome = Outcome {
            cases: numbered.len(),
            failures: judged(Judgement::Failed).count(),
            inconclusive: judged(Judgement::Inconclusive).count(),
            seed,
            profile: props.checker.profile.to_string(),
            causes: causes.collect::<Result<_>>()?,
            reasons: judged(Judgement::Inconclusive)
                .map(|(case, result)| format!("case {}: {}", case + 1, result.message))
                .collect(),
            coverage: covered.into_inner().expect("merging does not panic"),
        };
        drop(spinner);
        self.results.format.print(&outcome, || outcome.text(self.coverage))?;
        Ok(self.shards.status(summary.status()))
    }

    fn props(&self, seed: u64) -> Result<Props> {
        let mut checker = self.check.checker(Default::default(), 0)?;
        let most = if self.hunt { MOST_STATES_IN_HUNT } else { MOST_STATES };
        checker.budget.states = self.check.budget.max_states.unwrap_or(most);
        let mut props =
            if self.hunt { Props::hunt(checker, seed) } else { Props::new(checker, seed) };
        if let Some(RankRange { first, last }) = self.ranks {
            ensure!(last <= MOST_RANKS, "a generated program has at most {MOST_RANKS} ranks");
            props.options.ranks = first..=last;
        }
        if !self.only.is_empty() {
            props.claims = self.only.clone();
        }
        Ok(props)
    }

    /// The command that makes the same cases.
    fn command(&self, props: &Props) -> String {
        let mut words = vec![format!("rankcheck props --seed {}", props.seed)];
        words.extend(self.hunt.then(|| "--hunt".into()));
        words.extend(self.ranks.map(|range| format!("--ranks {}..{}", range.first, range.last)));
        words.extend(
            profile_names(&props.checker.profile).iter().map(|name| format!("--profile {name}")),
        );
        words.extend(self.only.iter().map(|claim| format!("--only {claim}")));
        words.extend(self.check.faults.map(|faults| format!("--faults {faults}")));
        words.join(" ")
    }

    /// Shrinks the first of `cases`, and keeps it if there is a folder to keep it in.
    fn cause(&self, props: &Props, cause: &str, cases: &[u64]) -> Result<Cause> {
        let (case, property) = (cases[0] + 1, props.claim(cases[0]));
        let (program, details) = props.shrink(cases[0]).unwrap_or_default();
        let expected = match property {
            Claim::Legal | Claim::Errors => Some(Expectation::CLEAN),
            Claim::Edited => Some(Expectation::Verdict(Verdict::Fault)),
            _ => None,
        };
        let scenario = scenario(props, cases[0], &program, expected);
        let command = format!("{} --case {case}", self.command(props));
        let keep = |folder: &Path| -> Result<PathBuf> {
            // A scenario cannot hold a racy program's branches, and `test` knows only verdicts.
            let (name, text) = match expected {
                Some(_) => (
                    "rhai",
                    format!(
                        "{FIRST_LINE}{}`.\n// {cause}\n\n{scenario}",
                        &command["rankcheck props".len()..]
                    ),
                ),
                None => ("json", serde_json::to_string(&program)?),
            };
            let path = folder.join(format!("seed-{}-case-{case}.{name}", props.seed));
            output::ensure_replaceable(&path, |old| old.starts_with(FIRST_LINE) || old == text)?;
            output::write_atomically(&path, text).map(|()| path)
        };
        Ok(Cause {
            cause: cause.into(),
            failures: cases.len(),
            case,
            property: property.statement().into(),
            details,
            ranks: program.size(),
            calls: program.longest(),
            kept: self.shards.out.as_deref().map(keep).transpose()?,
            command,
            scenario,
        })
    }
}

/// `program` along the arms of a reply of 0. Those of a generated program all go on alike.
fn straight(program: &Program) -> Program {
    Program::new(program.ranks.iter().map(|text| text.along(|_| Some(Reply::default()))))
}

fn scenario(props: &Props, case: u64, program: &Program, expected: Option<Expectation>) -> String {
    let (profile, faults) = (&props.checker.profile, props.checker_for(props.claim(case)).faults);
    Listing { program: &straight(program), profile, faults, expected, finding: None }.text()
}

impl Outcome {
    fn text(&self, branches: bool) -> String {
        const REASONS: usize = 5;
        let mut lines = Vec::new();
        for cause in &self.causes {
            lines.push(format!("{} ({})", cause.cause, count(cause.failures as u64, "failure")));
            lines.push(format!("  property: {}", cause.property));
            lines.push(textwrap::indent(&cause.details, "  "));
            lines.push(format!("\n{}", textwrap::indent(&cause.scenario, "    ")));
            lines.push(format!("  again: {}", cause.command));
            lines.extend(cause.kept.as_ref().map(|path| format!("  kept: {}", path.display())));
            lines.push(String::new());
        }
        lines.extend(
            self.reasons.iter().take(REASONS).map(|reason| format!("inconclusive: {reason}")),
        );
        let Coverage { calls, branches: functions } = &self.coverage;
        let missed = self.coverage.missed_calls().collect_vec();
        if branches {
            lines.extend(
                functions
                    .iter()
                    .map(|(function, steps)| format!("{function}: {}", steps.iter().format(", "))),
            );
            lines.extend(
                (!missed.is_empty())
                    .then(|| format!("calls not made: {}", missed.iter().format(", "))),
            );
        }
        lines.push(
            format!(
                "{}, {} of {}, {} inconclusive (seed {})",
                count(self.cases as u64, "case"),
                count(self.failures as u64, "failure"),
                count(self.causes.len() as u64, "cause"),
                self.inconclusive,
                self.seed,
            )
            .replace(" of 0 causes", ""),
        );
        lines.push(format!("  profile: {}", self.profile));
        lines.push(format!(
            "  covered: {} of {} calls; {} branches of {} library functions",
            calls.len(),
            calls.len() + missed.len(),
            self.coverage.branch_count(),
            functions.len(),
        ));
        lines.join("\n")
    }
}
