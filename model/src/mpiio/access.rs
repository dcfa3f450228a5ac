//! The application's reads and writes: each kind of pointer, and each timing.

use std::future::Future;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use super::api::OpenFile;
use super::file::access_name;
use super::{File, FileType, Switch, ompio, romio, too_many_pieces};
use crate::call::{AccessForm, Direction, Handle, Pointer, Timing, args};
use crate::engine::marks::Point;
use crate::engine::task::Resumable;
use crate::engine::{IoResult, Level, Place, Rank, Started, Value};
use crate::fs::{Extent, Label, Purpose, span};
use crate::mpi::Meeting;
use crate::mpi::api::{self, Outcome};
use crate::profile::{Defect, Driver, MpiIo};
use crate::program::Reply;
use crate::report::{Kind, Owner};

type Moved = IoResult<Vec<Extent>>;

/// What a background task leaves.
#[derive(Clone, Hash)]
pub(super) struct Finished {
    moved: Moved,
    /// Whether it has made a write that the next sync remembers.
    pub written: bool,
    /// Where it has left the file pointer, if it has moved that itself.
    pub pointer: Option<u64>,
}

/// An access whose completion the program has yet to see.
#[derive(Clone, Hash)]
pub(super) struct Outstanding {
    pub place: Place,
    started: Started,
    /// Of a write: its bytes.
    written: Option<Arc<[Extent]>>,
    /// `None` while a background task works on it.
    result: Option<Moved>,
}

impl Outstanding {
    /// `from_background` is the result, if the access has none yet.
    pub fn complete(self, rank: &Rank, from_background: &Value) -> IoResult<()> {
        let found = self
            .result
            .or_else(|| from_background.get::<Finished>().map(|finished| finished.moved.clone()))
            .unwrap_or(Ok(Vec::new()))?;
        rank.finish_access(self.started, self.written.unwrap_or_else(|| found.into()));
        Ok(())
    }
}

/// A nonblocking collective access. It advances beside the rank's other calls, as MPI's progress rule demands.
#[derive(Clone, Hash)]
struct Background {
    file: File,
    direction: Direction,
    extents: Arc<[Extent]>,
    meeting: Meeting,
}

impl Resumable for Background {
    fn resume(&self, rank: Rc<Rank>) -> Pin<Box<dyn Future<Output = ()>>> {
        let Self { mut file, direction, extents, meeting } = self.clone();
        Box::pin(async move {
            let _frame = rank.enter(access_name(direction));
            let moved = match rank.profile().mpiio {
                MpiIo::Romio => file.aggregate(&rank, direction, &extents).await,
                MpiIo::Ompio => ompio::nonblocking(&rank, &mut file, direction, &extents).await,
            };
            file.drop_cache(&rank).await;
            let moved = file.conclude(&rank, meeting, moved).await;
            let finished = Finished { moved, written: file.written, pointer: file.stray };
            rank.finish_background(Value::new(finished)).await;
        })
    }
}

/// The library has moved other bytes than the call names.
fn misplaced(rank: &Rank, meant: &[Extent], moved: &[Extent]) {
    let [meant, moved] = [meant, moved].map(|extents| span(extents).start);
    let error = rank
        .error(format!(
            "the library's file pointer is at byte {moved}, where it should be at byte {meant}"
        ))
        .help("call MPI_File_seek right before the access, or give an explicit offset");
    rank.fail(error.kind(Kind::WrongData).owner(Owner::MpiLibrary).undefined(), true);
}

impl OpenFile {
    /// Where the access starts, in elementary types. Moves the pointer past it.
    async fn start(&mut self, rank: &Rank, form: AccessForm, a: &args::Access) -> IoResult<u64> {
        let count = a.bytes / self.view.etype;
        match form.pointer {
            Pointer::Explicit => Ok(a.offset as u64),
            Pointer::Individual => {
                self.position = self.position.saturating_add(count);
                Ok(self.position - count)
            }
            Pointer::Shared if form.collective => match rank.profile().mpiio {
                MpiIo::Romio => romio::ordered_position(rank, &mut self.file, count).await,
                MpiIo::Ompio => ompio::ordered_position(rank, &mut self.file, count).await,
            },
            // ROMIO's nonblocking form goes to the pointer even so.
            Pointer::Shared if count == 0 && form.timing == Timing::Blocking => Ok(0),
            Pointer::Shared => {
                self.file.descriptor(rank).await?;
                let contiguous = self.view.file_type == FileType::Contiguous;
                rank.effect(|world, task| {
                    world[task].appending = true;
                    if !contiguous {
                        world.mark(Point::APPENDS);
                    }
                });
                self.file.advance_shared(rank, count, Purpose::Claim).await
            }
        }
    }

    async fn extents(
        &mut self,
        rank: &Rank,
        form: AccessForm,
        a: &args::Access,
    ) -> IoResult<Arc<[Extent]>> {
        self.check_access(rank, form, a)?;
        let mut position = Box::pin(self.start(rank, form, a)).await;
        if position.is_err()
            && form.direction == Direction::Write
            && form.timing != Timing::Nonblocking
        {
            position = Box::pin(romio::or_fatal(rank, position)).await;
        }
        let position = position?;
        let Some(mut extents) = self.view.place(position.saturating_mul(self.view.etype), a.bytes)
        else {
            return too_many_pieces(rank).await;
        };
        self.check_places(rank, form.direction, a.bytes, &extents);
        if form.direction == Direction::Write {
            let label = Label::of_write(
                rank.place(),
                a.value,
                a.digest.filter(|_| form.pointer != Pointer::Shared),
                &extents,
            );
            extents.iter_mut().for_each(|extent| extent.label = label.clone());
        }
        Ok(extents.into())
    }

