//! Loads what a command takes as `FILE_OR_DIR`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rankcheck_model::report::Counterexample;
use rankcheck_model::{Profile, Program};

use crate::options::ScenarioOptions;
use crate::output::Stored;

/// A program, with what its source says about how to check it.
#[derive(Clone, Debug, Default)]
pub struct Input {
    /// What each rank calls.
    pub program: Program,
    /// The libraries that the source names, or the default ones.
    pub profile: Profile,
    /// How many I/O calls the source allows to fail.
    pub faults: u32,
    /// The stored counterexample, if the source is one.
    pub counterexample: Option<Counterexample>,
}

/// Loads a scenario, a stored program or counterexample, or the folder of an earlier `--out`.
pub fn load(path: &Path, _options: &ScenarioOptions) -> Result<Input> {
    stored(path).with_context(|| format!("cannot load {}", path.display()))
}

fn stored(path: &Path) -> Result<Input> {
    if path.is_dir() {
        let files = [Stored::Counterexample, Stored::Program].map(|kind| kind.path_in(path));
        let file = files.iter().find(|file| file.exists());
        return stored(file.context("it holds no counterexample.json and no program.json")?);
    }
    let text = fs::read_to_string(path)?;
    match Stored::recognize(&text)? {
        Some(Stored::Program) => {
            Ok(Input { program: serde_json::from_str(&text)?, ..Input::default() })
        }
        Some(Stored::Counterexample) => {
            let found: Counterexample = serde_json::from_str(&text)?;
            let (program, profile) = (found.program.clone(), found.profile.clone());
            Ok(Input { program, profile, faults: found.faults, counterexample: Some(found) })
        }
        _ => bail!("it is neither a program nor a counterexample"),
    }
}
