//! A Program: what each rank calls, with arguments and source places.
//!
//! Scenarios, recordings and generators all make one. Nothing downstream knows which.

mod stored;
mod validate;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::call::{Call, Handle, HandleKind, Handles, Name};
use crate::ranks::RankId;

pub use validate::{InvalidProgram, MAX_DIMS, MAX_OFFSET, MAX_RANKS};

/// What each rank calls.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// One text for each rank. Ranks that do alike share theirs.
    pub ranks: Vec<Arc<Text>>,
    /// The files that exist before the job starts.
    pub files: Vec<ExistingFile>,
    /// Why the program is less than the whole job. With a gap, no verdict is clean.
    pub gaps: Vec<String>,
    /// What a verdict must say about its reach, such as the wildcard matches that were held fixed.
    pub notes: Vec<String>,
}

/// A file that the job finds in place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExistingFile {
    /// Its path.
    pub path: Name,
    /// Its size in bytes.
    pub size: u64,
    /// Whether it is an HDF5 file. Whatever the program opens in it is taken to exist.
    pub hdf5: bool,
}

/// A straight run of calls, and what follows it.
#[derive(Clone, Debug, Default)]
pub struct Text {
    /// The calls.
    pub steps: Vec<Step>,
    /// What follows the last one.
    pub end: End,
}

/// What follows a text's last call.
#[derive(Clone, Debug, Default)]
pub enum End {
    /// The rank finalizes, if it has not, and exits.
    #[default]
    Finish,
    /// Nobody knows, for this reason: a recording was cut off, or a call is not modelled.
    Unknown(Name),
    /// That depends on the reply to the rank's last call.
    Branch(Arc<Branch>),
}

/// One call at one place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// The call.
    pub call: Arc<Call>,
    /// Where the user wrote it.
    pub site: Arc<Site>,
    /// The name of the handle that the call makes, if it makes one. Each is used once in a rank,
    /// except that `H5Iget_file_id` may give an open identifier's name again.
    pub out: Handle,
    /// What the rank does if the call fails.
    pub on_error: OnError,
}

/// A place in the user's source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Site {
    /// The source file, or else the binary.
    pub file: String,
    /// The line, from 1.
    pub line: Option<u32>,
    /// The column, from 1.
    pub column: Option<u32>,
    /// The function, with an offset where there is no line.
    pub function: Option<String>,
    /// The call as the user spelled it, if the table names it otherwise.
    pub api: Option<String>,
}

/// What a rank does when a call fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnError {
    /// It ends the job.
    #[default]
    Abort,
    /// It goes on to its next call.
    Continue,
    /// It closes what it has open, newest first, and finalizes.
    Cleanup,
    /// It makes the same call again.
    Retry,
    /// The call is known to fail, and the rank deals with that and goes on. The failure is no finding.
    Expected,
}

/// What a call gave back.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Reply {
    /// Whether it returned an error.
    pub failed: bool,
    /// A flag, a size, an index, or the value of a message.
    pub value: i64,
    /// A message's sender, in its communicator.
    pub source: i32,
    /// A message's tag.
    pub tag: i32,
}

/// Makes the text that follows a reply, or says why it cannot.
pub type Continuation = dyn Fn(Reply) -> Result<Text, String> + Send + Sync;

/// The texts that can follow a call, by its reply. They are made when the search first needs them.
pub struct Branch {
    only_failure: bool,
    arms: Mutex<BTreeMap<Reply, Arc<Text>>>,
    continuation: Option<Box<Continuation>>,
}

impl Branch {
    /// A branch on the whole reply, or with `only_failure` on whether the call failed.
    pub fn new(only_failure: bool, continuation: Box<Continuation>) -> Self {
        Self { only_failure, arms: Mutex::default(), continuation: Some(continuation) }
    }

