//! System calls on an open file.

use std::ops::Range;

use itertools::Itertools;

use super::{Errno, Extent, Family, FileId, Label, PendingCall, clip, span};
use crate::call::Name;
use crate::engine::conflicts::{Resource, Touch};
use crate::engine::marks::Point;
use crate::engine::task::TaskId;
use crate::engine::world::World;
use crate::engine::{IoResult, Place, Rank, digest};
use crate::profile::FileSystem;
use crate::report::SystemCallName;

/// An open file.
#[derive(Clone, Hash)]
pub struct Descriptor {
    pub(crate) file: FileId,
    pub(crate) path: Name,
    /// The call that opened it.
    pub(crate) opened: Place,
    pub(super) readable: bool,
    pub(super) writable: bool,
    pub(crate) striping: (u64, u32),
    /// Whether an NFS client's cache is in front of it.
    pub(super) caching: bool,
}

/// What a read or write is for. It tells the search which critical sections commute.
#[derive(Clone, Copy)]
pub enum Purpose<'a> {
    /// The bytes matter as they are.
    Plain,
    /// Half of a read-modify-write under one lock, which changes only these extents.
    Sieve(&'a [Extent]),
    /// Half of a fetch-and-add under one lock, whose result only places this rank's own access.
    Claim,
}

fn written(data: &[Extent]) -> Touch {
    let label = data.iter().map(|extent| &extent.label).all_equal_value().ok();
    Touch::Write(label.filter(|label| !matches!(label, Label::Written(_))).map(digest))
}

impl World {
    pub(super) fn size_of(&mut self, task: TaskId, point: Point, file: FileId) -> u64 {
        let size = self.files[file].size;
        // Whatever set this size wrote the last byte, and whatever changes it writes past that.
        self.touch(
            task,
            point,
            Resource::Bytes(file),
            size.saturating_sub(1)..u64::MAX,
            Touch::Read,
        );
        self.touch(task, point, Resource::Size(file), 0..1, Touch::Read);
        size
    }

    pub(super) fn store(
        &mut self,
        task: TaskId,
        point: Point,
        file: FileId,
        data: &[Extent],
        purpose: Purpose,
    ) {
        let (bytes, range) = (Resource::Bytes(file), span(data));
        if self[task].appending && matches!(purpose, Purpose::Plain) {
            // In another order these bytes may be the last, which a look at the size would notice.
            let grows = Touch::Write(Some(digest("append")));
            self.touch(task, Point::APPENDS, Resource::Size(file), 0..1, grows);
        }
        match purpose {
            Purpose::Plain => self.touch(task, point, bytes, range, written(data)),
            Purpose::Claim => self.touch(task, point, bytes, range, Touch::Append),
            Purpose::Sieve(own) => {
                self.touch(task, point, bytes, range.clone(), Touch::Carry);
                clip(own, range).for_each(|piece| {
                    self.touch(task, point, bytes, piece.range(), written(&[piece]))
                });
            }
        }
        self.files[file].write(data);
    }
}

impl Descriptor {
    pub(super) fn pending(&self, name: SystemCallName, range: &Range<u64>) -> PendingCall {
        let length = if range.end == u64::MAX { 0 } else { range.end - range.start };
        PendingCall::new(name, &self.path, Some(self.file), range.start, length)
    }

    /// The parts of a call that are atomic: all of it, but on Lustre one stripe at a time.
    fn atomic_parts(
        &self,
        rank: &Rank,
        pending: &PendingCall,
        range: Range<u64>,
    ) -> impl Iterator<Item = Range<u64>> + use<> {
        let striped = pending.contended
            && rank.profile().filesystem == FileSystem::Lustre
            && self.striping.1 > 1;
        let unit = if striped { self.striping.0 } else { u64::MAX };
        (range.start / unit..=(range.end - 1) / unit).map(move |stripe| {
            range.start.max(stripe * unit)..range.end.min((stripe + 1).saturating_mul(unit))
        })
    }

