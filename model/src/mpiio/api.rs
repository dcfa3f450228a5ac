//! The application's own MPI-IO calls, apart from reads and writes.

use std::sync::Arc;

use super::access::{Finished, Outstanding};
use super::view::View;
use super::{File, FileType, Mode, Opening, romio};
use crate::call::{Amode, Call, Direction, Handle, HandleKind, Pointer, Whence, args};
use crate::engine::{IoResult, Map, OpenId, Place, Rank, Value};
use crate::fs::Purpose;
use crate::mpi::Gathered;
use crate::mpi::api::{Comms, Outcome};
use crate::profile::{Defect, MpiIo};
use crate::program::{Reply, Step};
use crate::report::Kind;

/// A file that the application opened.
#[derive(Clone, Hash)]
pub(super) struct OpenFile {
    pub file: File,
    pub view: Arc<View>,
    /// This rank's file pointer, in elementary types.
    pub position: u64,
    /// Nonblocking accesses, by their requests.
    pub outstanding: Map<Handle, Outstanding>,
    pub split: Option<((Direction, Pointer), Outstanding)>,
    /// How many nonblocking collective accesses it has started.
    pub contexts: u32,
    /// Whether the application reaches it through a library with rules of its own.
    pub by_library: bool,
    opened: Place,
    /// The call that set the view.
    pub viewed: Place,
}

/// A rank's MPI files.
#[derive(Clone, Default, Hash)]
pub(crate) struct Files(Map<Handle, OpenFile>);

impl OpenFile {
    pub fn id(&self) -> OpenId {
        OpenId(self.file.comm.id.0)
    }

    async fn open(rank: &Rank, comms: &mut Comms, a: &args::FileOpen) -> IoResult<Self> {
        let opening = Opening {
            path: &a.path,
            mode: Mode::new(&a.mode),
            hints: &a.hints,
            invalid_info: a.invalid_info,
        };
        let mut comm = comms.get(rank, a.comm)?;
        let opened = File::open(rank, &mut comm, opening).await;
        comms.update(a.comm, comm);
        let mut file = opened?;
        let mut position = 0;
        if file.mode.has(Amode::Append) {
            while let Some(descriptor) = &mut file.descriptor {
                // No library looks at this call's result, so a failure does not part the ranks.
                if let Ok(size) = descriptor.size(rank).await {
                    position = size;
                    break;
                }
            }
            let first = file.comm.rank() == file.aggregators()[0];
            let set = if first { file.set_shared(rank, position).await } else { Ok(()) };
            // The real barrier carries nothing. This one tells a rank that defers its open where the standard has its pointer.
            let sizes = rank.share(&file.comm, "Barrier", Value::Int(position as i64)).await;
            set?;
            if file.descriptor.is_none() {
                position =
                    Gathered::of(&sizes).values()[file.aggregators()[0] as usize].int() as u64;
                file.stray = rank.has(Defect::RomioDeferredAppend).then_some(0);
            }
        }
        let open = Self {
            file,
            view: Arc::default(),
            position,
            outstanding: Map::default(),
            split: None,
            contexts: 0,
            by_library: a.by_library,
            opened: rank.place(),
            viewed: rank.place(),
        };
        rank.log_acquire(open.id());
        Ok(open)
    }

    async fn seek_target(&mut self, rank: &Rank, a: &args::Seek, current: u64) -> IoResult<u64> {
        let origin = match a.whence {
            Whence::Set => 0,
            Whence::Cur => current,
            Whence::End => {
                self.view.position_of(self.file.get_size(rank).await?).div_ceil(self.view.etype)
            }
        };
        origin
            .checked_add_signed(a.offset)
            .ok_or_else(|| rank.error("the seek goes before the start of the view"))
    }

    /// Where `position`, in elementary types, is in the file.
    pub fn offset_of(&self, position: u64) -> Option<u64> {
        self.view.offset_of(position.saturating_mul(self.view.etype))
    }

    /// Where the library has this rank's file pointer.
    pub fn pointer(&self) -> Option<u64> {
        self.file.stray.or_else(|| self.offset_of(self.position))
    }

    async fn seek(&mut self, rank: &Rank, a: &args::Seek) -> IoResult<()> {
        self.position = self.seek_target(rank, a, self.position).await?;
        self.file.stray = match self.file.stray {
            Some(offset) if self.view.file_type == FileType::Empty => Some(offset),
            Some(offset) if a.whence == Whence::Cur => {
                let current = self.view.position_of(offset) / self.view.etype;
                let target = self.seek_target(rank, a, current).await?;
                self.offset_of(target)
            }
            _ => None,
        };
        Ok(())
    }

    async fn seek_shared(&mut self, rank: &Rank, a: &args::Seek) -> IoResult<()> {
        let _frame = rank.enter("MPI_File_seek_shared");
        let (meeting, comm) = (
            self.file.announce(rank, "MPI_File_seek_shared", (a.offset, a.whence)),
            self.file.comm.clone(),
        );
        let moved = async {
            if rank.profile().mpiio == MpiIo::Romio {
                romio::same_as_rank_0(rank, &comm, a.offset, "offset").await?;
                romio::same_as_rank_0(rank, &comm, a.whence as i64, "whence").await?;
                self.file.descriptor(rank).await?;
            }
            if comm.rank() == 0 {
                let current = if a.whence == Whence::Cur {
                    let current = self.file.advance_shared(rank, 0, Purpose::Plain).await;
                    romio::or_fatal(rank, current).await?
                } else {
                    0
                };
                let target = self.seek_target(rank, a, current).await?;
                romio::or_fatal(rank, self.file.set_shared(rank, target).await).await?;
            }
            rank.barrier(&comm).await;
            Ok(())
        };
        let moved = moved.await;
        self.file.conclude(rank, meeting, moved).await
    }

