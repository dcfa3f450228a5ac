//! A command with all its descendants, none of which outlives it.
//!
//! Launchers put ranks in sessions of their own, and ranks survive a killed launcher. So this
//! process adopts orphans (`PR_SET_CHILD_SUBREAPER`) and knows its own by a mark in their environment.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rustix::process::{self as sys, Pid, Signal, WaitOptions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

const MARK: &str = "RANKCHECK_JOB";
const POLL: Duration = Duration::from_millis(10);
/// How long a launcher gets to remove its shared memory and session files.
const GRACE: Duration = Duration::from_secs(2);

/// Ctrl-C ends this process at once, unless a tree must be ended first.
struct Signals {
    no_trees: Arc<AtomicBool>,
    received: Arc<AtomicBool>,
    trees: Mutex<u32>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let (no_trees, received) = (Arc::new(AtomicBool::new(true)), Arc::default());
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register_conditional_default(signal, Arc::clone(&no_trees))
            .and_then(|_| signal_hook::flag::register(signal, Arc::clone(&received)))
            .expect("these signals can be caught");
    }
    Signals { no_trees, received, trees: Mutex::default() }
});

impl Signals {
    fn count(&self, change: i32) {
        let mut trees = self.trees.lock().expect("counting cannot panic");
        *trees = trees.saturating_add_signed(change);
        self.no_trees.store(*trees == 0, SeqCst);
    }
}

/// Whether Ctrl-C or a request to terminate came while a tree ran.
pub fn interrupted() -> bool {
    SIGNALS.received.load(SeqCst)
}

/// A running command. Dropping it ends the command and every descendant.
#[derive(Debug)]
pub struct ProcessTree {
    root: Child,
    mark: String,
}

impl ProcessTree {
    /// Starts `command`.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let mark = format!("{}.{}", std::process::id(), SERIAL.fetch_add(1, SeqCst));
        sys::set_child_subreaper(Some(sys::getpid()))?;
        // SAFETY: the closure makes one system call, which is safe between `fork` and `exec`.
        unsafe {
            command.pre_exec(|| Ok(sys::set_parent_process_death_signal(Some(Signal::TERM))?))
        };
        SIGNALS.count(1);
        let root = command.env(MARK, &mark).spawn().inspect_err(|_| SIGNALS.count(-1));
        let root =
            root.with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self { root, mark: format!("{MARK}={mark}") })
    }

    /// Waits for the command to exit, or returns `None` once `give_up` says so. Ctrl-C is an error.
    pub fn wait_unless(
        &mut self,
        mut give_up: impl FnMut() -> Result<bool>,
    ) -> Result<Option<ExitStatus>> {
        loop {
            let status = self.root.try_wait()?;
            ensure!(!interrupted(), "interrupted");
            if status.is_some() || give_up()? {
                return Ok(status);
            }
            sleep(POLL);
        }
    }

    /// Waits for the command to exit, or returns `None` after `limit`.
    pub fn wait_for(&mut self, limit: Duration) -> Result<Option<ExitStatus>> {
        let start = Instant::now();
        self.wait_unless(|| Ok(start.elapsed() >= limit))
    }

    /// The adopted orphans of this tree that are alive, with all that they started.
    fn survivors(&self) -> Vec<Pid> {
        let mut children = Process::all().into_group_map_by(|process| process.parent);
        let mut found = children.remove(&Some(sys::getpid())).unwrap_or_default();
        found.retain(|child| {
            // No other code waits for an orphan, and its own children stay in this process group.
            if child.zombie && child.group != Some(sys::getpgrp()) {
                _ = sys::waitpid(Some(child.pid), WaitOptions::NOHANG);
            }
            child.has_variable(&self.mark)
        });
        let mut next = 0;
        while let Some(process) = found.get(next) {
            found.extend(children.remove(&Some(process.pid)).unwrap_or_default());
            next += 1;
        }
        found.iter().map(|process| process.pid).collect()
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        let start = Instant::now();
        if let Ok(None) = self.root.try_wait() {
            _ = sys::kill_process(Pid::from_child(&self.root), Signal::TERM);
            while start.elapsed() < GRACE && matches!(self.root.try_wait(), Ok(None)) {
                sleep(POLL);
            }
            _ = self.root.kill().and_then(|()| self.root.wait());
        }
        // A process that waits for a dead file server cannot be killed; do not wait for it for ever.
        let mut dying = Vec::new();
        while start.elapsed() < 5 * GRACE {
            dying = dying.into_iter().chain(self.survivors()).unique().collect();
            dying.retain(|&pid| {
                sys::kill_process(pid, Signal::KILL).is_ok()
                    && !matches!(sys::waitpid(Some(pid), WaitOptions::NOHANG), Ok(Some(_)))
            });
            if dying.is_empty() {
                break;
            }
            sleep(POLL);
        }
        SIGNALS.count(-1);
    }
}

/// A line of `/proc/PID/stat`.
struct Process {
    pid: Pid,
    zombie: bool,
    parent: Option<Pid>,
    group: Option<Pid>,
}

impl Process {
    fn all() -> impl Iterator<Item = Self> {
        let id = |text: &str| Pid::from_raw(text.parse().ok().filter(|&id| id > 0)?);
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
            let pid = id(entry.file_name().to_str()?)?;
            let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
            let (state, parent, group) = stat.rsplit_once(") ")?.1.split(' ').next_tuple()?;
            Some(Self { pid, zombie: state == "Z", parent: id(parent), group: id(group) })
        })
    }

    fn has_variable(&self, assignment: &str) -> bool {
        let environment = fs::read(format!("/proc/{}/environ", self.pid.as_raw_nonzero()));
        environment.is_ok_and(|all| all.split(|&byte| byte == 0).contains(&assignment.as_bytes()))
    }
}

/// What `command` prints. If it fails, the error holds the end of what it said.
pub fn output_of(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot start {name}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{name} failed:\n{}", complaint.lines().tail(30).format("\n"));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_orphan_in_its_own_session_does_not_outlive_the_tree() -> Result<()> {
        let note = tempfile::NamedTempFile::new()?;
        let script = r#"setsid sleep 600 & echo $! > "$0""#;
        let mut tree =
            ProcessTree::spawn(Command::new("sh").args(["-c", script]).arg(note.path()))?;
        assert!(tree.wait_for(Duration::from_secs(60))?.is_some());
        let orphan = std::path::Path::new("/proc").join(fs::read_to_string(&note)?.trim());
        assert!(orphan.exists());
        drop(tree);
        assert!(!orphan.exists());
        Ok(())
    }
}