    /// `pread`. Past the end of the file it finds a hole.
    pub async fn read(
        &mut self,
        rank: &Rank,
        range: Range<u64>,
        purpose: Purpose<'_>,
    ) -> IoResult<Vec<Extent>> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let mut pending = self.pending(SystemCallName::Read, &range);
        if !self.readable {
            return Err(rank.os_error(&pending.call, Errno::BadDescriptor));
        }
        let point = rank.begin_call(&mut pending).await?;
        let touch = match purpose {
            Purpose::Plain => Touch::Read,
            Purpose::Sieve(_) => Touch::Sieve,
            Purpose::Claim => Touch::Append,
        };
        let mut data = Vec::new();
        for part in self.atomic_parts(rank, &pending, range.clone()) {
            rank.admission(&pending).await;
            data.extend(rank.effect(|world, task| {
                world.counts.reads += u64::from(part.start == range.start);
                world.touch(task, point, Resource::Bytes(self.file), part.clone(), touch);
                world.files[self.file].content.read(part)
            }));
        }
        Ok(self.cache(rank, |cache| cache.read(range, &data)).unwrap_or(data))
    }

    /// `pwrite` of ascending extents that have no gap between them.
    pub async fn write(
        &mut self,
        rank: &Rank,
        data: &[Extent],
        purpose: Purpose<'_>,
    ) -> IoResult<()> {
        let range = span(data);
        if range.is_empty() {
            return Ok(());
        }
        let mut pending = self.pending(SystemCallName::Write, &range);
        if !self.writable {
            return Err(rank.os_error(&pending.call, Errno::BadDescriptor));
        }
        let point = rank.begin_call(&mut pending).await?;
        for part in self.atomic_parts(rank, &pending, range.clone()) {
            rank.admission(&pending).await;
            rank.effect(|world, task| {
                world.counts.writes += u64::from(part.start == range.start);
                match (self.caching, part == range) {
                    (true, _) => {}
                    (false, true) => world.store(task, point, self.file, data, purpose),
                    (false, false) => world.store(
                        task,
                        point,
                        self.file,
                        &clip(data, part).collect_vec(),
                        purpose,
                    ),
                }
            });
        }
        self.cache(rank, |cache| cache.write(data));
        Ok(())
    }

    /// `write` under `O_APPEND`. Returns where the bytes landed.
    pub(crate) async fn append(
        &mut self,
        rank: &Rank,
        length: u64,
        label: Label,
    ) -> IoResult<Extent> {
        let mut pending = self.pending(SystemCallName::Write, &(0..length));
        if !self.writable {
            return Err(rank.os_error(&pending.call, Errno::BadDescriptor));
        }
        if self.caching {
            // NFS has no append: the client asks for the size, and writes there.
            let extent = Extent { offset: self.size(rank).await?, length, label };
            self.write(rank, std::slice::from_ref(&extent), Purpose::Plain).await?;
            return Ok(extent);
        }
        let point = rank.system_call(&mut pending).await?;
        Ok(rank.effect(|world, task| {
            let extent = Extent { offset: world.files[self.file].size, length, label };
            world.counts.writes += 1;
            // In another order, any write to the file may be the one that decides where it lands.
            world.touch(task, point, Resource::Bytes(self.file), 0..u64::MAX, Touch::Append);
            world.files[self.file].write(std::slice::from_ref(&extent));
            extent
        }))
    }

    /// `fsync`.
    pub async fn sync(&mut self, rank: &Rank) -> IoResult<()> {
        rank.begin_call(&mut self.pending(SystemCallName::Sync, &(0..0))).await?;
        self.drop_cache(rank).await;
        Ok(())
    }

    /// `lseek` to the end.
    pub async fn size(&mut self, rank: &Rank) -> IoResult<u64> {
        self.write_back(rank, Purpose::Plain).await;
        let point = rank.system_call(&mut self.pending(SystemCallName::Size, &(0..0))).await?;
        Ok(rank.effect(|world, task| world.size_of(task, point, self.file)))
    }

    /// `ftruncate`.
    pub async fn truncate(&mut self, rank: &Rank, size: u64) -> IoResult<()> {
        let mut pending = self.pending(SystemCallName::Truncate, &(size..size));
        if !self.writable {
            return Err(rank.os_error(&pending.call, Errno::Invalid));
        }
        self.drop_cache(rank).await;
        let point = rank.system_call(&mut pending).await?;
        rank.effect(|world, task| {
            let touch = Touch::Write(Some(digest(("truncate", size))));
            world.touch(task, point, Resource::Bytes(self.file), size..u64::MAX, touch);
            world.touch(task, point, Resource::Size(self.file), 0..1, touch);
            world.files[self.file].truncate(size);
        });
        Ok(())
    }

    /// `close`. It drops this descriptor's `flock`, and all of the process's `fcntl` locks on the file.
    pub async fn close(&mut self, rank: &Rank) {
        self.write_back(rank, Purpose::Plain).await;
        let mut pending = self.pending(SystemCallName::Close, &(0..0));
        rank.trace(|| crate::engine::Happening::System(pending.call.clone()));
        let own = Family::Flock(self.opened);
        self.drop_locks(rank, &mut pending, 0..u64::MAX, |family| {
            family == own || !matches!(family, Family::Flock(_))
        })
        .await;
    }
}