    async fn set_view(&mut self, rank: &Rank, a: &args::View) -> IoResult<()> {
        let mut view = View::new(rank, a)?;
        self.file.view = view.identity();
        let shared = self
            .file
            .change_view(rank, view.file_type, (view.etype, &a.datarep), &a.hints, a.current)
            .await?;
        if let Some(position) = shared {
            view.disp = self.offset_of(position).unwrap_or(0);
        }
        // The pointer goes to the first block. If there is none, it stays.
        let stays = view.file_type == FileType::Empty && rank.has(Defect::RomioEmptyType);
        self.file.stray = if stays { self.pointer() } else { None };
        (self.view, self.position, self.viewed) = (Arc::new(view), 0, rank.place());
        Ok(())
    }

    async fn call(&mut self, rank: &Rank, call: &Call) -> IoResult<u64> {
        self.check_call(rank, call)?;
        match call {
            Call::MPI_File_close(_) => {
                // Every library's close starts with a barrier, which programs rely on to see the data afterwards.
                rank.log_release(self.id());
                self.file.close(rank).await?;
            }
            Call::MPI_File_sync(_) => {
                rank.log_acquire(self.id());
                self.file.sync(rank).await?;
                rank.log_release(self.id());
            }
            Call::MPI_File_set_size(a) => {
                self.file.set_size(rank, a.size).await?;
                rank.log_truncation(self.file.id, self.id(), a.size as u64);
            }
            Call::MPI_File_preallocate(a) => {
                self.file.preallocate(rank, a.size, &self.view, self.position).await?
            }
            Call::MPI_File_get_size(_) => return self.file.get_size(rank).await,
            Call::MPI_File_set_atomicity(a) => self.file.set_atomicity(rank, a.flag).await?,
            Call::MPI_File_set_info(a) => self.file.set_info(rank, &a.hints).await?,
            Call::MPI_File_set_view(a) => self.set_view(rank, a).await?,
            Call::MPI_File_seek(a) => self.seek(rank, a).await?,
            Call::MPI_File_seek_shared(a) => self.seek_shared(rank, a).await?,
            Call::MPI_File_get_position_shared(_) => {
                return self.file.advance_shared(rank, 0, Purpose::Plain).await;
            }
            Call::SplitEnd(form, _) => self.end_split(rank, *form).await?,
            _ => unreachable!("not a call on an open MPI file"),
        }
        Ok(0)
    }
}

impl Files {
    pub fn handles(&self) -> impl Iterator<Item = (Handle, HandleKind)> {
        self.0.keys().map(|&handle| (handle, HandleKind::MpiFile))
    }

    pub async fn call(&mut self, rank: &Rank, step: &Step, comms: &mut Comms) -> IoResult<Outcome> {
        let mut reply = Reply::default();
        match &*step.call {
            Call::MPI_File_open(a) => {
                self.0.insert_mut(step.out, Box::pin(OpenFile::open(rank, comms, a)).await?)
            }
            Call::MPI_File_delete(a) if rank.profile().mpiio == MpiIo::Romio => {
                Box::pin(romio::delete(rank, &a.path)).await?
            }
            Call::MPI_File_delete(a) => rank.unlink(&a.path).await?,
            call => {
                let mut handle = Handle::default();
                crate::call::Handles::each_handle(call, &mut |only| handle = only);
                let file = self.0.get_mut(&handle).ok_or_else(|| {
                    rank.error("invalid file handle: it is closed, or another kind of handle")
                })?;
                if let Call::Access(form, a) = call {
                    return file.access(rank, step.out, *form, a).await;
                }
                let result = Box::pin(file.call(rank, call)).await;
                if let Call::MPI_File_close(_) = call {
                    self.0.remove_mut(&handle);
                }
                reply.value = result? as i64;
            }
        }
        Ok(Outcome::Done(reply))
    }

    /// The nonblocking access of `request` has completed with `result`.
    pub async fn complete(
        &mut self,
        rank: &Rank,
        file: Handle,
        request: Handle,
        result: &Value,
    ) -> IoResult<Reply> {
        let Some(file) = self.0.get_mut(&file) else { return Ok(Reply::default()) };
        let outstanding = file.outstanding.get(&request).cloned();
        file.outstanding.remove_mut(&request);
        if let Some(finished) = result.get::<Finished>() {
            file.file.written |= finished.written;
            // It has moved the pointer before this rank's last move of it, or after.
            if finished.pointer.is_some()
                && finished.pointer != file.pointer()
                && rank.choose(2).await == 0
            {
                file.file.stray = finished.pointer;
            }
        }
        outstanding
            .map_or(Ok(()), |outstanding| outstanding.complete(rank, result))
            .map(|()| Reply::default())
    }

    /// The rank finalizes. No library closes the files that it has left open.
    pub fn abandon(&self, rank: &Rank) {
        for open in self.0.values() {
            rank.leave(&open.file.comm);
            let error = rank
                .error(format!("`{}` is still open at MPI_Finalize", open.file.path))
                .kind(Kind::UnflushedFile);
            if !open.file.mode.has(Amode::Rdonly) {
                rank.fail(
                    error
                        .help("call MPI_File_close on every rank that opened the file")
                        .cause(open.opened, "opened here"),
                    true,
                );
            }
        }
    }
}
