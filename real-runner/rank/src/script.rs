//! What rankcheck and the rank program say to each other. Both are compiled with this file.
//!
//! A script is a list of C calls. The rank program makes them, and the C text prints them.

use serde::{Deserialize, Serialize};

/// The most bytes that one call may move.
pub const MAX_BUFFER: u64 = 1 << 28;

/// In a program's folder, the name of its file number `number`. The first one's starts all others.
pub fn file_name(number: u32) -> String {
    if number == 0 { "file".into() } else { format!("file.{number}") }
}

/// The file that holds part number `part` of a rank's script.
pub fn script_name(rank: u32, part: u32) -> String {
    format!("rank-{rank}.{part}.json")
}

/// The file that a rank writes its [`Event`]s to, one on a line.
pub fn log_name(rank: u32) -> String {
    format!("rank-{rank}.log")
}

/// The rank program's one argument.
#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    /// The job's folder, as seen through each mount. The nodes take the mounts in turn.
    pub mounts: Vec<std::path::PathBuf>,
    /// Consecutive ranks that count as one node.
    pub ranks_per_node: u32,
    /// The programs to run, each of which has a subfolder with its number.
    pub programs: Vec<usize>,
    /// Run as one process that never starts MPI, with this rank's script and log.
    pub serial: Option<u32>,
    /// After how many seconds without progress a rank says that it is stalled.
    pub patience: f64,
    /// The stripe size and count with which to answer Lustre's ioctls, in the place of a mount.
    pub stripes: Option<(u32, u16)>,
}

/// A straight run of a rank's calls.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Script {
    /// The calls.
    pub blocks: Vec<Block>,
    /// Whether a further part follows, which depends on the last block's reply.
    pub continues: bool,
}

/// The C calls that one step of a program stands for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Block {
    /// The step's index; `None` for set-up.
    pub step: Option<u32>,
    /// The step's name in the call table.
    pub call: String,
    /// The calls.
    pub ops: Vec<Op>,
    /// Which of them is the step's own. The others prepare, steer or tidy up.
    pub principal: usize,
    /// What the rank does if it fails.
    pub reaction: Reaction,
    /// Where the value of the reply is found.
    pub answer: Option<Answer>,
    /// What becomes of the block's buffers.
    pub buffers: Buffers,
}

/// What a rank does when a call fails.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Reaction {
    /// It ends the job.
    #[default]
    Abort,
    /// It goes on.
    Continue,
    /// It makes the call again.
    Retry,
    /// It makes these calls and exits.
    Leave(Vec<Block>),
}

/// Where the value of a reply is found. Source and tag are in the variable `status`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Answer {
    /// The call returns it.
    Result,
    /// In a variable.
    Variable(Variable),
    /// In the first `size` bytes of an [`Arg::Message`].
    Message { name: u32, size: u64 },
}

/// What becomes of a block's buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Buffers {
    /// They are freed.
    #[default]
    Free,
    /// The library still uses them.
    Keep,
    /// They hold what was read from a file, which goes into the log.
    Report,
}

/// One call of a C function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Op {
    /// A function of MPI, HDF5, the C library or `helpers.c`.
    pub function: String,
    /// Its arguments.
    pub args: Vec<Arg>,
    /// Where its result goes.
    pub result: Option<Variable>,
    /// How it says that it failed.
    pub failure: Failure,
    /// Why it is made, if it steers.
    #[serde(skip)]
    pub comment: Option<String>,
}

/// How a function says that it failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    /// It cannot fail.
    Never,
    /// It returns other than `MPI_SUCCESS`.
    Mpi,
    /// It returns a negative number, with HDF5's error stack.
    Hdf5,
    /// It returns a negative number, with `errno`.
    Posix,
}

/// A C variable.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Variable {
    /// Its type.
    pub ctype: String,
    /// Its name.
    pub name: String,
    /// Tells apart variables of one name.
    pub slot: u32,
}

impl Variable {
    /// The first variable of a type and name.
    pub fn new(ctype: &str, name: &str) -> Self {
        Self { ctype: ctype.into(), name: name.into(), slot: 0 }
    }

    /// Where a receive leaves its source and tag.
    pub fn status() -> Self {
        Self::new("MPI_Status", "status")
    }
}

/// A C expression.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Arg {
    Int(i64),
    /// Macros of the libraries, joined by ` | `.
    Constant(String),
    Text(String),
    /// One of the program's files, behind a driver's prefix.
    Path {
        prefix: String,
        number: u32,
    },
    Value(Variable),
    Address(Variable),
    Array {
        ctype: String,
        items: Vec<Arg>,
    },
    /// Room for this many `MPI_Status`.
    Statuses(usize),
    /// `count` elements of `size` bytes, each byte being [`byte_of`] the mark.
    Data {
        mark: i64,
        count: Box<Arg>,
        size: u64,
    },
    /// A buffer that starts with `value`, and that an [`Answer`] can name.
    Message {
        name: u32,
        value: i64,
        bytes: u64,
    },
}

/// The byte that stands for a mark, as in `filled` of `helpers.c`. Only the mark 0 gives a zero.
pub fn byte_of(mark: i64) -> u8 {
    (if mark > 255 { mark % 255 + 1 } else { mark }) as u8
}

/// Equal bytes in a row: the byte and how many.
pub type Run = (u8, u64);

/// A collective call that reached MPI, from the program or from HDF5.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Meeting {
    /// Stands for the set of ranks that must make it.
    pub members: u64,
    /// How many they are.
    pub size: u32,
    /// The function.
    pub call: String,
    /// Its root, or the size that it sets.
    pub argument: i64,
}

/// What a rank reports. Times are nanoseconds on its host's monotonic clock.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Event {
    Began {
        host: String,
        ranks: u32,
    },
    Entered {
        step: Option<u32>,
        call: String,
        time: u64,
    },
    /// A call of the present step returned an error.
    Failed(String),
    Left {
        time: u64,
        read: Vec<Run>,
        met: Vec<Meeting>,
    },
    /// The rank waits for the next part of its script.
    Replied {
        failed: bool,
        value: i64,
        source: i32,
        tag: i32,
    },
    /// The rank makes no progress. These are the MPI calls that it is in, outermost first.
    Stalled(Vec<String>),
    Resumed,
    /// The rank or a library ends the job.
    Aborted(String),
    Signalled(i32),
    /// The rank program cannot do what the script asks.
    Refused(String),
    Finished,
}
