//! Finds the system calls whose order can matter.
//!
//! A pass runs unmarked calls as they come and logs what they touch. Two that conflict and that
//! happens-before does not order get marked, and the next pass tries both orders. The log is part
//! of the state, so that merging two states loses no conflict. `docs/architecture.md` has the
//! argument for the critical sections that are left unmarked.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use itertools::Itertools;
use rpds::ListSync;

use super::clock::{Stamp, View};
use super::marks::Point;
use super::task::TaskId;
use super::world::World;
use super::{Cells, Search, digest};
use crate::fs::{FileId, outside, overlap};

/// Something that system calls touch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Resource {
    Bytes(FileId),
    Size(FileId),
    Locks(FileId),
    /// A name, by its hash.
    Name(u64),
}

/// How they touch it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Touch {
    Read,
    /// Writes of one known value commute.
    Write(Option<u64>),
    /// Reads bytes only to write them back under the same lock.
    Sieve,
    /// Writes them back.
    Carry,
    /// Moves a shared pointer or the end of the file, to claim the bytes in between.
    Append,
    /// Takes a lock and gives it back, with nothing but unmarked system calls in between.
    Closed {
        shared: bool,
    },
    /// Takes a lock, and does more than that while holding it.
    Open {
        shared: bool,
    },
    TryLock {
        shared: bool,
    },
    Unlock {
        shared: bool,
    },
}

/// The locks that exclude each other: of one family, and on one node if they are local to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Exclusion {
    Fcntl(u32),
    Flock(u32),
    /// `O_APPEND` is a critical section of its own.
    Append,
    /// One particular lock, on other bytes or another file.
    Elsewhere(u64),
}

/// A lock that a task holds or waits for.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Section {
    pub file: FileId,
    pub range: Range<u64>,
    pub shared: bool,
    pub exclusion: Exclusion,
    pub point: Point,
    pub open: bool,
}

impl Section {
    /// Whether it excludes all that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        (self.file, self.exclusion) == (other.file, other.exclusion)
            && (other.shared || !self.shared)
            && self.range.start <= other.range.start
            && other.range.end <= self.range.end
    }

    /// Whether the two cannot be held at once.
    pub fn excludes(&self, other: &Self) -> bool {
        (self.file, self.exclusion) == (other.file, other.exclusion)
            && !(self.shared && other.shared)
            && overlap(&self.range, &other.range)
    }
}

#[derive(Clone)]
struct Entry {
    resource: Resource,
    range: Range<u64>,
    class: Class,
    point: Point,
    /// The acquisition of the lock that covers it.
    guard: Option<Point>,
    /// Whether it can stand in for earlier entries. What races with those marks it first, and then
    /// it does not: the search may keep only one of the orders in which the others get in before it.
    hides: bool,
    stamp: Stamp,
    view: View,
}

/// Entries of one class conflict with the same others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Class {
    touch: Touch,
    exclusion: Option<Exclusion>,
    /// Whether it is part of a read or write of the program's that lies within one critical section.
    /// The order of two such decides only whose bytes are found, and the rules allow either.
    indivisible: bool,
}

/// What the system calls of the current epoch have touched.
#[derive(Clone, Default)]
pub(crate) struct ConflictLog {
    entries: ListSync<Entry>,
    digest: u64,
}

impl Hash for ConflictLog {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.digest.hash(hasher);
    }
}

impl Touch {
    fn is_shared(self) -> bool {
        matches!(self, Self::Closed { shared } | Self::Open { shared } | Self::TryLock { shared } | Self::Unlock { shared } if shared)
    }
}

impl Class {
    fn excludes(self, other: Self) -> bool {
        self.exclusion.is_some() && self.exclusion == other.exclusion
    }

    fn conflicts(self, other: Self, excluded: bool) -> bool {
        use Touch::*;
        match (self.touch, other.touch) {
            _ if excluded && self.indivisible && other.indivisible => false,
            (Sieve | Carry, _) | (_, Sieve | Carry) | (Append, Append) if excluded => false,
            (Read | Sieve, Read | Sieve) => false,
            (Write(Some(a)), Write(Some(b))) => a != b,
            _ if self.touch.is_shared() && other.touch.is_shared() => false,
            (TryLock { .. }, _) | (_, TryLock { .. }) => true,
            (Unlock { .. }, _) | (_, Unlock { .. }) | (Closed { .. }, Closed { .. }) => false,
            _ => true,
        }
    }

