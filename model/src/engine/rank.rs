//! What protocol code holds: one rank's way to the engine.

use std::cell::{Cell, RefCell};
use std::future::{Future, pending, poll_fn};
use std::ops::ControlFlow;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;

use smallvec::SmallVec;

use super::marks::{Marks, Point};
use super::task::{Resumable, TaskId, Wait};
use super::value::Digested;
use super::world::{Setup, World};
use super::{Data, Dependence, Error, Event, Failure, Happening, Place, Reduction, Value};
use crate::call::Name;
use crate::profile::Defect;
use crate::protocols::Protocols;
use crate::report::RankState;
use crate::{Profile, RankId};

/// The future of a replaceable protocol step: write `Box::pin(async move { ... })`.
pub type Steps<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// One rank, as protocol code sees it. Its methods are MPI's operations and the system calls.
///
/// The engine may run an API call again from its start, feeding it the answers that it had. So
/// protocol code must depend on nothing but its arguments and those answers.
pub struct Rank {
    world: Rc<RefCell<World>>,
    pub(crate) task: TaskId,
    id: RankId,
    /// How many of the current call's answers have been given.
    cursor: Cell<usize>,
    branching: bool,
    plain: bool,
    tracing: bool,
    /// Whether it has just been started from its snapshot.
    resumed: Cell<bool>,
    pub(crate) setup: Arc<Setup>,
    frames: RefCell<SmallVec<[&'static str; 8]>>,
}

/// Keeps a library function on the rank's stack until it is dropped.
#[must_use = "bind it, as in `let _frame = ...`, for as long as the function runs"]
pub struct Frame<'a>(&'a Rank);

impl Drop for Frame<'_> {
    fn drop(&mut self) {
        self.0.frames.borrow_mut().pop();
    }
}

/// Marks where a retry loop stands, in place of the answers of its earlier turns.
#[derive(Clone, Hash)]
struct Turn<S>(S);

impl Rank {
    pub(super) fn new(world: &Rc<RefCell<World>>, task: TaskId) -> Self {
        let state = world.borrow();
        Self {
            world: world.clone(),
            task,
            id: state[task].rank,
            cursor: Cell::new(0),
            branching: state.marks.branching,
            plain: state.setup.search.reduction == Reduction::Plain,
            tracing: state.setup.search.trace,
            resumed: Cell::new(true),
            setup: state.setup.clone(),
            frames: RefCell::default(),
        }
    }

    /// Its rank in `MPI_COMM_WORLD`.
    pub fn id(&self) -> RankId {
        self.id
    }

    /// The libraries that are modelled.
    pub fn profile(&self) -> &Profile {
        &self.setup.search.profile
    }

    /// The replaceable steps that are in use.
    pub fn protocols(&self) -> &Protocols {
        &self.setup.search.protocols
    }

    /// Whether the libraries have `defect`.
    pub fn has(&self, defect: Defect) -> bool {
        self.profile().has(defect)
    }

    /// The API call that it is in.
    pub fn place(&self) -> Place {
        self.world.borrow().place(self.task)
    }

    /// Enters a library function, for the stacks in findings.
    pub fn enter(&self, function: &'static str) -> Frame<'_> {
        self.frames.borrow_mut().push(function);
        self.trace(|| Happening::Enter);
        Frame(self)
    }

    pub(crate) fn stack(&self) -> Vec<&'static str> {
        self.frames.borrow().to_vec()
    }

