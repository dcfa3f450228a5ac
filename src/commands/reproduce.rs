//! `rankcheck reproduce`.

use std::cell::Cell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rankcheck_model::Program;
use rankcheck_model::program::End;
use rankcheck_model::report::{Counterexample, Kind, Outcome, Verdict};
use rankcheck_properties::Checker;
use rankcheck_properties::shrink::{self, Shrinker, Shrunk};
use rankcheck_real_runner::Stack;
use serde::Serialize;

use crate::options::{self, CheckOptions, FormatOptions, ScenarioOptions};
use crate::render::{self, count, tame};
use crate::replay::SiteOptions;
use crate::reproducer::{
    self, C_FILE, Observed, REPORT_FILE, Reduction, Reproducer, SCENARIO_FILE,
};
use crate::{Status, input, progress};

const STACK_HINT: &str = "add `--stack NAME` to run it on real libraries, and shrink a failure that the model does not predict";

/// Shrink a fault, and write it as a C program, a scenario and a report
///
/// Ranks, calls, objects, options and bytes are removed while the fault and its symptom remain.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  rankcheck run --out job -- mpiexec -n 64 ./app\n  rankcheck reproduce job --out bug"
)]
pub struct Args {
    /// A scenario, a stored program or counterexample, or the folder of an earlier `--out`
    file: PathBuf,
    /// The folder for repro.c, repro.rhai, report.md and counterexample.json
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Keep the names of files and objects, in place of plain ones such as `data`
    #[arg(long)]
    keep_names: bool,
    /// Stop shrinking after this long, and write the smallest so far
    #[arg(long, value_name = "TIME", default_value = "10min", value_parser = options::duration)]
    shrink_time: Duration,
    /// Ask this stack of `rankcheck stacks` too: keep only what it confirms, or shrink a failure of
    /// its own that the model does not predict
    #[arg(long, value_name = "NAME")]
    stack: Option<String>,
    #[command(flatten)]
    site: SiteOptions,
    #[command(flatten)]
    scenario: ScenarioOptions,
    #[command(flatten)]
    check: CheckOptions,
    #[command(flatten)]
    format: FormatOptions,
}

/// What `--json` prints.
#[derive(Serialize)]
struct Written {
    #[serde(flatten)]
    size: Size,
    original: Size,
    kind: Kind,
    outcome: Option<Outcome>,
    /// Whether no single removal keeps the fault.
    minimal: bool,
    /// How many smaller programs were tried.
    tried: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    observed: Option<Observed>,
    out: PathBuf,
}

#[derive(Clone, Copy, Serialize)]
struct Size {
    ranks: u32,
    /// Of the longest rank.
    calls: usize,
    all_calls: usize,
}

impl Size {
    fn of(program: &Program) -> Self {
        let all_calls = program.ranks.iter().map(|text| text.steps.len()).sum();
        Self { ranks: program.size(), calls: program.longest(), all_calls }
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "{} of at most {}",
            count(self.ranks.into(), "rank"),
            count(self.calls as u64, "call")
        )
    }
}

