//! The state of a whole job, and the bookkeeping that every primitive shares.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use rpds::ListSync;
use rustc_hash::FxHashMap;

use super::budget::Meter;
use super::clock::{Known, Stamp, View};
use super::conflicts::ConflictLog;
use super::history::Log;
use super::marks::{Marks, Point};
use super::task::{Task, TaskId, Wait};
use super::value::Digested;
use super::{Dependence, Divergence, Event, Failure, Place, Reduction, Search, digest, digest_set};
use crate::RankId;
use crate::fs::Files;
use crate::mpi::{Comm, CommId, CommState};
use crate::process::Process;
use crate::report::{Choice, Counts};

/// What all states of a search share.
pub(crate) struct Setup {
    pub search: Search,
    pub meter: Meter,
    /// Where the datasets end that the program expects in existing files.
    pub foreign_end: OnceLock<u64>,
    pub memo: crate::hdf5::Memo,
}

#[derive(Clone)]
pub(crate) struct World {
    pub tasks: Vec<Task>,
    pub comms: FxHashMap<CommId, CommState>,
    pub files: Files,
    pub faults_left: u32,
    pub conflicts: ConflictLog,
    pub history: Log,
    pub divergences: Vec<Divergence>,
    pub failures: ListSync<Failure>,
    /// Background tasks that have not been waited for.
    pub background: u32,

    // The rest tells how the state was reached, or lasts for one transition. It is not hashed.
    pub setup: Arc<Setup>,
    pub marks: Arc<Marks>,
    pub new_marks: Marks,
    pub ready: VecDeque<TaskId>,
    pub epoch: u32,
    /// Whether happens-before has left out an order that some wildcard match gives.
    pub order_withheld: bool,
    /// Counts steps, to put incidents in order.
    pub time: u64,
    pub counts: Counts,
    pub choices: ListSync<Choice>,
    pub trace: ListSync<Event>,
}

impl Hash for World {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (
            &self.tasks,
            digest_set(&self.comms),
            &self.files,
            self.faults_left,
            &self.conflicts,
            &self.history,
        )
            .hash(hasher);
        (digest_set(&self.divergences), digest_set(&self.failures)).hash(hasher);
    }
}

impl Index<TaskId> for World {
    type Output = Task;
    fn index(&self, task: TaskId) -> &Task {
        &self.tasks[task.0 as usize]
    }
}

impl IndexMut<TaskId> for World {
    fn index_mut(&mut self, task: TaskId) -> &mut Task {
        &mut self.tasks[task.0 as usize]
    }
}

impl World {
    /// The job before its first step.
    pub fn new(setup: Arc<Setup>, marks: Arc<Marks>) -> Self {
        let Search { program, profile, faults, .. } = &setup.search;
        let members: Arc<[RankId]> = (0..program.size()).map(RankId).collect();
        let task = |&rank: &RankId| {
            let process =
                Process::new(program.text(rank).clone(), Comm::world(rank, members.clone()));
            Task { rank, snapshot: Some(Digested::new(process)), queued: true, ..Task::default() }
        };
        Self {
            tasks: members.iter().map(task).collect(),
            comms: FxHashMap::default(),
            files: Files::new(&program.files, profile),
            faults_left: *faults,
            conflicts: ConflictLog::default(),
            history: Log::default(),
            divergences: Vec::new(),
            failures: ListSync::default(),
            background: 0,
            marks,
            new_marks: Marks::default(),
            ready: members.iter().map(|&rank| rank.into()).collect(),
            epoch: 0,
            order_withheld: false,
            time: 0,
            counts: Counts::default(),
            choices: ListSync::default(),
            trace: ListSync::default(),
            setup,
        }
    }

    pub fn size(&self) -> u32 {
        self.setup.search.program.size()
    }

    pub fn task_ids(&self) -> impl Iterator<Item = TaskId> + use<> {
        (0..self.tasks.len() as u32).map(TaskId)
    }

    pub fn place(&self, task: TaskId) -> Place {
        Place { rank: self[task].rank, step: self[task].step }
    }

    /// Has `task` look again at what it waits for.
    pub fn wake(&mut self, task: TaskId) {
        if !std::mem::replace(&mut self[task].queued, true) {
            self.ready.push_back(task);
        }
    }

    /// The answer to `wait`, if the task can go on.
    pub fn answer(&mut self, task: TaskId, wait: &Wait) -> Option<u32> {
        match wait {
            Wait::Request(request) => {
                self.open_sections(task);
                self.request(task, *request).is_complete().then_some(0)
            }
            Wait::System(call) if !call.contended => self.admits(task, call).then_some(0),
            Wait::Fault(_) if self.faults_left == 0 => Some(self[task].granted.take().unwrap_or(0)),
            _ => self[task].granted.take(),
        }
    }

    /// Counts a step, and now and then looks at the budget. Returns whether any is left.
    pub fn tick(&mut self) -> bool {
        self.time += 1;
        if self.time.is_multiple_of(64) {
            self.setup.meter.look();
        }
        self.setup.meter.spent().is_none()
    }

    pub fn begin_step(&mut self, task: TaskId, step: u32) {
        let state = &mut self[task];
        (state.step, state.appending, state.indivisible) = (step, false, false);
        let calls = &self.setup.meter.calls;
        calls.store(calls.load(Relaxed) + 1, Relaxed);
    }

    pub fn stamp(&mut self, task: TaskId) -> Stamp {
        let epoch = self.epoch;
        self[task].clock.stamp(epoch, task)
    }

    pub fn view(&self, task: TaskId) -> View {
        self[task].clock.view(self.epoch, task)
    }

    /// The point that stands for the early returns in `task`'s current call.
    pub fn release_point(&self, task: TaskId) -> Point {
        Point(Dependence::Releases, digest(self.place(task)))
    }

    /// Asks the next pass to branch at `point`.
    pub fn mark(&mut self, point: Point) {
        if !self.marks.contains(point)
            && self.setup.search.reduction != Reduction::Ignoring(point.0)
        {
            self.new_marks.insert(point);
        }
    }

    /// `task` does what can bring a contended step nearer, so it matters how soon it got here.
    pub fn influence(&mut self, task: TaskId) {
        while let Some(point) = self[task].releasable.pop() {
            self.mark(point);
        }
    }

    /// `task` does what others can delay or notice.
    pub fn interact(&mut self, task: TaskId) {
        self.influence(task);
        self.expose(task);
    }

    /// `task` does not go straight through its critical sections, or its run of wildcard receives.
    pub fn expose(&mut self, task: TaskId) {
        self.open_sections(task);
        if let Some((run, _)) = self[task].loose_run {
            self.mark(run);
        }
    }

    /// `task` communicates. Returns what that tells the other side.
    pub fn communicate(&mut self, task: TaskId) -> Known {
        self.interact(task);
        self[task].clock.export(task)
    }

    /// All ranks are in one synchronising collective.
    pub fn end_epoch(&mut self) {
        self.find_conflicts();
        self.conflicts = ConflictLog::default();
        self.epoch += 1;
    }
}
