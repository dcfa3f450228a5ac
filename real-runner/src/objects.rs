//! Which file or HDF5 object each of a rank's handles stands for.

use itertools::Itertools;
use rankcheck_model::call::{Call, Handle, Name};
use rankcheck_model::profile::Driver;
use rankcheck_model::program::Step;
use rustc_hash::FxHashMap;

/// A file, or something in an HDF5 file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object {
    /// The file's path in the program, without a driver's prefix.
    pub file: Name,
    /// The path from the root group, which itself has the empty one.
    pub path: String,
    /// The name of an attribute of that object.
    pub attribute: Option<Name>,
}

impl Object {
    /// A file, or its root group.
    pub fn root(file: &str) -> Self {
        Self { file: Driver::of_prefix(file).1.into(), path: String::new(), attribute: None }
    }

    /// The object that `name` leads to from this one.
    pub fn join(&self, name: &str) -> Self {
        let start = if name.starts_with('/') { "" } else { &self.path };
        let parts = start.split('/').chain(name.split('/'));
        let path = parts.filter(|part| !["", "."].contains(part)).join("/");
        Self { file: self.file.clone(), path, attribute: None }
    }

    /// This, and then each object that it lies in.
    pub fn ancestry(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), |inner| match inner.attribute {
            Some(_) => Some(inner.join("")),
            None if inner.path.is_empty() => None,
            None => Some(inner.join("/").join(inner.path.rsplit_once('/').map_or("", |it| it.0))),
        })
    }

    /// The path as HDF5 takes it.
    pub fn absolute(&self) -> Name {
        format!("/{}", self.path).into()
    }
}

/// Such as "`/mesh/x` in `out.h5`".
impl std::fmt::Display for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if let Some(name) = &self.attribute {
            write!(f, "the attribute `{name}` of ")?;
        }
        if !self.path.is_empty() {
            write!(f, "`{}` in ", self.absolute())?;
        }
        write!(f, "`{}`", self.file)
    }
}

/// A rank's handles. They stay known after they are closed.
#[derive(Default)]
pub struct Objects(FxHashMap<Handle, Object>);

impl Objects {
    /// What `handle` stands for.
    pub fn get(&self, handle: Handle) -> Option<&Object> {
        self.0.get(&handle)
    }

    /// Notes the handle that `step` makes, and returns what the step names.
    pub fn follow(&mut self, step: &Step) -> Option<Object> {
        use Call::*;
        let object = match &*step.call {
            MPI_File_open(a) => Object::root(&a.path),
            open(a) => Object::root(&a.path),
            H5Fcreate(a) | H5Fopen(a) => Object::root(&a.path),
            H5Freopen(a) | H5Iget_file_id(a) => self.get(a.id)?.join("/"),
            H5Dcreate(a) if a.name.is_empty() => return None,
            H5Dcreate(a) => self.get(a.loc)?.join(&a.name),
            H5Gcreate(a) | H5Gopen(a) | H5Dopen(a) | H5Oopen(a) | H5Tcommit(a) | H5Topen(a)
            | H5Oget_info(a) | H5Oset_comment(a) | H5Ldelete(a) => self.get(a.loc)?.join(&a.name),
            H5Lcreate_hard(a) | H5Lmove(a) | H5Ocopy(a) => self.get(a.loc)?.join(&a.name),
            H5Acreate(a) | H5Aopen(a) | H5Arename(a) | H5Adelete(a) => {
                Object { attribute: Some(a.name.clone()), ..self.get(a.loc)?.join(&a.object) }
            }
            _ => return None,
        };
        if step.call.spec().makes().is_some() {
            self.0.insert(step.out, object.clone());
        }
        Some(object)
    }
}
