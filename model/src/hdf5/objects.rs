//! The calls on groups, datasets, attributes and links.

use std::sync::Arc;

use itertools::Itertools;

use super::catalog::{Link, ObjectId, components, key};
use super::file::{Act, File};
use super::identifiers::{Library, Location, Target};
use super::metadata::Metadata;
use super::old;
use super::storage::{Allocation, Storage, product};
use super::{fill, foreign};
use crate::call::{Call, Dims, Handle, HandleKind, Handles, Name, args};
use crate::engine::{IoResult, Rank, digest};
use crate::mpi::Comm;
use crate::mpiio::{MAX_PIECES, too_many_pieces};
use crate::profile::{Defect, Version};
use crate::program::{OnError, Step};

/// The name of the collective call that an open is if it allocates a dataset's storage.
pub const ALLOCATING_OPEN: &str = "an open that allocates";

/// What a call gives back.
enum Returned {
    Nothing,
    Flag(bool),
    Object(ObjectId),
    Attribute(ObjectId, Name),
}

/// Whether what the call names is taken to exist, in a file from before the job.
fn assumes(step: &Step) -> bool {
    step.on_error != OnError::Expected
}

/// Whether the call on an object leaves it as it is.
fn is_query(call: &Call) -> bool {
    use Call::*;
    matches!(
        call,
        H5Gopen(_)
            | H5Dopen(_)
            | H5Oopen(_)
            | H5Topen(_)
            | H5Oget_info(_)
            | H5Lexists(_)
            | H5Aopen(_)
            | H5Aexists(_)
            | H5Aread(_)
    )
}

impl File {
    pub async fn storage(&self, rank: &Rank, at: &Location) -> IoResult<Arc<Storage>> {
        match self
            .metadata
            .catalog
            .objects
            .get(&at.object)
            .and_then(|object| object.storage.clone())
        {
            Some(storage) => Ok(storage),
            None => foreign::storage(
                rank,
                self.driver.ids().0,
                at.object,
                at.shape.as_deref(),
                self.settings.writable,
            )
            .await
            .map(Arc::new),
        }
    }

    async fn initialise(
        &mut self,
        rank: &Rank,
        storage: &Storage,
        new: Allocation,
    ) -> IoResult<()> {
        match self.driver.mpio() {
            Some(driver) => Box::pin(fill::initialise(rank, driver, storage, new)).await?,
            None => return Ok(()),
        }
        // The header and the link are finished after the storage.
        self.note_open_choices(rank, rank.profile().hdf5 >= Version(1, 10, 2));
        Ok(())
    }

    /// The storage of `object`, if it is a dataset that has had no write since the serial driver made it.
    fn deferred_storage(&self, object: ObjectId) -> Option<Arc<Storage>> {
        self.metadata
            .catalog
            .objects
            .get(&object)?
            .storage
            .clone()
            .filter(|storage| storage.deferred)
    }

    /// `H5D__open_oid`: a parallel write needs all of the storage, so an open for writing
    /// allocates and fills what is missing. That makes it a modifying call.
    async fn allocate_at_open(&mut self, rank: &Rank, object: ObjectId) -> IoResult<()> {
        let is_due = |storage: &Arc<Storage>| {
            self.settings.writable
                && self.driver.comm().is_some()
                && product(&storage.dims) > 0
                && !storage.is_incremental(rank)
        };
        let Some(old) = self.deferred_storage(object).filter(is_due) else { return Ok(()) };
        let (_frame, mut storage) = (rank.enter("H5D__alloc_storage"), old.without_space());
        storage.deferred = false;
        let act = Act { name: ALLOCATING_OPEN, object, arguments: 0 };
        let allocate = |metadata: &mut Metadata| metadata.set_storage(object, storage);
        let new = Box::pin(self.modify(rank, act, (), allocate)).await?;
        self.initialise(rank, &old, new).await
    }

    /// A write of the serial driver's. The first allocates the storage of `object`, and any may stay
    /// in the library's buffers until the next flush.
    pub async fn note_serial_write(&mut self, rank: &Rank, object: ObjectId) {
        let _ = match self.deferred_storage(object) {
            Some(old) => self.change(rank, ("allocate", object), |metadata| {
                let mut storage = Storage::clone(&old);
                storage.deferred = false;
                metadata.set_storage(object, storage).map(drop)
            }),
            None if self.unflushed.is_none() => self.change(rank, "buffer", |_| Ok(())),
            None => return,
        };
        self.after_change(rank).await;
    }

