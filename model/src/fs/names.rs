//! System calls on paths.

use std::ops::Range;

use super::{Descriptor, Errno, FileId, PendingCall};
use crate::call::Name;
use crate::engine::clock::Stamp;
use crate::engine::conflicts::{Resource, Touch};
use crate::engine::marks::Point;
use crate::engine::task::TaskId;
use crate::engine::world::World;
use crate::engine::{IoResult, Rank, digest};
use crate::profile::FileSystem;
use crate::report::SystemCallName;

/// How a file is opened.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenFlags {
    /// For writing too.
    pub write: bool,
    /// `O_WRONLY`.
    pub write_only: bool,
    /// `O_CREAT`.
    pub create: bool,
    /// `O_EXCL`.
    pub exclusive: bool,
    /// The stripe size and count of a new file on Lustre, where they are not the folder's.
    pub striping: (Option<u64>, Option<u32>),
}

/// A name has two sides that calls can conflict on: that it comes, and that it goes.
const COMING: Range<u64> = 0..1;
const GOING: Range<u64> = 1..2;

impl World {
    /// Finds the file at `path`. `coming` is what the call does to a name that may be missing.
    fn look_up(
        &mut self,
        task: TaskId,
        point: Point,
        path: &Name,
        coming: Touch,
    ) -> Option<FileId> {
        let (found, name) = (self.files.names.get(path).copied(), Resource::Name(digest(path)));
        let follows =
            |stamps: [Stamp; 2]| stamps.iter().any(|&stamp| self.view(task).follows(stamp));
        if !found.is_some_and(|file| self.files[file].named.is_none_or(follows)) {
            self.touch(task, point, name, COMING, coming);
        }
        self.touch(task, point, name, GOING, Touch::Read);
        found
    }
}

impl Rank {
    /// `open`.
    pub async fn open(&self, path: &Name, flags: OpenFlags) -> IoResult<Descriptor> {
        let mut pending = PendingCall::new(SystemCallName::Open, path, None, 0, 0);
        let point = self.system_call(&mut pending).await?;
        let profile = self.profile();
        let opened = self.effect(|world, task| {
            // Two opens that both create a missing file commute, unless one insists on being first.
            let coming = if flags.create {
                Touch::Write((!flags.exclusive).then_some(0))
            } else {
                Touch::Read
            };
            let file = match world.look_up(task, point, path, coming) {
                Some(_) if flags.create && flags.exclusive => return Err(Errno::Exists),
                Some(file) => {
                    let stamp = flags.create.then(|| world.stamp(task));
                    if let Some((named, stamp)) = world.files[file].named.as_mut().zip(stamp) {
                        named[1] = stamp;
                    }
                    file
                }
                None if flags.create => {
                    let striping = (
                        flags.striping.0.unwrap_or(profile.stripe_size),
                        flags.striping.1.unwrap_or(profile.stripe_count),
                    );
                    let named = world.stamp(task);
                    world.files.create(path, striping, Some([named; 2]))
                }
                None => return Err(Errno::NoEntry),
            };
            Ok((file, world.files[file].striping))
        });
        let (file, striping) = opened.map_err(|errno| self.os_error(&pending.call, errno))?;
        let several_nodes = profile.node(crate::RankId(self.setup.search.program.size() - 1)) > 0;
        let caching = profile.filesystem == FileSystem::Nfs && several_nodes;
        let (path, opened, writable) = (path.clone(), self.place(), flags.write);
        let readable = !flags.write_only;
        let descriptor = Descriptor { file, path, opened, readable, writable, striping, caching };
        descriptor.revalidate(self);
        Ok(descriptor)
    }

    /// `access`, or with `size` `stat`: the file's size if it exists.
    pub(crate) async fn stat(&self, path: &Name, size: bool) -> IoResult<Option<u64>> {
        let point =
            self.system_call(&mut PendingCall::new(SystemCallName::Size, path, None, 0, 0)).await?;
        Ok(self.effect(|world, task| {
            let file = world.look_up(task, point, path, Touch::Read)?;
            Some(if size { world.size_of(task, point, file) } else { 0 })
        }))
    }

    /// `unlink`.
    pub async fn unlink(&self, path: &Name) -> IoResult<()> {
        self.relink(SystemCallName::Unlink, path, None, Touch::Write(None)).await
    }

    /// `unlink` with the result ignored, so that several commute.
    pub(crate) async fn discard(&self, path: &Name) {
        let _ = self.relink(SystemCallName::Unlink, path, None, Touch::Write(Some(1))).await;
    }

    /// `rename`.
    pub(crate) async fn rename(&self, path: &Name, to: &Name) -> IoResult<()> {
        self.relink(SystemCallName::Rename, path, Some(to), Touch::Write(None)).await
    }

    async fn relink(
        &self,
        name: SystemCallName,
        path: &Name,
        to: Option<&Name>,
        touch: Touch,
    ) -> IoResult<()> {
        let mut pending = PendingCall::new(name, path, None, 0, 0);
        let point = self.system_call(&mut pending).await?;
        let moved = self.effect(|world, task| {
            [Some(path), to].into_iter().flatten().for_each(|path| {
                world.touch(
                    task,
                    point,
                    Resource::Name(digest(path)),
                    COMING.start..GOING.end,
                    touch,
                )
            });
            let file = world.files.names.remove(path)?;
            if let Some(to) = to {
                world.files.names.insert(to.clone(), file);
                world.files[file].named = Some([world.stamp(task); 2]);
            }
            Some(())
        });
        moved.ok_or_else(|| self.os_error(&pending.call, Errno::NoEntry))
    }
}
