//! Advisory locks: `fcntl`, `flock`, and Lustre's group locks.
//!
//! Lustre's extent locks are not here: the kernel gives them up by itself, so they show only in
//! that a read or write is atomic one stripe at a time.

use std::ops::Range;

use super::{Descriptor, Errno, PendingCall, Purpose, outside, overlap};
use crate::Profile;
use crate::call::LockKind;
use crate::engine::conflicts::{Exclusion, Section, Touch};
use crate::engine::task::TaskId;
use crate::engine::world::World;
use crate::engine::{IoResult, Place, Rank};
use crate::profile::{FileSystem, Locks};
use crate::report::SystemCallName;

/// The kinds of lock, with what owns one beside the process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Family {
    Fcntl,
    /// Belongs to the descriptor that this call opened.
    Flock(Place),
    Group(u32),
}

#[derive(Clone, Hash)]
pub(super) struct Lock {
    family: Family,
    range: Range<u64>,
    shared: bool,
    /// A background task counts as a process of its own: for real it runs its critical sections
    /// inside other MPI calls of its rank, one at a time.
    owner: TaskId,
    /// The call that took it.
    place: Place,
}

impl Lock {
    fn excludes(&self, other: &Self, profile: &Profile) -> bool {
        let (mine, theirs) = (self.place.rank, other.place.rank);
        let rivals = match (self.family, other.family) {
            (Family::Group(a), Family::Group(b)) => return a != b,
            (Family::Group(_), _) | (_, Family::Group(_)) => false,
            (Family::Fcntl, Family::Fcntl) => self.owner != other.owner,
            (Family::Flock(a), Family::Flock(b)) => a != b,
            // Lustre's lock server keeps both kinds in one table.
            _ => profile.filesystem == FileSystem::Lustre && profile.locks == Locks::Coherent,
        };
        let in_sight =
            profile.locks != Locks::NodeLocal || profile.node(mine) == profile.node(theirs);
        rivals && in_sight && !(self.shared && other.shared) && overlap(&self.range, &other.range)
    }
}

impl World {
    /// The calls whose locks keep `pending` waiting, or `None` if it can go.
    pub(crate) fn blockers(&self, task: TaskId, pending: &PendingCall) -> Option<Vec<Place>> {
        let (profile, held) = (&self.setup.search.profile, &self.files[pending.file?].locks);
        let holders: Vec<Place> = match &pending.lock {
            Some(Lock { family: Family::Fcntl | Family::Flock(_), .. })
                if matches!(profile.locks, Locks::Held | Locks::Silent) =>
            {
                return Some(Vec::new());
            }
            Some(wanted) => held
                .iter()
                .filter(|lock| lock.excludes(wanted, profile))
                .map(|lock| lock.place)
                .collect(),
            None if matches!(
                pending.call.name,
                SystemCallName::Read | SystemCallName::Write | SystemCallName::Truncate
            ) =>
            {
                let group = || {
                    held.iter()
                        .filter(|lock| matches!(lock.family, Family::Group(_)))
                        .map(|lock| lock.place)
                };
                if group().any(|place| place.rank == self[task].rank) {
                    Vec::new()
                } else {
                    group().collect()
                }
            }
            None => Vec::new(),
        };
        (!holders.is_empty()).then_some(holders)
    }

    /// Whether `pending` can go. If not, `task` is woken at the next unlock.
    pub(crate) fn admits(&mut self, task: TaskId, pending: &PendingCall) -> bool {
        let blocked = self.blockers(task, pending).and(pending.file);
        if let Some(file) = blocked.filter(|&file| !self.files[file].waiters.contains(&task)) {
            self.files[file].waiters.push(task);
        }
        blocked.is_none()
    }

    /// Cuts `range` out of the locks of `task`'s process that `picked` picks. Locks do not nest.
    fn cut_locks(
        &mut self,
        task: TaskId,
        descriptor: &Descriptor,
        range: &Range<u64>,
        picked: &impl Fn(Family) -> bool,
    ) {
        let inode = &mut self.files[descriptor.file];
        let cut: Vec<_> = inode
            .locks
            .extract_if(.., |lock| {
                lock.owner == task && picked(lock.family) && overlap(&lock.range, range)
            })
            .collect();
        for lock in &cut {
            let rests = outside(&lock.range, range);
            inode.locks.extend(rests.map(|range| Lock { range, ..lock.clone() }));
        }
        if !cut.is_empty() {
            std::mem::take(&mut inode.waiters).into_iter().for_each(|waiter| self.wake(waiter));
        }
    }
}

impl Descriptor {
    /// `fcntl` with `F_SETLKW`, or without `wait` `F_SETLK`. A range that ends at `u64::MAX` has no end.
    pub async fn lock(
        &mut self,
        rank: &Rank,
        kind: LockKind,
        range: Range<u64>,
        wait: bool,
    ) -> IoResult<()> {
        self.set_lock(rank, Family::Fcntl, kind, range, wait).await
    }

