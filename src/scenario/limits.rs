//! What a scenario may use. Each limit is far above real use, and ends a runaway script in seconds.
//!
//! Rhai's own limits on data are off: they walk an array at each `push`, which makes building a
//! long selection quadratic. The growth of the process is watched in their place.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytesize::ByteSize;
use coarsetime::{Duration, Instant};
use rankcheck_model::Budget;

/// The size of a script in bytes.
pub const SOURCE_BYTES: usize = 16 << 20;
/// Nested expressions and blocks, and nested calls of the script's functions.
pub const DEPTH: usize = 128;
/// API calls of one rank.
pub const RANK_CALLS: u32 = 1 << 22;
/// The same in a loop that has no way out.
pub const ENDLESS_CALLS: u32 = 1 << 16;
/// API calls of all ranks.
pub const TOTAL_CALLS: u64 = 1 << 26;
/// Replies that one rank branches on, one after another.
pub const BRANCHES: usize = 2048;
/// Loop rounds and function calls of one rank.
pub const OPERATIONS: u64 = 1 << 26;
/// Seconds that a rank computes between two API calls.
pub const SILENT_SECONDS: u64 = 5;
/// The length that `pad` can give an array or a string, and that `replace` can put in.
pub const PADDING: i64 = 1 << 22;
/// Distinct lines that `print` shows.
pub const PRINTED_LINES: usize = 200;
/// Characters of each.
pub const PRINTED_CHARS: usize = 1000;

/// What the ranks of one program may use together.
#[derive(Clone)]
pub(super) struct Allowance {
    budget: Budget,
    began: Instant,
    calls: Arc<AtomicU64>,
}

impl Allowance {
    pub fn new(budget: Budget) -> Self {
        Self { budget, began: Instant::now(), calls: Arc::default() }
    }

    /// Books the calls of a rank that has ended.
    pub fn spend(&self, calls: u32) -> Result<(), String> {
        match self.calls.fetch_add(calls.into(), Ordering::Relaxed) + u64::from(calls) {
            ..=TOTAL_CALLS => Ok(()),
            _ => Err(format!("the ranks together make more than {TOTAL_CALLS} calls")),
        }
    }
}

/// Holds one thread's runs to the limits on work, time and memory.
pub(super) struct Watch {
    allowance: Allowance,
    operations: u64,
    /// The clock advances every few milliseconds; time and memory are looked at only then.
    looked: Instant,
    /// The rank's count of calls, and since when it has stood there.
    silent: Option<(u32, Instant)>,
    /// The least resident memory seen.
    resident: u64,
    stopped: bool,
}

impl Watch {
    pub fn new(allowance: Allowance) -> Self {
        let looked = allowance.began;
        Self { allowance, operations: 0, looked, silent: None, resident: u64::MAX, stopped: false }
    }

    pub fn allowance(&self) -> &Allowance {
        &self.allowance
    }

    /// Whether a run has passed a limit.
    pub fn has_stopped(&self) -> bool {
        self.stopped
    }

    pub fn next_rank(&mut self) {
        (self.operations, self.silent) = (0, None);
    }

    /// Counts a loop round or a function call of a rank that has made `calls` API calls.
    #[inline]
    pub fn tick(&mut self, calls: u32) -> Result<(), String> {
        self.operations += 1;
        if self.operations > OPERATIONS {
            self.stopped = true;
            return Err(format!("the script does not end within {OPERATIONS} operations"));
        }
        match Instant::now() {
            now if now == self.looked => Ok(()),
            now => self.look(now, calls).inspect_err(|_| self.stopped = true),
        }
    }

    #[cold]
    fn look(&mut self, now: Instant, calls: u32) -> Result<(), String> {
        self.looked = now;
        let (_, since) = self.silent.filter(|(seen, _)| *seen == calls).unwrap_or((calls, now));
        self.silent = Some((calls, since));
        let Budget { time, memory, .. } = self.allowance.budget;
        let resident = memory_stats::memory_stats().map_or(0, |used| used.physical_mem as u64);
        self.resident = self.resident.min(resident);
        // A small budget is meant for the search, which then ends as inconclusive.
        let (time, memory) = (time.as_secs().max(SILENT_SECONDS * 4), (memory / 3).max(1 << 29));
        if resident - self.resident > memory {
            let memory = ByteSize(memory);
            Err(format!("the script takes more than {memory} of memory (see `--max-memory`)"))
        } else if now - since > Duration::from_secs(SILENT_SECONDS) {
            Err(format!("the script does not end: it ran for {SILENT_SECONDS} s without a call"))
        } else if (now - self.allowance.began).as_secs() > time {
            Err(format!("the script takes more than {time} s for all ranks (see `--max-time`)"))
        } else {
            Ok(())
        }
    }
}