    /// `H5D__set_extent`.
    async fn set_extent(
        &mut self,
        rank: &Rank,
        act: Act,
        at: &Location,
        dims: &Dims,
    ) -> IoResult<()> {
        let (old, serial) = (self.storage(rank, at).await?, self.driver.comm().is_none());
        if old.chunked && old.dims == *dims {
            self.require_write_intent(rank)?;
            let _ = self.announce(rank, act);
            return Ok(());
        }
        let shrinks = dims.iter().zip(&old.dims).any(|(now, before)| now < before);
        let cold = self.metadata.cache.cold || self.may_sync();
        let extend = |metadata: &mut Metadata| {
            let mut storage = Storage::clone(&old);
            storage.set_extent(dims)?;
            metadata.space.freed |= shrinks;
            storage.deferred &= serial;
            metadata.set_storage(at.object, storage)
        };
        let new = self.modify(rank, act, (&old.dims, old.first_address(), serial), extend).await?;
        self.initialise(rank, &old, new).await?;
        if cold && shrinks && rank.has(Defect::Hdf5PruneLookup) {
            Box::pin(old::remove_first_chunk(rank, self, at.object, &old, dims)).await?;
        }
        self.buffers.last_lookup.remove_mut(&at.object);
        let Some(ranks) = self.driver.comm().map(Comm::size).filter(|_| shrinks) else {
            return Ok(());
        };
        let storage = self.storage(rank, at).await?;
        self.buffers.prune(at.object, &storage);
        let cut = old.cut_by(dims).map(|chunk| old.address(&chunk)).unique();
        let cut = cut.take(MAX_PIECES + 1).collect_vec();
        match cut.len() {
            0 => Ok(()),
            _ if old.filter && ranks > 1 => rank.give_up("H5Dset_extent cuts a compressed chunk in parallel, which is not modelled and can corrupt the file").await,
            count if count > MAX_PIECES => too_many_pieces(rank).await,
            _ if rank.has(Defect::Hdf5CutChunkWriteBack) => self.cut_chunks(rank, at, &old, cut).await,
            _ => Ok(()),
        }
    }

    fn find(&self, rank: &Rank, from: ObjectId, path: &str, assume: bool) -> IoResult<ObjectId> {
        self.metadata.catalog.find(from, path, assume).map_err(|why| rank.error(why))
    }

    /// The calls that only read: they name an object by what it is, not by the path to it.
    async fn look_up(
        &mut self,
        rank: &Rank,
        step: &Step,
        at: &Location,
        a: &args::Named,
    ) -> IoResult<Returned> {
        let found = self.find(rank, at.object, &a.name, assumes(step));
        let act = match found {
            Ok(object) => Act { name: step.call.name(), object, arguments: 0 },
            Err(_) => Act::of(&step.call, at.object),
        };
        self.query(rank, act, a.coll_metadata_read).await;
        if let (Ok(object), Call::H5Dopen(_) | Call::H5Oopen(_)) = (&found, &*step.call) {
            self.allocate_at_open(rank, *object).await?;
        }
        let catalog = &self.metadata.catalog;
        match step.call.spec().makes() {
            _ if matches!(*step.call, Call::H5Lexists(_)) => Ok(Returned::Flag(
                components(&a.name).next().is_none()
                    || catalog.find_link(at.object, &a.name, true).is_ok(),
            )),
            None => found.map(|_| Returned::Nothing),
            Some(wanted) => match catalog.kind(found.clone()?) {
                kind if kind == wanted || [kind, wanted].contains(&HandleKind::Object) => {
                    found.map(Returned::Object)
                }
                kind => Err(rank.error(format!("`{}` is a {kind:?}, not a {wanted:?}", a.name))),
            },
        }
    }

