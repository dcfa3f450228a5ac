//! Requests: every wait in MPI is a wait for one.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::collective::Needs;
use super::matching::Receive;
use super::{Message, RoundId};
use crate::call::SendMode;
use crate::engine::clock::Known;
use crate::engine::task::{Resumable, Task, TaskId, Wait};
use crate::engine::world::World;
use crate::engine::{Blocker, Blockers, Digested, Rank, Value};
use crate::report::RankState;
use crate::{RankId, RankSet};

/// An operation that a rank has started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use = "a request must be waited for"]
pub struct Request(u32);

/// Whom to tell that an operation has completed. The serial number shows if they left early.
#[derive(Clone, Copy)]
pub(super) struct Waiter {
    pub task: TaskId,
    pub request: Request,
    pub serial: u32,
}

#[derive(Clone)]
pub(super) enum Pending {
    Nothing,
    Send { to: RankId, tag: i32, bytes: u64, mode: SendMode },
    Receive(Receive, Arc<[RankId]>),
    Collective(RoundId, Needs),
    Meeting(RoundId),
    Background(TaskId),
}

#[derive(Clone, Default, Hash)]
pub(super) struct Completion {
    pub message: Message,
    pub known: Known,
}

impl Completion {
    pub fn new(value: Value, known: Known) -> Self {
        Self { message: Message { value, ..Message::default() }, known }
    }
}

#[derive(Clone)]
pub(crate) struct RequestState {
    pub(super) pending: Pending,
    pub(super) serial: u32,
    /// The API call that started it.
    pub step: u32,
    /// Whether a test has found it incomplete.
    pub tested: bool,
    completion: Option<Completion>,
}

impl Hash for RequestState {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.step, self.tested, &self.completion).hash(hasher);
    }
}

impl RequestState {
    pub fn is_complete(&self) -> bool {
        self.completion.is_some()
    }

    pub fn send_size(&self) -> Option<u64> {
        if let Pending::Send { bytes, .. } = self.pending { Some(bytes) } else { None }
    }

    /// The background task that it waits for.
    pub fn background(&self) -> Option<TaskId> {
        if let Pending::Background(task) = self.pending { Some(task) } else { None }
    }

    /// Whether a library may complete it before all of the other side is there.
    fn is_releasable(&self) -> bool {
        match &self.pending {
            Pending::Send { mode, .. } => *mode == SendMode::Standard,
            Pending::Collective(_, needs) => *needs != Needs::All,
            Pending::Meeting(_) => true,
            Pending::Nothing | Pending::Receive(..) | Pending::Background(_) => false,
        }
    }
}

impl World {
    pub(crate) fn request(&self, task: TaskId, request: Request) -> &RequestState {
        &self[task].requests[request.0 as usize]
    }

    pub(super) fn request_mut(&mut self, task: TaskId, request: Request) -> &mut RequestState {
        &mut self[task].requests[request.0 as usize]
    }

    pub(super) fn new_request(&mut self, task: TaskId, pending: Pending) -> Waiter {
        let state = &mut self[task];
        state.posted += 1;
        let (serial, step) = (state.posted, state.step);
        let index = state.requests.insert(RequestState {
            pending,
            serial,
            step,
            tested: false,
            completion: None,
        });
        Waiter { task, request: Request(index as u32), serial }
    }

    pub(super) fn waiter(&self, task: TaskId, request: Request) -> Waiter {
        Waiter { task, request, serial: self.request(task, request).serial }
    }

    pub(super) fn complete(
        &mut self,
        Waiter { task, request, serial }: Waiter,
        completion: Completion,
    ) {
        let Task { requests, wait, .. } = &mut self[task];
        let Some(state) = requests
            .get_mut(request.0 as usize)
            .filter(|state| state.serial == serial && !state.is_complete())
        else {
            return;
        };
        state.completion = Some(completion);
        if matches!(wait, Some(Wait::Request(awaited)) if *awaited == request) {
            self.wake(task);
        }
    }

    pub(crate) fn may_release(&self, task: TaskId, request: Request) -> bool {
        let state = self.request(task, request);
        !state.is_complete()
            && match &state.pending {
                Pending::Collective(round, needs) => self.has_what_it_needs(*round, needs),
                _ => state.is_releasable(),
            }
    }

    pub(crate) fn release(&mut self, task: TaskId, request: Request) {
        let completion = match &self.request(task, request).pending {
            Pending::Collective(round, needs) => self.early_result(*round, needs),
            _ => Completion::default(),
        };
        self.complete(self.waiter(task, request), completion);
    }

