use std::sync::Arc;
use std::time::Duration;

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
