//! The steps of one run through all layers, kept on request.

use std::fmt;

use super::Place;
use crate::RankId;
use crate::report::SystemCall;

/// One step of one rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The API call that it is part of.
    pub place: Place,
    /// The library functions that it happens in, outermost first.
    pub stack: Vec<&'static str>,
    /// What happens.
    pub what: Happening,
}

/// What an [`Event`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Happening {
    /// The last function of the stack is entered.
    Enter,
    /// A collective is entered.
    Collective {
        /// Its name without `MPI_`.
        name: &'static str,
        /// Its root, in its communicator.
        root: Option<u32>,
        /// Whether it rests on the model's guess at HDF5's layout.
        guess: bool,
    },
    /// The last collective is made this many more times, in rounds with no data.
    Repeat(u64),
    /// A send is posted.
    Send {
        /// The receiver.
        to: RankId,
        /// The tag.
        tag: i32,
        /// The size.
        bytes: u64,
    },
    /// A receive is posted.
    Receive {
        /// The sender, or `None` for any.
        from: Option<RankId>,
        /// The tag.
        tag: i32,
    },
    /// A library waits for this many requests.
    Waitall(usize),
    /// A system call is made.
    System(SystemCall),
    /// HDF5's file layout decides whether the library communicates here.
    Open(OpenChoice),
}

impl fmt::Display for Happening {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Enter => f.write_str("enter"),
            Self::Collective { name, root: Some(root), .. } => write!(f, "MPI_{name}, root {root}"),
            Self::Collective { name, .. } => write!(f, "MPI_{name}"),
            Self::Repeat(times) => write!(f, "the same {times} more times, with no data"),
            Self::Send { to, tag, bytes } => write!(f, "send {bytes} bytes to {to}, tag {tag}"),
            Self::Receive { from: Some(from), tag } => write!(f, "receive from {from}, tag {tag}"),
            Self::Receive { from: None, tag } => write!(f, "receive from any rank, tag {tag}"),
            Self::Waitall(requests) => write!(f, "MPI_Waitall of {requests}"),
            Self::System(call) => call.fmt(f),
            Self::Open(choice) => write!(f, "left to the file's layout: {choice:?}"),
        }
    }
}

/// Communication that an abstract model of HDF5 cannot predict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenChoice {
    /// Any number of metadata broadcasts.
    MetadataBroadcasts,
    /// Any number of threshold sync points.
    SyncPoints,
    /// Likewise, inside a collective transfer, where each entry is written with a collective call.
    TransferSyncPoints,
    /// Whether the file is resized. The rest of the function is the model's guess.
    Resize,
    /// Whether the file's size is looked at, and then whether it is resized. Likewise.
    Truncate,
    /// Whether a flush finds anything to write. Likewise.
    Flush,
    /// Whether freed space lies at the end of the file, so that a close truncates once more.
    Shrink,
}
