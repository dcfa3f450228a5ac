//! Identifiers and their reference counts (`H5I.c`). A file is closed by whichever call drops its last one.

use std::sync::Arc;

use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use super::catalog::ObjectId;
use super::file::{Act, File};
use crate::call::{CloseDegree, Handle, HandleKind, Name, args};
use crate::engine::{Error, IoResult, Map, Place, Rank};
use crate::mpi::Comm;
use crate::profile::Version;
use crate::report::Kind;

/// An open file, by the number of the call that opened it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct FileKey(pub u32);

/// An `H5F_t`, by the number of the call that made it. `H5Freopen` gives a file another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Top(u32);

/// An object or attribute that an identifier stands for. A file's identifier stands for its root.
#[derive(Clone, Hash)]
pub(super) struct Location {
    pub file: FileKey,
    pub top: Top,
    pub object: ObjectId,
    pub attribute: Option<Name>,
    /// Of a dataset from before the job.
    pub shape: Option<Arc<args::Dataset>>,
}

#[derive(Clone, Hash)]
pub(super) enum Target {
    /// A file access list, with its communicator.
    List(Comm),
    Location(Location),
}

#[derive(Clone, Hash)]
struct Identifier {
    kind: HandleKind,
    target: Target,
    /// For each reference, the handle that the program got and the call that gave it.
    references: SmallVec<[(Handle, Place); 1]>,
}

#[derive(Clone, Hash)]
struct OpenFile {
    file: File,
    /// Its identifiers, and how many its objects have.
    ids: SmallVec<[Handle; 1]>,
    objects: u32,
    /// The last call that was meant to close it and did not, and the call whose reference kept it open.
    lingering: Option<(Place, Place)>,
}

/// The HDF5 library of one rank.
#[derive(Clone, Default, Hash)]
pub(crate) struct Library {
    identifiers: Map<Handle, Identifier>,
    /// Handles that `H5Iget_file_id` gave for an identifier that had one.
    aliases: Map<Handle, Handle>,
    files: Map<FileKey, OpenFile>,
    /// Whether it has been shut down, which made all earlier identifiers invalid.
    shut_down: bool,
}

impl Identifier {
    fn is_object_of(&self, file: FileKey) -> bool {
        self.kind != HandleKind::File
            && matches!(&self.target, Target::Location(location) if location.file == file)
    }
}

impl OpenFile {
    fn leak(&self, rank: &Rank, consequence: &str) -> Option<Error> {
        let (_, culprit) = self.lingering?;
        let error = rank
            .error(format!("H5Fclose leaves `{}` open{consequence}", self.file.path))
            .kind(Kind::UnflushedFile);
        Some(error.cause(culprit, "this reference is still open").help(
            "close this identifier too; the file is written and closed only with its last one",
        ))
    }

    fn report_leak(&self, rank: &Rank, consequence: &str) {
        if let Some((error, (close, _))) = self.leak(rank, consequence).zip(self.lingering) {
            rank.fail_at(close, error, true);
        }
    }
}

impl Library {
    pub fn handles(&self) -> impl Iterator<Item = (Handle, HandleKind)> {
        self.identifiers
            .values()
            .flat_map(|id| id.references.iter().map(|reference| (reference.0, id.kind)))
    }

    fn canonical(&self, handle: Handle) -> Handle {
        self.aliases.get(&handle).copied().unwrap_or(handle)
    }

    /// With [`HandleKind::Object`], any kind will do.
    fn identifier(&self, rank: &Rank, handle: Handle, kind: HandleKind) -> IoResult<&Identifier> {
        let fits = |id: &&Identifier| {
            id.kind == kind
                || kind == HandleKind::Object
                || (id.kind == HandleKind::Object && kind != HandleKind::File)
        };
        match self.identifiers.get(&self.canonical(handle)) {
            None if self.shut_down => Err(rank
                .error("invalid identifier: HDF5 has been shut down")
                .help("close every identifier before MPI_Finalize, which shuts HDF5 down")),
            None => Err(rank.error(
                "invalid identifier: it is closed, or the call that should have made it failed",
            )),
            id => id
                .filter(fits)
                .ok_or_else(|| rank.error(format!("the identifier is not of the kind {kind:?}"))),
        }
    }

    pub(super) fn list(&self, handle: Handle) -> Option<Comm> {
        if let Target::List(comm) = &self.identifiers.get(&handle)?.target {
            Some(comm.clone())
        } else {
            None
        }
    }

    pub(super) fn locate(
        &mut self,
        rank: &Rank,
        handle: Handle,
        kind: HandleKind,
    ) -> IoResult<(&mut File, Location)> {
        let Target::Location(location) = self.identifier(rank, handle, kind)?.target.clone() else {
            return Err(rank.error("a property list is no place in a file"));
        };
        Ok((&mut self.open_file(location.file).file, location))
    }

    fn open_file(&mut self, key: FileKey) -> &mut OpenFile {
        self.files.get_mut(&key).expect("an identifier keeps its file open")
    }

