//! The one primitive beneath all collective operations.
//!
//! An operation synchronises unless the search releases a member, which it may once the members
//! that this one needs have entered. Only those happen before its return. As in real libraries,
//! operations of different kinds do not meet: each kind has a lane of its own.

use std::any::Any;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use super::request::{Completion, Pending, Waiter};
use super::rounds::{RoundId, Rounds};
use super::{Comm, Request, signature};
use crate::call::Call;
use crate::engine::clock::Known;
use crate::engine::task::TaskId;
use crate::engine::world::World;
use crate::engine::{Divergence, Happening, Post, Rank, Tier, Value};

/// The members whose data one member needs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Needs {
    All,
    Nobody,
    /// The result is this member's value.
    Root(u32),
    /// Those below this rank.
    Below(u32),
    Members(Arc<Vec<u32>>),
}

/// One member's part in an operation.
#[derive(Clone)]
pub(crate) struct Part {
    pub name: &'static str,
    pub root: Option<u32>,
    pub needs: Needs,
    pub value: Value,
    pub blocking: bool,
    /// Whether the real library may not make it here. Then it orders nothing.
    pub guess: bool,
    /// If the application makes it: the call, for its type signature.
    pub call: Option<Arc<Call>>,
}

#[derive(Clone)]
pub(super) struct Entry {
    waiter: Waiter,
    step: u32,
    /// Whether its member blocks, and needs all others.
    waits_for_all: bool,
    needs: Needs,
    value: Value,
    known: Known,
    call: Option<Arc<Call>>,
}

impl Hash for Entry {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.step, &self.value, &self.known, &self.call).hash(hasher);
    }
}

#[derive(Clone, Hash)]
pub(super) struct Round {
    entries: Vec<Option<Entry>>,
    /// Whether every member so far blocks and needs all others.
    synchronising: bool,
    guess: bool,
}

#[derive(Clone, Hash)]
pub(super) struct Lane {
    pub name: &'static str,
    context: u32,
    pub rounds: Rounds<Round>,
}

/// Every member's value. All members share it, and what they work out from it.
#[derive(Default)]
pub struct Gathered {
    values: Vec<Value>,
    /// Tells apart the communicators that are made from one parent.
    pub(super) serial: u64,
    derived: OnceLock<Arc<dyn Any + Send + Sync>>,
}

impl Hash for Gathered {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.values.hash(hasher);
    }
}

impl Gathered {
    /// What an allgather returned.
    pub fn of(value: &Value) -> &Self {
        static NOTHING: Gathered =
            Gathered { values: Vec::new(), serial: 0, derived: OnceLock::new() };
        value.get().unwrap_or(&NOTHING)
    }

    /// The values, by rank.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// `work(values)`, done once for all members. It must not depend on which member asks.
    pub fn derive<T: Any + Send + Sync>(&self, work: impl Fn(&[Value]) -> T) -> Arc<T> {
        let shared = (!self.values.is_empty())
            .then(|| self.derived.get_or_init(|| Arc::new(work(&self.values))).clone());
        shared
            .and_then(|shared| shared.downcast().ok())
            .unwrap_or_else(|| Arc::new(work(&self.values)))
    }
}

impl Needs {
    fn members(&self, size: u32) -> impl Iterator<Item = u32> {
        let (range, listed) = match self {
            Self::All => (0..size, &[][..]),
            Self::Nobody => (0..0, &[][..]),
            Self::Root(root) => (*root..root + 1, &[][..]),
            Self::Below(rank) => (0..*rank, &[][..]),
            Self::Members(members) => (0..0, members.as_slice()),
        };
        range.chain(listed.iter().copied())
    }
}

impl Round {
    /// What a member gets that does not need all others.
    fn partial_result(&self, needs: &Needs, silent: bool) -> Completion {
        let entry = |member: u32| self.entries.get(member as usize)?.as_ref();
        let needed = needs.members(self.entries.len() as u32).filter_map(entry);
        let known = if silent || self.guess {
            Known::default()
        } else {
            Known::join_all(needed.map(|entry| entry.known.clone()))
        };
        let value = if let Needs::Root(root) = needs {
            entry(*root).map(|root| root.value.clone())
        } else {
            None
        };
        Completion::new(value.unwrap_or_default(), known)
    }
}

