//! The steps beneath an API call, in the terms that the model and the recorder share.

use std::fmt;

use rankcheck_model::RankId;
use rankcheck_model::report::SystemCallName;

/// One step that a library takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    /// HDF5 calls this function of MPI-IO, named without `MPI_`.
    File(String),
    Collective {
        name: String,
        root: Option<u32>,
    },
    Send {
        to: RankId,
        tag: i32,
        bytes: u64,
    },
    Receive {
        from: RankId,
        tag: i32,
    },
    Waitall(usize),
    /// `pointer` says that it is on the shared pointer's hidden file.
    System {
        name: SystemCallName,
        pointer: bool,
        offset: u64,
        length: u64,
    },
}

impl Operation {
    /// The call of `function`, unless HDF5's file layout alone decides how often it is made.
    pub fn file(function: &str) -> Option<Self> {
        let name = function.strip_prefix("MPI_").filter(|name| name.starts_with("File_"))?;
        (!["File_read_at", "File_write_at"].contains(&name)).then(|| Self::File(name.into()))
    }

    /// Whether it reads, writes or locks the program's own file.
    pub fn touches_data(&self) -> bool {
        use SystemCallName::{Read, ReadLock, Unlock, Write, WriteLock};
        matches!(
            self,
            Self::System { name: Read | Write | ReadLock | WriteLock | Unlock, pointer: false, .. }
        )
    }

    /// Its name, without the numbers.
    pub fn name(&self) -> String {
        match self {
            Self::File(name) | Self::Collective { name, .. } => name.clone(),
            Self::Send { .. } => "Send".into(),
            Self::Receive { .. } => "Recv".into(),
            Self::Waitall(_) => "Waitall".into(),
            Self::System { name, pointer: true, .. } => format!("pointer-{name}"),
            Self::System { name, .. } => name.to_string(),
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name())?;
        match self {
            Self::Collective { root: Some(root @ 1..), .. } => write!(f, "(root={root})"),
            Self::Send { to, tag, bytes } => write!(f, "(to={},tag={tag},bytes={bytes})", to.0),
            Self::Receive { from, tag } => write!(f, "(from={},tag={tag})", from.0),
            Self::Waitall(requests) => write!(f, "({requests})"),
            Self::System { name: SystemCallName::Truncate, offset, .. } => write!(f, "({offset})"),
            Self::System { offset, length: length @ 1.., .. } => write!(f, "[{offset}+{length}]"),
            _ => Ok(()),
        }
    }
}
