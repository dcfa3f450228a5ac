//! The calls that steer: turns, planned system calls, barriers, and what a rank does first.

use rankcheck_model::call::{Call, Handle, Handles, Layer};
use rankcheck_model::profile::Locks;
use rankcheck_model::program::{End, OnError, Step, Text};
use rankcheck_model::report::SystemCallName;
use rustc_hash::FxHashMap;

use super::Cursor;
use super::ops::{address, text};
use crate::script::{Arg, Block, MAX_BUFFER, Variable};
use crate::steering::{Nudge, lock_behaviour, may_be_delayed, may_return_early};

#[derive(Default)]
pub struct State {
    /// Set while lowering a path that the counterexample's step numbers do not count.
    pub paused: bool,
    /// The bytes that buffered sends need.
    pub buffered: u64,
    /// The id of the Lustre group lock that is held.
    pub lock_group: u32,
    /// For each file, and what is in it: a private communicator for barriers.
    meetings: FxHashMap<Handle, Variable>,
    duplicates: u32,
}

/// The name that `helpers.c` has for a kind of system call.
fn hooked(name: SystemCallName) -> &'static str {
    match name {
        SystemCallName::Open | SystemCallName::Unlink | SystemCallName::Rename => "A_PATH_CALL",
        SystemCallName::Close => "A_CLOSE",
        SystemCallName::Read => "A_READ",
        SystemCallName::Write => "A_WRITE",
        SystemCallName::Truncate => "A_TRUNCATE",
        SystemCallName::Sync => "A_SYNC",
        SystemCallName::Size => "A_SIZE_QUERY",
        SystemCallName::ReadLock | SystemCallName::WriteLock => "A_LOCK",
        SystemCallName::Unlock => "AN_UNLOCK",
    }
}

/// Turns are passed through names that start with the first file's.
fn turns() -> Arg {
    Arg::Path { prefix: String::new(), number: 0 }
}

impl Cursor {
    fn nudges(&self) -> Vec<Nudge> {
        let place = self.step.filter(|_| !self.steer.paused).map(|step| (self.rank, step));
        place.and_then(|place| self.shared.steering.nudges.get(&place).cloned()).unwrap_or_default()
    }

    /// The first of the present step's nudges that `pick` takes.
    pub(super) fn nudge<T>(&self, pick: impl Fn(&Nudge) -> Option<T>) -> Option<T> {
        self.nudges().iter().find_map(pick)
    }

    fn pass_turn(&mut self, turn: u32) {
        if turn + 1 < self.shared.steering.turns {
            self.op("pass_turn", args![turns(), turn + 1]);
        }
    }

    pub(super) fn steer_before(&mut self, step: &Step) {
        if let Some(index) = self.step.filter(|_| self.shared.steering.marks_steps) {
            let mark = text(&format!("{}{index}", super::STEP_MARK));
            self.op("open", args![mark, "O_RDONLY", 0]).failure = crate::script::Failure::Never;
        }
        if self.step.is_some() && !self.shared.steering.synchronising.is_empty() {
            self.synchronise(step);
        }
        for nudge in self.nudges() {
            match nudge {
                Nudge::Turn { turn, blocks } => {
                    if turn > 0 {
                        self.op("await_turn", args![turns(), turn])
                            .because("Steering: the other rank gets there first.");
                    }
                    if blocks {
                        self.pass_turn(turn);
                    }
                }
                Nudge::Beneath { call, turn } => {
                    // The model does not know where HDF5 puts things.
                    let placed = matches!(call.name, SystemCallName::Read | SystemCallName::Write)
                        && step.call.spec().layer != Layer::Hdf5;
                    let offset = if placed { call.offset.into() } else { Arg::from("ANY_OFFSET") };
                    let (turn, error, why) = match turn {
                        Some(turn) => (Arg::from(turn), Arg::from(0), "waits for its turn"),
                        None => ("NO_TURN".into(), "EIO".into(), "fails"),
                    };
                    let why = format!("Steering: a {} beneath the next call {why}.", call.name);
                    self.op("plan_call", args![turns(), hooked(call.name), offset, turn, error])
                        .because(why);
                }
                _ => {}
            }
        }
    }

    pub(super) fn steer_after(&mut self) {
        let nudges = self.nudges();
        if nudges.iter().any(|nudge| matches!(nudge, Nudge::Beneath { .. })) {
            self.op("end_plan", Vec::new());
        }
        if let Some(&Nudge::Turn { turn, .. }) =
            nudges.iter().find(|n| matches!(n, Nudge::Turn { blocks: false, .. }))
        {
            self.pass_turn(turn);
        }
    }

