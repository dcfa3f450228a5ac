//! Writes to standard output and to result files. A file is either whole or absent.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rankcheck_model::Program;
use serde::Serialize;
use serde::de::IgnoredAny;

use crate::range::Checked;

/// Prints a line, in colour only where that is wanted. A closed pipe is no error.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(anstream::stdout().lock(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Replaces the file at `path` in one step.
pub fn write_atomically(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let write = || -> Result<()> {
        let folder = path.parent().context("it is no file name")?;
        fs::create_dir_all(folder)?;
        let mode = Permissions::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
        file.write_all(contents.as_ref())?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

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

/// Refuses a `path` that holds anything but text which `ours` knows as an earlier result.
pub fn ensure_replaceable(path: &Path, ours: impl FnOnce(&str) -> bool) -> Result<()> {
    let free = path.symlink_metadata().map_or(true, |found| found.is_file() && found.len() == 0);
    ensure!(
        free || path.is_file() && fs::read_to_string(path).is_ok_and(|text| ours(&text)),
        "{} exists and is not a result of rankcheck; move it, or choose another place",
        path.display()
    );
    Ok(())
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

/// Replaces the file at `path` with `value` as JSON, in one step.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, serde_json::to_string(value)? + "\n")
}