    /// The innermost library function.
    pub(crate) fn function(&self) -> &'static str {
        self.frames.borrow().last().copied().unwrap_or_default()
    }

    /// An error that arises here.
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::new(message.into(), self.stack())
    }

    /// Calls `MPI_Abort` because of `error`.
    pub async fn abort<T>(&self, error: Error) -> T {
        self.fail(error, true);
        self.end(RankState::Aborted).await
    }

    /// Dies of a signal because of `error`.
    pub async fn crash<T>(&self, error: Error) -> T {
        self.fail(error, true);
        self.end(RankState::Crashed).await
    }

    /// Stops where the model cannot follow. The verdict will not be clean.
    pub async fn give_up<T>(&self, reason: impl Into<Name>) -> T {
        self.effect(|world, task| world[task].unknown = Some(reason.into()));
        self.end(RankState::Unknown).await
    }

    /// Any number below `alternatives`. The search tries each.
    pub async fn choose(&self, alternatives: u32) -> u32 {
        if alternatives < 2 { 0 } else { self.wait(Wait::Choice(alternatives)).await }
    }

    /// Runs `attempt` until it breaks. All that one turn passes to the next must be in `state`:
    /// that lets the search see a loop that can go on for ever.
    pub async fn retry<S: Data + Clone + std::hash::Hash, T>(
        &self,
        mut state: S,
        mut attempt: impl AsyncFnMut(S) -> ControlFlow<T, S>,
    ) -> T {
        let start = self.cursor.get();
        loop {
            let turn = self.world.borrow()[self.task]
                .answers
                .get(start)
                .and_then(|answer| answer.get::<Turn<S>>().cloned());
            if let Some(Turn(kept)) = turn {
                state = kept;
                self.cursor.set(start + 1);
                self.wait(Wait::Retry).await;
            }
            // Keeps an inner loop's turn from being taken for this one's.
            self.effect(|_, _| ());
            match attempt(state.clone()).await {
                ControlFlow::Break(result) => return result,
                ControlFlow::Continue(next) => {
                    self.need_every_branch().await;
                    let answers = &mut self.world.borrow_mut()[self.task].answers;
                    answers.truncate(start);
                    answers.push(Value::new(Turn(next)));
                }
            }
        }
    }

    /// Goes on only in a pass that branches everywhere. Any other ends here and asks for one.
    pub(crate) async fn need_every_branch(&self) {
        if !self.world.borrow().marks.everything {
            self.world.borrow_mut().new_marks.absorb(Marks::all());
            self.end(RankState::Unknown).await
        }
    }

    /// The point of call number `step` that `detail` names, and whether it is marked.
    pub(crate) fn point_at(
        &self,
        step: u32,
        dependence: Dependence,
        detail: impl std::hash::Hash,
    ) -> (Point, bool) {
        let point = Point(dependence, super::digest((Place { rank: self.id, step }, detail)));
        (point, self.world.borrow().marks.contains(point))
    }

    pub(crate) fn fail(&self, error: Error, fatal: bool) {
        self.fail_at(self.place(), error, fatal);
    }

    pub(crate) fn fail_at(&self, place: Place, error: Error, fatal: bool) {
        self.effect(|world, _| {
            world.failures.push_front_mut(Failure { place, error, fatal, time: world.time })
        });
    }

    /// Sets or clears, under `key`, a doubtful call that is a fault only if others come to wait for this rank.
    pub(crate) fn suspect(&self, key: u32, error: Option<Error>) {
        self.effect(|world, task| {
            let (place, time) = (world.place(task), world.time);
            world[task].suspects.retain(|suspect| suspect.0 != key);
            world[task]
                .suspects
                .extend(error.map(|error| (key, Failure { place, error, fatal: true, time })));
        });
    }

    /// Ends the task. A future that has ended is never run again.
    pub(crate) async fn end<T>(&self, state: RankState) -> T {
        self.effect(|world, task| {
            world.expose(task);
            world[task].ended = Some(state);
            // A rank's last snapshot tells which branches it took.
            if task != self.id.into() {
                world[task].snapshot = None;
            }
        });
        self.world.borrow_mut()[self.task].answers.clear();
        pending().await
    }

    /// Starts API call number `step`. From here the task can be resumed with `snapshot`.
    pub(crate) async fn begin_step<R: Resumable>(&self, step: u32, snapshot: impl FnOnce() -> R) {
        if !self.resumed.replace(false) {
            let world = &mut *self.world.borrow_mut();
            world.begin_step(self.task, step);
            if self.branching {
                world[self.task].snapshot = Some(Digested::new(snapshot()));
                world[self.task].answers.clear();
                self.cursor.set(0);
            }
        }
        self.spend().await;
    }

    /// Counts a step against the budget, and stops for good if that is spent.
    pub(crate) fn spend(&self) -> impl Future<Output = ()> {
        poll_fn(|_| if self.world.borrow_mut().tick() { Poll::Ready(()) } else { Poll::Pending })
    }

    pub(crate) fn trace(&self, what: impl FnOnce() -> Happening) {
        if self.tracing {
            let (filter, what) = (self.setup.search.trace_filter.as_ref(), what());
            self.effect(|world, task| {
                let place = world.place(task);
                if filter.is_none_or(|wanted| wanted(place, &what)) {
                    world.trace.push_front_mut(Event { place, stack: self.stack(), what });
                }
            });
        }
    }

    /// The next answer that this call has already had.
    fn replayed<T: Data + Clone>(&self) -> Option<T> {
        let world = self.world.borrow();
        let answer = world[self.task].answers.get(self.cursor.get())?;
        self.cursor.set(self.cursor.get() + 1);
        let answer = answer.get::<T>().or_else(|| (&() as &dyn std::any::Any).downcast_ref());
        Some(answer.expect("protocol code took another path when it was run again").clone())
    }

    fn keep<T: Data + Clone>(&self, answer: &T) {
        let is_unit = std::any::TypeId::of::<T>() == std::any::TypeId::of::<()>();
        self.world.borrow_mut()[self.task].answers.push(if is_unit {
            Value::None
        } else {
            Value::new(answer.clone())
        });
        self.cursor.set(self.cursor.get() + 1);
    }

    /// Reads or changes the world, once.
    #[inline]
    pub(crate) fn effect<T: Data + Clone>(
        &self,
        effect: impl FnOnce(&mut World, TaskId) -> T,
    ) -> T {
        if self.branching
            && let Some(answer) = self.replayed()
        {
            return answer;
        }
        let answer = effect(&mut self.world.borrow_mut(), self.task);
        if self.branching {
            self.keep(&answer);
        }
        answer
    }

    /// Says whether the system calls that follow make one indivisible access.
    pub(crate) fn set_indivisible(&self, indivisible: bool) {
        self.effect(|world, task| world[task].indivisible = indivisible);
    }

    /// In the plain search, lets any other task go first.
    pub(crate) async fn turn(&self) {
        if self.plain {
            self.wait(Wait::Turn).await;
        }
    }

    /// Blocks until the world or an action answers `wait`.
    pub(crate) fn wait(&self, wait: Wait) -> impl Future<Output = u32> {
        poll_fn(move |_| {
            if self.branching
                && let Some(answer) = self.replayed()
            {
                return Poll::Ready(answer);
            }
            let mut world = self.world.borrow_mut();
            let Some(answer) = world.answer(self.task, &wait) else {
                world[self.task].wait = Some(wait.clone());
                return Poll::Pending;
            };
            world[self.task].wait = None;
            drop(world);
            if self.branching {
                self.keep(&answer);
            }
            Poll::Ready(answer)
        })
    }
}
