//! The folder that `--out` writes, and that `replay` and `reproduce` read.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rankcheck_model::Program;
use serde::de::IgnoredAny;

use crate::output::{ensure_replaceable, write_json};
use crate::range::Checked;

/// The files of an `--out` folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    /// What `--json` prints.
    Report,
    /// The way to a fault.
    Counterexample,
    /// The program, where no fault was found.
    Program,
}

impl Stored {
    const ALL: [Self; 3] = [Self::Report, Self::Counterexample, Self::Program];

    /// Where this file is in `folder`.
    pub fn path_in(self, folder: &Path) -> PathBuf {
        folder.join(match self {
            Self::Report => "report.json",
            Self::Counterexample => "counterexample.json",
            Self::Program => "program.json",
        })
    }

    /// Which of the files `json` is, by its keys.
    pub fn recognize(json: &str) -> serde_json::Result<Option<Self>> {
        let found: BTreeMap<String, IgnoredAny> = serde_json::from_str(json)?;
        Ok(Self::ALL.into_iter().find(|kind| {
            let keys = match kind {
                Self::Report => ["verdict", "states", "findings"],
                Self::Counterexample => ["version", "program", "choices"],
                Self::Program => ["version", "texts", "ranks"],
            };
            keys.iter().all(|key| found.contains_key(*key))
        }))
    }
}

/// Refuses a `folder` where [`save`] would replace a file that is not ours.
pub fn ensure_savable(folder: &Path) -> Result<()> {
    ensure!(folder.is_dir() || !folder.exists(), "{} is not a folder", folder.display());
    Stored::ALL.into_iter().try_for_each(|kind| {
        let ours = |text: &str| Stored::recognize(text).is_ok_and(|found| found == Some(kind));
        ensure_replaceable(&kind.path_in(folder), ours)
    })
}

/// Removes what an earlier [`save`] wrote.
pub fn clear(folder: &Path) -> Result<()> {
    ensure_savable(folder)?;
    for path in Stored::ALL.map(|kind| kind.path_in(folder)).iter().filter(|path| path.exists()) {
        fs::remove_file(path).with_context(|| format!("cannot replace {}", path.display()))?;
    }
    Ok(())
}

/// Writes `report.json` to `folder`, with `counterexample.json` for a fault and else `program.json`.
pub fn save(folder: &Path, checked: &Checked, program: &Program) -> Result<()> {
    clear(folder)?;
    match &checked.report.counterexample {
        Some(found) => write_json(&Stored::Counterexample.path_in(folder), found)?,
        None => write_json(&Stored::Program.path_in(folder), program)?,
    }
    write_json(&Stored::Report.path_in(folder), checked)
}
