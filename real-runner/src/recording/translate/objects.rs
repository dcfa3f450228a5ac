//! HDF5's groups, datasets, attributes and links.

use rankcheck_model::call::{Call, Datatype, Dims, Fill, Name, UNLIMITED, args};

use super::external::Reach;
use super::hdf5::Identifier;
use super::mpi::datatype;
use super::selection::{dims, select};
use super::{NOT_MODELLED, Outcome, Stop, Translator, communicates};
use crate::recording::Fields;
use crate::recording::format::{Api, Key, Origin};
use crate::recording::log::Logged;

/// Stands for a call's datatype and property lists. The default lists give 0.
pub(super) fn properties(fields: Fields) -> u64 {
    fields.ints(Key::Properties).fold(0, |all: u64, digest| all.rotate_left(17) ^ digest as u64)
}

/// Whether `creation` gives its attribute a temporary `name`. h5py 3.7 draws 32 hexadecimal digits
/// on each rank, writes the attribute, and renames it. Such names differ, but have one length and
/// are gone before the application does anything else with its files.
fn is_temporary(creation: Logged, name: &str) -> bool {
    const SOON: usize = 256;
    let calls = creation.onward().skip(1).filter(|call| call.origin == Origin::User).take(SOON);
    let mut calls = calls.take_while(|call| {
        call.api() == Api::Hdf5
            && !call.name().starts_with("H5F")
            && !call.name().contains("create")
    });
    let renames = |call: Logged| {
        let same = |key| call.entry.get(key) == creation.entry.get(key);
        call.name().starts_with("H5Arename") && call.entry.text(Key::Name) == name && same(Key::Id)
    };
    name.len() == 32 && name.bytes().all(|digit| digit.is_ascii_hexdigit()) && calls.any(renames)
}

fn dataset(fields: Fields) -> args::Dataset {
    const COMPACT: i64 = 0;
    args::Dataset {
        dims: dims(fields, Key::Dims),
        maxdims: dims(fields, Key::MaxDims).into_iter().map(|dim| dim.min(UNLIMITED)).collect(),
        chunk: dims(fields, Key::Chunk),
        datatype: datatype(fields.int(Key::Element), Datatype::Byte),
        filter: fields.flag(Key::Filtered),
        alloc_early: fields.flag(Key::AllocEarly) && fields.get(Key::Layout) != Some(COMPACT),
        compact: fields.get(Key::Layout) == Some(COMPACT),
        fill: [Fill::Default, Fill::Never, Fill::Value][fields.size(Key::Fill).min(2) as usize],
        intermediate: fields.flag(Key::Intermediate),
        digest: properties(fields),
        ..args::Dataset::default()
    }
}

pub(super) fn joined(from: &Name, name: &str) -> Name {
    match name {
        "" | "." => from.clone(),
        _ if name.starts_with('/') => name.into(),
        _ => format!("{}/{name}", from.trim_end_matches('/')).into(),
    }
}

impl Translator<'_, '_> {
    fn part(&self, call: Logged, fields: Fields) -> Outcome<args::Transfer> {
        let mut part = args::Transfer {
            dataset: self.hdf5.handle(fields.int(Key::Id)),
            convert: fields.flag(Key::Convert),
            multi_chunk: call.entry.flag(Key::MultiChunk),
            individual_io: call.entry.flag(Key::Individual),
            digest: fields.get(Key::Digest).map(|digest| digest as u64),
            ..args::Transfer::default()
        };
        let dimensions = self.hdf5.get(fields.int(Key::Id)).and_then(|dataset| dataset.dimensions);
        let fits =
            |count: &Dims| count.is_empty() || dimensions.is_none_or(|all| all == count.len());
        match select(fields, &mut part) {
            Some(())
                if !call.succeeded()
                    || fits(part.slabs.first().map_or(&part.count, |slab| &slab.count)) =>
            {
                Ok(part)
            }
            // HDF5 takes any space of the right size for a dataset that is not chunked.
            Some(()) if part.start.is_empty() && part.slabs.is_empty() || dimensions == Some(0) => {
                let [start, count, stride, block] = Default::default();
                Ok(args::Transfer { start, count, stride, block, slabs: Vec::new(), ..part })
            }
            Some(()) => Err(Stop(
                "selects in a space of another shape than the dataset's, which is not modelled",
            )),
            None if call.succeeded() => Err(Stop("has a selection that is too large to record")),
            None => Ok(args::Transfer { none: true, ..part }),
        }
    }