    /// Whether whatever conflicts with `earlier` conflicts with this too, or writes the same value.
    fn covers(self, earlier: Self) -> bool {
        let guarded_alike =
            (self.exclusion, self.indivisible) == (earlier.exclusion, earlier.indivisible);
        matches!(self.touch, Touch::Write(_)) && (self.exclusion.is_none() || guarded_alike)
    }
}

/// An entry that no later one stands in for.
#[derive(Clone)]
struct Exposed {
    index: usize,
    /// The value of a write that covers it. Only writes of that value can still get past it.
    beneath: Option<u64>,
}

impl Exposed {
    /// Puts it beneath `later`, which covers it and happens after it. Returns whether it is hidden.
    fn bury(&mut self, later: Touch) -> bool {
        match later {
            Touch::Write(Some(value)) => *self.beneath.get_or_insert(value) != value,
            _ => true,
        }
    }
}

/// The exposed entries that touch one stretch of a resource.
type Cell = Vec<(Class, Vec<Exposed>)>;

/// The points to mark among `entries`, which touch one resource and are in the order of execution.
/// `None` if so many race that all had better be marked.
fn races(entries: &[&Entry]) -> Option<Vec<Point>> {
    const CROWD: usize = 1024;
    let cells = Cells::new(entries.iter().map(|entry| entry.range.clone()));
    let mut frontier = vec![Cell::new(); cells.len()];
    let mut marked = vec![[false; 2]; entries.len()];
    for (index, entry) in entries.iter().enumerate() {
        for cell in &mut frontier[cells.within(&entry.range)] {
            for (class, earlier) in cell.iter_mut() {
                let excluded = class.excludes(entry.class);
                if !class.conflicts(entry.class, excluded) {
                    continue;
                }
                // A crowd that races with this entry will race with more, at quadratic cost.
                if earlier.len() > CROWD && marked[earlier[0].index] != [false; 2] {
                    return None;
                }
                earlier.retain_mut(|other| {
                    if !entry.view.follows(entries[other.index].stamp) {
                        marked[other.index][usize::from(excluded)] = true;
                        marked[index][usize::from(excluded)] = true;
                        return true;
                    }
                    let hidden = *class == entry.class
                        || (entry.class.covers(*class) && other.bury(entry.class.touch));
                    !(hidden && entry.hides)
                });
            }
            cell.retain(|(_, earlier)| !earlier.is_empty());
            let exposed = Exposed { index, beneath: None };
            match cell.iter_mut().find(|(class, _)| *class == entry.class) {
                Some((_, same)) => {
                    let hidden = |last: &mut Exposed| {
                        entry.hides && entry.view.follows(entries[last.index].stamp)
                    };
                    while same.pop_if(hidden).is_some() {}
                    same.push(exposed);
                }
                None => cell.push((entry.class, vec![exposed])),
            }
        }
    }
    let points = |(entry, [direct, by_lock]): (&&Entry, [bool; 2])| {
        [direct.then_some(entry.point), entry.guard.filter(|_| by_lock)]
    };
    Some(entries.iter().zip(marked).flat_map(points).flatten().collect())
}

