//! Tells waiting from slow progress, from inside the rank, so that it works across nodes.
//!
//! A rank makes progress while it enters calls (its own, or those of MPI beneath them), moves
//! bytes, or touches new memory. Only time in which it *could* have done so counts against it:
//! time spent waiting for a processor or a disk does not.

use std::ffi::{CStr, c_char, c_int, c_long};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::log;
use crate::script::Event;

const TICK: Duration = Duration::from_millis(100);
/// A rank that yields while it polls gets little time, but each slice is a chance to go on.
const SLICE: f64 = 0.004;
/// Work on a buffer can pass unseen, as in compression; it is taken to be at least this fast.
const BYTES_PER_SECOND: f64 = 16e6;

static STEPS: AtomicU64 = AtomicU64::new(0);
static LARGEST_BUFFER: AtomicU64 = AtomicU64::new(0);
static RETRYING: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    static inner_calls: [*const c_char; 4];
    static inner_depth: c_long;
    static inner_count: c_long;
    static polls_left: c_int;
}

/// Notes that the rank has moved on.
pub fn advance() {
    RETRYING.store(false, SeqCst);
    STEPS.fetch_add(1, SeqCst);
}

/// Notes that the rank makes a failed call again. Nothing that it does there is progress.
pub fn retry() {
    RETRYING.store(true, SeqCst);
}

/// Notes the size of a buffer that a library is given.
pub fn allow_for(bytes: u64) {
    LARGEST_BUFFER.fetch_max(bytes, SeqCst);
}

/// The main thread at one moment.
struct Sample {
    at: Instant,
    progress: [u64; 6],
    in_disk_wait: bool,
    /// Seconds spent waiting for a processor, and the number of time slices had.
    queued: f64,
    slices: u64,
}

impl Sample {
    fn take() -> Self {
        let fields = |file| {
            let text = fs::read_to_string(format!("/proc/self/task/{}/{file}", std::process::id()));
            let text = text.unwrap_or_default();
            text.rsplit(") ")
                .next()
                .unwrap_or_default()
                .split_whitespace()
                .map(String::from)
                .collect()
        };
        let [stat, io, schedule]: [Vec<String>; 3] = ["stat", "io", "schedstat"].map(fields);
        let number = |fields: &[String], at: usize| {
            fields.get(at).and_then(|field| field.parse().ok()).unwrap_or(0)
        };
        // SAFETY: these are plain counters, and a stale value does no harm.
        let (calls, polls) = unsafe {
            ((&raw const inner_count).read_volatile(), (&raw const polls_left).read_volatile())
        };
        let (faults, read, written) = (number(&stat, 7), number(&io, 1), number(&io, 3));
        let mut progress = [STEPS.load(SeqCst), calls as u64, polls as u64, faults, read, written];
        if RETRYING.load(SeqCst) {
            progress[1..].fill(0);
        }
        Self {
            at: Instant::now(),
            progress,
            in_disk_wait: stat.first().is_some_and(|state| state == "D"),
            queued: number(&schedule, 1) as f64 / 1e9,
            slices: number(&schedule, 2),
        }
    }

    /// The seconds since `earlier` in which the thread could have made progress.
    fn chance_since(&self, earlier: &Self) -> f64 {
        let elapsed = (self.at - earlier.at).as_secs_f64();
        let sliced = self.slices.saturating_sub(earlier.slices) as f64 * SLICE;
        // Some lock waits look like disk waits, so these count too, but slowly.
        let weight = if self.in_disk_wait { 0.1 } else { 1.0 };
        (elapsed - (self.queued - earlier.queued)).max(sliced).min(elapsed) * weight
    }
}

fn calls_in_progress() -> Vec<String> {
    // SAFETY: entries below the depth point to string literals.
    unsafe {
        let (calls, depth) =
            ((&raw const inner_calls).read_volatile(), (&raw const inner_depth).read_volatile());
        let names = calls.iter().take(depth as usize).filter(|name| !name.is_null());
        names.map(|&name| CStr::from_ptr(name).to_string_lossy().into()).collect()
    }
}

/// Starts the thread that logs when the rank has had `patience` seconds and made no progress.
pub fn start(patience: f64) {
    thread::spawn(move || {
        let (mut last, mut idle, mut stalled) = (Sample::take(), 0.0, false);
        loop {
            thread::sleep(TICK);
            let sample = Sample::take();
            idle = if sample.progress == last.progress {
                idle + sample.chance_since(&last)
            } else {
                0.0
            };
            last = sample;
            if stalled != (idle > patience + LARGEST_BUFFER.load(SeqCst) as f64 / BYTES_PER_SECOND)
            {
                stalled = !stalled;
                log::note(&if stalled {
                    Event::Stalled(calls_in_progress())
                } else {
                    Event::Resumed
                });
            }
        }
    });
}
