//! Requests, and the calls that complete them.
//!
//! A test or a wait-any becomes a wait for the request that it really found. But a send may have
//! ended early only because it was buffered, and the program would have gone on without it; such
//! a request is waited for only where the program has nothing else left to wait for.

use std::collections::VecDeque;

use itertools::Itertools;
use rankcheck_model::call::{Call, Handle, Timing, args};
use rustc_hash::FxHashMap;

use super::{Outcome, Translator};
use crate::recording::format::{CANCELLED, Key, NULL, Origin};
use crate::recording::log::Logged;
use crate::recording::traffic::is_idle_poll;

const UNAWAITED: &str = "found a send complete at once; a loop that waits for it was not checked";
/// How many requests that share a handle are searched for the right variable.
const SEARCHED: usize = 64;

#[derive(Clone, Copy, Default)]
pub(super) struct Pending {
    /// `None` for an operation that does nothing, such as a send to `MPI_PROC_NULL`.
    pub handle: Option<Handle>,
    pub step: usize,
    pub wildcard: Option<usize>,
    /// It can complete before its peers take part, though it need not.
    pub may_end_early: bool,
    pub cancelled: bool,
    /// The `MPI_Comm_idup` that made it, by its index in the log.
    pub duplication: Option<u32>,
}

/// What `MPI_Start` starts.
#[derive(Clone)]
pub(super) enum Persistent<'a> {
    Message(Logged<'a>),
    Collective(Call),
}

#[derive(Default)]
pub(super) struct Requests<'a> {
    /// By handle, with the address of the variable. Libraries give all ended sends one handle.
    active: FxHashMap<i64, VecDeque<(i64, Pending)>>,
    persistent: FxHashMap<i64, Persistent<'a>>,
    /// The early ones that a wait-any has returned while others were still active.
    postponed: Vec<Handle>,
}

/// The handle and the variable of each request that `call` takes.
fn named(call: Logged) -> Vec<(i64, i64)> {
    let (first, size) = call.entry.list(Key::Variable).next_tuple().unwrap_or_default();
    let variables = (0..).map(|index: i64| first.wrapping_add(index.wrapping_mul(size)));
    call.entry.list(Key::Requests).zip(variables).collect()
}

/// Whether the application's call before `call` was a test in vain, at the same place.
fn follows_idle_poll(translator: &Translator, call: Logged) -> bool {
    let mut earlier = (0..call.index).rev().map(|index| translator.draft.log.call(index));
    let last = earlier.find(|earlier| earlier.origin == Origin::User);
    last.is_some_and(|last| {
        is_idle_poll(last) && last.entry.get(Key::Site) == call.entry.get(Key::Site)
    })
}

impl<'a> Requests<'a> {
    /// Takes note of the request that `call` made, if it made one.
    pub fn add(&mut self, call: Logged, pending: Pending) {
        if let Some(request) = call.results().get(Key::Requests) {
            self.persistent.remove(&request);
            self.insert((request, call.results().int(Key::Variable)), pending);
        }
    }

    pub fn add_persistent(&mut self, call: Logged, what: Persistent<'a>) {
        self.persistent.extend(call.results().get(Key::Requests).map(|request| (request, what)));
    }

    fn insert(&mut self, (request, variable): (i64, i64), pending: Pending) {
        self.active.entry(request).or_default().push_back((variable, pending));
    }

    fn take(&mut self, (request, variable): (i64, i64)) -> Option<Pending> {
        let sharers = self.active.get_mut(&request)?;
        let at = sharers.iter().take(SEARCHED).position(|sharer| sharer.0 == variable);
        let (_, pending) = sharers.remove(at.unwrap_or(0))?;
        if sharers.is_empty() {
            self.active.remove(&request);
        }
        Some(pending)
    }

    fn is_active(&self, request: i64) -> bool {
        request != NULL && self.active.contains_key(&request)
    }
}

