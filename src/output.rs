//! Writes to standard output and to result files. A file is either whole or absent.

use std::fmt::Display;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
pub use rankcheck_real_runner::write_atomically;
use serde::Serialize;

/// Prints a line, in colour only where that is wanted. A closed pipe is no error.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(anstream::stdout().lock(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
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

/// Replaces the file at `path` with `value` as JSON, in one step.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, serde_json::to_string(value)? + "\n")
}
