//! HDF5's identifiers, access lists and files.

use std::sync::Arc;

use itertools::Itertools;
use rankcheck_model::call::{
    Call, CloseDegree, Handle, Handles, Hints, Name, Pattern, Strategy, Timing, args,
};
use rankcheck_model::program::OnError;
use rustc_hash::FxHashMap;

use super::draft::INVALID;
use super::mpi::Comm;
use super::mpiio::hints;
use super::objects::joined;
use super::{Outcome, Stop, Translator, communicates, failure};
use crate::recording::Fields;
use crate::recording::format::Key;
use crate::recording::log::Logged;

/// The communicator and the hints of the MPI-IO driver.
type Driver = Arc<(Comm, Hints)>;

/// An identifier that the program holds.
#[derive(Clone)]
pub(super) struct Identifier {
    pub handle: Handle,
    /// The step that opened its file, and whether that file is new.
    pub file: (usize, bool),
    /// The path to it in that file.
    pub path: Name,
    /// Of a dataset: how many dimensions it has.
    pub dimensions: Option<usize>,
    /// The path from `handle` to it, if HDF5 only lent it to a callback.
    pub within: Option<Name>,
    driver: Option<Driver>,
}

impl Identifier {
    fn new(handle: Handle, file: (usize, bool), driver: Option<Driver>) -> Self {
        Self { handle, file, path: "/".into(), dimensions: None, within: None, driver }
    }
}

#[derive(Default)]
pub(super) struct Identifiers {
    /// `None` for those of a file that only this process sees, such as one in memory.
    known: FxHashMap<i64, Option<Identifier>>,
    /// The path behind each object reference that the rank has made, by file and address.
    pub references: FxHashMap<(Name, i64), Name>,
    /// The attribute that is about to lose its temporary name: its object, and that name.
    pub temporary: Option<(Name, Name)>,
}

impl Identifiers {
    pub fn is_ignored(&self, call: Logged) -> bool {
        call.entry.get(Key::Id).is_some_and(|id| matches!(self.known.get(&id), Some(None)))
    }

    pub fn get(&self, id: i64) -> Option<&Identifier> {
        self.known.get(&id)?.as_ref()
    }

    /// The handle for `id`; an invalid one if there is none.
    pub fn handle(&self, id: i64) -> Handle {
        self.get(id).map_or(INVALID, |known| known.handle)
    }

    /// Takes note of the identifier that `call` made, if it made one.
    pub fn add(&mut self, call: Logged, made: Option<Identifier>) {
        if call.succeeded() {
            self.known.insert(
                call.results().get(Key::Made).unwrap_or(call.results().int(Key::Result)),
                made,
            );
        }
    }
}

fn set_cache(fields: Fields, access: &mut args::FileAccess) {
    if let Some((size, threshold, strategy)) = fields.list(Key::Cache).collect_tuple() {
        (access.cache_size, access.dirty_threshold) = (size.max(0) as u64, threshold.max(0) as u64);
        access.strategy = if strategy == 0 { Strategy::Process0 } else { Strategy::Distributed };
    }
}

/// Whether the call only reads. The others make a file differ from what the model takes it for.
fn only_reads(family: &str) -> bool {
    ["open", "close", "exists", "get_", "lookup", "stored_type", "H5Aread", "H5I", "H5P"]
        .iter()
        .any(|part| family.contains(part))
}

