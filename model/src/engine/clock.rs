//! Happens-before, counting only the order that MPI guarantees.
//!
//! A vector clock for each rank would be quadratic. So a blocking, synchronising collective of all
//! ranks starts a new *epoch*, which orders everything before it. Within an epoch, clocks have
//! entries only for the tasks that did something worth ordering, and are shared.

use std::hash::{Hash, Hasher};

pub(crate) use super::known::Known;
use super::task::TaskId;

/// When an event happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stamp {
    pub epoch: u32,
    pub task: TaskId,
    count: u32,
}

/// What a task knew at some moment.
#[derive(Clone, Debug, Hash)]
pub(crate) struct View {
    pub epoch: u32,
    task: TaskId,
    known: Known,
}

/// A task's own clock. It ticks only when a stamped event is passed on.
#[derive(Clone, Default)]
pub(crate) struct Clock {
    count: u32,
    stamped: bool,
    known: Known,
    /// Its task, if that has learnt nothing since the last tick. Whoever knows of the tick knows all of `known`.
    told: Option<TaskId>,
}

impl Hash for Clock {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.count, self.stamped, &self.known).hash(hasher);
    }
}

impl View {
    /// Whether the event at `stamp` happens before this moment, given that it was executed earlier.
    pub fn follows(&self, stamp: Stamp) -> bool {
        stamp.epoch < self.epoch
            || stamp.task == self.task
            || self.known.count(stamp.task) >= stamp.count
    }

    /// The view without its epoch number, which a state's identity must not depend on.
    pub fn within_epoch(&self) -> impl Hash {
        (self.task, &self.known)
    }
}

impl Clock {
    pub fn stamp(&mut self, epoch: u32, task: TaskId) -> Stamp {
        self.stamped = true;
        Stamp { epoch, task, count: self.count + 1 }
    }

    pub fn view(&self, epoch: u32, task: TaskId) -> View {
        View { epoch, task, known: self.known.clone() }
    }

    /// What a message from this task tells its receiver.
    pub fn export(&mut self, task: TaskId) -> Known {
        if std::mem::take(&mut self.stamped) {
            self.count += 1;
            (self.known, self.told) = (self.known.join(&Known::One(task, self.count)), Some(task));
        }
        self.known.clone()
    }

    pub fn learn(&mut self, news: &Known) {
        if !news.is_empty() {
            let echoed = self.told.take().is_some_and(|task| news.count(task) == self.count);
            self.known = if echoed { news.clone() } else { self.known.join(news) };
        }
    }

    /// For a new epoch, where there is nothing left to know, or before news that holds all it knows.
    pub fn forget(&mut self) {
        self.known = Known::default();
    }
}
