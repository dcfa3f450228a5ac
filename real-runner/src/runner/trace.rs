//! What one rank did, from its log.

use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;
use rankcheck_model::RankId;
use rankcheck_model::program::{OnError, Reply, Site, Step};

use crate::script::{Arg, Block, Event, Meeting, Run, byte_of};

/// One call that a rank entered.
#[derive(Clone, Debug, Default)]
pub struct CallRecord {
    /// The index of its step. The closes of a clean-up and the implied `MPI_Finalize` count on.
    pub step: u32,
    /// Its name, as the user spelled it.
    pub call: String,
    /// Where the user wrote it.
    pub site: Arc<Site>,
    /// The program's step, if it is one.
    pub written: Option<Step>,
    /// When it was entered, in nanoseconds on the host's clock.
    pub entered: u64,
    /// When it returned, if it did.
    pub left: Option<u64>,
    /// What the library said, if it failed and the rank went on.
    pub error: Option<String>,
    /// The byte that filled each buffer of a write.
    pub wrote: Vec<u8>,
    /// What a blocking read got: bytes, each with how many times it comes in a row.
    pub read: Vec<Run>,
    /// Its reply, if the program branches on it.
    pub reply: Option<Reply>,
    pub(crate) met: Vec<Meeting>,
}

impl CallRecord {
    /// The complaint of a failure that the program does not expect.
    pub fn failure(&self) -> Option<&String> {
        self.error
            .as_ref()
            .filter(|_| self.written.as_ref().is_none_or(|step| step.on_error != OnError::Expected))
    }
}

/// How far a rank is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// It has not been heard of.
    #[default]
    Unstarted,
    /// It was running when it was last heard of.
    Running,
    /// It makes no progress. These are the MPI calls that it is in, outermost first.
    Stalled(Vec<String>),
    /// It or a library ended the job, for this reason.
    Aborted(String),
    /// It died of this signal.
    Crashed(i32),
    /// It got to the end of its program.
    Finished,
}

/// What one rank did.
#[derive(Clone, Debug, Default)]
pub struct RankTrace {
    /// Its calls, without those that set up.
    pub calls: Vec<CallRecord>,
    /// How far it is.
    pub ending: Ending,
    /// Ranks with the same host have the same clock.
    pub(crate) host: String,
    /// The steps handed to it so far, each with the bytes that it writes.
    given: Vec<(Step, Vec<u8>)>,
    setting_up: bool,
    cleaning_up: bool,
}

fn bytes_in(args: &[Arg]) -> Vec<u8> {
    let of = |arg: &Arg| match arg {
        Arg::Data { mark, .. } => vec![byte_of(*mark)],
        Arg::Array { items, .. } => bytes_in(items),
        _ => Vec::new(),
    };
    args.iter().flat_map(of).collect()
}

impl RankTrace {
    /// Notes that the rank is handed `steps`, which were lowered to `blocks`.
    pub(super) fn give(&mut self, steps: &[Step], blocks: &[Block]) {
        let bytes = |block: &Block| {
            block.ops.get(block.principal).map(|op| bytes_in(&op.args)).unwrap_or_default()
        };
        let own =
            blocks.iter().filter(|block| block.step.is_some()).sorted_by_key(|block| block.step);
        self.given.extend(steps.iter().cloned().zip(own.map(bytes)));
    }

    /// The steps that it has been handed, whether or not it got to them.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.given.iter().map(|(step, _)| step)
    }

    /// What a rank of its own host does if all of `steps` succeed.
    pub(crate) fn foreseen(rank: RankId, steps: &[Step], blocks: &[Block]) -> Self {
        let mut trace = Self { host: rank.to_string(), ..Self::default() };
        trace.give(steps, blocks);
        for step in 0..steps.len() as u32 {
            trace.enter(step, String::new(), 2 * u64::from(step) + 1);
        }
        trace.calls.iter_mut().for_each(|call| call.left = Some(call.entered + 1));
        trace
    }

    fn enter(&mut self, step: u32, call: String, entered: u64) {
        let previous = self.calls.last();
        let leaves = |call: &CallRecord| call.left.is_none() && call.error.is_some();
        self.cleaning_up |= previous.is_some_and(leaves);
        let record = match self.given.get(step as usize).filter(|_| !self.cleaning_up).cloned() {
            Some((step, wrote)) => CallRecord {
                call: step.name().into(),
                site: step.site.clone(),
                written: Some(step),
                wrote,
                ..CallRecord::default()
            },
            None => {
                // The model puts a clean-up's closes at the call that failed.
                let site = previous
                    .filter(|_| self.cleaning_up && call != "MPI_Finalize")
                    .map(|call| call.site.clone());
                CallRecord { call, site: site.unwrap_or_default(), ..CallRecord::default() }
            }
        };
        self.calls.push(CallRecord { step, entered, ..record });
    }

    /// Takes in one line of the log. `size` is how many ranks there should be.
    pub(super) fn apply(&mut self, event: Event, size: u32) -> Result<()> {
        let present = self.calls.last_mut().filter(|_| !self.setting_up);
        let ending = match (event, present) {
            (Event::Began { ranks, .. }, _) if ranks != size => {
                bail!(
                    "the launcher started jobs of {ranks} in place of one of {size} ranks; does it belong to this MPI?"
                )
            }
            (Event::Began { host, .. }, _) => {
                self.host = host;
                Ending::Running
            }
            (Event::Entered { step, call, time }, _) => {
                self.setting_up = step.is_none();
                step.into_iter().for_each(|step| self.enter(step, call.clone(), time));
                Ending::Running
            }
            (Event::Failed(why), Some(call)) => {
                call.error.get_or_insert(why);
                Ending::Running
            }
            (Event::Left { time, read, met }, Some(call)) => {
                (call.left, call.read, call.met) = (Some(time), read, met);
                Ending::Running
            }
            (Event::Replied { failed, value, source, tag }, Some(call)) => {
                call.reply = Some(Reply { failed, value, source, tag });
                Ending::Running
            }
            (Event::Refused(why), _) => bail!("the rank program cannot go on: {why}"),
            (Event::Aborted(why), None) if self.setting_up => {
                bail!("cannot set up the job's files: {why}")
            }
            (Event::Aborted(why), _) => Ending::Aborted(why),
            (Event::Signalled(signal), _) => Ending::Crashed(signal),
            (Event::Stalled(inside), _) => Ending::Stalled(inside),
            (Event::Finished, _) => Ending::Finished,
            _ => Ending::Running,
        };
        // A rank can still crash in a library's exit handler, but nothing else follows an end.
        let over =
            matches!(self.ending, Ending::Aborted(_) | Ending::Crashed(_) | Ending::Finished);
        if !over || (self.ending == Ending::Finished && matches!(ending, Ending::Crashed(_))) {
            self.ending = ending;
        }
        Ok(())
    }
}
