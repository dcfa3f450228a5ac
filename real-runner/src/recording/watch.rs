//! Watches a running job's logs, to see when its ranks wait for each other.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::format::Origin;
use super::format::header::{IO_BEGUN, IO_ENDED, LENGTH, POLLS, SLOW_POLLS};
use super::log::{Header, Log};
use super::traffic::{Traffic, waiting_call};
use super::{Ending, Manifest, Recording, headers};

const INTERVAL: Duration = Duration::from_millis(250);
/// How long no log may change before the waits are worked out. A call that can return does so sooner.
const QUIET: Duration = Duration::from_millis(1500);
/// The same where the application polls, since its loop may have a limit of its own.
const QUIET_POLLING: Duration = Duration::from_secs(10);
/// When the user is told where the ranks are, if all wait but not provably for each other.
const LONG: Duration = Duration::from_secs(30);

pub(super) struct Watch<'a, Tell> {
    folder: &'a Path,
    tell: Tell,
    looked: Instant,
    /// The headers when a log last grew, and when that was.
    last: Vec<(PathBuf, Header)>,
    since: Instant,
    /// The quiet times at which to judge, the next one last.
    hearings: Vec<Duration>,
}

fn progress(header: &Header) -> [u64; 3] {
    [LENGTH, IO_BEGUN, IO_ENDED].map(|word| header.word(word))
}

/// Whether a rank on this node has a second thread at work, which may yet call MPI.
fn has_busy_thread(log: &Log) -> bool {
    let here = log.fact("host") == rustix::system::uname().nodename().to_str().ok();
    let threads = log.number("process").filter(|_| here).map(|id| format!("/proc/{id}/task"));
    let threads = threads.into_iter().flat_map(fs::read_dir).flatten().flatten();
    let states = threads.filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok());
    states
        .filter(|stat| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('R')))
        .count()
        > 1
}

impl<'a, Tell: FnMut(&str)> Watch<'a, Tell> {
    pub fn new(folder: &'a Path, tell: Tell) -> Self {
        let now = Instant::now();
        Self { folder, tell, looked: now, last: Vec::new(), since: now, hearings: Vec::new() }
    }

    /// Whether the ranks wait for each other. Logs that cannot be read now prove nothing.
    pub fn is_stalled(&mut self) -> bool {
        if self.looked.elapsed() < INTERVAL.max(self.last.len() as u32 * Duration::from_millis(2)) {
            return false;
        }
        self.looked = Instant::now();
        let now = headers(self.folder).unwrap_or_default();
        let moved = |logs: &[(PathBuf, Header)]| -> Vec<_> {
            logs.iter().map(|log| progress(&log.1)).collect()
        };
        if moved(&now) != moved(&self.last) {
            (self.last, self.since) = (now, self.looked);
            self.hearings = vec![LONG, QUIET_POLLING, QUIET];
            return false;
        }
        let quiet = self.since.elapsed();
        let Some(hearing) = self.hearings.pop_if(|&mut hearing| hearing <= quiet) else {
            return false;
        };
        let in_io = now.iter().any(|(_, header)| header.word(IO_BEGUN) != header.word(IO_ENDED));
        let Ok(mut recording) = Recording::read(self.folder, Manifest::new(Ending::Unknown)) else {
            return false;
        };
        if !recording.logs().all(|(_, log)| log.exited() || waiting_call(log).is_some()) {
            return false;
        }
        let stalled = !in_io
            && recording.logs().all(|(_, log)| self.spins(log, hearing))
            && !recording.logs().any(|(_, log)| has_busy_thread(log))
            && Traffic::of(&recording).is_stalled()
            && moved(&headers(self.folder).unwrap_or_default()) == moved(&now);
        if hearing == LONG && !stalled && !recording.logs().all(|(_, log)| log.exited()) {
            recording.manifest.symbols.learn(recording.logs.values());
            let places = recording.last_places().join("; ");
            (self.tell)(&format!("no rank has moved for {} s: {places}", quiet.as_secs()));
        }
        stalled
    }

    /// If the application's last call was a poll: whether it has long done nothing but poll.
    fn spins(&self, log: &Log, quiet: Duration) -> bool {
        if !waiting_call(log).is_some_and(|call| call.exit.is_some() && call.origin == Origin::User)
        {
            return true;
        }
        let name = format!("rank-{}.log", log.fact("rank").unwrap_or_default());
        let old = self.last.iter().find(|(path, _)| path.ends_with(&name));
        let more =
            |word| log.header.word(word).saturating_sub(old.map_or(0, |old| old.1.word(word)));
        quiet >= QUIET_POLLING && more(POLLS) > 1000 && more(SLOW_POLLS) < more(POLLS) / 100
    }
}
