//! The reads and writes that the program asked for, and the order that MPI-IO's rules give them.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use rpds::ListSync;
use rustc_hash::FxHashMap;

use super::clock::{Stamp, View};
use super::conflicts::Section;
use super::marks::Point;
use super::{Place, Rank, digest};
use crate::RankId;
use crate::call::Direction;
use crate::fs::{Extent, FileId, overlap, span};

/// One open of a file. The ranks of a collective open share it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OpenId(pub(crate) u64);

/// The rules that an access falls under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// POSIX: happens-before, or a lock on both sides.
    Posix,
    /// MPI-IO: sync, barrier, sync.
    MpiIo,
    /// MPI-IO in atomic mode: no order is needed within one open.
    Atomic,
    /// An HDF5 dataset, or a PnetCDF variable: happens-before.
    Dataset,
    /// An HDF5 dataset in atomic mode, with one MPI-IO call: no order is needed within one open.
    AtomicDataset,
    /// All the metadata that HDF5 wrote from the open of a file to its close.
    Metadata,
}

/// An access that has begun.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Started {
    file: FileId,
    open: OpenId,
    level: Level,
    direction: Direction,
    place: Place,
    appended: bool,
    /// The locks that its rank held; under MPI-IO, from the sync before it to the one after a write.
    locks: Vec<Section>,
    view: View,
}

/// A read or write of the program's that succeeded.
#[derive(Clone, Debug, Hash)]
pub struct Access {
    started: Started,
    /// The bytes that it wrote, or that it got.
    pub extents: Arc<[Extent]>,
    last_step: u32,
    stamp: Stamp,
    /// What its rank knew at the last sync or open before it.
    acquired: Option<View>,
    /// The first sync or close after it.
    released: Option<Stamp>,
}

/// One rank's request to cut a file.
#[derive(Clone, Debug, Hash)]
pub struct Truncation {
    /// The file.
    pub file: FileId,
    /// The open that it was made through.
    pub open: OpenId,
    /// The call.
    pub place: Place,
    /// The new size.
    pub size: u64,
    stamp: Stamp,
    view: View,
}

/// Bytes that a defect of HDF5's has handled, so that it is to blame if they are wrong.
#[derive(Clone, Debug, Hash)]
pub struct Suspect {
    /// The file.
    pub file: FileId,
    /// The bytes.
    pub bytes: Range<u64>,
    /// The cause, and the way round it.
    pub help: &'static str,
}

#[derive(Clone, Hash)]
pub(crate) enum Entry {
    Access(Box<Access>),
    Truncation(Truncation),
    Suspect(Suspect),
    /// A sync or open, through which a rank sees others' writes; and the locks that it holds.
    Acquire(OpenId, RankId, View, Vec<Point>),
    /// A sync or close, through which a rank's writes become visible.
    Release(OpenId, RankId, Stamp, Vec<Point>),
}

/// The history as part of a state.
#[derive(Clone, Default)]
pub(crate) struct Log {
    entries: ListSync<Entry>,
    digest: u64,
}

impl Hash for Log {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.digest.hash(hasher);
    }
}

/// What the program did to its files in one run.
#[derive(Default)]
pub struct History {
    /// The reads and writes, in the order of their completion.
    pub accesses: Vec<Access>,
    /// The truncations, each with the number of accesses that completed before it.
    pub truncations: Vec<(usize, Truncation)>,
    /// Where HDF5 may have spoilt data.
    pub suspects: Vec<Suspect>,
}

fn held(world: &super::world::World, rank: &Rank) -> Vec<Point> {
    world[rank.task].sections.iter().map(|section| section.point).collect()
}

impl Rank {
    fn log(&self, entry: impl FnOnce(&mut super::world::World) -> Entry) {
        self.effect(|world, _| {
            let entry = entry(world);
            if world.marks.branching {
                world.history.digest = world.history.digest.wrapping_add(digest(&entry));
            }
            world.history.entries.push_front_mut(entry);
        });
    }