impl<'a> Translator<'a, '_> {
    fn driver(&self, call: Logged, key: Key) -> Option<Driver> {
        self.hdf5.get(call.entry.get(key)?)?.driver.clone()
    }

    /// The object that an iteration hands to its callback, in which `call` is made.
    fn lent(&self, call: Logged) -> Option<Identifier> {
        let iteration = call.parent().filter(|_| !failure::uses_failed_result(call))?;
        let outer = self
            .hdf5
            .get(iteration.entry.int(Key::Id))
            .cloned()
            .or_else(|| self.lent(iteration))?;
        let name = iteration.entry.text(Key::Name);
        Some(Identifier {
            within: Some(joined(outer.within.as_ref().unwrap_or(&".".into()), &name)),
            ..outer
        })
    }

    fn set_driver(&mut self, call: Logged) -> Outcome {
        let comm = self.comm(call)?;
        let replaced = call
            .results()
            .get(Key::Made)
            .and_then(|list| self.hdf5.get(list))
            .map(|list| list.handle);
        let handle =
            self.draft.push(call, Call::H5Pset_fapl_mpio(args::Comm { comm: comm.handle }))?;
        if let Some(id) = replaced {
            self.draft.push(call, Call::H5Pclose(args::Id { id }))?;
        }
        let driver = Some(Arc::new((comm, hints(call.entry))));
        self.hdf5.add(call, Some(Identifier::new(handle, (0, false), driver)));
        Ok(())
    }

    /// `None` for another driver than the default one and MPI-IO.
    fn file_access(&self, call: Logged) -> Option<(args::FileAccess, Option<Driver>)> {
        const READ_WRITE: i64 = 1;
        const TRUNCATE: i64 = 2;
        let (fields, flags) = (call.entry, call.entry.int(Key::Flags));
        let other = fields.flag(Key::OtherDriver);
        let driver = self.driver(call, Key::List).filter(|_| other);
        let locking = match self.draft.log.fact("HDF5_USE_FILE_LOCKING") {
            Some("FALSE" | "0") => false,
            Some("TRUE" | "1" | "BEST_EFFORT") => true,
            _ => !fields.flag(Key::Unlocked),
        };
        let degrees =
            [CloseDegree::Default, CloseDegree::Weak, CloseDegree::Semi, CloseDegree::Strong];
        let mut access = args::FileAccess {
            path: fields.text(Key::Path).into(),
            serial: !other,
            write: call.family() == "H5Fopen" && flags & READ_WRITE != 0,
            exclusive: call.family() == "H5Fcreate" && flags & TRUNCATE == 0,
            coll_metadata_write: fields.flag(Key::CollectiveWrites),
            coll_metadata_read: fields.flag(Key::CollectiveReads),
            close_degree: degrees
                .get(fields.int(Key::CloseDegree) as usize)
                .copied()
                .unwrap_or_default(),
            locking: locking || other,
            digest: super::objects::properties(fields),
            ..args::FileAccess::default()
        };
        set_cache(fields, &mut access);
        if other {
            (access.comm, access.hints) =
                (self.hdf5.handle(fields.int(Key::List)), driver.as_ref()?.1.clone());
        }
        Some((access, driver))
    }

    fn on_file(&mut self, call: Logged) -> Outcome {
        let Some((access, driver)) = self.file_access(call) else {
            self.hdf5.add(call, None);
            return if communicates(call) {
                Err(Stop("uses a driver that is not modelled"))
            } else {
                Ok(())
            };
        };
        let (path, step) = (args::Path { path: access.path.clone() }, self.draft.position());
        match (call.family(), driver) {
            ("H5Fis_accessible", None) => _ = self.draft.push(call, Call::access(path))?,
            ("H5Fdelete", None) => _ = self.draft.push(call, Call::unlink(path))?,
            ("H5Fis_accessible", Some(_)) if call.results().int(Key::Result) > 0 => {
                let id = self.draft.push(call, Call::H5Fopen(access))?;
                self.draft.push(call, Call::H5Fclose(args::Id { id }))?;
            }
            ("H5Fis_accessible", Some(_)) => {
                _ = self.draft.push_with(call, Call::H5Fopen(access), None, OnError::Expected)?
            }
            // `H5FD__mpio_delete`: rank 0 deletes, between two barriers.
            ("H5Fdelete", Some(driver)) => {
                let comm =
                    self.draft.push(call, Call::H5Pget_fapl_mpio(args::Id { id: access.comm }))?;
                let barrier = Call::Collective(
                    (Pattern::Barrier, Timing::Blocking),
                    args::Collective { comm, ..Default::default() },
                );
                let delete = (driver.0.me == 0).then_some(Call::MPI_File_delete(path));
                for modelled in [
                    Some(barrier.clone()),
                    delete,
                    Some(barrier),
                    Some(Call::MPI_Comm_free(args::Comm { comm })),
                ] {
                    modelled.map(|modelled| self.draft.push(call, modelled)).transpose()?;
                }
            }
            (family, driver) => {
                let new = family == "H5Fcreate";
                if new {
                    self.draft.shared.external_links.remove(&access.path);
                }
                let handle = self.draft.push(
                    call,
                    if new { Call::H5Fcreate(access) } else { Call::H5Fopen(access) },
                )?;
                let new = new || self.draft.shared.files.is_made_by_hdf5(call);
                self.hdf5.add(call, Some(Identifier::new(handle, (step, new), driver)));
            }
        }
        Ok(())
    }

    /// The calls whose only argument is an identifier.
    fn on_identifier(&mut self, call: Logged, mut row: Call, at: Identifier) -> Outcome {
        row.each_handle_mut(&mut |handle| *handle = at.handle);
        let (mut out, makes) = (None, row.spec().makes().is_some());
        match &mut row {
            // The list of a serial file is no list of the MPI-IO driver.
            Call::H5Fget_access_plist(_) if at.driver.is_none() => {
                self.hdf5.add(call, None);
                return Ok(());
            }
            Call::H5Pget_fapl_mpio(_) if call.succeeded() && !call.results().has(Key::Made) => {
                return Ok(());
            }
            Call::H5Fset_mpi_atomicity(a) => a.flag = call.entry.flag(Key::Flags),
            Call::H5Iget_file_id(_) => {
                out = self.hdf5.get(call.results().int(Key::Result)).map(|file| file.handle)
            }
            _ => {}
        }
        let on_error = failure::reaction(&mut self.draft, call);
        let handle = self.draft.push_with(call, row, out, on_error)?;
        match (call.family(), &at.driver) {
            ("H5Pget_fapl_mpio", Some(driver)) => self.add_comm(call, driver.0.clone(), handle),
            _ if makes => self.hdf5.add(call, Some(Identifier { handle, path: "/".into(), ..at })),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn hdf5(&mut self, call: Logged<'a>, row: Option<Call>) -> Outcome {
        let family = call.family();
        match (family, &row) {
            (_, Some(close @ Call::H5close(_))) => {
                self.hdf5 = Identifiers::default();
                return self.draft.push(call, close.clone()).map(drop);
            }
            ("H5Pset_fapl_mpio", _) => return self.set_driver(call),
            _ if call.entry.has(Key::Path) => return self.on_file(call),
            _ if self.hdf5.is_ignored(call)
                && self.hdf5.get(call.entry.int(Key::ToId)).is_none() =>
            {
                if row.is_some_and(|row| row.spec().makes().is_some()) {
                    self.hdf5.add(call, None);
                }
                return Ok(());
            }
            _ => {}
        }
        let is_simple = row.as_ref().is_some_and(|row| row.spec().parameters.len() == 1);
        let id = call.entry.get(Key::Id).unwrap_or_else(|| call.results().int(Key::Id));
        let known = self.hdf5.get(id).cloned();
        let at = match known.or_else(|| self.lent(call).filter(|_| !is_simple)) {
            Some(at) => at,
            // Clean-up code closes whatever it may have opened.
            None if failure::is_closing(call) => return Ok(()),
            None if only_reads(family)
                && !communicates(call)
                && !failure::uses_failed_result(call) =>
            {
                return Ok(());
            }
            None => super::mpi::unknown(call, Identifier::new(INVALID, (0, true), None))?,
        };
        match row {
            _ if family == "H5Fset_mdc_config" && at.handle != INVALID => {
                // The model has one configuration for the life of a file.
                self.draft.amend(at.file.0, |open| {
                    if let Call::H5Fcreate(access) | Call::H5Fopen(access) = open {
                        set_cache(call.entry, access);
                    }
                });
                Ok(())
            }
            // An attribute's value was loaded when it was opened, so one rank may read it alone.
            Some(Call::H5Aread(_))
                if self.reads_collectively(&at) && call.succeeded() && !communicates(call) =>
            {
                Ok(())
            }
            // A stored datatype keeps its file open as any object does.
            _ if family == "stored_type" => {
                if self.draft.opening(at.file.0).is_some_and(|(_, file)| !file.coll_metadata_read) {
                    let named =
                        args::Named { loc: at.handle, name: ".".into(), ..Default::default() };
                    let handle = self.draft.push(call, Call::H5Oopen(named))?;
                    self.hdf5.add(call, Some(Identifier { handle, ..at }));
                }
                Ok(())
            }
            Some(Call::H5Tclose(_)) => {
                self.on_identifier(call, Call::H5Oclose(Default::default()), at)
            }
            Some(row) if is_simple || family == "H5Fset_mpi_atomicity" => {
                self.on_identifier(call, row, at)
            }
            row => self.on_object(call, row, at),
        }
    }
}