impl World {
    /// Logs that the call at `point` touches `range` of `resource`.
    pub(crate) fn touch(
        &mut self,
        task: TaskId,
        point: Point,
        resource: Resource,
        range: Range<u64>,
        touch: Touch,
    ) {
        if self.marks.everything || range.is_empty() || (self.tasks.len() == 1) {
            return;
        }
        let touch = if touch == Touch::Append && self.marks.contains(Point::APPENDS) {
            Touch::Write(None)
        } else {
            touch
        };
        let Search { exhaustive, every_content, .. } = self.setup.search;
        let indivisible = self[task].indivisible && !exhaustive && !every_content;
        let guard = match resource {
            Resource::Bytes(_) if range.end == u64::MAX && touch == Touch::Append => {
                Some((Exclusion::Append, point))
            }
            Resource::Bytes(file) => {
                let guards = || {
                    self[task]
                        .sections
                        .iter()
                        .filter(|section| !section.shared || touch == Touch::Read)
                };
                let covers = |section: &&Section| {
                    section.file == file
                        && section.range.start <= range.start
                        && range.end <= section.range.end
                };
                let elsewhere = |section: &Section| {
                    (
                        Exclusion::Elsewhere(digest((
                            section.file,
                            &section.range,
                            section.exclusion,
                        ))),
                        section.point,
                    )
                };
                let covering =
                    guards().find(covers).map(|section| (section.exclusion, section.point));
                covering.or_else(|| guards().next().filter(|_| indivisible).map(elsewhere))
            }
            _ => None,
        };
        let class = Class { touch, exclusion: guard.map(|guard| guard.0), indivisible };
        let (stamp, view) = (self.stamp(task), self.view(task));
        if self.marks.branching {
            let identity = digest((resource, &range, class, point, view.within_epoch()));
            self.conflicts.digest = self.conflicts.digest.wrapping_add(identity);
        }
        let guard = guard.map(|guard| guard.1);
        let hides =
            ![Some(point), guard].into_iter().flatten().any(|point| self.marks.contains(point));
        let entry = Entry { resource, range, class, point, guard, hides, stamp, view };
        self.conflicts.entries.push_front_mut(entry);
    }

    /// `task` asks for a lock.
    pub(crate) fn begin_section(&mut self, task: TaskId, section: Section, touch: Touch) {
        self.open_sections(task);
        self.touch(
            task,
            section.point,
            Resource::Locks(section.file),
            section.range.clone(),
            touch,
        );
        self[task].sections.push(section);
    }

    /// `task` does, inside its critical sections, what others can delay or notice.
    pub(crate) fn open_sections(&mut self, task: TaskId) {
        for index in 0..self[task].sections.len() {
            if !std::mem::replace(&mut self[task].sections[index].open, true) {
                let Section { file, range, shared, point, .. } = self[task].sections[index].clone();
                self.touch(task, point, Resource::Locks(file), range, Touch::Open { shared });
            }
        }
    }

    /// At `point`, `task` gives back `range` of the locks on `file` that `dropped` picks.
    pub(crate) fn end_sections(
        &mut self,
        task: TaskId,
        point: Point,
        file: FileId,
        range: &Range<u64>,
        dropped: impl Fn(&Section) -> bool,
    ) {
        let ends = |section: &Section| {
            section.file == file && dropped(section) && overlap(&section.range, range)
        };
        let ending = self[task].sections.iter().filter(|section| ends(section));
        let Some(shared) = ending.clone().map(|section| section.shared).min() else { return };
        let rests = ending
            .flat_map(|section| {
                outside(&section.range, range).map(|range| Section {
                    range,
                    open: true,
                    ..section.clone()
                })
            })
            .collect_vec();
        if !rests.is_empty() {
            self.open_sections(task);
        }
        self.influence(task);
        self.touch(task, point, Resource::Locks(file), range.clone(), Touch::Unlock { shared });
        self[task].sections.retain(|section| !ends(section));
        self[task].sections.extend(rests);
    }

    /// Marks the conflicts in the log.
    pub(super) fn find_conflicts(&mut self) {
        if self.conflicts.entries.len() < 2 {
            return;
        }
        let mut entries = self.conflicts.entries.iter().collect_vec();
        entries.reverse();
        entries.sort_by_key(|entry| entry.resource);
        let mut marks = Vec::new();
        for entries in entries.chunk_by(|a, b| a.resource == b.resource) {
            if !entries.is_sorted_by(|earlier, later| later.view.follows(earlier.stamp)) {
                let all = || {
                    entries
                        .iter()
                        .flat_map(|entry| [Some(entry.point), entry.guard])
                        .flatten()
                        .collect()
                };
                marks.extend(races(entries).unwrap_or_else(all));
            }
        }
        marks.into_iter().for_each(|point| self.mark(point));
    }
}