    pub(super) fn reads_collectively(&self, at: &Identifier) -> bool {
        self.draft.opening(at.file.0).is_some_and(|(_, file)| file.coll_metadata_read)
    }

    /// The name of the object that `call` opens by an index, an address or a reference.
    fn found_name(&self, call: Logged, at: &Identifier) -> Option<Name> {
        let (name, address) = (call.results().text(Key::Name), call.entry.get(Key::Value));
        if !name.is_empty() {
            return Some(name.into());
        }
        // In a file from before the job, any name will do.
        let made_up =
            || (!at.file.1).then(|| format!("/object at {}", address.unwrap_or(0)).into());
        let (file, address) = (&self.draft.opening(at.file.0)?.1.path, address?);
        let known = self.hdf5.references.get(&(file.clone(), address));
        known.filter(|_| !self.draft.shared.files.is_made_alone(file)).cloned().or_else(made_up)
    }

    fn link(&self, call: Logged, at: &Identifier) -> args::Link {
        let fields = call.entry;
        let name = fields.texts(Key::Name).next().unwrap_or(".".into());
        // An external link stands as a soft link to its file's name and its object's.
        let name = match fields.texts(Key::Object).next() {
            Some(file) => format!("{file}:{name}").into(),
            None => name.into(),
        };
        // `H5L_SAME_LOC` is 0.
        let to_loc = fields
            .get(Key::ToId)
            .filter(|&id| id != 0)
            .map_or(at.handle, |id| self.hdf5.handle(id));
        let (to, intermediate) = (fields.text(Key::To).into(), fields.flag(Key::Intermediate));
        args::Link { loc: at.handle, name, to_loc, to, intermediate }
    }