    /// Ends a complete request.
    fn retire(&mut self, task: TaskId, request: Request) -> Message {
        let state = self[task].requests.remove(request.0 as usize);
        if self.marks.branching && !self.marks.everything && state.is_releasable() {
            let point = self.release_point(task);
            self[task].releasable.push(point);
        }
        if let Some(child) = state.background() {
            self[child].parent = None;
            self.background -= 1;
        }
        let Completion { message, known } = state.completion.expect("the request is complete");
        match &mut self[task].loose_run {
            Some((_, withheld)) => *withheld = withheld.join(&known),
            None => self[task].clock.learn(&known),
        }
        message
    }

    pub(crate) fn request_blocker(
        &self,
        task: TaskId,
        request: Request,
        blockers: &mut Blockers,
    ) -> Blocker {
        let mut missing = |id: RoundId, has_entered: &dyn Fn(u32) -> bool| {
            let absent = || {
                (0..)
                    .zip(self.comms[&id.comm].members.iter())
                    .filter(|(member, _)| !has_entered(*member))
                    .map(|(_, rank)| *rank)
            };
            blockers.missing.entry(id).or_insert_with(|| Arc::new(absent().collect())).clone()
        };
        match &self.request(task, request).pending {
            _ if self.request(task, request).is_complete() => Blocker::Nothing,
            &Pending::Send { to, tag, mode, .. } => {
                Blocker::Send { to, tag, synchronous: mode == SendMode::Synchronous }
            }
            Pending::Receive(receive, members) => {
                let others = || {
                    members
                        .iter()
                        .copied()
                        .filter(|&rank| rank != self[task].rank || members.len() == 1)
                        .collect()
                };
                let from = receive
                    .source()
                    .map_or_else(others, |source| RankSet::from(members[source as usize]));
                Blocker::Receive { from: Arc::new(from), tag: receive.tag }
            }
            &Pending::Collective(id, _) => {
                let lane = self.lane(id);
                Blocker::Collective {
                    name: lane.name,
                    missing: missing(id, &|member| lane.rounds.has_entered(member, id.number)),
                }
            }
            &Pending::Meeting(id) => Blocker::Meeting {
                missing: missing(id, &|member| {
                    self.comms[&id.comm].calls.rounds.has_entered(member, id.number)
                }),
            },
            &Pending::Background(child) => match &self[child].wait {
                Some(Wait::Request(request)) => self.request_blocker(child, *request, blockers),
                _ => Blocker::Nothing,
            },
            Pending::Nothing => Blocker::Nothing,
        }
    }
}

impl Rank {
    /// `MPI_Wait`.
    pub async fn wait_for(&self, request: Request) -> Message {
        self.wait(Wait::Request(request)).await;
        self.effect(|world, task| world.retire(task, request))
    }

    /// `MPI_Waitany`: which request completed. It is left to be waited for.
    pub(crate) async fn wait_any(&self, requests: Arc<[Request]>) -> usize {
        self.contend();
        self.wait(Wait::AnyRequest(requests)).await as usize
    }

    /// `MPI_Test`. A complete request is left to be waited for.
    pub(crate) async fn test(&self, request: Request) -> bool {
        self.contend();
        let complete = self.wait(Wait::Test(request)).await == 1;
        self.effect(|world, task| world.request_mut(task, request).tested = true);
        complete
    }

    /// The next step's outcome depends on when it is taken.
    pub(crate) fn contend(&self) {
        self.effect(World::interact);
    }

    /// A request that is complete from the start.
    pub(crate) fn finished_request(&self) -> Request {
        self.effect(|world, task| {
            let waiter = world.new_request(task, Pending::Nothing);
            world.complete(waiter, Completion::default());
            waiter.request
        })
    }

    /// Runs `job` beside this rank's later calls. The job ends with [`Rank::finish_background`].
    pub(crate) fn spawn(&self, job: impl Resumable) -> Request {
        self.effect(|world, main| {
            let known = world.communicate(main);
            let idle =
                world[main].children.iter().copied().find(|&child| world[child].parent.is_none());
            let child = idle.unwrap_or_else(|| {
                let child = TaskId(world.tasks.len() as u32);
                world.tasks.push(Task { rank: world[main].rank, ..Task::default() });
                world[main].children.push(child);
                child
            });
            let (step, request) =
                (world[main].step, world.new_request(main, Pending::Background(child)).request);
            let task = &mut world[child];
            (task.step, task.ended, task.parent) = (step, None, Some(request));
            task.snapshot = Some(Digested::new(job));
            task.clock.learn(&known);
            world.background += 1;
            world.wake(child);
            request
        })
    }

    /// Ends a background task, and hands `result` to its rank.
    pub(crate) async fn finish_background(&self, result: Value) {
        self.effect(|world, task| {
            let known = world.communicate(task);
            let waiter = world.waiter(
                world[task].rank.into(),
                world[task].parent.expect("a background task has a parent"),
            );
            world.complete(waiter, Completion::new(result, known));
        });
        self.end(RankState::Finished).await
    }
}
