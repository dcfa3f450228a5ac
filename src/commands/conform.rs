//! `rankcheck conform`.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rankcheck_model::Program;
use rankcheck_real_runner::Stack;
use rankcheck_real_runner::conform::{Agreed, Disagreement, Tally};
use serde::Serialize;

use crate::conform::{Conformance, Trial};
use crate::options::{FormatOptions, ProfileOptions, ScenarioOptions, SeedOptions, duration};
use crate::render::count;
use crate::replay::SiteOptions;
use crate::scenario::Listing;
use crate::{Status, input, output, progress};

const MOST_CASES: u64 = 1_000_000;
const MOST_RANKS: u32 = SeedOptions::MOST_RANKS;
/// How many programs are run before their logs are read.
const BATCH: usize = 500;
const FIRST_LINE: &str = "// Found by `rankcheck conform`";

/// Compare the model with a real stack, on generated programs
///
/// Each program runs under the recorder. What HDF5 and MPI-IO do beneath each call, how the run
/// ends and what its files hold must all be as the model predicts. Disagreements are grouped by
/// cause, and one of each cause is shrunk and kept as a scenario.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  rankcheck conform --cases 200 --seed 1\n  \
    rankcheck conform --dir /scratch/me --launcher 'srun -N 2' --profile ranks_per_node=2")]
pub struct Args {
    /// Compare this scenario or program, in place of generated ones
    #[arg(conflicts_with_all = ["cases", "seed"])]
    file: Option<PathBuf>,
    /// How many programs to try
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u64).range(1..=MOST_CASES))]
    cases: u64,
    #[command(flatten)]
    draw: SeedOptions,
    /// A stack of `rankcheck stacks` [default: what is on the PATH]
    #[arg(long, value_name = "NAME")]
    stack: Option<String>,
    #[command(flatten)]
    profile: ProfileOptions,
    #[command(flatten)]
    scenario: ScenarioOptions,
    #[command(flatten)]
    site: SiteOptions,
    /// Spend up to this long on shrinking, over all disagreements
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = duration)]
    shrink_time: Duration,
    /// Keep disagreements in this folder, which is made only if there is one
    #[arg(long, value_name = "DIR", default_value = "rankcheck-conform")]
    out: PathBuf,
    #[command(flatten)]
    format: FormatOptions,
}

/// What `--json` prints.
#[derive(Serialize)]
struct Outcome {
    cases: usize,
    disagreements: usize,
    inconclusive: usize,
    seed: Option<u64>,
    stack: String,
    filesystem: String,
    profile: String,
    agreed: Tally,
    /// The most frequent first.
    causes: Vec<Cause>,
    /// What the site lacks, and why cases are inconclusive.
    notes: Vec<String>,
}

/// The cases that disagree for one cause, and the shortest of them, shrunk.
#[derive(Serialize)]
struct Cause {
    #[serde(flatten)]
    disagreement: Disagreement,
    cases: Vec<u64>,
    kept: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        ensure!(self.file.is_some() || self.scenario.set.is_empty(), "`--set` needs a scenario");
        ensure!(self.out.is_dir() || !self.out.exists(), "{} is not a folder", self.out.display());
        let given = self.file.as_ref().map(|file| input::load(file, &self.scenario)).transpose()?;
        let stack = Stack::find(self.stack.as_deref())?;
        let base = given.as_ref().map(|input| input.profile.clone()).unwrap_or_default();
        let (wanted, name) = (self.profile.apply(stack.adapt(&base))?, stack.to_string());
        let counts = self.scenario.ranks.counts();
        ensure!(counts.is_sorted_by(|a, b| a + 1 == *b), "`--ranks` takes N or A..B here");
        let ranks = counts.first().zip(counts.last()).map(|(&first, &last)| first..=last);
        ensure!(
            given.is_some() || ranks.iter().all(|ranks| *ranks.end() <= MOST_RANKS),
            "a generated program has at most {MOST_RANKS} ranks"
        );
        let mut conformance = Conformance::new(self.site.runner(stack)?, &wanted)?;
        conformance.options.ranks = ranks.unwrap_or(conformance.options.ranks);

        let seed = self.draw.seed();
        let program = |case| match &given {
            Some(input) => input.program.clone(),
            None => conformance.program(seed, case),
        };
        let only = self.draw.case.or(given.as_ref().map(|_| 1));
        let cases = only.map_or(1..=self.cases, |case| case..=case).collect_vec();
        let (mut agreed, mut found, mut notes) = (Tally::default(), Vec::new(), Vec::new());
        let bar = progress::bar(cases.len() as u64, "programs");
        for batch in cases.chunks(BATCH) {
            let programs = batch.iter().map(|&case| program(case)).collect_vec();
            for (&case, trial) in batch.iter().zip(conformance.run(&programs, &mut agreed)?) {
                match trial {
                    Trial::Agrees => {}
                    Trial::Disagrees(disagreement) => found.push((case, disagreement)),
                    Trial::Inconclusive(reason) => {
                        notes.push(format!("case {case} is not compared: {reason}"))
                    }
                }
            }
            bar.inc(batch.len() as u64);
        }
        drop(bar);

