//! Loads what a command takes as `FILE_OR_DIR`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rankcheck_model::report::Counterexample;
use rankcheck_model::{Budget, Profile, Program};
use rankcheck_real_runner::recording::{Evidence, Recording};
use serde::Deserialize;

use crate::options::ScenarioOptions;
use crate::render::source;
use crate::scenario::{Instance, Scenario, Settings};
use crate::stored::Stored;

/// The size of the largest file that is read.
pub const MAX_FILE_BYTES: u64 = 512 << 20;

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
    /// What really happened, if the source is a recording.
    pub evidence: Evidence,
}

impl From<Instance> for Input {
    fn from(Instance { program, profile, faults, .. }: Instance) -> Self {
        Self { program, profile, faults, ..Self::default() }
    }
}

impl From<Recording> for Input {
    fn from(recording: Recording) -> Self {
        let translation = recording.translate();
        let (profile, evidence) = (recording.profile(), recording.evidence(&translation));
        Self { program: translation.program, profile, evidence, ..Self::default() }
    }
}

/// Loads a scenario, a stored program or counterexample, or the folder of an earlier `--out`.
pub fn load(path: &Path, options: &ScenarioOptions) -> Result<Input> {
    ensure!(options.ranks.counts().len() <= 1, "this command takes one rank count");
    Source::open(path)?.input(&options.settings(Budget::default()))
}

/// What a path holds.
pub enum Source {
    /// A script, which gives a program for any rank count.
    Scenario(Scenario),
    /// One program.
    Stored(Box<Input>),
}

impl Source {
    /// Reads and parses a file, or the result in a folder.
    pub fn open(path: &Path) -> Result<Self> {
        let cannot_load = || format!("cannot load {}", path.display());
        if path.is_dir() {
            return Ok(Self::Stored(folder(path).with_context(cannot_load)?.into()));
        }
        ensure!(
            path.extension().is_some_and(|extension| extension == "rhai")
                || !(source::is_code(path) || is_binary(path)),
            "{} is a program, not a scenario; build it, and check a run of it with \
             `rankcheck run -- mpiexec -n 4 ./app`",
            path.display()
        );
        let text = read_text(path)?;
        let is_json = match path.extension().and_then(|extension| extension.to_str()) {
            Some("rhai") => false,
            Some("json") => true,
            _ => text.trim_start().starts_with('{'),
        };
        Ok(match is_json {
            true => Self::Stored(stored(&text).with_context(cannot_load)?.into()),
            false => Self::Scenario(Scenario::new(path.to_string_lossy(), &text)?),
        })
    }

    /// The program under `settings`.
    pub fn input(&self, settings: &Settings) -> Result<Input> {
        match self {
            Self::Scenario(scenario) => Ok(scenario.instantiate(settings)?.into()),
            Self::Stored(input) => {
                let size = input.program.size();
                ensure!(
                    settings.ranks.is_none_or(|ranks| ranks == size),
                    "`--ranks` is for scenarios: this stored program has {size} ranks"
                );
                ensure!(settings.parameters.is_empty(), "`--set` is for scenarios only");
                Ok(Input::clone(input))
            }
        }
    }
}

/// Whether `path` is an executable of Linux. A pipe is not looked into, as that would empty it.
fn is_binary(path: &Path) -> bool {
    let mut start = [0; 4];
    let mut read = || File::open(path)?.read_exact(&mut start);
    path.is_file() && read().is_ok() && start == *b"\x7fELF"
}

/// Reads and parses a scenario.
pub fn scenario(path: &Path) -> Result<Scenario> {
    Ok(Scenario::new(path.to_string_lossy(), &read_text(path)?)?)
}

/// The scenarios that `paths` name or hold, each once.
pub fn scenario_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        let found = files_below(path, |name| name.ends_with(".rhai"))?;
        ensure!(!found.is_empty(), "{} holds no scenario (*.rhai)", path.display());
        files.extend(found);
    }
    Ok(files.into_iter().unique().collect())
}

/// The files below `path` whose names are `wanted`, in order; or `path`, if it is a file.
pub fn files_below(path: &Path, wanted: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let entry = entry.with_context(|| format!("cannot search {}", path.display()))?;
        let named = entry.depth() == 0 || wanted(&entry.file_name().to_string_lossy());
        if named && entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// A text file, whatever its byte order mark and line ends.
pub fn read_text(path: &Path) -> Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it has over {} MiB", MAX_FILE_BYTES >> 20);
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!text.contains('\0'), "it is not a text file");
        Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// What a report says about how its program was checked.
#[derive(Deserialize)]
struct Conditions {
    profile: Profile,
    faults: u32,
}

fn folder(path: &Path) -> Result<Input> {
    let files = [Stored::Counterexample, Stored::Program].map(|kind| kind.path_in(path));
    if Recording::is_in(path) {
        let mut input = Input::from(Recording::open(path)?);
        if files[0].exists() {
            input = Input { evidence: input.evidence, ..stored(&read_text(&files[0])?)? };
        }
        return Ok(input);
    }
    let file = files.iter().find(|file| file.exists());
    let file = file.context(
        "the folder holds no recording, counterexample.json or program.json; for a folder of \
         scenarios, use `rankcheck test`",
    )?;
    let input = stored(&read_text(file)?)?;
    let report = Stored::Report.path_in(path);
    if input.counterexample.is_some() || !report.exists() {
        return Ok(input);
    }
    let Conditions { profile, faults } =
        serde_json::from_str(&read_text(&report)?).context("report.json is damaged")?;
    profile.validate()?;
    Ok(Input { profile, faults, ..input })
}

fn stored(json: &str) -> Result<Input> {
    match Stored::recognize(json).context("it is not a whole JSON object")? {
        Some(Stored::Program) => {
            Ok(Input { program: serde_json::from_str(json)?, ..Input::default() })
        }
        Some(Stored::Counterexample) => {
            let found: Counterexample = serde_json::from_str(json)?;
            found.profile.validate()?;
            let (program, profile) = (found.program.clone(), found.profile.clone());
            let (faults, counterexample) = (found.faults, Some(found));
            Ok(Input { program, profile, faults, counterexample, ..Input::default() })
        }
        Some(Stored::Report) => bail!("it is a report; name the folder that `--out` wrote"),
        None => bail!("it is neither a program nor a counterexample of rankcheck"),
    }
}
