//! The application's own file and lock calls.

use super::{Descriptor, Errno, Extent, Family, Label, OpenFlags, Purpose};
use crate::call::{Call, Direction, Handle, HandleKind, LockKind, Pointer, Whence, args};
use crate::engine::{IoResult, Level, Map, OpenId, Rank, digest};
use crate::program::{Reply, Step};

#[derive(Clone, Hash)]
struct OpenFile {
    descriptor: Descriptor,
    position: u64,
    append: bool,
}

/// A rank's file descriptors.
#[derive(Clone, Default, Hash)]
pub(crate) struct Descriptors(Map<Handle, OpenFile>);

fn non_negative(rank: &Rank, number: i64) -> IoResult<u64> {
    u64::try_from(number)
        .map_err(|_| rank.error(format!("an offset or size is negative: {}", Errno::Invalid)))
}

impl OpenFile {
    fn id(&self) -> OpenId {
        OpenId(digest(self.descriptor.opened))
    }

    async fn truncate(&mut self, rank: &Rank, size: u64) -> IoResult<()> {
        self.descriptor.truncate(rank, size).await?;
        rank.log_truncation(self.descriptor.file, self.id(), size);
        Ok(())
    }

    async fn access(
        &mut self,
        rank: &Rank,
        (direction, pointer): (Direction, Pointer),
        a: &args::Access,
    ) -> IoResult<()> {
        let offset = if pointer == Pointer::Explicit {
            non_negative(rank, a.offset)?
        } else {
            self.position
        };
        let range = offset..offset + a.bytes;
        let appends = self.append && direction == Direction::Write && a.bytes > 0;
        rank.effect(|world, task| {
            (world[task].appending, world[task].indivisible) = (appends, !appends)
        });
        let started = rank.start_access(self.descriptor.file, self.id(), Level::Posix, direction);
        let mut extents = vec![Extent::new(range.clone(), Label::HOLE)];
        extents[0].label =
            Label::of_write(rank.place(), a.value, a.digest.filter(|_| !appends), &extents);
        match direction {
            Direction::Read => extents = self.descriptor.read(rank, range, Purpose::Plain).await?,
            Direction::Write if appends => {
                extents[0] = self.descriptor.append(rank, a.bytes, extents[0].label.clone()).await?
            }
            Direction::Write => self.descriptor.write(rank, &extents, Purpose::Plain).await?,
        }
        if pointer != Pointer::Explicit {
            self.position = extents.last().map_or(offset, Extent::end);
        }
        if a.bytes > 0 {
            rank.finish_access(started, extents.into());
        }
        Ok(())
    }
}

impl Descriptors {
    pub fn handles(&self) -> impl Iterator<Item = (Handle, HandleKind)> {
        self.0.keys().map(|&handle| (handle, HandleKind::Descriptor))
    }

    fn get(&mut self, rank: &Rank, handle: Handle) -> IoResult<&mut OpenFile> {
        self.0.get_mut(&handle).ok_or_else(|| {
            rank.error("bad file descriptor: it is closed, or another kind of handle (EBADF)")
        })
    }

    /// The process exits.
    pub async fn close_all(&mut self, rank: &Rank) {
        for file in std::mem::take(&mut self.0).values() {
            file.descriptor.clone().close(rank).await;
        }
    }

    pub async fn call(&mut self, rank: &Rank, step: &Step) -> IoResult<Reply> {
        let mut reply = Reply::default();
        match &*step.call {
            Call::open(a) => {
                let flags = OpenFlags {
                    write: a.write,
                    create: a.create,
                    exclusive: a.exclusive,
                    ..OpenFlags::default()
                };
                let mut file = OpenFile {
                    descriptor: rank.open(&a.path, flags).await?,
                    position: 0,
                    append: a.append,
                };
                if a.truncate {
                    file.truncate(rank, 0).await?;
                }
                self.0.insert_mut(step.out, file);
            }
            Call::close(a) => {
                self.get(rank, a.file)?.descriptor.close(rank).await;
                self.0.remove_mut(&a.file);
            }
            Call::PosixAccess(form, a) => self.get(rank, a.file)?.access(rank, *form, a).await?,
            Call::lseek(a) => {
                let file = self.get(rank, a.file)?;
                let origin = match a.whence {
                    Whence::Set => 0,
                    Whence::Cur => file.position,
                    Whence::End => file.descriptor.size(rank).await?,
                };
                file.position = non_negative(rank, origin as i64 + a.offset)?;
            }
            Call::ftruncate(a) => {
                self.get(rank, a.file)?.truncate(rank, non_negative(rank, a.size)?).await?
            }
            Call::fsync(a) => self.get(rank, a.file)?.descriptor.sync(rank).await?,
            Call::fcntl(a) => {
                let end = if a.len == 0 { u64::MAX } else { a.start + a.len };
                self.get(rank, a.file)?.descriptor.lock(rank, a.lock, a.start..end, a.wait).await?;
            }
            Call::flock(a) => {
                self.get(rank, a.file)?.descriptor.flock(rank, a.lock, a.wait).await?
            }
            Call::llapi_group_lock(a) => {
                let kind = if a.group == 0 { LockKind::Unlock } else { LockKind::Write };
                self.get(rank, a.file)?
                    .descriptor
                    .set_lock(rank, Family::Group(a.group), kind, 0..u64::MAX, true)
                    .await?;
            }
            Call::access(a) => reply.value = rank.stat(&a.path, false).await?.is_some().into(),
            Call::stat(a) => {
                reply.value = rank.stat(&a.path, true).await?.map_or(-1, |size| size as i64)
            }
            Call::unlink(a) => rank.unlink(&a.path).await?,
            Call::rename(a) => rank.rename(&a.path, &a.to).await?,
            _ => unreachable!("not a POSIX call"),
        }
        Ok(reply)
    }
}
