//! One transition: run every task until none can go on without a choice.

use std::cell::{Ref, RefCell};
use std::future::Future;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};

use super::actions::{Action, Move};
use super::run::Blockers;
use super::task::{TaskId, Wait};
use super::world::World;
use super::{Rank, RankEnd};
use crate::report::RankState;

struct Live {
    rank: Rc<Rank>,
    future: Pin<Box<dyn Future<Output = ()>>>,
}

/// A world, with the futures of the tasks that have run since it was last stored.
pub(super) struct Machine {
    world: Rc<RefCell<World>>,
    live: Vec<Option<Live>>,
}

impl Machine {
    pub fn new(world: World) -> Self {
        Self { world: Rc::new(RefCell::new(world)), live: Vec::new() }
    }

    pub fn world(&self) -> Ref<'_, World> {
        self.world.borrow()
    }

    pub fn into_world(self) -> World {
        drop(self.live);
        Rc::into_inner(self.world).expect("only futures share the world").into_inner()
    }

    /// Polls `task`, first bringing its future back if need be.
    fn poll(&mut self, task: TaskId) {
        let index = task.0 as usize;
        if self.live.len() <= index {
            self.live.resize_with(self.world.borrow().tasks.len(), || None);
        }
        let live = self.live[index].get_or_insert_with(|| {
            let rank = Rc::new(Rank::new(&self.world, task));
            let snapshot =
                self.world.borrow()[task].snapshot.clone().expect("a running task has a snapshot");
            Live { future: snapshot.data.resume(rank.clone()), rank }
        });
        let _ = live.future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        if self.world.borrow()[task].ended.is_some() {
            self.live[index] = None;
        }
    }

    /// Runs all the steps that need no choice.
    pub fn run(&mut self) {
        loop {
            let mut world = self.world.borrow_mut();
            let Some(task) = world.ready.pop_front() else { return };
            world[task].queued = false;
            if !world.tick() {
                return;
            }
            if world[task].ended.is_none() {
                drop(world);
                self.poll(task);
            }
        }
    }

    pub fn take(&mut self, action: Action) {
        self.world.borrow_mut().apply(action);
        self.run();
    }

    /// From a state where no step is guaranteed, goes on as libraries usually do: they buffer small
    /// sends, and synchronise only where they must. Returns whether anything moved.
    pub fn settle(&mut self) -> bool {
        const MOST_CHOICES: usize = 10_000;
        let (mut moved, mut choices) = (false, 0);
        let counterexample = self.world().choices.clone();
        while choices < MOST_CHOICES && self.world().setup.meter.spent().is_none() {
            let next = self.world().guaranteed_actions().into_iter().next();
            let actions = next.map_or_else(|| self.world().usual_releases(), |action| vec![action]);
            if actions.is_empty() {
                break;
            }
            choices += usize::from(!matches!(actions[0].what, Move::Release(_)));
            actions.into_iter().for_each(|action| self.world.borrow_mut().apply(action));
            self.run();
            moved = true;
        }
        self.world.borrow_mut().choices = counterexample;
        moved
    }

    /// Where each rank is.
    pub fn ends(&mut self) -> Vec<RankEnd> {
        let mut blockers = Blockers::default();
        let size = self.world().size();
        let mut ends: Vec<_> =
            (0..size).map(|rank| self.end(TaskId(rank), &mut blockers)).collect();
        // A background task that dies takes its process with it.
        for task in self.world().tasks.iter().skip(size as usize) {
            if let Some(state @ (RankState::Aborted | RankState::Crashed)) = task.ended {
                let end = &mut ends[task.rank.index()];
                (end.state, end.blocker) = (state, None);
            }
        }
        for post in self.world().comms.values().flat_map(|comm| comm.open_calls()) {
            let end = &mut ends[post.place.rank.index()];
            if end.place == post.place {
                end.ahead = Some(end.ahead.map_or(post.tier, |tier| tier.min(post.tier)));
            }
        }
        ends
    }

    fn end(&mut self, main: TaskId, blockers: &mut Blockers) -> RankEnd {
        let place = self.world().place(main);
        // A rank that waits for its own background task is where that task is.
        let task = match &self.world()[main].wait {
            Some(Wait::Request(request)) => {
                self.world().request(main, *request).background().unwrap_or(main)
            }
            _ => main,
        };
        let mut stack = Vec::new();
        if self.world()[task].ended.is_none() {
            self.poll(task);
            stack = self.live[task.0 as usize]
                .as_ref()
                .map(|live| live.rank.stack())
                .unwrap_or_default();
        }
        let world = self.world();
        let state = world[task].ended.unwrap_or(RankState::Blocked);
        let blocker = (state == RankState::Blocked).then(|| blockers.of(&world, task));
        RankEnd { place, state, stack, blocker, ahead: None, unknown: world[task].unknown.clone() }
    }

    /// Looks for conflicts that the run so far holds, and hands over the marks that it asks for.
    pub fn new_marks(&mut self, at_end: bool) -> super::marks::Marks {
        let mut world = self.world.borrow_mut();
        if at_end {
            world.find_conflicts();
        }
        std::mem::take(&mut world.new_marks)
    }
}
