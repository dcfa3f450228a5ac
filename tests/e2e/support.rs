//! Runs the command, and keeps MPI jobs from running side by side.

#![allow(dead_code, reason = "each test module uses a part")]

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// The command under test.
pub const RANKCHECK: &str = env!("CARGO_BIN_EXE_rankcheck");

/// A file of the checkout.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Waits until no other test runs an MPI job: ranks spin while they wait, so two jobs starve each
/// other. Checkouts on one machine can share the lock by naming a file in `RANKCHECK_TEST_LOCK`.
#[must_use = "the lock is held until this is dropped"]
pub fn mpi_lock() -> File {
    let own = concat!(env!("CARGO_TARGET_TMPDIR"), "/mpi.lock");
    let path = std::env::var_os("RANKCHECK_TEST_LOCK").unwrap_or(own.into());
    let file = File::options().create(true).append(true).open(path).unwrap();
    file.lock().unwrap();
    file
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    /// `None` if it died of a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// Runs `command` to its end.
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Self { status: output.status.code(), stdout, stderr }
    }

    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that `text` is on standard output or standard error.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let Self { stdout, stderr, .. } = &self;
        assert!(stdout.contains(text) || stderr.contains(text), "no `{text}`:\n{stdout}{stderr}");
        self
    }

    /// Standard output, which must be one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("{error}:\n{}{}", self.stdout, self.stderr),
        }
    }
}

/// A working folder that is removed when it is dropped.
pub struct Folder(TempDir);

impl Folder {
    /// It holds only `scenarios`, a link to the checkout's.
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        std::os::unix::fs::symlink(source("scenarios"), folder.path("scenarios")).unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// `rankcheck WORDS` in this folder. The words are split as a shell does.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(RANKCHECK);
        command.current_dir(&self.0).args(shlex::split(words).expect("a quote is not closed"));
        command
    }

    /// Runs `rankcheck WORDS`.
    pub fn run(&self, words: &str) -> Ran {
        Ran::of(&mut self.command(words))
    }

    /// Runs a Bash script in this folder, with `rankcheck` on the `PATH`.
    pub fn shell(&self, script: &str) -> Ran {
        let bin = Path::new(RANKCHECK).parent().unwrap().display();
        let path = format!("{bin}:{}", std::env::var("PATH").unwrap());
        Ran::of(Command::new("bash").current_dir(&self.0).env("PATH", path).args(["-c", script]))
    }
}