impl Args {
    pub fn run(self) -> Result<Status> {
        reproducer::ensure_writable(&self.out)?;
        let input = input::load(&self.file, &self.scenario)?;
        let mut checker = self.check.checker(input.profile, input.faults)?;
        let mut report = progress::check(checker.clone(), &input.program)?;
        let stack = self.stack.as_deref().map(|name| Stack::find(Some(name))).transpose()?;
        let runner = stack.map(|stack| self.site.runner(stack)).transpose()?;
        if let Some(runner) = runner.as_ref().filter(|_| report.counterexample.is_none()) {
            // The model may well know what the stack's own libraries do with it.
            checker.profile = runner.setting(&checker.profile)?.profile;
            report = progress::check(checker.clone(), &input.program)?;
        }
        let found =
            report.counterexample.as_ref().map(|found| completed(&checker, found)).transpose()?;
        let is_cut = input.program.ranks.iter().any(|text| matches!(text.end, End::Unknown(_)));
        let original = match &found {
            Some(found) => Size::of(&found.program),
            None if is_cut => Size::of(&shrink::completed(&input.program)),
            None => Size::of(&input.program),
        };
        let shrunk = self.shrinking(|shrinker| {
            let reduction = Reduction { shrinker, checker: &checker, keep_names: self.keep_names };
            match (&runner, &found) {
                (Some(runner), _) => reduction.on_stack(runner, &input.program, found.as_ref()),
                (None, Some(found)) => reduction.in_model(found, |_| true).map(Some),
                (None, None) => Ok(None),
            }
        })?;
        let Some(Shrunk { smallest: reproducer, tried, minimal }) = shrunk else {
            let rest = match runner {
                Some(runner) => format!("it passes on {}", runner.stack()),
                None => STACK_HINT.into(),
            };
            ensure!(
                report.verdict != Verdict::Clean,
                "there is nothing to reproduce: {} is clean under {}; {rest}",
                self.file.display(),
                checker.profile
            );
            report.notes.insert(0, rest);
            self.format.print(&report, || render::report(&report))?;
            return Ok(Status::Inconclusive);
        };
        let is_input = |path: PathBuf| {
            path.canonicalize()
                .is_ok_and(|path| self.file.canonicalize().is_ok_and(|file| file == path))
        };
        reproducer.save(
            &self.out,
            is_input(self.out.clone()) || is_input(self.out.join("counterexample.json")),
        )?;

        let finding = reproducer.finding();
        let written = Written {
            size: Size::of(&reproducer.counterexample.program),
            original,
            kind: finding.kind,
            outcome: finding.symptom.as_ref().map(|symptom| symptom.outcome),
            minimal,
            tried,
            observed: reproducer.observed.clone(),
            out: self.out.clone(),
        };
        self.format.print(&written, || written.text(&reproducer))?;
        let unconfirmed = reproducer.observed.is_some_and(|observed| !observed.confirmed);
        Ok(if unconfirmed { Status::Inconclusive } else { Status::Clean })
    }

    /// Gives `work` a shrinker that shows its progress: in place on a terminal, else a line a second.
    fn shrinking<T>(&self, work: impl FnOnce(&Shrinker) -> T) -> T {
        let (spinner, shown) = (progress::spinner("shrinking"), Cell::new(None::<Instant>));
        let show = |program: &Program| {
            let message = format!("shrinking: {}", Size::of(program));
            if spinner.is_hidden() && shown.get().is_none_or(|last| last.elapsed().as_secs() >= 1) {
                shown.set(Some(Instant::now()));
                anstream::eprintln!("{message}");
            }
            spinner.set_message(message);
        };
        work(&Shrinker { time: self.shrink_time, progress: &show })
    }
}

/// `found`, with every rank that is cut off ended by the closes that it owes.
fn completed(checker: &Checker, found: &Counterexample) -> Result<Counterexample> {
    if found.program.ranks.iter().all(|text| matches!(text.end, End::Finish)) {
        return Ok(found.clone());
    }
    let report = progress::check(checker.clone(), &shrink::completed(&found.program))?;
    report
        .counterexample
        .context("the fault is gone once the ranks that are cut off close their files")
}

impl Written {
    fn text(&self, reproducer: &Reproducer) -> String {
        let (finding, folder) = (reproducer.finding(), self.out.display());
        let body = reproducer.scenario.split_once("\n\n").map_or("", |(_, body)| body);
        let mut lines = vec![format!("{}: {}\n", finding.kind, tame(&finding.title))];
        lines.extend((body.lines().count() <= 60).then(|| textwrap::indent(body, "    ")));
        let until = if self.minimal { "" } else { "; time ran out, so it may shrink further" };
        let (from, to) = (self.original, self.size);
        let change = if (to.ranks, to.calls) < (from.ranks, from.calls) {
            format!("shrunk from {from} to {to}")
        } else {
            format!("no shorter than the input: {to}")
        };
        lines.push(format!("{change} ({} tried{until})", count(self.tried, "program")));
        lines.extend(self.observed.as_ref().map(|Observed { stack, outcome, confirmed }| {
            format!(
                "{} on {stack}: {outcome}",
                if *confirmed { "confirmed" } else { "not confirmed" }
            )
        }));
        lines.push(format!("wrote {folder}: {C_FILE}, {SCENARIO_FILE}, {REPORT_FILE}"));
        lines.join("\n")
    }
}
