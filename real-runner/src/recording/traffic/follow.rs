//! Follows one rank's communicators, files and requests through its log.

use std::sync::Arc;

use itertools::Itertools;
use rankcheck_model::RankId;
use rustc_hash::FxHashMap;

use super::{Context, MAY_BE_BUFFERED, Need, Round, State, Traffic, hash};
use super::{is_collective, waiting_call};
use crate::recording::format::{ANY, Api, Key, NULL, Origin, SELF, WORLD};
use crate::recording::log::{Log, Logged};

struct Follower<'a> {
    traffic: &'a mut Traffic,
    rank: RankId,
    /// By the kind of field that names them, and their handle.
    contexts: FxHashMap<(Key, i64), Context>,
    active: FxHashMap<i64, Need>,
    persistent: FxHashMap<i64, Logged<'a>>,
}

/// What collective calls that meet have in common. Those with and without an offset may meet.
fn signature(call: Logged, name: u64) -> u64 {
    let same_bytes = matches!(call.family(), "MPI_Bcast" | "MPI_Reduce" | "MPI_Allreduce");
    hash((name, call.entry.int(Key::Root), same_bytes.then(|| call.entry.int(Key::Bytes))))
}

impl<'a> Follower<'a> {
    fn collective(&mut self, call: Logged, name: u64) -> Option<Need> {
        let key = if call.entry.has(Key::Comm) { Key::Comm } else { Key::File };
        let mut context = self.contexts.get_mut(&(key, call.entry.int(key)))?;
        // Only the group takes part in `MPI_Comm_create_group`.
        if call.entry.has(Key::Members) {
            let members = call
                .entry
                .list(Key::Members)
                .map(|rank| context.members.get(rank as usize).copied());
            let members: Arc<[u32]> = members.collect::<Option<_>>()?;
            let id = hash((context.id, &members));
            context = self.contexts.entry((Key::Members, id as i64)).or_insert(Context {
                id,
                members,
                calls: 0,
            });
        }
        let Context { id, members, calls: number } = context.clone();
        context.calls += 1;

        let sequence = self.traffic.sequences.entry(id).or_default();
        let (signature, place) = (signature(call, name), (self.rank, call.index));
        if number == sequence.rounds.len() {
            sequence.rounds.push(Round { signature, first: place, entered: 0, failed: false });
        }
        let round = sequence.rounds.get_mut(number)?;
        round.entered += 1;
        round.failed |= call.failed();
        if round.signature != signature && sequence.parted.is_none_or(|(at, _)| number < at) {
            sequence.parted = Some((number, place));
        }

        // An intercommunicator is not followed.
        let is_followed = |&made: &i64| made != NULL && !call.results().has(Key::Remote);
        if let Some(made) = call.results().get(Key::Made).filter(is_followed) {
            let subset: Arc<[u32]> = call.results().list(Key::Members).map(|m| m as u32).collect();
            let members = if subset.is_empty() { members.clone() } else { subset };
            let key = if call.family() == "MPI_File_open" { Key::File } else { Key::Comm };
            let id = hash((id, number, members.first()));
            self.contexts.insert((key, made), Context { id, members, calls: 0 });
        }
        Some(Need::Round { context: id, round: number, members })
    }

    fn send(&mut self, call: Logged) -> Option<Need> {
        let dest = usize::try_from(call.entry.get(Key::Dest)?).ok()?;
        let context = self.contexts.get(&(Key::Comm, call.entry.int(Key::Comm)))?;
        let (from, to) = (self.rank.0.into(), (*context.members.get(dest)?).into());
        let (context, tag) = (context.id, call.entry.int(Key::Tag));
        *self
            .traffic
            .in_flight
            .entry((context, to))
            .or_default()
            .entry((from, tag))
            .or_default() += 1;
        let mode = call.family().to_ascii_lowercase();
        let may_be_buffered =
            !mode.contains("ssend") && call.entry.size(Key::Bytes) <= MAY_BE_BUFFERED;
        (!mode.contains("bsend")).then_some(Need::Send { context, from, to, tag, may_be_buffered })
    }

    fn receive(&self, call: Logged) -> Option<Need> {
        let source = call.entry.get(Key::Source)?;
        let Context { id, members, .. } =
            self.contexts.get(&(Key::Comm, call.entry.int(Key::Comm)))?;
        let from =
            if source == ANY { ANY } else { (*members.get(usize::try_from(source).ok()?)?).into() };
        let (to, tag) = (self.rank.0.into(), call.entry.int(Key::SourceTag));
        Some(Need::Receive { context: *id, members: members.clone(), from, to, tag })
    }

