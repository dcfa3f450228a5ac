//! Matches the MPI calls that the ranks really made, HDF5's among them, with no model.
//!
//! This says whether a job's ranks wait for each other, and where their collective calls parted.
//! Where it cannot tell, a call counts as one that can return.

mod follow;
mod locks;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use rankcheck_model::RankId;
use rustc_hash::FxHashMap;

use super::Recording;
use super::format::{ANY, Api, Key, Origin};
use super::log::{Log, Logged};

/// A message up to this size may be on its way although its send has not been waited for.
const MAY_BE_BUFFERED: u64 = 64 << 10;

/// A communicator or a file, named alike on all its ranks.
#[derive(Clone)]
struct Context {
    id: u64,
    /// The ranks in `MPI_COMM_WORLD`.
    members: Arc<[u32]>,
    /// How many collective calls this rank has made on it.
    calls: usize,
}

/// One collective operation.
struct Round {
    signature: u64,
    first: (RankId, u32),
    entered: usize,
    /// Whether a rank has left it with an error, and so will take no more part in it.
    failed: bool,
}

#[derive(Default)]
struct Sequence {
    rounds: Vec<Round>,
    /// The earliest round whose calls differ, and a call that differs from its first.
    parted: Option<(usize, (RankId, u32))>,
}

/// What a call or a request needs from other ranks. Peers are ranks of the world.
#[derive(Clone)]
enum Need {
    Round {
        context: u64,
        round: usize,
        members: Arc<[u32]>,
    },
    Send {
        context: u64,
        from: i64,
        to: i64,
        tag: i64,
        may_be_buffered: bool,
    },
    Receive {
        context: u64,
        members: Arc<[u32]>,
        from: i64,
        to: i64,
        tag: i64,
    },
    /// Nothing, as far as is known.
    Nothing,
}

/// Where a rank is at the end of its log.
enum State {
    Exited,
    Running,
    Finalizing,
    Locking,
    All(Vec<Need>),
    Any(Vec<Need>),
}

#[derive(Default)]
pub(super) struct Traffic {
    sequences: FxHashMap<u64, Sequence>,
    /// For a context and a receiver: how many messages of each sender and tag it has not received.
    in_flight: FxHashMap<(u64, i64), FxHashMap<(i64, i64), i64>>,
    /// For a context and a receiver: the sender and the tag of each receive that is posted.
    posted: FxHashMap<(u64, i64), Vec<(i64, i64)>>,
    states: Vec<State>,
}

/// Names must not collide, which rules out a quick hash.
fn hash(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// Whether `call` is a test or a probe that found nothing.
pub(super) fn is_idle_poll(call: Logged) -> bool {
    matches!(call.family(), "MPI_Test" | "MPI_Iprobe" | "MPI_Improbe")
        && call.succeeded()
        && !call.results().has(Key::Completed)
}

/// The innermost call that the process is in, or the poll that it keeps making. Of the calls that
/// MPI itself makes only a lock counts.
pub(super) fn waiting_call(log: &Log) -> Option<Logged<'_>> {
    let counts = |call: &Logged| call.origin != Origin::Mpi || call.entry.flag(Key::Waits);
    let polls = log.calls().rev().find(counts).filter(|&last| is_idle_poll(last));
    polls.or_else(|| log.unfinished().rfind(counts)).filter(|_| !log.exited())
}

/// Whether `call` is a collective operation of MPI or MPI-IO that may wait for other ranks.
pub(super) fn is_collective(call: Logged) -> bool {
    let family = call.family();
    match family.strip_prefix("MPI_File_") {
        Some("open" | "close" | "sync" | "preallocate" | "seek_shared") => true,
        Some(name) if name.ends_with("_end") => false,
        Some(name) => ["set_", "_all", "_ordered"].iter().any(|part| name.contains(part)),
        None => {
            call.api() == Api::Mpi
                && call.entry.has(Key::Comm)
                && !(call.entry.has(Key::Dest) || call.entry.has(Key::Source))
                && family != "MPI_Comm_free"
        }
    }
}

fn accepts(wanted: (i64, i64), (from, tag): (i64, i64)) -> bool {
    (wanted.0 == ANY || wanted.0 == from) && (wanted.1 == ANY || wanted.1 == tag)
}

impl Traffic {
    pub fn of(recording: &Recording) -> Self {
        let mut traffic = Self::default();
        traffic.states.resize_with(recording.size as usize, || State::Running);
        let world: Arc<[u32]> = (0..recording.size).collect();
        for (rank, log) in recording.logs() {
            traffic.states[rank.index()] = follow::rank(&mut traffic, &world, rank, log);
        }
        for rank in locks::held_back(recording) {
            traffic.states[rank.index()] = State::Locking;
        }
        traffic
    }

    /// Two collective calls that met and differ, as ranks and indices in their logs.
    pub fn first_mismatch(&self) -> Option<[(RankId, u32); 2]> {
        let pairs = self.sequences.values().filter_map(|sequence| {
            let (round, dissenter) = sequence.parted?;
            Some([sequence.rounds[round].first, dissenter])
        });
        pairs.min_by_key(|[(rank, index), other]| (*index, *rank, *other))
    }

    fn is_unmet(&self, need: &Need) -> bool {
        match need {
            Need::Round { context, round, members } => {
                let sequence = &self.sequences[context];
                sequence.rounds[*round].entered < members.len()
                    || sequence.rounds[*round].failed
                    || sequence.parted.is_some_and(|(parted, _)| parted <= *round)
                    || members.iter().any(|&member| {
                        matches!(self.states.get(member as usize), Some(State::Locking))
                    })
            }
            &Need::Send { context, from, to, tag, .. } => {
                let mut posted = self.posted.get(&(context, to)).into_iter().flatten();
                self.messages(context, to).any(|message| message == (from, tag))
                    && !posted.any(|&wanted| accepts(wanted, (from, tag)))
            }
            &Need::Receive { context, from, to, tag, .. } => {
                !self.messages(context, to).any(|message| accepts((from, tag), message))
            }
            Need::Nothing => false,
        }
    }

    fn messages(&self, context: u64, to: i64) -> impl Iterator<Item = (i64, i64)> {
        let counts = self.in_flight.get(&(context, to)).into_iter().flatten();
        counts.filter(|(_, count)| **count > 0).map(|(message, _)| *message)
    }

    /// Whether some rank waits, and no rank can go on.
    pub fn is_stalled(&self) -> bool {
        let at_end = |state: &State| matches!(state, State::Finalizing | State::Exited);
        let all_unmet =
            |needs: &[Need]| !needs.is_empty() && needs.iter().all(|n| self.is_unmet(n));
        let is_stuck = |state: &State| match state {
            State::Running => false,
            State::Exited | State::Finalizing | State::Locking => true,
            State::Any(needs) => all_unmet(needs),
            State::All(needs) => {
                let certain =
                    |need: &&Need| !matches!(need, Need::Send { may_be_buffered: true, .. });
                all_unmet(needs) || needs.iter().filter(certain).any(|need| self.is_unmet(need))
            }
        };
        !self.states.iter().all(at_end) && self.states.iter().all(is_stuck)
    }
}
