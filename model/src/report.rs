//! What a check ends in, as data. Rendering is a separate step.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::profile::Profile;
use crate::program::{Program, Step};
use crate::ranks::{RankId, RankSet};

words! {
    /// The answer of a check.
    Verdict {
        /// The search finished, and every call was understood.
        Clean,
        /// No fault was found, but something was left out.
        Inconclusive,
        /// There is a counterexample.
        Fault,
    }
    /// What is wrong.
    Kind {
        /// Ranks make different collective calls.
        CollectiveMismatch,
        /// Ranks make one collective call with arguments that must agree and do not.
        ArgumentMismatch,
        /// Ranks wait for what cannot come.
        Deadlock,
        /// Ranks can retry for ever.
        Livelock,
        /// A file is not whole when the program takes it to be closed.
        UnflushedFile,
        /// Conflicting accesses are not ordered as MPI-IO or HDF5 require.
        DataRace,
        /// Bytes are not what the program wrote.
        WrongData,
        /// A call fails or crashes.
        LibraryError,
    }
    /// Whose fault it is.
    Owner {
        /// The program breaks a rule.
        Application,
        /// A legal program meets a defect of HDF5.
        Hdf5,
        /// A legal program meets a defect of the MPI library.
        MpiLibrary,
        /// The file system does not give what the libraries need.
        FileSystem,
        /// Only a recorded run shows the fault, and the model finds no broken rule.
        Unknown,
    }
    /// What a run does, in the model or for real.
    Outcome {
        /// Every rank ends, and the files are right.
        Pass,
        /// Ranks wait for ever.
        Hang,
        /// A call returns an error, or a library aborts the job.
        Error,
        /// A rank dies of a signal.
        Crash,
        /// Every rank ends, but data is wrong.
        Corrupt,
        /// Every rank ends, but the ranks' collective calls did not match.
        Mismatch,
    }
    /// Where a rank is when a run can go no further.
    RankState {
        /// It has exited.
        Finished,
        /// It waits.
        Blocked,
        /// It ended the job.
        Aborted,
        /// It died of a signal.
        Crashed,
        /// It is past the known part of its program.
        Unknown,
    }
}

/// The result of checking one program under one profile.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The answer.
    pub verdict: Verdict,
    /// How many ranks were checked.
    pub ranks: u32,
    /// The states that the search stored, over all its passes.
    pub states: u64,
    /// What is wrong, the root cause first.
    pub findings: Vec<Finding>,
    /// When clean: the work of one whole run through all layers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
    /// Why the search is not complete.
    pub reasons: Vec<String>,
    /// What else limits the verdict's reach.
    pub notes: Vec<String>,
    /// The libraries that were modelled.
    pub profile: Profile,
    /// How many I/O calls were allowed to fail in one run.
    pub faults: u32,
    /// For a fault: the way there.
    #[serde(skip)]
    pub counterexample: Option<Counterexample>,
}

/// The work of one run, summed over ranks and layers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Point-to-point messages.
    pub messages: u64,
    /// Collective operations, each counted once.
    pub collectives: u64,
    /// Rounds of two-phase I/O, each counted once.
    pub rounds: u64,
    /// Locks granted.
    pub locks: u64,
    /// Reads from the file system.
    pub reads: u64,
    /// Writes to the file system.
    pub writes: u64,
}

/// One thing that is wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Its kind.
    pub kind: Kind,
    /// Whose fault it is.
    pub owner: Owner,
    /// One line that says it.
    pub title: String,
    /// The calls involved, the guilty one first.
    pub sites: Vec<CallSite>,
    /// Evidence and background.
    pub notes: Vec<String>,
    /// What to change.
    pub help: String,
    /// For a fault in a file's data: where.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<FileBytes>,
    /// In the first finding: what the profile's libraries go on to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub symptom: Option<Symptom>,
}

/// Some bytes of a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileBytes {
    /// The file.
    pub path: crate::call::Name,
    /// The first byte.
    pub offset: u64,
    /// How many bytes.
    pub length: u64,
}

/// A call that some ranks make at one place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallSite {
    /// The call's name.
    pub call: String,
    /// The source file, or else the binary; empty for a call that nobody wrote, such as an implied `MPI_Finalize`.
    pub file: String,
    /// The line, from 1.
    pub line: Option<u32>,
    /// The column, from 1.
    pub column: Option<u32>,
    /// The function, with an offset where there is no line.
    pub function: Option<String>,
    /// The ranks.
    pub ranks: RankSet,
    /// The call's index in the text of the lowest of them.
    pub step: u32,
    /// Its part in the finding.
    pub label: String,
}

