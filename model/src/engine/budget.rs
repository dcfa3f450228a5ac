//! Limits on a search. Stateright's own limits end a search as if it were complete, so these are ours.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// Is told how many states and how many API calls a long search has been through.
pub type Progress = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// When a search gives up. It then ends as inconclusive, never as clean.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// Wall-clock time.
    pub time: Duration,
    /// Resident memory of the process, in bytes.
    pub memory: u64,
    /// Stored states.
    pub states: u64,
}

impl Default for Budget {
    fn default() -> Self {
        Self { time: Duration::from_secs(300), memory: 3 << 30, states: u64::MAX }
    }
}

/// What a search has spent.
pub(crate) struct Meter {
    budget: Budget,
    progress: Option<Progress>,
    start: Instant,
    next_look_ms: AtomicU64,
    pub states: AtomicU64,
    pub calls: AtomicU64,
    spent: OnceLock<String>,
}

impl Meter {
    const LOOK_EVERY_MS: u64 = 50;

    pub fn new(budget: Budget, progress: Option<Progress>) -> Self {
        let (states, calls, next_look_ms) = (0.into(), 0.into(), Self::LOOK_EVERY_MS.into());
        Self {
            budget,
            progress,
            start: Instant::now(),
            next_look_ms,
            states,
            calls,
            spent: OnceLock::new(),
        }
    }

    /// Which budget ran out, if one has.
    pub fn spent(&self) -> Option<&String> {
        self.spent.get()
    }

    /// Compares the spending with the budget.
    pub fn look(&self) {
        let (elapsed, states) = (self.start.elapsed(), self.states.load(Relaxed));
        let give_up = |what: String| {
            _ = self.spent.set(format!("the search ran out of its budget of {what}"))
        };
        if states > self.budget.states {
            give_up(format!("{} states", self.budget.states));
        } else if elapsed > self.budget.time {
            give_up(format!("{:?}", self.budget.time));
        } else if elapsed.as_millis() as u64 >= self.next_look_ms.load(Relaxed) {
            self.next_look_ms.store(elapsed.as_millis() as u64 + Self::LOOK_EVERY_MS, Relaxed);
            if memory_stats::memory_stats()
                .is_some_and(|used| used.physical_mem as u64 > self.budget.memory)
            {
                give_up(format!("{} MiB of memory", self.budget.memory >> 20));
            }
            if let Some(progress) = &self.progress {
                progress(states, self.calls.load(Relaxed));
            }
        }
    }
}