    pub(super) fn register(
        &mut self,
        rank: &Rank,
        handle: Handle,
        kind: HandleKind,
        target: Target,
    ) {
        if let Target::Location(location) = &target {
            let open = self.open_file(location.file);
            if kind == HandleKind::File { open.ids.push(handle) } else { open.objects += 1 }
        }
        self.aliases.remove_mut(&handle);
        self.identifiers.insert_mut(
            handle,
            Identifier { kind, target, references: smallvec![(handle, rank.place())] },
        );
    }

    pub(super) fn register_file(&mut self, rank: &Rank, handle: Handle, key: FileKey) {
        self.register_top(rank, handle, key, Top(rank.place().step));
    }

    fn register_top(&mut self, rank: &Rank, handle: Handle, key: FileKey, top: Top) {
        let object = self.files[&key].file.metadata.catalog.root;
        self.register(
            rank,
            handle,
            HandleKind::File,
            Target::Location(Location { file: key, top, object, attribute: None, shape: None }),
        );
    }

    pub(super) fn add_file(&mut self, rank: &Rank, handle: Handle, file: File) {
        let key = FileKey(rank.place().step);
        self.files
            .insert_mut(key, OpenFile { file, ids: SmallVec::new(), objects: 0, lingering: None });
        self.register_file(rank, handle, key);
    }

    /// The serial driver sees that a process has a file open already, and shares it. The MPI-IO
    /// driver does not, so what an earlier open has not flushed is missing.
    pub(super) fn shared_file(&self, rank: &Rank, a: &args::FileAccess) -> Option<(FileKey, bool)> {
        let mut same = self.files.iter().filter(|(_, open)| open.file.path == a.path);
        same.find_map(|(&key, open)| {
            let shared = a.serial && open.file.driver.comm().is_none();
            if !shared && open.file.has_changes() {
                open.report_leak(rank, ", and it is opened again before its metadata is written");
            }
            shared.then_some((key, open.file.settings.writable))
        })
    }

    /// `H5Iinc_ref`, which the program knows as `name`.
    pub(super) fn add_reference(
        &mut self,
        rank: &Rank,
        handle: Handle,
        name: Handle,
    ) -> IoResult<()> {
        self.identifier(rank, handle, HandleKind::Object)?;
        let handle = self.canonical(handle);
        if name != handle {
            self.aliases.insert_mut(name, handle);
        }
        self.identifiers
            .get_mut(&handle)
            .expect("it is valid")
            .references
            .push((name, rank.place()));
        Ok(())
    }

    /// `H5F_get_id`: the file's identifier with one more reference, or a new one if it has none.
    pub(super) fn file_id(&mut self, rank: &Rank, at: &Location, name: Handle) -> IoResult<()> {
        let ids = &self.files[&at.file].ids;
        match ids.iter().find(|&&id| id == name).or(ids.first()) {
            Some(&id) => self.add_reference(rank, id, name),
            None => {
                self.register_top(rank, name, at.file, at.top);
                Ok(())
            }
        }
    }

    fn first_object(&self, file: FileKey) -> Option<Place> {
        self.identifiers.values().find(|id| id.is_object_of(file)).map(|id| id.references[0].1)
    }

    fn linger(&mut self, rank: &Rank, key: FileKey, culprit: Place) {
        let open = self.open_file(key);
        open.lingering = Some((rank.place(), culprit));
        rank.suspect(key.0, open.leak(rank, ""));
    }

