//! MPI-IO's calls.

use rankcheck_model::call::{Amode, Call, Direction, Handle, Hints, Name, Pointer, Whence, args};

use super::draft::INVALID;
use super::files::bare;
use super::mpi::unknown;
use super::requests::Pending;
use super::{NOT_MODELLED, Outcome, Stop, Translator, filetype};
use crate::recording::Fields;
use crate::recording::format::Key;
use crate::recording::log::Logged;

// These constants are the same in both ABIs.
const DISPLACEMENT_CURRENT: i64 = -54_278_278;
const SEEK_CUR: i64 = 602;
const SEEK_END: i64 = 604;
/// The flags of an access mode, from the lowest bit.
const AMODE: [Amode; 9] = {
    use Amode::*;
    [Create, Rdonly, Wronly, Rdwr, DeleteOnClose, UniqueOpen, Excl, Append, Sequential]
};

/// An open file.
#[derive(Clone)]
pub(super) struct File {
    handle: Handle,
    /// An HDF5 that is linked into the application opened it.
    by_hdf5: bool,
    /// Its path, while it is the application's own and not in atomic mode.
    plain: Option<Name>,
}

pub(super) fn hints(fields: Fields) -> Hints {
    let pairs = fields
        .texts(Key::Hint)
        .filter_map(|hint| hint.split_once('=').map(|(key, value)| (key.into(), value.into())));
    Hints(pairs.collect())
}

fn view(fields: Fields, mut view: args::View) -> Outcome<args::View> {
    view.current = fields.int(Key::Offset) == DISPLACEMENT_CURRENT;
    view.disp = if view.current { 0 } else { fields.int(Key::Offset) };
    if fields.text(Key::Name) != "native" {
        view.datarep = fields.text(Key::Name).into();
    }
    (view.etype, view.hints) = (fields.size(Key::Bytes).max(1), hints(fields));
    if fields.has(Key::FileType) {
        let flat = filetype::flatten(&fields.list(Key::FileType).collect::<Vec<_>>());
        let (blocks, extent) =
            flat.ok_or(Stop("has a file type with too many blocks, or negative offsets"))?;
        if blocks != [(0, extent)] {
            (view.blocks, view.extent) = (Some(blocks), extent);
        }
    }
    Ok(view)
}

impl<'a> Translator<'a, '_> {
    fn open_file(&mut self, call: Logged) -> Outcome {
        let (fields, flags) = (call.entry, call.entry.int(Key::Flags));
        let (symbols, log) = (&self.draft.recording.manifest.symbols, self.draft.log);
        let open = args::FileOpen {
            path: fields.text(Key::Path).into(),
            comm: self.comm(call)?.handle,
            mode: (0..)
                .zip(AMODE)
                .filter(|(bit, _)| flags >> bit & 1 == 1)
                .map(|flag| flag.1)
                .collect(),
            hints: hints(fields),
            invalid_info: fields.flag(Key::InvalidInfo),
            by_library: symbols.is_by_pnetcdf(log, call),
        };
        let by_hdf5 = symbols.is_by_static_hdf5(log, call);
        let plain = (!by_hdf5 && !open.by_library).then(|| bare(&open.path).into());
        let file =
            File { handle: self.draft.push(call, Call::MPI_File_open(open))?, by_hdf5, plain };
        self.mpi.files.extend(call.results().get(Key::Made).map(|made| (made, file)));
        Ok(())
    }

    /// A size that a rank goes on to write by must not depend on the schedule (MPI 4.1, section
    /// 15.6.9). So the query also reads the bytes on both sides of the end that it found.
    fn read_end(&mut self, call: Logged, of: Handle, path: Name) -> Outcome {
        let (size, first) = (call.results().size(Key::Bytes) as i64, self.draft.position());
        let file = self
            .draft
            .push(call, Call::open(args::Open { path, write: false, ..Default::default() }))?;
        let end = args::Access {
            file,
            offset: (size - 1).max(0),
            bytes: 1 + u64::from(size > 0),
            ..Default::default()
        };
        self.draft.push(call, Call::PosixAccess((Direction::Read, Pointer::Explicit), end))?;
        self.draft.push(call, Call::close(args::File { file }))?;
        self.mpi.sizes.entry(of).or_default().push(first..self.draft.position());
        Ok(())
    }

    pub(super) fn withdraw_unused_sizes(&mut self) {
        let steps = self.mpi.sizes.drain().flat_map(|(_, queries)| queries).flatten();
        steps.for_each(|step| self.draft.withdraw(step));
    }

    pub(super) fn mpiio(&mut self, call: Logged<'a>, mut row: Call) -> Outcome {
        let fields = call.entry;
        let File { handle: file, by_hdf5, plain } = match &mut row {
            Call::MPI_File_open(_) => return self.open_file(call),
            Call::MPI_File_delete(a) => {
                a.path = fields.text(Key::Path).into();
                return self.draft.push(call, row).map(drop);
            }
            _ => match self.mpi.files.get(&fields.int(Key::File)) {
                Some(known) => known.clone(),
                None => unknown(call, File { handle: INVALID, by_hdf5: false, plain: None })?,
            },
        };
        match &mut row {
            // HDF5 orders its accesses by rules of its own, which MPI-IO's would take for races.
            Call::Access(_, a) if by_hdf5 => (a.file, a.bytes) = (file, 0),
            Call::Access(form, a) => {
                if form.direction == Direction::Write && form.pointer != Pointer::Shared {
                    self.mpi.sizes.remove(&file);
                }
                let offset =
                    if form.pointer == Pointer::Explicit { fields.int(Key::Offset) } else { 0 };
                let digest = fields.get(Key::Digest).map(|digest| digest as u64);
                *a = args::Access {
                    file,
                    offset,
                    bytes: fields.size(Key::Bytes),
                    value: None,
                    digest,
                };
            }
            Call::MPI_File_set_view(a) => {
                *a = view(fields, args::View { file, ..args::View::default() })?
            }
            Call::MPI_File_set_size(a) | Call::MPI_File_preallocate(a) => {
                *a = args::Size { file, size: fields.int(Key::Bytes) };
            }
            Call::MPI_File_seek(a) | Call::MPI_File_seek_shared(a) => {
                let whence = match fields.int(Key::Flags) {
                    SEEK_CUR => Whence::Cur,
                    SEEK_END => Whence::End,
                    _ => Whence::Set,
                };
                *a = args::Seek { file, offset: fields.int(Key::Offset), whence };
            }
            Call::MPI_File_set_atomicity(a) => {
                self.mpi.files.entry(fields.int(Key::File)).and_modify(|file| file.plain = None);
                *a = args::Atomicity { file, flag: fields.flag(Key::Flags) }
            }
            Call::MPI_File_set_info(a) => *a = args::Info { file, hints: hints(fields) },
            Call::MPI_File_close(a) => {
                self.mpi.files.remove(&fields.int(Key::File));
                a.file = file;
            }
            Call::MPI_File_get_size(a) => {
                a.file = file;
                if let Some(path) = plain.filter(|_| call.results().has(Key::Bytes)) {
                    self.read_end(call, file, path)?;
                }
            }
            Call::SplitEnd(_, a)
            | Call::MPI_File_sync(a)
            | Call::MPI_File_get_position_shared(a) => a.file = file,
            _ => return Err(NOT_MODELLED),
        }
        let handle = Some(self.draft.push(call, row)?);
        self.mpi.requests.add(call, Pending { handle, ..Pending::default() });
        Ok(())
    }
}