    /// Where the library puts the access that the standard puts at `meant`.
    async fn route(
        &mut self,
        rank: &Rank,
        form: AccessForm,
        bytes: u64,
        meant: &Arc<[Extent]>,
    ) -> IoResult<Arc<[Extent]>> {
        if rank.profile().mpiio != MpiIo::Romio {
            return Ok(meant.clone());
        }
        if !form.collective && (bytes > 0 || form.timing == Timing::Nonblocking) {
            self.file.descriptor(rank).await?;
        }
        if form.pointer != Pointer::Individual {
            return Ok(meant.clone());
        }
        let sieving = self.file.hints.sieving(form.direction);
        match self.file.route(rank, &self.view, sieving, meant, bytes) {
            Some(extents) => Ok(extents),
            None => too_many_pieces(rank).await,
        }
    }

    pub async fn access(
        &mut self,
        rank: &Rank,
        request: Handle,
        form: AccessForm,
        a: &args::Access,
    ) -> IoResult<Outcome> {
        let AccessForm { direction, pointer, timing, .. } = form;
        let name = match (pointer, timing) {
            (Pointer::Shared, _) => "an ordered access",
            (_, Timing::Nonblocking) => "a nonblocking access",
            _ => access_name(direction),
        };
        let meeting = form.collective.then(|| self.file.announce(rank, name, direction));
        let meant = self.extents(rank, form, a).await?;
        let extents = Box::pin(self.route(rank, form, a.bytes, &meant)).await?;
        let level = match (self.file.atomic, self.by_library) {
            (true, _) => Level::Atomic,
            (_, true) => Level::Dataset,
            _ => Level::MpiIo,
        };
        let started = rank.start_access(self.file.id, self.id(), level, direction);
        let written = (direction == Direction::Write && meant[0].length > 0).then(|| meant.clone());
        let naive = self.file.naive.clone();
        let mut access = Outstanding { place: rank.place(), started, written, result: None };
        let mut background = None;
        match meeting {
            None => {
                // ROMIO's atomic mode holds one lock over the whole access, except on NFS, and on Lustre for one block of a view.
                let romio = rank.profile().mpiio == MpiIo::Romio;
                let unlocked = match self.file.driver {
                    Driver::Nfs => true,
                    Driver::Lustre => {
                        self.view.file_type == FileType::Strided && extents.len() == 1
                    }
                    Driver::Ufs => false,
                };
                rank.set_indivisible(self.file.atomic && romio && !unlocked);
                self.file.aio = timing == Timing::Nonblocking && !self.file.atomic;
                access.result = Some(if romio || timing == Timing::Blocking {
                    self.file.independent(rank, direction, &extents).await
                } else {
                    ompio::nonblocking(rank, &mut self.file, direction, &extents).await
                });
                self.file.aio = false;
            }
            Some(meeting) if timing == Timing::Nonblocking => {
                romio::forks::start_nonblocking_collective(rank).await;
                self.contexts += 1;
                self.file.drop_cache(rank).await;
                let mut file = self.file.clone();
                (file.written, file.stray) = (false, None);
                let hint = if direction == Direction::Write {
                    file.hints.cb_write
                } else {
                    file.hints.cb_read
                };
                let surveys = hint != Switch::Disable && rank.has(Defect::RomioPointerRestoredLate);
                file.orig_fp = self.pointer().filter(|_| surveys);
                file.comm.context = self.contexts;
                // The nonblocking state machine is the generic one, on Lustre too.
                file.driver = if file.driver == Driver::Lustre { Driver::Ufs } else { file.driver };
                let extents = extents.clone();
                background = Some(rank.spawn(Background { file, direction, extents, meeting }));
            }
            Some(meeting) => {
                let _frame = rank.enter(access_name(direction));
                let moved = if timing == Timing::Split && rank.profile().mpiio == MpiIo::Ompio {
                    // OMPIO starts a nonblocking access, which it does not aggregate.
                    ompio::nonblocking(rank, &mut self.file, direction, &extents).await
                } else {
                    self.file.aggregate(rank, direction, &extents).await
                };
                access.result = Some(self.file.conclude(rank, meeting, moved).await);
            }
        }
        let naive = naive.filter(|_| self.file.naive.take().is_none());
        let moved = naive.as_ref().map_or(&extents, |route| &route.extents);
        if !Arc::ptr_eq(moved, &meant) && romio::differ(&meant, moved) {
            misplaced(rank, &meant, moved);
            access.written = Some(Arc::default());
        }
        // A pointer that is back in step needs no following.
        let proper = self.file.stray.and_then(|_| self.offset_of(self.position));
        self.file.stray.take_if(|offset| Some(*offset) == proper);
        match timing {
            Timing::Blocking => access.complete(rank, &Value::None)?,
            Timing::Split => self.split = Some(((direction, pointer), access)),
            Timing::Nonblocking => {
                self.outstanding.insert_mut(request, access);
                let request = background.unwrap_or_else(|| rank.finished_request());
                return Ok(Outcome::Started(api::Started {
                    request,
                    room: None,
                    file: Some(a.file),
                }));
            }
        }
        Ok(Outcome::Done(Reply::default()))
    }

    /// The `_end` of a split collective. The `_begin` has done all the work.
    pub async fn end_split(&mut self, rank: &Rank, form: (Direction, Pointer)) -> IoResult<()> {
        let (_, access) = self
            .split
            .take_if(|split| split.0 == form)
            .ok_or_else(|| rank.error("no such split collective is under way"))?;
        let meeting = self.file.announce(rank, "the end of a split access", ());
        self.file.conclude(rank, meeting, access.complete(rank, &Value::None)).await
    }
}