        let (disagreements, seed) = (found.len(), given.is_none().then_some(seed));
        let groups = found.into_iter().into_group_map_by(|(_, found)| found.cause.clone());
        let time = self.shrink_time / groups.len().max(1) as u32;
        let groups = groups.into_values().sorted_by_key(|group| (Reverse(group.len()), group[0].0));
        let causes = groups.map(|group| {
            let _spinner = progress::spinner("shrinking");
            let cases = group.iter().map(|(case, _)| *case).collect();
            let shortest = group.into_iter().min_by_key(|(case, _)| program(*case).longest());
            let (case, found) = shortest.expect("a group has a member");
            let (smallest, disagreement) = conformance.shrink(&program(case), found, time)?;
            let name = seed.map_or("shrunk".into(), |seed| format!("seed-{seed}-case-{case}"));
            let kept = self.keep(&name, &conformance, &smallest, &disagreement)?;
            Ok(Cause { disagreement, cases, kept })
        });
        let outcome = Outcome {
            cases: cases.len(),
            disagreements,
            inconclusive: notes.len(),
            seed,
            stack: name,
            filesystem: conformance.setting.filesystem.clone(),
            profile: conformance.checker.profile.to_string(),
            agreed,
            causes: causes.collect::<Result<_>>()?,
            notes: [&conformance.setting.notes[..], &notes].concat(),
        };
        self.format.print(&outcome, || outcome.text())?;
        Ok(match outcome {
            Outcome { disagreements: 1.., .. } => Status::Fault,
            Outcome { inconclusive: 1.., .. } => Status::Inconclusive,
            _ => Status::Clean,
        })
    }

    fn keep(
        &self,
        name: &str,
        conformance: &Conformance,
        program: &Program,
        found: &Disagreement,
    ) -> Result<PathBuf> {
        let profile = &conformance.checker.profile;
        let listing = Listing { program, profile, faults: 0, expected: None, finding: None };
        let comment = textwrap::indent(&describe(found), "// ");
        let path = self.out.join(format!("{name}.rhai"));
        output::ensure_replaceable(&path, |old| old.starts_with(FIRST_LINE))?;
        output::write_atomically(&path, format!("{FIRST_LINE}:\n{comment}\n\n{}", listing.text()))?;
        Ok(path)
    }
}

fn describe(Disagreement { cause, place, model, real }: &Disagreement) -> String {
    format!("{cause}\n  at:    {place}\n  model: {model}\n  real:  {real}")
}

fn share(what: &str, Agreed { compared, exact }: Agreed) -> Option<String> {
    let percent = (100 * exact).checked_div(compared)?;
    Some(format!("  {what}: {compared} agree, {exact} of them ({percent}%) with no free choice"))
}

impl Outcome {
    fn text(&self) -> String {
        const LISTED: usize = 8;
        let mut lines = Vec::new();
        for Cause { disagreement, cases, kept } in &self.causes {
            let more = if cases.len() > LISTED { ", ..." } else { "" };
            lines.push(format!("disagreement: {}", describe(disagreement)));
            lines.push(format!("  cases: {}{more}", cases.iter().take(LISTED).join(", ")));
            lines.push(format!("  kept:  {}\n", kept.display()));
        }
        lines.extend(self.notes.iter().take(LISTED).map(|note| format!("note: {note}")));
        let seed = self.seed.map(|seed| format!(" (seed {seed})")).unwrap_or_default();
        let (cases, found) =
            (count(self.cases as u64, "case"), count(self.disagreements as u64, "disagreement"));
        lines.push(format!("{cases}, {found}, {} inconclusive{seed}", self.inconclusive));
        lines.push(format!("  stack: {}, on {}", self.stack, self.filesystem));
        lines.push(format!("  model: {}", self.profile));
        let Tally { hdf5_calls, mpiio_calls, clean_outcomes, faulty_outcomes, .. } = self.agreed;
        lines.extend(share("HDF5 calls", hdf5_calls));
        lines.extend(share("MPI-IO calls", mpiio_calls));
        lines.extend(share("ends of clean programs", clean_outcomes));
        lines.extend(share("ends of faulty programs", faulty_outcomes));
        lines.join("\n")
    }
}