    /// `flock`. A lock of the other kind is dropped before the new one is asked for.
    pub async fn flock(&mut self, rank: &Rank, kind: LockKind, wait: bool) -> IoResult<()> {
        let own = Family::Flock(self.opened);
        let converts = |lock: &Lock| {
            lock.family == own
                && kind != LockKind::Unlock
                && lock.shared != (kind == LockKind::Read)
        };
        if rank.effect(|world, _| world.files[self.file].locks.iter().any(converts)) {
            self.set_lock(rank, own, LockKind::Unlock, 0..u64::MAX, wait).await?;
        }
        self.set_lock(rank, own, kind, 0..u64::MAX, wait).await
    }

    /// Asks for a write lock that it holds already, which changes nothing.
    pub(crate) fn lock_again(&self, rank: &Rank, range: &Range<u64>) {
        rank.trace(|| {
            crate::engine::Happening::System(self.pending(SystemCallName::WriteLock, range).call)
        });
    }

    pub(super) async fn set_lock(
        &mut self,
        rank: &Rank,
        family: Family,
        kind: LockKind,
        range: Range<u64>,
        wait: bool,
    ) -> IoResult<()> {
        let name = match kind {
            LockKind::Read => SystemCallName::ReadLock,
            LockKind::Write => SystemCallName::WriteLock,
            LockKind::Unlock => SystemCallName::Unlock,
        };
        let (mut pending, profile) = (self.pending(name, &range), rank.profile());
        let refusal = match (family, profile.locks) {
            (Family::Group(_), _) => {
                (profile.filesystem != FileSystem::Lustre).then_some(Errno::Invalid)
            }
            (Family::Fcntl, _) if kind == LockKind::Write && !self.writable => {
                Some(Errno::BadDescriptor)
            }
            (_, Locks::Unsupported) => Some(Errno::NotImplemented),
            (_, Locks::Failing) => Some(Errno::NoLocks),
            (_, Locks::Held) if !wait && kind != LockKind::Unlock => Some(Errno::WouldBlock),
            _ => None,
        };
        if refusal.is_some() || kind == LockKind::Unlock {
            rank.trace(|| crate::engine::Happening::System(pending.call.clone()));
        }
        if let Some(errno) = refusal {
            let error = rank.os_error(&pending.call, errno);
            return Err(if profile.locks == Locks::Held {
                error.owner(crate::report::Owner::FileSystem)
            } else {
                error
            });
        }
        if let Family::Group(_) = family {
            // It can hold up any read or write, so every one of them must branch.
            rank.need_every_branch().await;
        }
        let same_owner = |other| {
            other == family || matches!((other, family), (Family::Group(_), Family::Group(_)))
        };
        if kind == LockKind::Unlock {
            self.write_back(rank, Purpose::Plain).await;
            self.drop_locks(rank, &mut pending, range, same_owner).await;
            return Ok(());
        }

        let point = rank.begin_call(&mut pending).await?;
        let (shared, node) = (
            kind == LockKind::Read,
            if profile.locks == Locks::NodeLocal { profile.node(rank.id()) } else { 0 },
        );
        let lock =
            Lock { family, range: range.clone(), shared, owner: rank.task, place: rank.place() };
        let exclusion =
            if family == Family::Fcntl { Exclusion::Fcntl(node) } else { Exclusion::Flock(node) };
        rank.effect(|world, task| {
            // The members of a group do not exclude each other.
            if let Family::Group(_) = family {
                return;
            }
            let section = Section {
                file: self.file,
                range: range.clone(),
                shared,
                exclusion,
                point,
                open: false,
            };
            world.begin_section(
                task,
                section,
                if wait { Touch::Closed { shared } } else { Touch::TryLock { shared } },
            );
        });
        let asking = PendingCall { lock: Some(lock.clone()), ..pending.clone() };
        rank.admission(if wait || profile.locks == Locks::Silent { &asking } else { &pending })
            .await;
        let granted = rank.effect(|world, task| {
            if world.blockers(task, &asking).is_some() {
                world[task].sections.pop();
                return false;
            }
            if shared {
                // Where it held an exclusive lock, it gives that up.
                world.end_sections(task, point, self.file, &range, |held| {
                    !held.shared && held.exclusion == exclusion
                });
            }
            world.cut_locks(task, self, &range, &same_owner);
            world.files[self.file].locks.push(lock);
            world.counts.locks += 1;
            true
        });
        self.revalidate(rank);
        granted.then_some(()).ok_or_else(|| rank.os_error(&pending.call, Errno::WouldBlock))
    }

    pub(super) async fn drop_locks(
        &self,
        rank: &Rank,
        pending: &mut PendingCall,
        range: Range<u64>,
        picked: impl Fn(Family) -> bool,
    ) {
        let mine = |lock: &Lock| lock.owner == rank.task && picked(lock.family);
        if !rank.effect(|world, _| world.files[self.file].locks.iter().any(mine)) {
            return;
        }
        let point = rank.schedule(pending);
        rank.admission(pending).await;
        rank.effect(|world, task| {
            world.end_sections(task, point, self.file, &range, |section| {
                picked(if let Exclusion::Fcntl(_) = section.exclusion {
                    Family::Fcntl
                } else {
                    Family::Flock(self.opened)
                })
            });
            world.cut_locks(task, self, &range, &picked);
        });
    }
}
