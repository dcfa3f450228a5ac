//! Draws programs, runs them on a stack, and holds the model to what the libraries did.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use rankcheck_model::profile::{FileSystem, Locks};
use rankcheck_model::program::{End, Text};
use rankcheck_model::{Profile, Program, RankSet};
use rankcheck_properties::Checker;
use rankcheck_properties::generate::{self, Options};
use rankcheck_properties::shrink::Shrinker;
use rankcheck_real_runner::Runner;
use rankcheck_real_runner::conform::{Disagreement, Prediction, Tally};
use rankcheck_real_runner::runner::{Setting, Witness};
use rayon::prelude::*;

/// One case in this many has an illegal edit. Such a run needs a launch of its own, and may hang.
const EDITED: u64 = 20;
/// A program that needs more states is not compared.
const MOST_STATES: u64 = 200_000;

/// A model beside a real stack.
pub struct Conformance {
    /// The model.
    pub checker: Checker,
    /// What programs are drawn.
    pub options: Options,
    /// The real conditions.
    pub setting: Setting,
    witness: Witness,
}

/// What became of one program.
#[derive(Debug)]
pub enum Trial {
    /// The stack did what the model allows.
    Agrees,
    /// It did not.
    Disagrees(Disagreement),
    /// The model's search is not complete, for this reason.
    Inconclusive(String),
}

fn predict(checker: &Checker, program: &Program) -> Result<Prediction> {
    Ok(Prediction::new(checker.search(program)?, checker.judge()))
}

impl Conformance {
    /// The libraries of `wanted` are modelled, whatever the stack has. Its file system is set up as
    /// nearly as the site allows, and is modelled as it then is.
    pub fn new(runner: Runner, wanted: &Profile) -> Result<Self> {
        let mut wanted = wanted.clone();
        // Libraries go by the real host names. Only injected locks can pretend that there are more nodes.
        if runner.is_one_node() && wanted.locks != Locks::NodeLocal {
            wanted.ranks_per_node = 0;
        }
        let setting = runner.setting(&wanted)?;
        let mut checker = Checker::new(wanted.on(&setting.profile));
        checker.budget.states = MOST_STATES;
        let mut options = Options { profile: setting.profile.clone(), ..Options::default() };
        if setting.stands_in() {
            options.profile.filesystem = FileSystem::Local;
        }
        Ok(Self { checker, options, setting, witness: Witness::new(runner)? })
    }

    /// Program number `case` of `seed`, from 1.
    pub fn program(&self, seed: u64, case: u64) -> Program {
        if case.is_multiple_of(EDITED) {
            generate::sample(&generate::edited(&self.options), seed, case).program
        } else {
            generate::sample(&generate::legal(&self.options), seed, case)
        }
    }

    /// Runs `programs`, and compares each with its own prediction.
    pub fn run(&self, programs: &[Program], tally: &mut Tally) -> Result<Vec<Trial>> {
        let checker = &self.checker;
        let predictions: Result<Vec<_>> =
            programs.par_iter().map(|it| predict(checker, it)).collect();
        self.compare(programs, &predictions?, tally)
    }

    /// Runs `programs`, and compares them with `predictions`. They share their launches, but for
    /// those that can leave messages behind.
    fn compare(
        &self,
        programs: &[Program],
        predictions: &[Prediction],
        tally: &mut Tally,
    ) -> Result<Vec<Trial>> {
        let untried = |prediction: &Prediction| Trial::Inconclusive(prediction.gaps.join("; "));
        let mut trials = predictions.iter().map(untried).collect_vec();
        let complete = predictions.iter().positions(|prediction| prediction.gaps.is_empty());
        let (alone, together): (Vec<_>, Vec<_>) = complete.partition(|&at| predictions[at].untidy);
        for batch in std::iter::once(&together[..]).chain(alone.chunks(1)) {
            let programs = batch.iter().map(|&at| programs[at].clone()).collect_vec();
            for (&at, run) in batch.iter().zip(self.witness.run(&programs, &self.setting)?) {
                trials[at] =
                    predictions[at].compare(&run, tally).map_or(Trial::Agrees, Trial::Disagrees);
            }
        }
        Ok(trials)
    }

    /// `program` with only the arms of its branches that a real run takes.
    fn straightened(&self, program: &Program) -> Result<Program> {
        if !program.ranks.iter().any(|text| matches!(text.end, End::Branch(_))) {
            return Ok(program.clone());
        }
        let run = self.witness.run(std::slice::from_ref(program), &self.setting)?.remove(0);
        let texts =
            run.observation.ranks.iter().map(|trace| Text::new(trace.steps().cloned().collect()));
        Ok(Program { files: program.files.clone(), ..Program::new(texts) })
    }

    /// The smallest part of `program`, found within `time`, that disagrees for the cause of `found`.
    pub fn shrink(
        &self,
        program: &Program,
        mut found: Disagreement,
        time: Duration,
    ) -> Result<(Program, Disagreement)> {
        let program = &self.straightened(program)?;
        let faulty = predict(&self.checker, program)?.faulty;
        let keeps = |candidate: &Program| {
            let prediction =
                predict(&self.checker, candidate).ok().filter(|it| it.faulty == faulty);
            let trials = prediction.and_then(|prediction| {
                self.compare(std::slice::from_ref(candidate), &[prediction], &mut Tally::default())
                    .ok()
            });
            match trials.and_then(|mut trials| trials.pop()) {
                Some(Trial::Disagrees(smaller)) if smaller.cause == found.cause => {
                    found = smaller;
                    true
                }
                _ => false,
            }
        };
        let shrunk =
            Shrinker { time, ..Shrinker::default() }.program(program, &RankSet::default(), keeps);
        Ok((shrunk.smallest, found))
    }
}
