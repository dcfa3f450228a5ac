//! Compares the collective calls of a communicator's members, in the order that each makes them.
//!
//! This is the rule that MPI and HDF5 lay down, whether or not a library communicates in the call.
//! Comparing takes no step and orders nothing. Where the rule lets the call synchronise, a rank
//! also waits for the others, as it would under some library.

use std::hash::{Hash, Hasher};

use itertools::Itertools;

use super::Comm;
use super::request::{Completion, Pending, Waiter};
use super::rounds::{RoundId, Rounds};
use crate::engine::world::World;
use crate::engine::{Divergence, Post, Rank, Tier, digest, digest_set};

/// What a rank that is done with a communicator or file posts.
const LEAVING: &str = "leaving";

#[derive(Clone, Default)]
pub(super) struct Round {
    posts: Vec<Post>,
    /// When a post first differed from the others.
    dissent: Option<u64>,
    waiters: Vec<Waiter>,
}

impl Hash for Round {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        digest_set(&self.posts).hash(hasher);
    }
}

impl Round {
    fn divergence(&self) -> Option<Divergence> {
        let time = self.dissent?;
        let mut posts = self.posts.clone();
        posts.sort_by_key(|post| post.place);
        Some(Divergence { posts, time })
    }
}

/// One sequence of calls that must match.
#[derive(Clone, Hash)]
pub(super) struct Agreement {
    pub rounds: Rounds<Round>,
    /// Once the ranks are in different calls, later mismatches say nothing new.
    broken: bool,
}

impl Agreement {
    pub fn new(members: usize) -> Self {
        Self { rounds: Rounds::new(members), broken: false }
    }

    pub fn is_idle(&self) -> bool {
        self.rounds.is_empty()
    }

    pub fn open_posts(&self) -> impl Iterator<Item = &Post> {
        self.rounds.iter().flat_map(|round| &round.posts)
    }

    pub fn unfinished_divergences(&self) -> impl Iterator<Item = Divergence> {
        self.rounds
            .iter()
            .filter_map(Round::divergence)
            .take_while_inclusive(|divergence| !divergence.is_of_calls())
            .filter(|_| !self.broken)
    }
}

/// A collective call that a rank has announced.
#[derive(Clone, Copy, Hash)]
#[must_use = "a call that may synchronise must `synchronise` before it returns"]
pub(crate) struct Meeting(RoundId);

impl World {
    /// Compares `post` with the other members'. `operation` picks the libraries' own sequence.
    pub(super) fn post(&mut self, comm: &Comm, operation: bool, post: Post) -> u32 {
        let time = self.time;
        let state = self.comm(comm);
        let agreement = if operation { &mut state.operations } else { &mut state.calls };
        let (number, round) = agreement.rounds.enter(comm.rank(), || Round {
            posts: Vec::with_capacity(comm.members.len()),
            ..Round::default()
        });
        if round
            .posts
            .first()
            .is_some_and(|first| (first.arguments, first.name) != (post.arguments, post.name))
        {
            round.dissent.get_or_insert(time);
        }
        round.posts.push(post);
        if let Some(round) = agreement.rounds.take_complete() {
            let divergence = round.divergence().filter(|_| !agreement.broken);
            agreement.broken |= divergence.as_ref().is_some_and(Divergence::is_of_calls);
            self.divergences.extend(divergence);
            round
                .waiters
                .into_iter()
                .for_each(|waiter| self.complete(waiter, Completion::default()));
        }
        number
    }
}

impl Rank {
    /// Announces a collective call on `comm`, or on the file that `comm` belongs to.
    pub(crate) fn announce(
        &self,
        comm: &Comm,
        tier: Tier,
        name: &'static str,
        arguments: impl Hash,
    ) -> Meeting {
        let (arguments, function) =
            (digest(arguments), if tier == Tier::Application { "" } else { self.function() });
        let number = self.effect(|world, task| {
            world.post(
                comm,
                false,
                Post { place: world.place(task), name, arguments, tier, function },
            )
        });
        Meeting(RoundId { comm: comm.id, lane: None, number })
    }

    /// Announces that this rank will make no more calls on `comm`, or on its file.
    pub(crate) fn leave(&self, comm: &Comm) {
        let _ = self.announce(comm, Tier::Application, LEAVING, ());
    }

    /// Waits until all have entered the call, unless the search lets this rank go early.
    pub(crate) async fn synchronise(&self, Meeting(id): Meeting) {
        let request = self.effect(|world, task| {
            world.interact(task);
            let waiter = world.new_request(task, Pending::Meeting(id));
            match world
                .comms
                .get_mut(&id.comm)
                .and_then(|comm| comm.calls.rounds.get_mut(id.number))
            {
                Some(round) => round.waiters.push(waiter),
                None => world.complete(waiter, Completion::default()),
            }
            waiter.request
        });
        self.wait_for(request).await;
    }
}
