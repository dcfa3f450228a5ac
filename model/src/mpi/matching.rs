//! Matches messages with receives, in MPI's order (MPI 4.1, section 3.5).
//!
//! A wildcard receive waits for the search to choose its sender, unless it is part of a *run*:
//! equal receives in a row whose results nobody looks at. A run takes messages as they come, which
//! is sound if the same set of messages is taken in every schedule. That is checked as it ends.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use itertools::Itertools;

use super::request::{Completion, Pending, Waiter};
use super::{CommId, Message, Request};
use crate::RankId;
use crate::call::ANY;
use crate::engine::clock::{Known, Stamp};
use crate::engine::marks::Point;
use crate::engine::task::TaskId;
use crate::engine::world::World;

/// A communicator's traffic of one context.
pub(super) type Channel = (CommId, u32);

/// Channel, sender and order of posting.
type Key = (Channel, i32, u32);

#[derive(Clone)]
pub(super) struct Sent {
    pub message: Message,
    pub known: Known,
    pub waiter: Waiter,
    pub synchronous: bool,
}

/// What a receive accepts.
#[derive(Clone, Copy, Hash)]
pub(super) struct Receive {
    pub channel: Channel,
    pub source: i32,
    pub tag: i32,
    /// Whether it leaves the message in place.
    pub probe: bool,
    /// Whether the search chooses its sender.
    pub held: bool,
    /// The run that it is part of.
    pub run: Option<Point>,
}

#[derive(Clone)]
struct Posted {
    receive: Receive,
    waiter: Waiter,
    known: Known,
}

/// A run of wildcard receives that has ended.
#[derive(Clone)]
struct Run {
    receive: Receive,
    point: Point,
    end: Stamp,
}

/// A rank's unmatched messages and receives.
#[derive(Clone, Default)]
pub(crate) struct Mailbox {
    unexpected: BTreeMap<Key, Sent>,
    posted: BTreeMap<Key, Posted>,
    /// How many posted receives take any source, and how many of those are held.
    wildcards: u32,
    held: u32,
    runs: Vec<Run>,
}

impl Hash for Mailbox {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.unexpected.iter().for_each(|(key, sent)| {
            (key.0, &sent.message, &sent.known, sent.synchronous).hash(hasher)
        });
        self.posted
            .values()
            .for_each(|posted| (posted.receive, posted.waiter.request, &posted.known).hash(hasher));
        self.runs.iter().for_each(|run| run.point.hash(hasher));
    }
}

impl Receive {
    pub fn source(&self) -> Option<u32> {
        u32::try_from(self.source).ok()
    }

    fn accepts(&self, channel: Channel, message: &Message) -> bool {
        self.channel == channel
            && [ANY, message.source as i32].contains(&self.source)
            && [ANY, message.tag].contains(&self.tag)
    }
}

fn from(channel: Channel, first: i32, last: i32) -> std::ops::RangeInclusive<Key> {
    (channel, first, 0)..=(channel, last, u32::MAX)
}

impl Mailbox {
    pub fn forget_runs(&mut self) {
        self.runs.clear();
    }

    /// How many messages of one sender wait here.
    pub(super) fn backlog_exceeds(&self, channel: Channel, source: u32, limit: u64) -> bool {
        let source = source as i32;
        self.unexpected.len() as u64 > limit
            && self.unexpected.range(from(channel, source, source)).nth(limit as usize).is_some()
    }

    /// The earliest posted receive that accepts `message`.
    fn first_receive(&self, channel: Channel, message: &Message) -> Option<Key> {
        let first = |source| {
            self.posted
                .range(from(channel, source, source))
                .find(|(_, posted)| posted.receive.accepts(channel, message))
        };
        let wildcard = (self.wildcards > 0).then(|| first(ANY)).flatten();
        first(message.source as i32)
            .into_iter()
            .chain(wildcard)
            .map(|(key, _)| *key)
            .min_by_key(|key| key.2)
    }

    /// From each sender, the first message that `receive` accepts.
    fn offers(&self, receive: Receive) -> impl Iterator<Item = (&Key, &Sent)> {
        let senders = if receive.source == ANY {
            from(receive.channel, 0, i32::MAX)
        } else {
            from(receive.channel, receive.source, receive.source)
        };
        let mut last = ANY;
        self.unexpected.range(senders).filter(move |(key, sent)| {
            receive.accepts(key.0, &sent.message) && std::mem::replace(&mut last, key.1) != key.1
        })
    }

    /// The offers that no earlier receive has a claim on.
    fn candidates(&self, receive: Key) -> impl Iterator<Item = Key> {
        let offers = self.offers(self.posted[&receive].receive);
        offers
            .filter(move |(key, sent)| self.first_receive(key.0, &sent.message) == Some(receive))
            .map(|(key, _)| *key)
    }

    fn unpost(&mut self, key: Key) -> Posted {
        let posted = self.posted.remove(&key).expect("the receive is posted");
        self.wildcards -= u32::from(posted.receive.source == ANY);
        self.held -= u32::from(posted.receive.held);
        posted
    }
}

