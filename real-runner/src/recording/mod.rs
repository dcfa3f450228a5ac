//! Records an unmodified job, and reads the recording as a [`Program`](rankcheck_model::Program).
//!
//! A recording is a folder with `recording.json` and one log a rank. `docs/recording.md`
//! describes it.

mod evidence;
mod fields;
#[path = "../../recorder/format.rs"]
mod format;
mod job;
mod log;
mod profile;
mod sites;
#[cfg(test)]
mod tests;
mod traffic;
mod translate;
mod watch;

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rankcheck_model::RankId;
use rankcheck_model::program::{MAX_RANKS, Site};
use serde::{Deserialize, Serialize};

pub use evidence::Evidence;
pub use fields::Fields;
pub use format::{Api, Key, Origin};
pub use job::Recorder;
pub use log::{Log, Logged, MAX_LOG_BYTES};
pub use sites::short_place;
pub use translate::Translation;

const MANIFEST: &str = "recording.json";

/// How a recorded job ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// It still runs, or was killed together with rankcheck.
    #[default]
    Unknown,
    /// The command exited with this status; 128 and more stand for signals.
    Exited(i32),
    /// Its ranks waited for each other, and rankcheck ended it.
    Stalled,
    /// It reached the user's time limit.
    TimedOut,
    /// rankcheck was told to stop.
    Interrupted,
}

/// The contents of [`MANIFEST`].
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Manifest {
    recording_version: u64,
    ending: Ending,
    symbols: sites::Symbols,
}

impl Manifest {
    fn new(ending: Ending) -> Self {
        Self { recording_version: format::VERSION, ending, ..Self::default() }
    }

    fn read(folder: &Path) -> Result<Self> {
        let text =
            fs::read(folder.join(MANIFEST)).with_context(|| format!("cannot read {MANIFEST}"))?;
        let manifest: Self =
            serde_json::from_slice(&text).with_context(|| format!("{MANIFEST} is damaged"))?;
        let (version, known) = (manifest.recording_version, format::VERSION);
        ensure!(version == known, "{MANIFEST} has format {version}; this release reads {known}");
        Ok(manifest)
    }

    fn write(&self, folder: &Path) -> Result<()> {
        crate::write_atomically(&folder.join(MANIFEST), serde_json::to_vec(self)?)
    }
}

/// What the ranks of one job did.
pub struct Recording {
    /// The size of `MPI_COMM_WORLD`; 0 if no process got through `MPI_Init`.
    pub size: u32,
    logs: BTreeMap<RankId, Log>,
    /// The logs of processes that are no rank of the job.
    others: Vec<Log>,
    manifest: Manifest,
}

/// The files in `folder` that begin as a log does, with their headers. Ranks' come first.
fn headers(folder: &Path) -> Result<Vec<(PathBuf, log::Header)>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let (path, mut bytes) = (entry?.path(), [0; format::header::BYTES]);
        // A rank may rename its log at any time.
        if path.extension().is_some_and(|extension| extension == "log")
            && path.is_file()
            && fs::File::open(&path).and_then(|mut file| file.read_exact(&mut bytes)).is_ok()
            && let Some(header) = log::Header::of(&bytes)
        {
            found.push((path, header));
        }
    }
    found.sort_by_cached_key(|(path, _)| (!is_named_after_rank(path), path.clone()));
    Ok(found)
}

fn is_named_after_rank(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"rank-"))
}

impl Recording {
    /// Whether `folder` holds a recording.
    pub fn is_in(folder: &Path) -> bool {
        folder.join(MANIFEST).is_file()
    }

    /// Reads the recording in `folder`.
    pub fn open(folder: &Path) -> Result<Self> {
        let mut recording = Self::read(folder, Manifest::read(folder)?)?;
        recording.manifest.symbols.learn(recording.logs.values());
        Ok(recording)
    }

    /// Reads the logs, without looking up their sites.
    fn read(folder: &Path, manifest: Manifest) -> Result<Self> {
        let read = |path: &Path| {
            ensure!(path.metadata()?.len() <= MAX_LOG_BYTES, "it has over 4 GiB");
            Log::parse(fs::read(path)?)
        };
        let logs = headers(folder)?.into_iter().map(|(path, _)| {
            read(&path).with_context(|| format!("cannot read {}", path.display()))
        });
        Ok(Self::of(logs.collect::<Result<_>>()?, manifest))
    }

    fn of(all: Vec<Log>, manifest: Manifest) -> Self {
        let size = all.iter().find_map(|log| log.number("size")).unwrap_or(0).min(MAX_RANKS);
        let (mut logs, mut others) = (BTreeMap::new(), Vec::new());
        for log in all {
            match log.number("rank").filter(|&rank| rank < size).map(RankId) {
                Some(rank) if log.number("size") == Some(size) && !logs.contains_key(&rank) => {
                    logs.insert(rank, log);
                }
                _ => others.push(log),
            }
        }
        Self { size, logs, others, manifest }
    }

    /// How the job ended.
    pub fn ending(&self) -> Ending {
        self.manifest.ending
    }

    /// The log of each rank that left one.
    pub fn logs(&self) -> impl Iterator<Item = (RankId, &Log)> {
        self.logs.iter().map(|(rank, log)| (*rank, log))
    }

    /// Where the user made `call` of `rank`. A library's call has no site.
    pub fn site(&self, rank: RankId, call: Logged) -> Option<&Site> {
        Some(self.manifest.symbols.site(self.logs.get(&rank)?, call)?)
    }

    /// The logged call behind each step of `rank` in `translation`.
    pub fn sources<'a>(
        &'a self,
        translation: &'a Translation,
        rank: RankId,
    ) -> impl Iterator<Item = Logged<'a>> {
        translation.sources[rank.index()].iter().map(move |&index| self.logs[&rank].call(index))
    }

    /// Whether the rank of `log` exited without `MPI_Finalize`, and not because it was told to.
    fn left_early(&self, log: &Log) -> bool {
        log.left_early() && !matches!(self.ending(), Ending::TimedOut | Ending::Interrupted)
    }

    /// What any rank noted under `name`.
    fn facts<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.logs.values().flat_map(move |log| log.facts(name))
    }
}
