//! Happens-before, counting only the order that MPI guarantees.
//!
//! A vector clock for each rank would be quadratic. So a blocking, synchronising collective of all
//! ranks starts a new *epoch*, which orders everything before it. Within an epoch, clocks have
//! entries only for the tasks that did something worth ordering, and are shared.

use std::sync::Arc;

use itertools::Itertools;

use super::task::TaskId;

/// When an event happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stamp {
    pub epoch: u32,
    pub task: TaskId,
    count: u32,
}

/// For some tasks, the last stamp that is known to have happened. Sorted by task.
#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Known(Option<Arc<Vec<(TaskId, u32)>>>);

/// What a task knew at some moment.
#[derive(Clone, Debug, Hash)]
pub(crate) struct View {
    epoch: u32,
    task: TaskId,
    known: Known,
}

/// A task's own clock. It ticks only when a stamped event is passed on.
#[derive(Clone, Default, Hash)]
pub(crate) struct Clock {
    count: u32,
    stamped: bool,
    known: Known,
}

impl Known {
    /// All that any of `parts` knows.
    pub fn join<'a>(parts: impl IntoIterator<Item = &'a Known>) -> Self {
        let mut distinct: Vec<_> = parts.into_iter().filter_map(|part| part.0.as_ref()).collect();
        distinct.sort_unstable_by_key(|part| Arc::as_ptr(part));
        distinct.dedup_by_key(|part| Arc::as_ptr(part));
        if distinct.len() < 2 {
            return Self(distinct.pop().cloned());
        }
        let entries = distinct.iter().flat_map(|part| part.iter().copied()).sorted();
        let latest = entries.coalesce(|a, b| if a.0 == b.0 { Ok(b) } else { Err((a, b)) });
        Self(Some(Arc::new(latest.collect())))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    fn count(&self, task: TaskId) -> u32 {
        let entries = self.0.as_deref().map_or(&[][..], Vec::as_slice);
        entries.binary_search_by_key(&task, |entry| entry.0).map_or(0, |at| entries[at].1)
    }

    fn raise(&mut self, task: TaskId, count: u32) {
        if self.count(task) < count {
            let entries = Arc::make_mut(self.0.get_or_insert_default());
            match entries.binary_search_by_key(&task, |entry| entry.0) {
                Ok(at) => entries[at].1 = count,
                Err(at) => entries.insert(at, (task, count)),
            }
        }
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
    pub fn within_epoch(&self) -> impl std::hash::Hash {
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
            self.known.raise(task, self.count);
        }
        self.known.clone()
    }

    pub fn learn(&mut self, news: &Known) {
        match news.0.as_deref().map(Vec::as_slice) {
            None => {}
            Some(&[(task, count)]) => self.known.raise(task, count),
            Some(_) => self.known = Known::join([&self.known, news]),
        }
    }

    /// In a new epoch there is nothing left to know.
    pub fn forget(&mut self) {
        self.known = Known::default();
    }
}