    /// Moves the `blocks` of delayed writes behind the MPI calls that follow them in `text`.
    pub(super) fn delay_writes(&self, text: &Text, blocks: &mut [Block]) {
        let Some(first) = blocks.first().and_then(|block| block.step) else { return };
        let own = self
            .shared
            .steering
            .nudges
            .range((self.rank, first)..(self.rank, first + blocks.len() as u32));
        for ((_, step), nudges) in own {
            for nudge in nudges {
                let Nudge::Delayed(calls) = nudge else { continue };
                blocks[(step - first) as usize..][..*calls].sort_by_key(|block| {
                    block.step.is_some_and(|step| {
                        may_be_delayed(&text.steps[(step - first) as usize].call)
                    })
                });
            }
        }
    }

    /// Puts a barrier before a call that is to synchronise. That of a file's call is on a
    /// communicator of the file's own, where it can meet no other.
    fn synchronise(&mut self, step: &Step) {
        let shared = self.shared.clone();
        let calls = &shared.steering.synchronising;
        let mut first = None;
        step.call.each_handle(&mut |handle| _ = first.get_or_insert(handle));
        let Some(first) = first else { return };
        let own = self.steer.meetings.get(&first).cloned();
        if calls.contains(step.call.name()) && may_return_early(&step.call) {
            let of_mpi = step.call.spec().layer == Layer::Mpi;
            if let Some(comm) =
                own.as_ref().map(Arg::from).or_else(|| of_mpi.then(|| self.comm(first)))
            {
                self.op("MPI_Barrier", args![comm])
                    .because("Steering: a collective call may synchronise.");
            }
        }
        let opens = match &*step.call {
            Call::H5Fcreate(a) | Call::H5Fopen(a) => {
                !a.serial && calls.iter().any(|call| call.starts_with("H5"))
            }
            Call::H5Pset_fapl_mpio(_) => calls.iter().any(|call| call.starts_with("H5")),
            Call::MPI_File_open(_) => calls.iter().any(|call| call.starts_with("MPI_File")),
            _ => false,
        };
        if opens {
            let parent = own.as_ref().map_or_else(|| self.comm(first), Arg::from);
            let private =
                Variable { slot: self.steer.duplicates, ..Variable::new("MPI_Comm", "meeting") };
            self.steer.duplicates += 1;
            self.op("MPI_Comm_dup", args![parent, address(&private)]);
            self.steer.meetings.insert(step.out, private);
        } else if step.call.spec().makes().is_some()
            && !matches!(*step.call, Call::H5Pget_fapl_mpio(_))
        {
            self.steer.meetings.extend(own.map(|own| (step.out, own)));
        }
    }

    /// What the rank does before its first call. It is lowered last, when all that is known.
    pub(super) fn prelude(&mut self) -> Vec<Block> {
        let shared = self.shared.clone();
        let text = shared.program.text(self.rank);
        // An invalid info object is an error of no file and no communicator.
        let survives = |step: &Step| {
            let invalid_info = matches!(&*step.call, Call::MPI_File_open(a) if a.invalid_info);
            step.on_error != OnError::Abort
                && (step.call.spec().layer == Layer::Mpi || invalid_info)
        };
        if text.steps.iter().any(survives) {
            for comm in ["MPI_COMM_WORLD", "MPI_COMM_SELF"] {
                self.op("MPI_Comm_set_errhandler", args![comm, "MPI_ERRORS_RETURN"]);
            }
        }
        let unforeseen = if matches!(text.end, End::Branch(_)) { 1 << 20 } else { 0 };
        if self.steer.buffered + unforeseen > 0 {
            self.op("attach_buffer", args![(self.steer.buffered + unforeseen).min(MAX_BUFFER)]);
        }
        let locks = shared.steering.locks;
        let why = format!("Steering: {}.", locks.map_or("", lock_behaviour));
        if locks == Some(Locks::Held) && self.rank.0 == 0 {
            for path in super::existing::paths(&shared.program) {
                let path = self.plain_path(&path);
                self.op("hold_lock", args![path]).because(&why);
            }
        }
        let own = std::mem::take(&mut self.block);
        if locks == Some(Locks::Held) || !shared.setup.is_empty() {
            self.op("MPI_Barrier", args!["MPI_COMM_WORLD"]);
        }
        let answer = match locks {
            None | Some(Locks::Coherent | Locks::Held) => None,
            Some(Locks::NodeLocal) => Some("GRANTED"),
            Some(Locks::Unsupported) => Some("ENOSYS"),
            Some(Locks::Silent) => Some("NO_ANSWER"),
            Some(Locks::Failing) => Some("ENOLCK"),
        };
        if let Some(answer) = answer {
            self.op("answer_locks", args![answer]).because(why);
        }
        [own, std::mem::take(&mut self.block)]
            .into_iter()
            .filter(|block| !block.ops.is_empty())
            .collect()
    }
}