    pub(crate) fn start_access(
        &self,
        file: FileId,
        open: OpenId,
        level: Level,
        direction: Direction,
    ) -> Started {
        self.effect(|world, task| {
            let locks = world[task]
                .sections
                .iter()
                .map(|held| Section { open: true, ..held.clone() })
                .collect();
            Started {
                file,
                open,
                level,
                direction,
                place: world.place(task),
                appended: world[task].appending,
                locks,
                view: world.view(task),
            }
        })
    }

    pub(crate) fn finish_access(&self, started: Started, extents: Arc<[Extent]>) {
        if !extents.is_empty() {
            self.log(|world| {
                let (last_step, stamp) = (world[self.task].step, world.stamp(self.task));
                Entry::Access(Box::new(Access {
                    started,
                    extents,
                    last_step,
                    stamp,
                    acquired: None,
                    released: None,
                }))
            });
        }
    }

    pub(crate) fn log_truncation(&self, file: FileId, open: OpenId, size: u64) {
        self.log(|world| {
            Entry::Truncation(Truncation {
                file,
                open,
                place: world.place(self.task),
                size,
                stamp: world.stamp(self.task),
                view: world.view(self.task),
            })
        });
    }

    pub(crate) fn suspect_hdf5(&self, file: FileId, bytes: Range<u64>, help: &'static str) {
        self.log(|_| Entry::Suspect(Suspect { file, bytes, help }));
    }

    pub(crate) fn log_acquire(&self, open: OpenId) {
        self.log(|world| Entry::Acquire(open, self.id(), world.view(self.task), held(world, self)));
    }

    pub(crate) fn log_release(&self, open: OpenId) {
        self.log(|world| {
            Entry::Release(open, self.id(), world.stamp(self.task), held(world, self))
        });
    }
}

impl Access {
    /// The call that started it.
    pub fn place(&self) -> Place {
        self.started.place
    }

    /// Its file.
    pub fn file(&self) -> FileId {
        self.started.file
    }

    /// The open that it was made through.
    pub fn open(&self) -> OpenId {
        self.started.open
    }

    /// The rules that it falls under.
    pub fn level(&self) -> Level {
        self.started.level
    }

    /// Whether it is a write.
    pub fn writes(&self) -> bool {
        self.started.direction == Direction::Write
    }

    /// Whether its rank held a lock of its own.
    pub fn locked(&self) -> bool {
        !self.started.locks.is_empty()
    }

    /// Whether it completes before `later` starts, in every schedule like this one.
    pub fn happens_before(&self, later: &Self) -> bool {
        if self.place().rank == later.place().rank {
            self.last_step <= later.place().step
        } else {
            later.started.view.follows(self.stamp)
        }
    }

    /// Whether the rules let it overlap `other` with no order between them.
    pub fn may_race(&self, other: &Self) -> bool {
        // HDF5 itself orders the metadata of one open.
        let ordered_within_open =
            matches!(self.level(), Level::Atomic | Level::AtomicDataset | Level::Metadata);
        let mut pairs = self.started.locks.iter().cartesian_product(&other.started.locks);
        (ordered_within_open && self.level() == other.level() && self.open() == other.open())
            || pairs.any(|(a, b)| a.excludes(b))
    }

    /// Whether a lock or atomic mode lets some access race with it that must not race with `other`.
    pub fn is_freer_than(&self, other: &Self) -> bool {
        let atomic = matches!(self.level(), Level::Atomic | Level::AtomicDataset);
        let held_by_other =
            |lock: &Section| other.started.locks.iter().any(|held| held.includes(lock));
        (atomic && (self.level(), self.open()) != (other.level(), other.open()))
            || !self.started.locks.iter().all(held_by_other)
    }

    fn is_mpiio(&self) -> bool {
        matches!(self.level(), Level::MpiIo | Level::Atomic)
    }

    /// Whether `later` is sure to find its effect: MPI 4.1, section 15.6.1. A read needs no sync after it.
    pub fn is_visible_to(&self, later: &Self) -> bool {
        if !self.writes() || self.place().rank == later.place().rank || self.may_race(later) {
            return self.happens_before(later);
        }
        self.release()
            .zip(later.acquire())
            .is_some_and(|(released, acquired)| acquired.follows(released))
    }

    fn release(&self) -> Option<Stamp> {
        if self.is_mpiio() { self.released } else { Some(self.stamp) }
    }

