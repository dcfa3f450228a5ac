//! Scenarios: [Rhai](https://rhai.rs) scripts that every rank runs, turned into a [`Program`].
//!
//! ```
//! use rankcheck::scenario::{Scenario, Settings};
//!
//! let scenario = Scenario::new("barrier.rhai", "ranks(3); if rank > 0 { MPI_Barrier(); }")?;
//! let instance = scenario.instantiate(&Settings::default())?;
//! assert_eq!((instance.program.size(), instance.program.longest()), (3, 1));
//! # Ok::<(), rankcheck::scenario::ScenarioError>(())
//! ```

mod arguments;
mod declarations;
mod error;
mod interpreter;
pub mod limits;
mod outline;
mod run;
mod share;
mod text;
mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use rankcheck_model::profile::suggestion;
use rankcheck_model::program::{MAX_RANKS, Text};
use rankcheck_model::{Budget, Profile, Program, RankId};
use rayon::prelude::*;

pub use arguments::signature;
pub use declarations::Expectation;
pub use error::ScenarioError;
pub use text::{Listing, profile_names};

use declarations::Declarations;
use limits::Allowance;
use outline::Outline;
use run::{Job, Start};
use share::Texts;

/// The rank count of a scenario that states none.
pub const DEFAULT_RANKS: u32 = 2;

/// A script whose syntax is sound.
#[derive(Clone, Debug)]
pub struct Scenario {
    script: Arc<Script>,
    outline: Arc<Outline>,
}

#[derive(Debug)]
struct Script {
    file: String,
    source: Arc<str>,
    /// What `print` has shown: ranks and branches run the same lines many times.
    printed: Mutex<BTreeSet<String>>,
}

/// What the user chooses about a scenario.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The rank count, in place of the scenario's own.
    pub ranks: Option<u32>,
    /// Values for its parameters, as text.
    pub parameters: BTreeMap<String, String>,
    /// The time and memory of the whole check. Making the program may take a third of the memory.
    pub budget: Budget,
}

/// A scenario at one rank count, with its parameters set.
#[derive(Clone, Debug)]
pub struct Instance {
    /// What each rank calls.
    pub program: Program,
    /// The libraries that it names.
    pub profile: Profile,
    /// How many I/O calls it allows to fail.
    pub faults: u32,
    /// The result that it expects.
    pub expected: Option<Expectation>,
}

impl Scenario {
    /// Parses `source`. Its calls will give `file` as their place.
    pub fn new(file: impl Into<String>, source: &str) -> Result<Self, ScenarioError> {
        let script = Script { file: file.into(), source: source.into(), printed: Mutex::default() };
        let script = Arc::new(script);
        let outline = Arc::new(interpreter::outline(&script)?);
        Ok(Self { script, outline })
    }

    /// The script.
    pub fn source(&self) -> &str {
        &self.script.source
    }

    /// The names that the script reads with `param`.
    pub fn parameters(&self) -> &BTreeSet<String> {
        &self.outline.parameters
    }

    /// Runs the script for every rank, on all cores, as far as each rank's first branch.
    pub fn instantiate(&self, settings: &Settings) -> Result<Instance, ScenarioError> {
        self.require_parameters(settings.parameters.keys())?;
        let size = match settings.ranks {
            Some(size) => size,
            None => self.own_ranks(settings)?,
        };
        if !(1..=MAX_RANKS).contains(&size) {
            let message = format!("{size} ranks: a program has from 1 to {MAX_RANKS}");
            return Err(self.script.error(message));
        }
        let (ranks, declared) = self.run_all(&self.job(size, settings))?;
        let Declarations { header, files } = declared;
        let program = Program { ranks, files: files.into_values().collect(), ..Program::default() };
        let profile = Profile::named(&header.profile).map_err(|why| self.script.error(why))?;
        let faults = header.faults.unwrap_or(0);
        Ok(Instance { program, profile, faults, expected: header.expected })
    }

    /// Refuses a name that is no parameter of the script.
    pub fn require_parameters<'a>(
        &self,
        mut names: impl Iterator<Item = &'a String>,
    ) -> Result<(), ScenarioError> {
        let Some(unknown) = names.find(|key| !self.parameters().contains(*key)) else {
            return Ok(());
        };
        let known: Vec<_> = self.parameters().iter().map(String::as_str).collect();
        let near = suggestion(unknown, known.iter().copied());
        let error = self.script.error(format!("the scenario has no parameter `{unknown}`{near}"));
        Err(match known.as_slice() {
            [] => error.help(format!("declare it with `param(\"{unknown}\", DEFAULT)`")),
            _ => error.help(format!("its parameters are: {}", known.join(", "))),
        })
    }

    fn job(&self, size: u32, settings: &Settings) -> Arc<Job> {
        Arc::new(Job { scenario: self.clone(), size, settings: settings.clone() })
    }

    fn own_ranks(&self, settings: &Settings) -> Result<u32, ScenarioError> {
        let job = self.job(DEFAULT_RANKS, settings);
        let allowance = Allowance::new(settings.budget);
        let probed =
            interpreter::session(&job, &allowance, |session| session.run(RankId(0), Start::Probe))?;
        Ok(probed.declared.header.ranks.unwrap_or(DEFAULT_RANKS))
    }

    /// An error is that of the lowest rank that has one, however the threads ran.
    fn run_all(&self, job: &Arc<Job>) -> Result<(Vec<Arc<Text>>, Declarations), ScenarioError> {
        let allowance = Allowance::new(job.settings.budget);
        let (texts, lowest_failed) = (Texts::default(), AtomicU32::new(u32::MAX));
        let ranks: Vec<_> = (0..job.size).map(RankId).collect();
        let batch = ranks.len().div_ceil(16 * rayon::current_num_threads());
        let run_batch = |ranks: &[RankId]| {
            interpreter::session(job, &allowance, |session| {
                let (mut made, mut declared) = (Vec::new(), Declarations::default());
                let wanted = |rank: &&RankId| rank.0 < lowest_failed.load(Ordering::Relaxed);
                for &rank in ranks.iter().take_while(wanted) {
                    let finished = session.run(rank, Start::Beginning).inspect_err(|_| {
                        lowest_failed.fetch_min(rank.0, Ordering::Relaxed);
                    })?;
                    declared.merge(finished.declared).map_err(|why| self.script.error(why))?;
                    made.push(texts.share(finished.text, finished.digest));
                }
                Ok((made, declared))
            })
        };
        let batches: Vec<_> = ranks.par_chunks(batch).map(run_batch).collect();
        let (mut all, mut declared) = (Vec::with_capacity(ranks.len()), Declarations::default());
        for batch in batches {
            let (made, more) = batch?;
            all.extend(made);
            declared.merge(more).map_err(|why| self.script.error(why))?;
        }
        Ok((all, declared))
    }
}

impl Script {
    fn print(&self, text: &str) {
        let mut printed = self.printed.lock().expect("no holder of this lock panics");
        let text: String = text.chars().take(limits::PRINTED_CHARS).collect();
        if printed.len() < limits::PRINTED_LINES && printed.insert(text.clone()) {
            anstream::eprintln!("{text}");
        }
    }
}