    /// `H5I_dec_app_ref`.
    pub(super) async fn release(
        &mut self,
        rank: &Rank,
        name: Handle,
        kind: HandleKind,
    ) -> IoResult<()> {
        let (handle, id) = (self.canonical(name), self.identifier(rank, name, kind)?.clone());
        let at = if let Target::Location(location) = &id.target { Some(location) } else { None };
        if id.references.len() > 1 {
            let references =
                &mut self.identifiers.get_mut(&handle).expect("it is valid").references;
            let (_, dropped) = references.remove(
                references
                    .iter()
                    .rposition(|reference| reference.0 == name)
                    .unwrap_or(references.len() - 1),
            );
            // Equal handles do not say which reference was meant. The one that opened the file is not the leak.
            let culprit = references
                .iter()
                .map(|reference| reference.1)
                .rfind(|&place| place != id.references[0].1)
                .unwrap_or(dropped);
            if let Some(at) = at.filter(|_| kind == HandleKind::File && name == handle) {
                self.linger(rank, at.file, culprit);
            }
            return Ok(());
        }
        let Some(at @ &Location { file: key, .. }) = at else {
            self.free_list(rank, handle);
            return Ok(());
        };
        let open = &self.files[&key];
        if id.kind == HandleKind::File && open.ids.len() == 1 && open.objects > 0 {
            let object = self.first_object(key).expect("it is counted");
            match open.file.settings.degree {
                CloseDegree::Strong => self.drop_objects(key),
                CloseDegree::Weak => self.linger(rank, key, object),
                _ => {
                    self.linger(rank, key, object);
                    let error = rank
                        .error("can't close file, there are objects still open")
                        .cause(object, "this identifier is still open");
                    return Err(error.help(
                        "close it first: with the MPI-IO driver, H5Fclose closes no object",
                    ));
                }
            }
        }
        let open = self.open_file(key);
        let old = rank.profile().hdf5 < Version(1, 12, 0);
        let flushes = id.kind == HandleKind::File && (kind == HandleKind::File || !old);
        if flushes && open.ids.len() > 1 && open.file.settings.writable {
            // `H5F__close`: an identifier that shares its file with another flushes it. Before 1.12, one
            // from `H5Freopen` did not inherit collective metadata writes.
            let (collective, first) = (open.file.settings.collective_write, open.ids[0] == handle);
            open.file.settings.collective_write &= first || !old;
            let flushed = open.file.flush_call(rank, "H5Fclose", at.top).await;
            open.file.settings.collective_write = collective && !(first && old);
            flushed?;
        } else if open.file.buffers.holds(at.object) && self.is_last_of_object(handle, at) {
            Box::pin(self.open_file(key).file.close_dataset(rank, at.object)).await?;
        }
        // `H5Freopen` has given the file a later identifier. Closing that one first is the usual way.
        let other = self.files[&key].ids.last().filter(|&&other| other != handle);
        if let Some(other) = other.filter(|_| id.kind == HandleKind::File) {
            self.linger(rank, key, self.identifiers[other].references[0].1);
        }
        self.identifiers.remove_mut(&handle);
        let open = self.open_file(key);
        if id.kind == HandleKind::File {
            open.ids.retain(|id| *id != handle)
        } else {
            open.objects -= 1
        }
        if open.ids.is_empty() && open.objects == 0 {
            Box::pin(self.close(rank, key)).await
        } else {
            Ok(())
        }
    }

    /// Whether `handle` is the only identifier of the object `at`. Its attributes do not count.
    fn is_last_of_object(&self, handle: Handle, at: &Location) -> bool {
        let names = |id: &Identifier| matches!(&id.target, Target::Location(it) if (it.file, it.object, &it.attribute) == (at.file, at.object, &None));
        self.identifiers.iter().filter(|(_, id)| names(id)).map(|(&it, _)| it).eq([handle])
    }

    fn drop_objects(&mut self, key: FileKey) {
        let objects = self
            .identifiers
            .iter()
            .filter(|(_, id)| id.is_object_of(key))
            .map(|(&handle, _)| handle)
            .collect_vec();
        objects.iter().for_each(|handle| _ = self.identifiers.remove_mut(handle));
        self.open_file(key).objects = 0;
    }

    fn free_list(&mut self, rank: &Rank, handle: Handle) {
        if let Some(comm) = self.list(handle) {
            rank.leave(&comm);
            rank.comm_free(&comm);
        }
        self.identifiers.remove_mut(&handle);
    }

    /// `H5F_try_close`.
    async fn close(&mut self, rank: &Rank, key: FileKey) -> IoResult<()> {
        let OpenFile { mut file, lingering, .. } = self.files[&key].clone();
        self.files.remove_mut(&key);
        if lingering.is_some() {
            rank.suspect(key.0, None);
        }
        // `MPI_File_close` synchronises.
        let _ = file.announce(rank, Act { name: "H5Fclose", object: ObjectId::Root, arguments: 0 });
        file.close(rank).await
    }

    /// MPI has been finalized. Whatever still has a communicator calls MPI once it is closed, at
    /// exit at the latest, and that ends the job.
    pub async fn outlive_mpi(&self, rank: &Rank) {
        let has_comm = |id: &&Identifier| match &id.target {
            Target::List(_) => true,
            Target::Location(at) => self.files[&at.file].file.driver.comm().is_some(),
        };
        let Some(id) = self.identifiers.values().find(has_comm) else { return };
        self.files.values().for_each(|open| open.report_leak(rank, " past MPI_Finalize"));
        let _frame = rank.enter("H5_term_library");
        let error = rank
            .error("HDF5 calls MPI after MPI_Finalize, to close an identifier")
            .cause(id.references[0].1, "this identifier is still open")
            .help("close every file and access list before MPI_Finalize, or call H5close there");
        rank.abort(error).await
    }

    /// `H5_term_library`: closes the files that are still open, oldest first, then the lists.
    pub async fn shut_down(&mut self, rank: &Rank) {
        let _frame = (!self.files.is_empty()).then(|| rank.enter("H5_term_library"));
        for (&key, open) in &self.files.clone() {
            if open.file.settings.writable && open.file.driver.comm().is_some() {
                open.report_leak(rank, " until HDF5 is shut down");
            }
            if let Err(error) = Box::pin(self.close(rank, key)).await {
                rank.fail(error, false);
            }
        }
        self.identifiers.clone().keys().for_each(|&handle| self.free_list(rank, handle));
        *self = Self { shut_down: true, ..Self::default() };
    }
}