    fn received(&mut self, need: &Need, source: i64, tag: i64) {
        if let Need::Receive { context, members, to, .. } = need
            && let Some(&from) = members.get(source as usize)
        {
            let messages = self.traffic.in_flight.entry((*context, *to)).or_default();
            *messages.entry((from.into(), tag)).or_default() -= 1;
        }
    }

    /// Takes note of `call`, and returns what it needs in order to return.
    fn follow(&mut self, call: Logged<'a>, name: u64) -> Vec<Need> {
        let made = call.results().get(Key::Requests);
        let requests = call.entry.list(Key::Requests);
        let completed = call.results().list(Key::Completed).tuples();
        match call.family() {
            family if family.ends_with("_init") => {
                self.persistent.extend(made.map(|made| (made, call)))
            }
            "MPI_Start" => {
                for request in requests {
                    let start = self.persistent.get(&request).copied();
                    let need = start.and_then(|start| self.send(start).or(self.receive(start)));
                    self.active.insert(request, need.unwrap_or(Need::Nothing));
                }
            }
            "MPI_Comm_free" => _ = self.contexts.remove(&(Key::Comm, call.entry.int(Key::Comm))),
            "MPI_Request_free" | "MPI_Cancel" => {
                self.active.extend(requests.map(|request| (request, Need::Nothing)));
            }
            _ if call.entry.has(Key::Requests) => {
                let requests = requests.collect_vec();
                for (index, source, tag) in completed {
                    if let Some(need) =
                        requests.get(index as usize).and_then(|r| self.active.remove(r))
                    {
                        self.received(&need, source, tag);
                    }
                }
                if !call.results().has(Key::Completed) {
                    return requests.iter().filter_map(|r| self.active.get(r).cloned()).collect();
                }
            }
            family => {
                let collective = is_collective(call).then(|| self.collective(call, name)).flatten();
                let needs = [collective, self.send(call), self.receive(call)];
                let needs = needs.into_iter().flatten().collect_vec();
                for (_, source, tag) in
                    completed.filter(|_| !matches!(family, "MPI_Probe" | "MPI_Iprobe"))
                {
                    needs.iter().for_each(|need| self.received(need, source, tag));
                }
                self.active.extend(
                    made.map(|made| (made, needs.first().cloned().unwrap_or(Need::Nothing))),
                );
                return needs;
            }
        }
        Vec::new()
    }
}

/// Adds the calls of `rank` to `traffic`, and returns where it is at the end.
pub(super) fn rank(traffic: &mut Traffic, world: &Arc<[u32]>, rank: RankId, log: &Log) -> State {
    let predefined = [(WORLD, 0, world.clone()), (SELF, hash((SELF, rank)), [rank.0].into())];
    let contexts = predefined
        .map(|(comm, id, members)| ((Key::Comm, comm), Context { id, members, calls: 0 }));
    let (active, persistent) = Default::default();
    let mut follower =
        Follower { traffic, rank, contexts: contexts.into_iter().collect(), active, persistent };
    let names =
        log.functions.iter().map(|function| hash(function.family.replace("_at", ""))).collect_vec();

    let waiting = waiting_call(log);
    let (mut needs, mut threads) = (Vec::new(), [None; 2]);
    for call in log.select(|api, origin| api == Api::Mpi && origin != Origin::Mpi) {
        let thread = call.entry.int(Key::Thread);
        threads[usize::from(threads[0].is_some_and(|first| first != thread))] = Some(thread);
        let needed = if call.failed() && !is_collective(call) {
            Vec::new()
        } else {
            follower.follow(call, names[call.function])
        };
        if waiting.is_some_and(|waiting| waiting.index == call.index) {
            needs = needed;
        }
    }
    for need in follower.active.values().chain(&needs) {
        if let &Need::Receive { context, from, to, tag, .. } = need {
            follower.traffic.posted.entry((context, to)).or_default().push((from, tag));
        }
    }
    match waiting {
        _ if log.exited() => State::Exited,
        // Another thread may yet do what this one waits for.
        _ if log.damaged || threads[1].is_some() => State::Running,
        Some(call) if call.family() == "MPI_Finalize" => State::Finalizing,
        Some(call) if call.name().ends_with("any") || call.name().ends_with("some") => {
            State::Any(needs)
        }
        Some(_) => State::All(needs),
        None => State::Running,
    }
}
