//! A sparse vector clock that shares its structure with those that it was made from.
//!
//! It is a Patricia tree (Okasaki and Gill, *Fast mergeable integer maps*, 1998). A join skips the
//! subtrees that both sides have, so a token passed along n ranks costs n log n, and not n².

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use itertools::Itertools;

use super::digest;
use super::task::TaskId;

/// For some tasks, the last stamp that is known to have happened.
#[derive(Clone, Debug, Default)]
pub(crate) enum Known {
    #[default]
    Nothing,
    One(TaskId, u32),
    Fork(Arc<Fork>),
}

/// Tasks whose numbers agree above `bit`, split by that bit.
#[derive(Debug)]
pub(crate) struct Fork {
    /// Any of the numbers.
    key: u32,
    bit: u32,
    sides: [Known; 2],
    digest: u64,
}

impl Hash for Known {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.digest().hash(hasher);
    }
}

impl Known {
    /// All that any of `parts` knows.
    pub fn join_all(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().tree_reduce(|a, b| a.join(&b)).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Nothing)
    }

    pub(super) fn count(&self, task: TaskId) -> u32 {
        match self {
            Self::Fork(fork) => fork.sides[side(task.0, fork.bit)].count(task),
            Self::One(known, count) if *known == task => *count,
            _ => 0,
        }
    }

    /// All that either knows.
    pub fn join(&self, other: &Self) -> Self {
        let (Some((key, bit)), Some((other_key, other_bit))) = (self.position(), other.position())
        else {
            return if self.is_empty() { other } else { self }.clone();
        };
        let parting = (key ^ other_key).checked_ilog2().map_or(0, |bit| 1 << bit);
        match (self, other) {
            _ if parting > bit.max(other_bit) => {
                let mut sides = [self.clone(), other.clone()];
                sides.swap(0, side(key, parting));
                Self::fork(key, parting, sides, [])
            }
            _ if bit < other_bit => other.join(self),
            (Self::Fork(a), Self::Fork(b)) if a.digest == b.digest => self.clone(),
            (Self::Fork(a), Self::Fork(b)) if bit == other_bit => {
                Self::fork(key, bit, [0, 1].map(|at| a.sides[at].join(&b.sides[at])), [self, other])
            }
            (Self::Fork(a), _) => {
                let (mut sides, at) = (a.sides.clone(), side(other_key, bit));
                sides[at] = sides[at].join(other);
                Self::fork(key, bit, sides, [self])
            }
            _ => Self::One(TaskId(key), self.count(TaskId(key)).max(other.count(TaskId(key)))),
        }
    }

    /// A fork of `sides`, which is one of `existing` if that knows the same.
    fn fork<const N: usize>(key: u32, bit: u32, sides: [Self; 2], existing: [&Self; N]) -> Self {
        let digest = sides[0].digest().wrapping_add(sides[1].digest());
        match existing.into_iter().find(|known| known.digest() == digest) {
            Some(same) => same.clone(),
            None => Self::Fork(Arc::new(Fork { key, bit, sides, digest })),
        }
    }

    /// One of its tasks' numbers, and the highest bit in which they differ.
    fn position(&self) -> Option<(u32, u32)> {
        match self {
            Self::Nothing => None,
            Self::One(task, _) => Some((task.0, 0)),
            Self::Fork(fork) => Some((fork.key, fork.bit)),
        }
    }

    fn digest(&self) -> u64 {
        match self {
            Self::Nothing => 0,
            Self::One(task, count) => digest((task, count)),
            Self::Fork(fork) => fork.digest,
        }
    }
}

fn side(key: u32, bit: u32) -> usize {
    usize::from(key & bit != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_keep_the_latest_stamp_of_each_task_in_any_order() {
        const TASKS: u64 = 70;
        for seed in 0..200u64 {
            let draw = |index| {
                let bits = digest((seed, index));
                (TaskId((bits % TASKS) as u32 * 997), 1 + (bits >> 60) as u32)
            };
            let stamps = (0..seed).map(draw).collect_vec();
            let ones = || stamps.iter().map(|&(task, count)| Known::One(task, count));
            let paired = Known::join_all(ones());
            let serial = ones().rfold(Known::Nothing, |known, one| known.join(&one));
            for task in (0..TASKS as u32).map(|task| TaskId(task * 997)) {
                let latest = stamps.iter().filter(|stamp| stamp.0 == task).map(|stamp| stamp.1);
                let latest = latest.max().unwrap_or(0);
                assert_eq!((paired.count(task), serial.count(task)), (latest, latest));
            }
            assert_eq!(digest(&paired), digest(&serial));
        }
    }
}
