//! The file locks that ranks really hold and wait for.

use std::ops::Range;

use rankcheck_model::RankId;
use rustc_hash::FxHashMap;

use super::waiting_call;
use crate::recording::Recording;
use crate::recording::format::{Api, Key};
use crate::recording::log::{Log, Logged};

struct Lock {
    path: String,
    descriptor: i64,
    range: Range<u64>,
    shared: bool,
}

impl Lock {
    fn asked_by(call: Logged, path: &str) -> Self {
        let start = call.entry.size(Key::Offset);
        let end = match call.entry.size(Key::Bytes) {
            0 => u64::MAX,
            length => start + length,
        };
        let (descriptor, shared) =
            (call.entry.int(Key::File), call.entry.get(Key::Lock) == Some(0));
        Self { path: path.into(), descriptor, range: start..end, shared }
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.path == other.path
            && self.range.start < other.range.end
            && other.range.start < self.range.end
    }
}

/// The locks that a process surely holds, and the one that it waits for.
fn locks(log: &Log) -> (Vec<Lock>, Option<Lock>) {
    let (mut paths, mut held, mut wanted) = (FxHashMap::default(), Vec::<Lock>::new(), None);
    for call in log.select(|api, _| api == Api::Posix).filter(|call| !call.failed()) {
        let descriptor = call.results().get(Key::Made).or(call.entry.get(Key::File));
        if call.entry.has(Key::Path) {
            paths.insert(descriptor, call.entry.text(Key::Path));
        }
        let Some(path) = paths.get(&descriptor) else { continue };
        match call.family() {
            "close" => held.retain(|lock| Some(lock.descriptor) != descriptor),
            "fcntl" | "flock" if call.exit.is_none() => wanted = Some(Lock::asked_by(call, path)),
            "fcntl" | "flock" => {
                let lock = Lock::asked_by(call, path);
                held.retain(|old| !old.overlaps(&lock));
                held.extend((call.entry.int(Key::Lock) != 2).then_some(lock));
            }
            _ => {}
        }
    }
    (held, wanted)
}

/// The ranks that wait for a lock which the job itself holds.
pub(super) fn held_back(recording: &Recording) -> Vec<RankId> {
    let locking = |log| waiting_call(log).is_some_and(|call| call.entry.flag(Key::Waits));
    if !recording.logs().any(|(_, log)| locking(log)) {
        return Vec::new();
    }
    let living = recording.logs().filter(|(_, log)| !log.exited());
    let all: Vec<_> = living.map(|(rank, log)| (rank, locks(log))).collect();
    let is_held = |rank, wanted: &Lock| {
        let held =
            all.iter().flat_map(|(holder, (held, _))| held.iter().map(move |lock| (*holder, lock)));
        held.filter(|(holder, lock)| (*holder, lock.descriptor) != (rank, wanted.descriptor))
            .any(|(_, lock)| lock.overlaps(wanted) && !(lock.shared && wanted.shared))
    };
    let waiting = all
        .iter()
        .filter(|(rank, (_, wanted))| wanted.as_ref().is_some_and(|lock| is_held(*rank, lock)));
    waiting.map(|(rank, _)| *rank).collect()
}
