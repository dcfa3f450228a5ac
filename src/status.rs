//! The exit statuses.

use std::process::ExitCode;

use rankcheck_model::report::Verdict;

/// How a command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The program is clean, or the command did its job.
    Clean = 0,
    /// A fault was found or confirmed.
    Fault = 1,
    /// The input or the set-up is bad. Every error that a command returns ends so.
    BadInput = 2,
    /// The check is inconclusive, or a fault was not confirmed.
    Inconclusive = 3,
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Clean => Self::Clean,
            Verdict::Inconclusive => Self::Inconclusive,
            Verdict::Fault => Self::Fault,
        }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}
