//! The files that a job finds in place, as calls that make them. An existing HDF5 file gets
//! whatever the program opens in it.

use std::collections::{BTreeMap, BTreeSet};

use rankcheck_model::Program;
use rankcheck_model::call::{Call, Dims, Direction, Handle, Name, Pointer, UNLIMITED, args};
use rankcheck_model::program::{ExistingFile, Step};
use rustc_hash::FxHashMap;

use crate::objects::{Object, Objects};
use crate::selection::reach;

/// What the start of an existing file holds, if it is no HDF5 file. The rest is a hole.
pub const EXISTING_BYTE: u8 = 0xee;
/// How long that start is.
pub const EXISTING_BYTES: u64 = 16 << 20;

/// What the program takes an object to be.
enum Sort {
    Group,
    Datatype,
    Attribute,
    Dataset(args::Dataset),
}

/// The files that the program opens before it branches.
pub fn paths(program: &Program) -> BTreeSet<Name> {
    let steps = program.texts().flat_map(|text| &text.steps);
    steps.filter_map(|step| Some(Objects::default().follow(step)?.file)).collect()
}

/// Widens a dataset that nobody described, so that it holds what `call` does to it.
fn widen(shape: &mut args::Dataset, call: &Call) {
    let wanted = match call {
        Call::Transfer(_, a) => reach(a),
        Call::H5Dset_extent(a) => {
            shape.chunk = Dims::from_elem(4, a.dims.len());
            shape.maxdims = Dims::from_elem(UNLIMITED, a.dims.len());
            Dims::from_elem(1, a.dims.len())
        }
        _ => return,
    };
    shape.dims.resize(shape.dims.len().max(wanted.len()), 1);
    shape.dims.iter_mut().zip(wanted).for_each(|(dim, wanted)| *dim = wanted.max(*dim));
}

/// The shapes of all datasets, and the calls that make the existing files.
pub fn survey(program: &Program) -> (FxHashMap<Object, args::Dataset>, Vec<Step>) {
    let (mut shapes, mut created, mut needed) =
        (FxHashMap::default(), BTreeSet::new(), BTreeMap::new());
    for text in program.texts() {
        let mut objects = Objects::default();
        for step in &text.steps {
            let used = match &*step.call {
                Call::Transfer(_, args::Transfer { dataset, .. })
                | Call::H5Dset_extent(args::Extent { dataset, .. }) => objects.get(*dataset),
                Call::H5Lcreate_hard(a)
                | Call::H5Lcreate_soft(a)
                | Call::H5Lmove(a)
                | Call::H5Ocopy(a) => {
                    let to = objects.get(a.to_loc).map(|start| start.join(&a.to));
                    let shape =
                        objects.get(a.loc).and_then(|start| shapes.get(&start.join(&a.name)));
                    shapes.extend(to.clone().zip(shape.cloned()));
                    created.extend(to);
                    None
                }
                _ => None,
            };
            if let Some((Sort::Dataset(shape), false)) =
                used.and_then(|object| needed.get_mut(object))
            {
                widen(shape, &step.call);
            }
            let Some(object) = objects.follow(step) else { continue };
            let (sort, sure) = match &*step.call {
                Call::H5Dcreate(_)
                | Call::H5Gcreate(_)
                | Call::H5Acreate(_)
                | Call::H5Tcommit(_) => {
                    if let Call::H5Dcreate(shape) = &*step.call {
                        shapes.insert(object.clone(), shape.clone());
                    }
                    // What is deleted and made anew must have been there.
                    if !needed.contains_key(&object) {
                        created.insert(object);
                    }
                    continue;
                }
                Call::H5Dopen(args::Named { shape: Some(shape), .. })
                | Call::H5Oopen(args::Named { shape: Some(shape), .. }) => {
                    (Sort::Dataset(args::Dataset::clone(shape)), true)
                }
                Call::H5Dopen(_) => (Sort::Dataset(args::Dataset::default()), false),
                Call::H5Topen(_) => (Sort::Datatype, true),
                _ if object.attribute.is_some() => (Sort::Attribute, true),
                _ => (Sort::Group, false),
            };
            if matches!(needed.get(&object), None | Some((Sort::Group, _))) {
                needed.insert(object, (sort, sure));
            }
        }
    }
    needed.retain(|object, _| {
        !created.contains(object) && (object.attribute.is_some() || !object.path.is_empty())
    });
    let mut setup = Setup::default();
    for file in &program.files {
        let inside = needed.iter().filter(|(object, _)| object.file == file.path);
        setup.file(file, inside.map(|(object, (sort, _))| (object, sort)));
    }
    for (object, (sort, _)) in needed {
        if let Sort::Dataset(shape) = sort {
            shapes.entry(object).or_insert(shape);
        }
    }
    (shapes, setup.steps)
}

#[derive(Default)]
struct Setup {
    steps: Vec<Step>,
}

impl Setup {
    const FILE: Handle = Handle::FIRST;

    fn call(&mut self, call: Call) {
        self.steps.push(Step::new(call, Self::FILE));
    }

    /// Creates something and closes it.
    fn make(&mut self, call: Call) {
        let out = Handle(Self::FILE.0 + 1 + self.steps.len() as u32);
        let close = call.spec().makes().map(|kind| Call::closing(kind, out));
        self.steps.push(Step::new(call, out));
        close.into_iter().for_each(|close| self.call(close));
    }

    /// `inside` is in order, so a group comes before its members.
    fn file<'a>(
        &mut self,
        existing: &ExistingFile,
        inside: impl Iterator<Item = (&'a Object, &'a Sort)>,
    ) {
        let (path, file, loc) = (existing.path.clone(), Self::FILE, Self::FILE);
        if !existing.hdf5 {
            self.call(Call::open(args::Open {
                path,
                create: true,
                truncate: true,
                ..Default::default()
            }));
            let bytes = existing.size.min(EXISTING_BYTES);
            let write =
                args::Access { file, bytes, value: Some(EXISTING_BYTE), ..Default::default() };
            self.call(Call::PosixAccess((Direction::Write, Pointer::Individual), write));
            if existing.size > bytes {
                self.call(Call::ftruncate(args::Size { file, size: existing.size as i64 }));
            }
            return self.call(Call::close(args::File { file }));
        }
        self.call(Call::H5Fcreate(args::FileAccess { path, serial: true, ..Default::default() }));
        let mut made = BTreeSet::from([""]);
        for (object, sort) in inside {
            let (name, intermediate) = (object.absolute(), object.path.contains('/'));
            let named = args::Named { loc, name: name.clone(), intermediate, ..Default::default() };
            if made.insert(&object.path) {
                self.make(match sort {
                    Sort::Group | Sort::Attribute => Call::H5Gcreate(named),
                    Sort::Datatype => Call::H5Tcommit(named),
                    Sort::Dataset(shape) => Call::H5Dcreate(args::Dataset {
                        loc,
                        name: name.clone(),
                        intermediate,
                        ..shape.clone()
                    }),
                });
            }
            if let Some(attribute) = object.attribute.clone() {
                self.make(Call::H5Acreate(args::Attribute {
                    loc,
                    name: attribute,
                    object: name,
                    ..Default::default()
                }));
            }
        }
        self.call(Call::H5Fclose(args::Id { id: file }));
    }
}
