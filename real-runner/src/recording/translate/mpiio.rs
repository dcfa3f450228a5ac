//! MPI-IO's calls.

use rankcheck_model::call::{Amode, Call, Hints, Pointer, Whence, args};

use super::draft::INVALID;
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

pub(super) fn hints(fields: Fields) -> Hints {
    let pairs = fields
        .texts(Key::Hint)
        .filter_map(|hint| hint.split_once('=').map(|(key, value)| (key.into(), value.into())));
    Hints(pairs.collect())
}

fn view(fields: Fields, mut view: args::View) -> Outcome<args::View> {
    view.current = fields.int(Key::Offset) == DISPLACEMENT_CURRENT;
    view.disp = if view.current { 0 } else { fields.int(Key::Offset) };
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
        let handle = self.draft.push(call, Call::MPI_File_open(open))?;
        let by_hdf5 = symbols.is_by_static_hdf5(log, call);
        self.mpi.files.extend(call.results().get(Key::Made).map(|made| (made, (handle, by_hdf5))));
        Ok(())
    }

    pub(super) fn mpiio(&mut self, call: Logged<'a>, mut row: Call) -> Outcome {
        let fields = call.entry;
        let (file, by_hdf5) = match &mut row {
            Call::MPI_File_open(_) => return self.open_file(call),
            Call::MPI_File_delete(a) => {
                a.path = fields.text(Key::Path).into();
                return self.draft.push(call, row).map(drop);
            }
            _ => match self.mpi.files.get(&fields.int(Key::File)) {
                Some(&known) => known,
                None => unknown(call, (INVALID, false))?,
            },
        };
        match &mut row {
            // HDF5 orders its accesses by rules of its own, which MPI-IO's would take for races.
            Call::Access(_, a) if by_hdf5 => (a.file, a.bytes) = (file, 0),
            Call::Access(form, a) => {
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
                *a = args::Atomicity { file, flag: fields.flag(Key::Flags) }
            }
            Call::MPI_File_set_info(a) => *a = args::Info { file, hints: hints(fields) },
            Call::MPI_File_close(a) => {
                self.mpi.files.remove(&fields.int(Key::File));
                a.file = file;
            }
            Call::SplitEnd(_, a)
            | Call::MPI_File_get_size(a)
            | Call::MPI_File_sync(a)
            | Call::MPI_File_get_position_shared(a) => a.file = file,
            _ => return Err(NOT_MODELLED),
        }
        let handle = Some(self.draft.push(call, row)?);
        self.mpi.requests.add(call, Pending { handle, ..Pending::default() });
        Ok(())
    }
}
