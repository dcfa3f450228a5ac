//! Puts the model's prediction for a stack beside a real run on it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use rankcheck_model::program::End;
use rankcheck_model::report::{Counterexample, Kind, Outcome, Report, Symptom, Verdict};
use rankcheck_properties::{Checker, shrink};
use rankcheck_real_runner::stack::{self, Launcher};
use rankcheck_real_runner::{Replay, Runner, Site, Stack, rank_program};

use crate::input::Input;
use crate::options::duration;
use crate::{Status, progress};

/// `--stack`, for a command that takes several.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct StackOptions {
    /// A stack of `rankcheck stacks`, or `all`; can be repeated [default: what is on the PATH]
    #[arg(long = "stack", value_name = "NAME")]
    stacks: Vec<String>,
}

impl StackOptions {
    /// The stacks that are named.
    pub fn find(&self) -> Result<Vec<Stack>> {
        let named =
            |name: &String| if name == "all" { stack::names() } else { Ok(vec![name.clone()]) };
        let mut names: Vec<_> = self.stacks.iter().map(named).flatten_ok().try_collect()?;
        names.extend(names.is_empty().then(|| Stack::DEFAULT.to_owned()));
        names.iter().unique().map(|name| Stack::find(Some(name))).collect()
    }
}

/// Where and how real jobs run.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct SiteOptions {
    /// Work in a new folder in this one; repeat it for the same folder through another mount
    /// [default: the temporary folder, or with `--launcher` the working folder]
    #[arg(long = "dir", value_name = "DIR")]
    pub dirs: Vec<PathBuf>,
    /// Start ranks with this command, as in `srun -N 2`; `-n RANKS` is added unless it holds
    /// `{ranks}` [default: the stack's mpiexec, on this machine]
    #[arg(long, value_name = "COMMAND")]
    pub launcher: Option<Launcher>,
    /// Call it a hang when no rank has made progress for this long [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub patience: Option<Duration>,
    /// Give up on a job that neither ends nor hangs within this time [default: 10min]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub max_run_time: Option<Duration>,
    /// Keep the job's folder, with its files and each rank's log
    #[arg(long)]
    pub keep: bool,
    /// Leave the schedule to the libraries, to see whether a fault shows by itself
    #[arg(long)]
    pub unsteered: bool,
}

impl SiteOptions {
    /// The folders of `--dir`, or else the working one.
    pub fn dirs_or_here(&self) -> Vec<PathBuf> {
        if self.dirs.is_empty() { vec![".".into()] } else { self.dirs.clone() }
    }

    /// A runner for `stack`. The first one for a stack builds the rank program.
    pub fn runner(&self, stack: Stack) -> Result<Runner> {
        let mut site = Site::default();
        site.folders = self.dirs.clone();
        site.launcher = self.launcher.clone().unwrap_or_default();
        site.patience = self.patience.unwrap_or(site.patience);
        site.max_time = self.max_run_time.unwrap_or(site.max_time);
        (site.keep, site.steers) = (self.keep, !self.unsteered);
        if !rank_program::path(&stack)?.exists() {
            anstream::eprintln!("Building the rank program for {stack}; this is done once.");
        }
        let _spinner = progress::spinner("preparing the rank program");
        Runner::new(stack, site)
    }
}

fn prediction(report: &Report) -> Option<Symptom> {
    let (groups, waits_for, cycle) = Default::default();
    let passes =
        Symptom { outcome: Outcome::Pass, summary: "no fault".into(), groups, waits_for, cycle };
    match report.verdict {
        Verdict::Clean => Some(passes),
        _ => report.findings.first()?.symptom.clone(),
    }
}

/// Replays `input`, whose own fault is `known`, if it has one under the profile of `checker`.
///
/// The program is checked again for the libraries and the file system that are really there. If
/// that finds no fault, the known one is still looked for.
pub fn replay(
    runner: &Runner,
    input: &Input,
    checker: &Checker,
    known: Option<&Counterexample>,
) -> Result<Replay> {
    let setting = runner.setting(&checker.profile)?;
    let mut here = checker.clone();
    here.profile = setting.profile;
    let report = progress::check(here, &input.program)?;

    // A stored counterexample is the fault that was asked for, whatever else its program has.
    let stored = input.counterexample.as_ref().filter(|stored| stored.profile == report.profile);
    let local = report.counterexample.as_ref().filter(|found| {
        input.counterexample.as_ref().is_none_or(|stored| kind(stored) == kind(found))
    });
    let _spinner = progress::spinner("running the job");
    let mut replay = match stored.or(local).or(known) {
        Some(found) => {
            runner.replay(&Counterexample { profile: checker.profile.clone(), ..found.clone() })?
        }
        None => runner.replay_program(&input.program, &checker.profile)?,
    };
    if stored.or(local).is_none() {
        (replay.predicted, replay.expected) =
            (prediction(&report), report.counterexample.is_some());
        replay.notes.extend(
            report.reasons.iter().map(|reason| format!("the check is not complete: {reason}")),
        );
        if let Some(known) = known.filter(|_| report.verdict == Verdict::Clean) {
            replay
                .notes
                .push(format!("the model has the fault on {}, but not here", known.profile));
        }
    }
    Ok(replay)
}

/// `input`, with the ranks that a recording cut off ended by the closes that they owe. That is what
/// really runs, so it is what must be predicted.
pub fn completed(input: Input) -> Input {
    let ends = || input.program.ranks.iter().map(|text| &text.end);
    if !ends().any(|end| matches!(end, End::Unknown(_)))
        || ends().any(|end| matches!(end, End::Branch(_)))
    {
        return input;
    }
    let program = shrink::completed(&input.program);
    let Some(stored) = &input.counterexample else { return Input { program, ..input } };
    // A deadlock lies in the calls that are known. Other faults often do their harm in the closes.
    let again = Checker::of(stored).check(&program).ok().and_then(|report| report.counterexample);
    match again.filter(|found| kind(found) == kind(stored) && kind(found) != Some(Kind::Deadlock)) {
        Some(found) => Input { program, counterexample: Some(found), ..input },
        None => input,
    }
}

fn kind(found: &Counterexample) -> Option<Kind> {
    found.findings.first().map(|finding| finding.kind)
}

/// The fault of `input` under its own profile.
pub fn known_fault(input: &Input, checker: &Checker) -> Result<Option<Counterexample>> {
    match &input.counterexample {
        Some(stored) => Ok(Some(stored.clone())),
        None => Ok(progress::check(checker.clone(), &input.program)?.counterexample),
    }
}

/// A fault if any was confirmed; clean if programs with no known fault passed everywhere.
pub fn status(replays: &[Replay]) -> Status {
    if replays.iter().any(|replay| replay.confirmed) {
        Status::Fault
    } else if replays.iter().all(|replay| replay.kind.is_none() && replay.outcome == Outcome::Pass)
    {
        Status::Clean
    } else {
        Status::Inconclusive
    }
}