impl CallSite {
    /// `step`, which is call number `index` of the lowest of `ranks`.
    pub fn new(step: &Step, index: u32, ranks: RankSet, label: impl Into<String>) -> Self {
        let site = &step.site;
        let (file, function) = (site.file.clone(), site.function.clone());
        Self {
            call: step.name().into(),
            file,
            line: site.line,
            column: site.column,
            function,
            ranks,
            step: index,
            label: label.into(),
        }
    }
}

/// How the counterexample's run ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symptom {
    /// With libraries that buffer small sends and synchronise only where they must.
    pub outcome: Outcome,
    /// One line that says it.
    pub summary: String,
    /// Where the ranks wait or fail. For a deadlock that passes by luck: where they wait without the luck.
    pub groups: Vec<RankGroup>,
    /// Who waits for whom, as indices into `groups`.
    pub waits_for: Vec<(usize, usize)>,
    /// A cycle of those waits, as indices into `groups`; empty if there is none.
    pub cycle: Vec<usize>,
}

/// Ranks that are in the same place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RankGroup {
    /// What they are doing. A rank whose call returned an error counts as aborted, whatever it did next.
    pub state: RankState,
    /// Their API call. Its label says what they wait for, or how they failed.
    pub site: CallSite,
    /// The library functions beneath it, outermost first.
    pub stack: Vec<String>,
}

/// One decision on the way to a fault.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Choice {
    /// The rank that it concerns.
    pub rank: RankId,
    /// The index of the API call in the rank's text.
    pub step: u32,
    /// What is decided.
    pub decision: Decision,
}

/// What a [`Choice`] decides.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// The call's next contended system call goes now. Choices of this kind give the order of locks and accesses.
    Proceed(SystemCall),
    /// The wildcard receive or probe matches this sender, by its rank in the communicator.
    Match(u32),
    /// A send is buffered, or a collective call returns before all have entered it.
    Release,
    /// `MPI_Waitany` returns this index, `MPI_Test` this flag, or a protocol's own choice this number.
    Answer(u32),
    /// A retry loop goes round again.
    Retry,
    /// This system call fails with an I/O error.
    Fail(SystemCall),
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Proceed(call) => write!(f, "its {call} goes next"),
            Self::Match(source) => write!(f, "its wildcard matches rank {source}"),
            Self::Release => f.write_str("it returns early"),
            Self::Answer(answer) => write!(f, "it gets the answer {answer}"),
            Self::Retry => f.write_str("it tries again"),
            Self::Fail(call) => write!(f, "its {call} fails"),
        }
    }
}

/// A system call beneath an API call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SystemCall {
    /// Which call.
    pub name: SystemCallName,
    /// The file.
    pub path: crate::call::Name,
    /// The first byte; for a truncate, the new size.
    pub offset: u64,
    /// How many bytes; 0 for all that follow, or where it has no meaning.
    pub length: u64,
}

/// Such as "write-lock `a.dat` 64+128".
impl fmt::Display for SystemCall {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        use SystemCallName::*;
        let Self { name, path, offset, length } = self;
        write!(f, "{name} `{path}`")?;
        match name {
            ReadLock | WriteLock | Unlock if *length == 0 => write!(f, " from {offset} on"),
            Read | Write | ReadLock | WriteLock | Unlock => write!(f, " {offset}+{length}"),
            Truncate => write!(f, " to {offset}"),
            Open | Close | Sync | Size | Unlink | Rename => Ok(()),
        }
    }
}

words! {
    /// The system calls that the model makes.
    SystemCallName {
        /// `open`.
        Open,
        /// `close`.
        Close,
        /// `pread`.
        Read,
        /// `pwrite`.
        Write,
        /// `ftruncate`.
        Truncate,
        /// `fsync`.
        Sync,
        /// `stat`, or `lseek` to the end.
        Size,
        /// A shared lock.
        ReadLock,
        /// An exclusive lock.
        WriteLock,
        /// An unlock.
        Unlock,
        /// `unlink`.
        Unlink,
        /// `rename`.
        Rename,
    }
}

/// A program, the libraries it ran on, and the choices that lead to its fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counterexample {
    /// The format's version: [`Counterexample::VERSION`].
    #[serde(deserialize_with = "known_version")]
    pub version: u32,
    /// The program, with each branch replaced by the arm that was taken.
    pub program: Program,
    /// The libraries.
    pub profile: Profile,
    /// How many I/O calls were allowed to fail.
    pub faults: u32,
    /// The decisions, in order. Everything else may happen in any order, with no send buffered
    /// and every collective call synchronising.
    pub choices: Vec<Choice>,
    /// What is wrong, the root cause first.
    pub findings: Vec<Finding>,
}

impl Counterexample {
    /// The version of the stored format.
    pub const VERSION: u32 = 1;
}

fn known_version<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        Counterexample::VERSION => Ok(Counterexample::VERSION),
        other => Err(serde::de::Error::custom(format_args!(
            "counterexample format {other} is not known to this release"
        ))),
    }
}
