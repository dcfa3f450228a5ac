//! What every system call goes through: an injected fault, and its turn if it is contended.

use std::sync::Arc;

use super::FileId;
use super::locks::Lock;
use crate::call::Name;
use crate::engine::marks::Point;
use crate::engine::task::Wait;
use crate::engine::{Dependence, Error, Happening, IoResult, Rank};
use crate::report::{Owner, SystemCall, SystemCallName};

/// Why a system call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[allow(missing_docs)]
pub enum Errno {
    #[strum(to_string = "no such file (ENOENT)")]
    NoEntry,
    #[strum(to_string = "the file exists (EEXIST)")]
    Exists,
    #[strum(to_string = "the lock is taken (EAGAIN)")]
    WouldBlock,
    #[strum(to_string = "the descriptor does not allow it (EBADF)")]
    BadDescriptor,
    #[strum(to_string = "invalid argument (EINVAL)")]
    Invalid,
    #[strum(to_string = "the mount has no locks (ENOSYS)")]
    NotImplemented,
    #[strum(to_string = "the lock service fails (ENOLCK)")]
    NoLocks,
    #[strum(to_string = "I/O error (EIO, injected)")]
    Io,
}

/// A system call that has not been let through yet.
#[derive(Clone, Hash)]
pub(crate) struct PendingCall {
    pub call: SystemCall,
    pub(super) file: Option<FileId>,
    /// The lock that it waits for.
    pub(super) lock: Option<Lock>,
    /// Whether the search chooses when it goes.
    pub contended: bool,
}

impl PendingCall {
    pub(super) fn new(
        name: SystemCallName,
        path: &Name,
        file: Option<FileId>,
        offset: u64,
        length: u64,
    ) -> Self {
        Self {
            call: SystemCall { name, path: path.clone(), offset, length },
            file,
            lock: None,
            contended: false,
        }
    }
}

impl Rank {
    pub(super) fn os_error(&self, call: &SystemCall, errno: Errno) -> Error {
        let error = self
            .error(format!("{} of `{}` fails: {errno}", call.name, call.path))
            .with_errno(errno);
        match errno {
            Errno::NotImplemented => error.owner(Owner::FileSystem).help("mount with `flock`, or avoid the locks: set the hint romio_ds_write=disable and use no shared pointer"),
            Errno::NoLocks => error.owner(Owner::FileSystem).help("repair the lock service (lockd and statd), or write to another file system"),
            Errno::Io => error.owner(Owner::FileSystem),
            _ => error,
        }
    }

    /// Starts a system call, which may be made to fail.
    pub(super) async fn begin_call(&self, pending: &mut PendingCall) -> IoResult<Point> {
        self.trace(|| Happening::System(pending.call.clone()));
        self.spend().await;
        let can_fail = self.setup.search.faults > 0 && pending.call.name != SystemCallName::Unlink;
        if can_fail && self.wait(Wait::Fault(Arc::new(pending.clone()))).await == 1 {
            self.order_appends();
            return Err(self.os_error(&pending.call, Errno::Io));
        }
        Ok(self.schedule(pending))
    }

    /// Returns the call's point, and sets whether that is marked.
    pub(super) fn schedule(&self, pending: &mut PendingCall) -> Point {
        use SystemCallName::{ReadLock, Unlock, WriteLock};
        let SystemCall { name, offset, .. } = pending.call;
        let dependence = if matches!(name, ReadLock | WriteLock | Unlock) {
            Dependence::Locks
        } else {
            Dependence::Accesses
        };
        let (point, contended) = self.point_at(self.place().step, dependence, (name, offset));
        pending.contended = contended;
        if contended {
            self.contend();
            self.order_appends();
        }
        point
    }

    /// If this call appends, it does not commute with the others after all.
    fn order_appends(&self) {
        self.effect(|world, task| {
            if world[task].appending {
                world.mark(Point::APPENDS);
            }
        });
    }

    /// Waits until the call may take effect.
    pub(super) async fn admission(&self, pending: &PendingCall) {
        if pending.contended || pending.lock.is_some() {
            self.wait(Wait::System(Arc::new(pending.clone()))).await;
        }
    }

    /// [`Rank::begin_call`], then [`Rank::admission`].
    pub(super) async fn system_call(&self, pending: &mut PendingCall) -> IoResult<Point> {
        let point = self.begin_call(pending).await?;
        self.admission(pending).await;
        Ok(point)
    }
}