impl<'a> Translator<'a, '_> {
    fn wait(&mut self, call: Logged, requests: Vec<Handle>) -> Outcome {
        let modelled = match requests[..] {
            [] => return Ok(()),
            [request] if call.family() != "MPI_Waitall" => {
                Call::MPI_Wait(args::Wait { request, status: false })
            }
            _ => Call::MPI_Waitall(args::Requests { requests }),
        };
        self.draft.push(call, modelled).map(drop)
    }

    /// A call that never returned, or failed: it waits for what it was given.
    fn wait_in_vain(&mut self, call: Logged) -> Outcome {
        let pending =
            named(call).into_iter().filter_map(|named| self.mpi.requests.take(named)?.handle);
        let requests = pending.collect_vec();
        if requests.len() > 1 && (call.name().ends_with("any") || call.name().ends_with("some")) {
            return self.draft.push(call, Call::MPI_Waitany(args::Requests { requests })).map(drop);
        }
        self.wait(call, requests)
    }

    fn complete(&mut self, call: Logged) -> Outcome {
        let (named, mut found, mut duplications) = (named(call), Vec::new(), Vec::new());
        for (index, source, tag) in call.results().list(Key::Completed).tuples() {
            let Some(pending) =
                named.get(index as usize).and_then(|&named| self.mpi.requests.take(named))
            else {
                continue;
            };
            if pending.cancelled && source == CANCELLED && pending.handle.is_some() {
                self.draft.withdraw(pending.step);
                continue;
            }
            self.mpi.wildcards.matched(pending.wildcard, call, source, tag, self.draft.position());
            duplications.extend(pending.duplication.map(|index| self.draft.log.call(index)));
            found.extend(pending.handle.map(|handle| (handle, pending.may_end_early)));
        }

        let tests_once = call.family() == "MPI_Test" && !follows_idle_poll(self, call);
        let chooses = call.name().ends_with("any") || call.name().ends_with("some");
        let others =
            chooses && named.iter().any(|&(request, _)| self.mpi.requests.is_active(request));
        let (early, mut awaited): (Vec<_>, Vec<_>) =
            found.into_iter().partition_map(|(handle, early)| {
                if early && (tests_once || others) {
                    itertools::Either::Left(handle)
                } else {
                    itertools::Either::Right(handle)
                }
            });
        if tests_once {
            for &request in &early {
                self.draft.note(call, UNAWAITED);
                self.draft.push(call, Call::MPI_Request_free(args::Request { request }))?;
            }
        } else if others {
            self.mpi.requests.postponed.extend(early);
        } else if chooses {
            awaited.append(&mut self.mpi.requests.postponed);
        }
        self.wait(call, awaited)?;
        for duplication in duplications {
            let old = self.comm(duplication)?;
            let handle = self.join(duplication, &old.members)?;
            self.add_comm(duplication, old, handle);
        }
        Ok(())
    }

    pub(super) fn on_requests(&mut self, call: Logged<'a>) -> Outcome {
        match call.family() {
            "MPI_Start" => {
                for named in named(call) {
                    let pending = match self.mpi.requests.persistent.get(&named.0).cloned() {
                        Some(Persistent::Message(given)) => {
                            self.transfer(call, given, Timing::Nonblocking)?
                        }
                        Some(Persistent::Collective(modelled)) => Pending {
                            handle: Some(self.draft.push(call, modelled)?),
                            ..Pending::default()
                        },
                        None => super::mpi::unknown(call, Pending::default())?,
                    };
                    self.mpi.requests.insert(named, pending);
                }
            }
            "MPI_Cancel" | "MPI_Request_free" => {
                let Some(&named) = named(call).first() else { return Ok(()) };
                match self.mpi.requests.take(named) {
                    Some(pending) if call.family() == "MPI_Cancel" => {
                        self.mpi.requests.insert(named, Pending { cancelled: true, ..pending });
                    }
                    Some(Pending { handle: Some(_), step, cancelled: true, .. }) => {
                        self.draft.withdraw(step)
                    }
                    Some(Pending { handle: Some(request), .. }) => {
                        self.draft.push(call, Call::MPI_Request_free(args::Request { request }))?;
                    }
                    _ => {}
                }
            }
            _ if is_idle_poll(call) && !self.polls_for_ever(call) => {}
            _ if call.results().has(Key::Completed) => self.complete(call)?,
            _ => self.wait_in_vain(call)?,
        }
        Ok(())
    }
}