impl World {
    fn enter(&mut self, task: TaskId, comm: &Comm, part: Part, function: &'static str) -> Request {
        let Part { name, root, needs, value, blocking, guess, call } = part;
        let waits_for_all = blocking && needs == Needs::All;
        let synchronising = waits_for_all && !guess && comm.size() == self.size();
        if synchronising {
            // Nobody gets past it before everybody, so it brings nothing nearer.
            self[task].releasable.clear();
        }
        let known = self.communicate(task);
        if call.is_none() && comm.context == 0 {
            let (place, tier) =
                (self.place(task), if comm.tier == Tier::Hdf5 { Tier::Hdf5 } else { Tier::MpiIo });
            self.post(
                comm,
                true,
                Post { place, name, arguments: root.map_or(u64::MAX, u64::from), tier, function },
            );
        }
        let (step, waiter) = (self[task].step, self.new_request(task, Pending::Nothing));
        let lanes = &mut self.comm(comm).lanes;
        let known_lane =
            lanes.iter().position(|lane| lane.name == name && lane.context == comm.context);
        let lane = known_lane.unwrap_or_else(|| {
            let new = Lane { name, context: comm.context, rounds: Rounds::new(comm.members.len()) };
            let idle = lanes.iter().position(|lane| lane.context != 0 && lane.rounds.is_empty());
            lanes.push(new);
            idle.inspect(|&idle| drop(lanes.swap_remove(idle))).unwrap_or(lanes.len() - 1)
        });
        let rounds = &mut lanes[lane].rounds;
        let (number, round) = rounds.enter(comm.rank(), || Round {
            entries: vec![None; comm.members.len()],
            synchronising,
            guess,
        });
        round.entries[comm.rank() as usize] =
            Some(Entry { waiter, step, waits_for_all, needs: needs.clone(), value, known, call });
        round.synchronising &= synchronising;
        round.guess |= guess;
        let complete = rounds.take_complete();
        self.request_mut(task, waiter.request).pending =
            Pending::Collective(RoundId { comm: comm.id, lane: Some(lane), number }, needs);
        if let Some(round) = complete {
            self.finish(comm, name, round);
        }
        waiter.request
    }

    fn finish(&mut self, comm: &Comm, name: &'static str, round: Round) {
        self.counts.collectives += 1;
        let entries = || round.entries.iter().flatten();
        let calls: Vec<_> = entries().map_while(|entry| entry.call.as_deref()).collect();
        if let Some(pair) =
            signature::disagreement(&calls).filter(|_| calls.len() == round.entries.len())
        {
            let post = |member: usize| {
                let entry = entries().nth(member).expect("a member");
                let place = crate::engine::Place { rank: comm.members[member], step: entry.step };
                Post {
                    place,
                    name,
                    arguments: member as u64,
                    tier: Tier::Application,
                    function: "",
                }
            };
            self.divergences.push(Divergence { posts: pair.map(post).into(), time: self.time });
        }
        let state = self.comm(comm);
        state.children += u64::from(name.starts_with("Comm_"));
        let values = entries().map(|entry| entry.value.clone()).collect();
        let all = Value::new(Gathered { values, serial: state.children, derived: OnceLock::new() });
        let new_epoch = round.synchronising && self.background == 0;
        let known = if new_epoch || round.guess {
            Known::default()
        } else {
            Known::join_all(entries().map(|entry| entry.known.clone()))
        };
        if new_epoch {
            self.end_epoch();
        }
        let mut below = Known::default();
        for entry in entries() {
            let task = &mut self[entry.waiter.task];
            if new_epoch {
                task.mailbox.forget_runs();
            }
            if entry.waits_for_all && !round.guess {
                task.clock.forget();
            }
            let result = match &entry.needs {
                Needs::All => Completion::new(all.clone(), known.clone()),
                Needs::Below(_) => Completion::new(Value::None, below.clone()),
                needs => round.partial_result(needs, known.is_empty()),
            };
            if matches!(entry.needs, Needs::Below(_)) {
                below = below.join(&entry.known);
            }
            self.complete(entry.waiter, result);
        }
    }

    pub(super) fn lane(&self, id: RoundId) -> &Lane {
        &self.comms[&id.comm].lanes[id.lane.expect("a collective operation has a lane")]
    }

    pub(super) fn has_what_it_needs(&self, id: RoundId, needs: &Needs) -> bool {
        *needs != Needs::All
            && needs.members(0).all(|member| self.lane(id).rounds.has_entered(member, id.number))
    }

    pub(super) fn early_result(&self, id: RoundId, needs: &Needs) -> Completion {
        self.lane(id)
            .rounds
            .get(id.number)
            .map(|round| round.partial_result(needs, false))
            .unwrap_or_default()
    }
}

impl Part {
    /// A library's part in a blocking operation.
    pub fn new(name: &'static str, needs: Needs, value: Value) -> Self {
        Self { name, root: None, needs, value, blocking: true, guess: false, call: None }
    }
}

impl Rank {
    pub(crate) async fn start_collective(&self, comm: &Comm, part: Part) -> Request {
        self.turn().await;
        self.trace(|| Happening::Collective {
            name: part.name,
            root: part.root,
            guess: part.guess,
        });
        let function = self.function();
        self.effect(|world, task| world.enter(task, comm, part, function))
    }

    pub(crate) async fn take_part(&self, comm: &Comm, part: Part) -> Value {
        let request = self.start_collective(comm, part).await;
        self.wait_for(request).await.value
    }

    pub(crate) fn collective(
        &self,
        comm: &Comm,
        name: &'static str,
        needs: Needs,
        value: Value,
    ) -> impl Future<Output = Value> {
        self.take_part(comm, Part::new(name, needs, value))
    }
}