    async fn attribute_call(
        &mut self,
        rank: &Rank,
        step: &Step,
        at: &Location,
        a: &args::Attribute,
    ) -> IoResult<Returned> {
        let (object, assume) = (self.find(rank, at.object, &a.object, true)?, assumes(step));
        let (act, attribute) =
            (Act::of(&step.call, object), Returned::Attribute(object, a.name.clone()));
        match &*step.call {
            Call::H5Acreate(_) => self
                .modify(rank, act, (), |metadata| {
                    metadata.create_attribute(object, &a.name, product(&a.dims) * a.datatype.size())
                })
                .await
                .map(|()| attribute),
            Call::H5Adelete(_) => self
                .modify(rank, act, assume, |metadata| {
                    metadata.delete_attribute(object, &a.name, assume)
                })
                .await
                .map(|()| Returned::Nothing),
            Call::H5Arename(_) if a.name == a.to => Ok(Returned::Nothing),
            Call::H5Arename(_) => {
                let rename = |metadata: &mut Metadata| {
                    metadata
                        .delete_attribute(object, &a.name, assume)
                        .and_then(|()| metadata.create_attribute(object, &a.to, 0))
                };
                self.modify(rank, act, assume, rename).await.map(|()| Returned::Nothing)
            }
            call => {
                self.query(rank, act, false).await;
                match (call, self.metadata.catalog.has_attribute(key(object, &a.name), assume)) {
                    (Call::H5Aexists(_), exists) => Ok(Returned::Flag(exists)),
                    (_, true) => Ok(attribute),
                    (_, false) => Err(rank.error(format!("can't locate attribute `{}`", a.name))),
                }
            }
        }
    }

    async fn object_call(&mut self, rank: &Rank, step: &Step, at: &Location) -> IoResult<Returned> {
        let (call, from, assume) = (&*step.call, at.object, assumes(step));
        let act = Act::of(call, from);
        let on_attribute = Act { arguments: digest((act.arguments, &at.attribute)), ..act };
        match call {
            Call::H5Gcreate(a) | Call::H5Tcommit(a) => {
                let kind = call.spec().makes().expect("it makes an object");
                return self
                    .modify(rank, act, (), |metadata| {
                        metadata.create_named(from, &a.name, a.intermediate, kind)
                    })
                    .await
                    .map(Returned::Object);
            }
            Call::H5Dcreate(a) => {
                let deferred = self.driver.comm().is_none() && !a.alloc_early && !a.compact;
                let storage = Storage::new(a).and_then(|mut storage| {
                    storage.deferred = deferred;
                    let too_large = storage.chunked
                        && storage.chunk_bytes() >> 32 > 0
                        && rank.profile().hdf5 < Version(2, 0, 0);
                    if too_large { Err("chunk size must be < 4GB".into()) } else { Ok(storage) }
                });
                let create = |metadata: &mut Metadata| {
                    let (storage, id) = (
                        storage.clone()?,
                        metadata.create_named(
                            from,
                            &a.name,
                            a.intermediate,
                            HandleKind::Dataset,
                        )?,
                    );
                    Ok((id, metadata.set_storage(id, storage)?))
                };
                let (id, new) = self.modify(rank, act, deferred, create).await?;
                let storage = storage.expect("it has been created");
                if storage.compact {
                    self.buffers.write_compact(id, at.top, &storage);
                }
                self.initialise(rank, &storage, new).await?;
                return Ok(Returned::Object(id));
            }
            Call::H5Dset_extent(a) => Box::pin(self.set_extent(rank, act, at, &a.dims)).await?,
            Call::H5Gopen(a)
            | Call::H5Dopen(a)
            | Call::H5Oopen(a)
            | Call::H5Topen(a)
            | Call::H5Oget_info(a)
            | Call::H5Lexists(a) => {
                return self.look_up(rank, step, at, a).await;
            }
            Call::H5Acreate(a)
            | Call::H5Aopen(a)
            | Call::H5Aexists(a)
            | Call::H5Arename(a)
            | Call::H5Adelete(a) => {
                return self.attribute_call(rank, step, at, a).await;
            }
            Call::H5Awrite(_) => {
                self.modify(rank, on_attribute, (), |metadata| metadata.touch(from, false)).await?
            }
            Call::H5Aread(_) => self.query(rank, on_attribute, false).await,
            Call::H5Oset_comment(a) => {
                self.modify(rank, act, (), |metadata| {
                    metadata.touch(metadata.catalog.find(from, &a.name, true)?, false)
                })
                .await?
            }
            Call::H5Ldelete(a) => {
                let delete = |metadata: &mut Metadata| {
                    metadata.set_link(
                        metadata.catalog.find_link(from, &a.name, assume)?.0,
                        Link::Deleted,
                    );
                    Ok(())
                };
                self.modify(rank, act, assume, delete).await?;
            }
            _ => unreachable!("not a call on an object"),
        }
        Ok(Returned::Nothing)
    }
}