impl World {
    fn mailbox(&mut self, rank: RankId) -> &mut Mailbox {
        &mut self[rank.into()].mailbox
    }

    fn pair(&mut self, posted: Posted, sent: Sent) {
        if !posted.receive.probe {
            let known = if sent.synchronous { posted.known } else { Known::default() };
            // What this sender learns depends on who was matched before it.
            if let Some(run) = posted.receive.run.filter(|_| !known.is_empty()) {
                self.mark(run);
            }
            self.complete(sent.waiter, Completion { known, ..Completion::default() });
        }
        self.complete(posted.waiter, Completion { message: sent.message, known: sent.known });
    }

    fn pair_queued(&mut self, rank: RankId, posted: Posted, message: Key) {
        let queue = &mut self.mailbox(rank).unexpected;
        let sent = if posted.receive.probe {
            queue.get(&message).cloned()
        } else {
            queue.remove(&message)
        };
        self.pair(posted, sent.expect("the message is queued"));
    }

    /// Makes the matches that held receives do not stand in the way of.
    fn resolve(&mut self, rank: RankId) {
        loop {
            let mailbox = self.mailbox(rank);
            let mut free = mailbox.posted.iter().filter(|(_, posted)| !posted.receive.held);
            let Some((receive, message)) =
                free.find_map(|(&key, _)| Some((key, mailbox.candidates(key).next()?)))
            else {
                return;
            };
            let posted = mailbox.unpost(receive);
            self.pair_queued(rank, posted, message);
        }
    }

    pub(super) fn deliver(&mut self, to: RankId, channel: Channel, sent: Sent) {
        if !self.mailbox(to).runs.is_empty() {
            let view = self.view(sent.waiter.task);
            let unordered =
                self.mailbox(to).runs.iter().rev().take_while(|run| !view.follows(run.end));
            let rivalled = unordered
                .filter(|run| run.receive.accepts(channel, &sent.message))
                .map(|run| run.point)
                .collect_vec();
            rivalled.into_iter().for_each(|point| self.mark(point));
        }
        let mailbox = self.mailbox(to);
        let receive = mailbox.first_receive(channel, &sent.message);
        match receive {
            Some(key) if mailbox.held == 0 && !mailbox.posted[&key].receive.probe => {
                let posted = mailbox.unpost(key);
                self.pair(posted, sent);
            }
            _ => {
                mailbox
                    .unexpected
                    .insert((channel, sent.message.source as i32, sent.waiter.serial), sent);
                if receive.is_some() {
                    self.resolve(to);
                }
            }
        }
    }

    pub(super) fn post_receive(&mut self, receive: Receive, waiter: Waiter, known: Known) {
        let rank = self[waiter.task].rank;
        let (mailbox, posted) = (self.mailbox(rank), Posted { receive, waiter, known });
        let offer = mailbox.offers(receive).next().map(|(key, _)| *key);
        match offer {
            Some(message) if mailbox.held == 0 && !receive.held => {
                self.pair_queued(rank, posted, message)
            }
            _ => {
                mailbox.wildcards += u32::from(receive.source == ANY);
                mailbox.held += u32::from(receive.held);
                mailbox.posted.insert((receive.channel, receive.source, waiter.serial), posted);
                if offer.is_some() {
                    self.resolve(rank);
                }
            }
        }
    }

    /// A run has taken its messages. Marks it if another could have been among them, now or later.
    pub(super) fn end_run(&mut self, task: TaskId, receive: Receive, point: Point) {
        if self[task].mailbox.offers(receive).next().is_some() {
            self.mark(point);
        }
        if let Some((_, withheld)) = self[task].loose_run.take() {
            self[task].clock.learn(&withheld);
        }
        let end = self.stamp(task);
        self[task].mailbox.runs.push(Run { receive, point, end });
    }

    /// The senders that each held receive of `task`'s rank can match now.
    pub(crate) fn wildcard_matches(
        &self,
        task: TaskId,
    ) -> impl Iterator<Item = (TaskId, Request, u32)> {
        let mailbox = &self[task].mailbox;
        let held = mailbox
            .posted
            .iter()
            .take_while(|_| mailbox.held > 0)
            .filter(|(_, posted)| posted.receive.held);
        held.flat_map(|(&key, posted)| {
            mailbox
                .candidates(key)
                .map(|message| (posted.waiter.task, posted.waiter.request, message.1 as u32))
        })
    }

    pub(crate) fn match_wildcard(&mut self, task: TaskId, request: Request, source: u32) {
        let state = self.request(task, request);
        let Pending::Receive(receive, _) = state.pending else {
            unreachable!("only a receive matches")
        };
        let (rank, key) = (self[task].rank, (receive.channel, ANY, state.serial));
        let mailbox = self.mailbox(rank);
        let message = mailbox
            .candidates(key)
            .find(|message| message.1 == source as i32)
            .expect("the match is enabled");
        let posted = mailbox.unpost(key);
        self.pair_queued(rank, posted, message);
        self.resolve(rank);
    }
}