    pub(super) fn on_object(
        &mut self,
        call: Logged,
        row: Option<Call>,
        mut at: Identifier,
    ) -> Outcome {
        const SOFT: i64 = 1;
        const VIRTUAL: i64 = 3;
        let (fields, results, within) = (call.entry, call.results(), at.within.clone());
        let reach = |path: &str| within.as_ref().map_or(path.into(), |within| joined(within, path));
        let on_attribute = call.family().starts_with("H5A");
        let name = fields.text(Key::Name);
        let mut name: Name = if on_attribute { name.into() } else { reach(&name) };
        if [fields, results].iter().any(|fields| fields.int(Key::Layout) == VIRTUAL) {
            self.draft.note(call, "is on a virtual dataset, whose source files were not checked");
        }
        let mut row = match (call.family(), row) {
            (_, Some(row)) => row,
            ("H5Glink", _) if fields.int(Key::Flags) == SOFT => {
                Call::H5Lcreate_soft(args::Link::default())
            }
            ("H5Glink", _) => Call::H5Lcreate_hard(args::Link::default()),
            ("lookup", _) => {
                let file = self.draft.opening(at.file.0).map(|(_, access)| access.path.clone());
                let reference = file.zip(results.get(Key::Value));
                self.hdf5.references.extend(reference.map(|key| (key, joined(&at.path, &name))));
                if !communicates(call) {
                    return Ok(());
                }
                Call::H5Oget_info(args::Named::default())
            }
            _ => return Err(NOT_MODELLED),
        };
        if matches!(row, Call::H5Oopen(_) | Call::H5Aopen(_)) && !fields.has(Key::Name) {
            match self.found_name(call, &at) {
                Some(found) => name = found,
                None if (communicates(call) || self.reads_collectively(&at))
                    && call.succeeded() =>
                {
                    return Err(Stop("opens an object whose name is not known"));
                }
                None => return Ok(()),
            }
        }
        if call.name().contains("delete_by_idx") {
            fields.has(Key::Name).then_some(()).ok_or(Stop(
                "picks by index under collective metadata reads, which is not modelled",
            ))?;
            if !on_attribute {
                name = joined(&reach(&fields.text(Key::Object)), &fields.text(Key::Name));
            }
        }
        let mut linked_file = None;
        if call.name() == "H5Lcreate_external" {
            self.add_external_link(call, &at);
        } else if !on_attribute && !fields.has(Key::To) && fields.has(Key::Name) {
            match self.reach(call, &at, &joined(&at.path, &name))? {
                Reach::Here => {}
                Reach::There(file, inside) => {
                    (linked_file, at, name) = (Some(file.handle), file, inside)
                }
                Reach::Unchecked => {
                    self.draft
                        .note(call, "follows an external link; the other file was not checked");
                    if row.spec().makes().is_some() {
                        self.hdf5.add(call, None);
                    }
                    return Ok(());
                }
            }
        }
        let (loc, path) = (at.handle, joined(&at.path, &name));
        if let Call::H5Ldelete(_) = row {
            self.delete_external_link(&at, &path);
        }
        let named = || args::Named {
            loc,
            name: name.clone(),
            coll_metadata_read: fields.flag(Key::CollectiveReads),
            intermediate: fields.flag(Key::Intermediate),
            digest: properties(fields),
            shape: results.has(Key::Layout).then(|| Box::new(dataset(results))),
        };
        let collective = fields.flag(Key::Collective);
        if matches!(row, Call::H5Acreate(_)) && is_temporary(call, &name) {
            self.draft.note(call, "gives a temporary name, which was not compared between ranks");
            self.hdf5.temporary = Some((at.path.clone(), name.clone()));
        }
        let temporary =
            self.hdf5.temporary.as_ref().is_some_and(|own| (&own.0, &own.1) == (&at.path, &name));
        self.hdf5.temporary.take_if(|_| temporary && matches!(row, Call::H5Arename(_)));
        match &mut row {
            Call::Transfer(_, a) => *a = args::Transfer { collective, ..self.part(call, fields)? },
            Call::Transfers(_, a) => {
                let parts = fields.parts(Key::Id).into_iter().map(|part| self.part(call, part));
                *a = args::Transfers { parts: parts.collect::<Outcome<_>>()?, collective };
            }
            Call::H5Dcreate(a) => *a = args::Dataset { loc, name: name.clone(), ..dataset(fields) },
            Call::H5Dset_extent(a) => {
                *a = args::Extent { dataset: loc, dims: dims(fields, Key::Dims) }
            }
            Call::H5Awrite(a) => {
                *a = args::AttributeValue { attribute: loc, value: fields.int(Key::Digest) as u64 }
            }
            Call::H5Acreate(a)
            | Call::H5Aopen(a)
            | Call::H5Aexists(a)
            | Call::H5Arename(a)
            | Call::H5Adelete(a) => {
                *a = args::Attribute {
                    loc,
                    name: if temporary { "(temporary)".into() } else { name.clone() },
                    to: fields.text(Key::To).into(),
                    object: reach(&fields.text(Key::Object)),
                    dims: dims(fields, Key::Dims),
                    datatype: datatype(fields.int(Key::Element), Datatype::default()),
                    digest: properties(fields),
                };
            }
            Call::H5Lcreate_hard(a)
            | Call::H5Lcreate_soft(a)
            | Call::H5Lmove(a)
            | Call::H5Ocopy(a) => *a = self.link(call, &at),
            Call::H5Oset_comment(a) => {
                let text = fields.text(Key::To);
                *a = args::Named {
                    digest: std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, &*text),
                    ..named()
                };
            }
            Call::H5Gcreate(a)
            | Call::H5Gopen(a)
            | Call::H5Dopen(a)
            | Call::H5Oopen(a)
            | Call::H5Topen(a)
            | Call::H5Tcommit(a)
            | Call::H5Ldelete(a)
            | Call::H5Lexists(a)
            | Call::H5Oget_info(a) => *a = named(),
            _ => return Err(NOT_MODELLED),
        }
        let makes = row.spec().makes().is_some();
        let handle = self.draft.push(call, row)?;
        if let Some(id) = linked_file {
            self.draft.push(call, Call::H5Fclose(args::Id { id }))?;
        }
        if makes {
            let mut made = at;
            (made.handle, made.path, made.within) = (handle, path, None);
            let shaped = [fields, results].into_iter().find(|fields| fields.has(Key::Dims));
            made.dimensions = shaped.map(|fields| fields.list(Key::Dims).count());
            self.hdf5.add(call, Some(made));
        }
        Ok(())
    }
}