impl Library {
    /// Returns the call's flag, if it has one.
    pub(super) async fn object_call(&mut self, rank: &Rank, step: &Step) -> IoResult<bool> {
        let call = &*step.call;
        if let Call::H5Lcreate_hard(a)
        | Call::H5Lcreate_soft(a)
        | Call::H5Lmove(a)
        | Call::H5Ocopy(a) = call
        {
            return self.link(rank, step, a).await.map(|()| false);
        }
        let kind = match call {
            Call::H5Dset_extent(_) => HandleKind::Dataset,
            Call::H5Awrite(_) | Call::H5Aread(_) => HandleKind::Attribute,
            _ => HandleKind::Object,
        };
        let mut first = None::<Handle>;
        call.each_handle(&mut |handle| _ = first.get_or_insert(handle));
        let (file, at) = self.locate(rank, first.unwrap_or_default(), kind)?;
        let entries = file.entries_of(rank, call, at.object);
        let returned = file.object_call(rank, step, &at).await;
        if is_query(call) {
            file.load_alone(&entries);
        } else if returned.is_ok() {
            Box::pin(file.load_together(rank, &entries)).await?;
        }
        let (object, attribute) = match returned? {
            Returned::Nothing => return Ok(false),
            Returned::Flag(flag) => return Ok(flag),
            Returned::Object(object) => (object, None),
            Returned::Attribute(object, name) => (object, Some(name)),
        };
        let kind = match call.spec().makes() {
            Some(HandleKind::Object) | None => file.metadata.catalog.kind(object),
            Some(kind) => kind,
        };
        let shape = if let Call::H5Dopen(a) | Call::H5Oopen(a) = call {
            a.shape.as_deref().cloned().map(Arc::new)
        } else {
            None
        };
        // A program that knows that the call fails will not close what it gives.
        if assumes(step) {
            self.register(
                rank,
                step.out,
                kind,
                Target::Location(Location { file: at.file, top: at.top, object, attribute, shape }),
            );
        }
        Ok(false)
    }

    async fn link(&mut self, rank: &Rank, step: &Step, a: &args::Link) -> IoResult<()> {
        let (call, assume) = (&*step.call, assumes(step));
        let (source, from) = self
            .locate(rank, a.loc, HandleKind::Object)
            .map(|(file, at)| (file.metadata.clone(), at))?;
        let (file, to) = self.locate(rank, a.to_loc, HandleKind::Object)?;
        if from.file != to.file && matches!(call, Call::H5Lcreate_hard(_) | Call::H5Lmove(_)) {
            return Err(rank.error("source and destination should be in the same file"));
        }
        let act = Act::of(call, to.object);
        let mut entries = if from.file == to.file {
            file.entries_of(rank, call, from.object)
        } else {
            Vec::new()
        };
        entries.extend(file.entries_along(rank, to.object, &a.to, false));
        let edit = |metadata: &mut Metadata| {
            let original = || source.catalog.find(from.object, &a.name, assume);
            let moved = matches!(call, Call::H5Lmove(_))
                .then(|| source.catalog.find_link(from.object, &a.name, assume))
                .transpose()?;
            let vacancy = metadata.vacancy(to.object, &a.to, a.intermediate)?;
            let link = match (call, moved) {
                (_, Some((key, link))) => {
                    metadata.set_link(key, Link::Deleted);
                    link
                }
                (Call::H5Lcreate_soft(_), _) => Link::Soft(a.name.clone()),
                (Call::H5Ocopy(_), _) => Link::Hard(metadata.copy(&source.catalog, original()?)?),
                _ => Link::Hard(original()?),
            };
            metadata.set_link(vacancy, link);
            Ok(())
        };
        file.modify(
            rank,
            Act { arguments: digest((act.arguments, from.object)), ..act },
            (&source, assume),
            edit,
        )
        .await?;
        Box::pin(file.load_together(rank, &entries)).await
    }
}