    /// The text that follows `reply`.
    pub fn arm(&self, reply: Reply) -> Result<Arc<Text>, String> {
        let reply = if self.only_failure {
            Reply { failed: reply.failed, ..Reply::default() }
        } else {
            reply
        };
        let mut arms = self.arms.lock().expect("a continuation panicked");
        if let Some(arm) = arms.get(&reply) {
            return Ok(arm.clone());
        }
        let text = match &self.continuation {
            Some(continuation) => continuation(reply)?,
            None => {
                Text { steps: Vec::new(), end: End::Unknown("this branch was not stored".into()) }
            }
        };
        text.validate().map_err(|invalid| invalid.to_string())?;
        Ok(arms.entry(reply).or_insert(Arc::new(text)).clone())
    }
}

impl fmt::Debug for Branch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.arms.fmt(f)
    }
}

impl Step {
    /// A step with no source place that aborts on an error.
    pub fn new(call: Call, out: Handle) -> Self {
        Self { call: Arc::new(call), site: Arc::default(), out, on_error: OnError::default() }
    }

    /// The call's name as the user spelled it.
    pub fn name(&self) -> &str {
        self.site.api.as_deref().unwrap_or_else(|| self.call.name())
    }
}

impl Text {
    /// A text that ends after `steps`.
    pub fn new(steps: Vec<Step>) -> Self {
        Self { steps, end: End::Finish }
    }

    /// One straight text, along the arms of the `reply` to each step that a branch follows.
    pub fn along(&self, reply: impl Fn(usize) -> Option<Reply>) -> Self {
        let mut whole = self.clone();
        while let End::Branch(branch) = &whole.end {
            let reply = whole.steps.len().checked_sub(1).and_then(&reply);
            let Some(arm) = reply.and_then(|reply| branch.arm(reply).ok()) else {
                return Self { end: End::Unknown("the run ends here".into()), ..whole };
            };
            whole.steps.extend(arm.steps.iter().cloned());
            whole.end = arm.end.clone();
        }
        whole
    }

    /// The same calls, with an unknown end replaced by the closes that the open handles need.
    pub fn completed(&self) -> Self {
        let mut steps = self.steps.clone();
        if let End::Unknown(_) = self.end {
            let mut open: Vec<(Handle, HandleKind)> = Vec::new();
            for step in &steps {
                let spec = step.call.spec();
                if spec.drops() {
                    step.call.each_handle(&mut |dropped| {
                        open.iter()
                            .rposition(|(handle, _)| *handle == dropped)
                            .map(|at| open.remove(at));
                    });
                } else if matches!(*step.call, Call::MPI_Finalize(_) | Call::MPI_Abort(_)) {
                    open.clear();
                }
                open.extend(
                    spec.makes()
                        .filter(|_| step.on_error != OnError::Expected)
                        .map(|kind| (step.out, kind)),
                );
            }
            let closes = open.iter().rev().map(|&(handle, kind)| Call::closing(kind, handle));
            steps.extend(closes.map(|call| Step::new(call, Handle::default())));
        }
        Self::new(steps)
    }
}

impl Program {
    /// A program with one text for each rank, which needs no existing file.
    pub fn new(ranks: impl IntoIterator<Item = Text>) -> Self {
        Self { ranks: ranks.into_iter().map(Arc::new).collect(), ..Self::default() }
    }

    /// How many ranks there are.
    pub fn size(&self) -> u32 {
        self.ranks.len() as u32
    }

    /// The text that `rank` starts in.
    pub fn text(&self, rank: RankId) -> &Arc<Text> {
        &self.ranks[rank.index()]
    }

    /// Each text that ranks start in, once.
    pub fn texts(&self) -> impl Iterator<Item = &Arc<Text>> {
        self.ranks.iter().unique_by(|text| Arc::as_ptr(text))
    }

    /// The calls of the longest rank, up to its first branch.
    pub fn longest(&self) -> usize {
        self.ranks.iter().map(|text| text.steps.len()).max().unwrap_or(0)
    }
}