    fn acquire(&self) -> Option<&View> {
        if self.is_mpiio() { self.acquired.as_ref() } else { Some(&self.started.view) }
    }

    /// The epoch in which it is released, and the one in which it acquires. It is visible to every
    /// access that acquires in a later epoch.
    pub fn epochs(&self) -> (u32, u32) {
        (
            self.release().map_or(u32::MAX, |stamp| stamp.epoch),
            self.acquire().map_or(0, |view| view.epoch),
        )
    }

    /// Whether the program has it start after `truncation`, which completed earlier.
    pub fn follows(&self, truncation: &Truncation) -> bool {
        self.started.view.follows(truncation.stamp)
    }

    /// Whether the program has it complete before `truncation`.
    pub fn precedes(&self, truncation: &Truncation) -> bool {
        truncation.view.follows(self.stamp)
    }

    /// Whether a shared pointer or `O_APPEND` placed it.
    pub fn appended(&self) -> bool {
        self.started.appended
    }
}

impl Truncation {
    /// Whether this one makes `earlier` redundant.
    pub fn supersedes(&self, earlier: &Self) -> bool {
        self.size <= earlier.size && self.view.follows(earlier.stamp)
    }
}

impl History {
    pub(super) fn new(log: &Log) -> Self {
        let mut history = Self::default();
        // For each rank's open: its last acquire, and its accesses since its last release.
        let mut handles = FxHashMap::<_, (Option<(&View, &Vec<Point>)>, Vec<usize>)>::default();
        for entry in log.entries.iter().collect_vec().into_iter().rev() {
            match entry {
                Entry::Access(access) => {
                    let mut access = Access::clone(access);
                    if access.is_mpiio() {
                        let (acquired, unreleased) =
                            handles.entry((access.open(), access.place().rank)).or_default();
                        access.acquired = acquired.map(|(view, _)| view.clone());
                        access.started.locks.retain(|lock| {
                            acquired.is_some_and(|(_, held)| held.contains(&lock.point))
                        });
                        unreleased.push(history.accesses.len());
                    }
                    history.accesses.push(access);
                }
                Entry::Truncation(truncation) => {
                    history.truncations.push((history.accesses.len(), truncation.clone()))
                }
                Entry::Suspect(suspect) => history.suspects.push(suspect.clone()),
                Entry::Acquire(open, rank, view, held) => {
                    handles.entry((*open, *rank)).or_default().0 = Some((view, held))
                }
                Entry::Release(open, rank, stamp, held) => {
                    for index in handles.entry((*open, *rank)).or_default().1.drain(..) {
                        let access = &mut history.accesses[index];
                        access.released = Some(*stamp);
                        if access.writes() {
                            access.started.locks.retain(|lock| held.contains(&lock.point));
                        }
                    }
                }
            }
        }
        history
    }

    /// Whether nothing can tell in which order the appends landed: whatever else touches their
    /// part of a file is ordered with all of them.
    pub(super) fn appends_commute(&self) -> bool {
        let numbered = || self.accesses.iter().enumerate();
        let appends = numbered()
            .filter(|(_, access)| access.started.appended)
            .into_group_map_by(|(_, access)| access.file());
        appends.iter().all(|(&file, appends)| {
            let spans = appends.iter().map(|(_, append)| span(&append.extents));
            let hull =
                spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
            let kind = |access: &Access| {
                (
                    access.started.appended,
                    access.writes(),
                    (access.level() != Level::Posix).then_some(access.open()),
                )
            };
            let uniform = appends.iter().map(|(_, append)| kind(append)).all_equal();
            let others = numbered().filter(|(_, access)| {
                access.file() == file && !(uniform && access.started.appended)
            });
            others.filter(|(_, other)| overlap(&span(&other.extents), &hull)).all(
                |(index, other)| {
                    appends.iter().all(|&(at, append)| {
                        let (first, second) =
                            if at < index { (append, other) } else { (other, append) };
                        kind(append) == kind(other)
                            || !(first.writes() || second.writes())
                            || first.is_visible_to(second)
                    })
                },
            )
        })
    }
}
