//! The call table: each API call described once.
//!
//! Scenario functions, stored programs, agreement between ranks and the reference page all
//! derive from it. What a call *does* belongs to its layer.

#[macro_use]
mod macros;
pub mod args;
mod table;
mod values;

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, Visitor};
use serde::{Deserialize, Serialize};

pub use table::{Call, TABLE};
pub use values::*;

/// A rank's name for a communicator, request, file, descriptor or HDF5 identifier.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Handle(pub u32);

impl Handle {
    /// `MPI_COMM_WORLD`.
    pub const WORLD: Self = Self(0);
    /// `MPI_COMM_SELF`.
    pub const SELF: Self = Self(1);
    /// The lowest handle that a call can make.
    pub const FIRST: Self = Self(2);
}

/// The library that a call belongs to.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumIter,
)]
pub enum Layer {
    /// HDF5.
    #[strum(to_string = "HDF5")]
    Hdf5,
    /// MPI's file calls.
    #[strum(to_string = "MPI-IO")]
    MpiIo,
    /// The rest of MPI.
    #[strum(to_string = "MPI")]
    Mpi,
    /// File and lock calls of the operating system.
    #[strum(to_string = "POSIX")]
    Posix,
}

/// What a handle stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum HandleKind {
    Comm,
    Request,
    MpiFile,
    Descriptor,
    AccessList,
    File,
    Group,
    Dataset,
    Attribute,
    Datatype,
    /// A group, dataset or datatype.
    Object,
}

/// What a call does to the program around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It returns a new handle.
    Makes(HandleKind),
    /// It gives up the handles among its arguments.
    Drops,
    /// It returns a [`Reply`](crate::program::Reply) that the program can branch on.
    Returns(Returns),
}

/// How to read the value of a [`Reply`](crate::program::Reply).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    /// Zero is false.
    Flag,
    /// A size, an offset or an index.
    Number,
    /// With `status: true`: a message's source, tag and value.
    Status,
    /// With a `value`: the broadcast or reduced value.
    Value,
}

/// How an argument is written in a scenario.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// By position.
    Required,
    /// By position or by name, or left out.
    Leading,
    /// By name, or left out.
    Option,
}

/// One argument of a call.
#[derive(Debug)]
pub struct Parameter {
    /// Its name, in scenarios and stored programs.
    pub name: &'static str,
    /// What it means.
    pub doc: &'static str,
    /// How it is written.
    pub role: Role,
    /// Whether all ranks of a collective call must give the same value.
    pub agree: bool,
}

/// One row of the call table.
#[derive(Debug)]
pub struct Spec {
    /// The name in the C API, without a version suffix.
    pub name: &'static str,
    /// What it does. Empty in a family of calls, whose names say it.
    pub doc: &'static str,
    /// Its library.
    pub layer: Layer,
    /// Its arguments, the positional ones first.
    pub parameters: &'static [Parameter],
    /// What it makes, drops and returns.
    pub effects: &'static [Effect],
}

impl Spec {
    /// The kind of handle that the call returns.
    pub fn makes(&self) -> Option<HandleKind> {
        self.effects.iter().find_map(|effect| match effect {
            Effect::Makes(kind) => Some(*kind),
            _ => None,
        })
    }

    /// Whether the call gives up its handles.
    pub fn drops(&self) -> bool {
        self.effects.contains(&Effect::Drops)
    }
}

/// A struct of arguments.
pub trait Arguments {
    /// Its fields.
    const PARAMETERS: &'static [Parameter];
    /// Feeds `hasher` the fields that must be equal on all ranks.
    fn hash_agreed(&self, hasher: &mut impl std::hash::Hasher);
}

/// A value that may hold handles.
pub trait Handles {
    /// Visits each handle.
    fn each_handle(&self, _visit: &mut dyn FnMut(Handle)) {}
    /// Visits each handle, to rename it.
    fn each_handle_mut(&mut self, _visit: &mut dyn FnMut(&mut Handle)) {}
}

impl Call {
    /// This call's row of the table.
    ///
    /// # Panics
    /// If the call was built by hand with a form that no API call has.
    pub fn spec(&self) -> &'static Spec {
        self.row().expect("no API call has this form")
    }

    /// The name in the C API.
    pub fn name(&self) -> &'static str {
        self.spec().name
    }

    /// The arguments that differ from their defaults, by name.
    pub fn arguments(&self) -> serde_json::Map<String, serde_json::Value> {
        let mut stored = serde_json::to_value(self).expect("arguments are plain data");
        std::mem::take(stored[self.name()].as_object_mut().expect("arguments are a map"))
    }

    /// How to read the call's reply, if its arguments ask for one.
    pub fn returns(&self) -> Option<Returns> {
        let asked = match self {
            Self::Collective(_, a) => a.value.is_some(),
            Self::MPI_Recv(a) | Self::MPI_Probe(a) => a.status,
            Self::MPI_Sendrecv(a) => a.status,
            Self::MPI_Wait(a) => a.status,
            _ => true,
        };
        self.spec().effects.iter().find_map(|effect| match effect {
            Effect::Returns(returns) if asked => Some(*returns),
            _ => None,
        })
    }

    /// The call that gives up `handle`.
    pub fn closing(kind: HandleKind, handle: Handle) -> Self {
        let id = args::Id { id: handle };
        match kind {
            HandleKind::Comm => Self::MPI_Comm_free(args::Comm { comm: handle }),
            HandleKind::Request => Self::MPI_Wait(args::Wait { request: handle, status: false }),
            HandleKind::MpiFile => Self::MPI_File_close(args::File { file: handle }),
            HandleKind::Descriptor => Self::close(args::File { file: handle }),
            HandleKind::AccessList => Self::H5Pclose(id),
            HandleKind::File => Self::H5Fclose(id),
            HandleKind::Group => Self::H5Gclose(id),
            HandleKind::Dataset => Self::H5Dclose(id),
            HandleKind::Attribute => Self::H5Aclose(id),
            HandleKind::Datatype => Self::H5Tclose(id),
            HandleKind::Object => Self::H5Oclose(id),
        }
    }
}

impl<'de> Deserialize<'de> for Call {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Named(String);
        impl<'de> DeserializeSeed<'de> for Named {
            type Value = Call;
            fn deserialize<D: Deserializer<'de>>(self, arguments: D) -> Result<Call, D::Error> {
                Call::from_name(&self.0, arguments)
            }
        }

        struct Entry;
        impl<'de> Visitor<'de> for Entry {
            type Value = Call;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a call's name with its arguments")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Call, A::Error> {
                let name = map.next_key()?.ok_or_else(|| A::Error::custom("a call has no name"))?;
                map.next_value_seed(Named(name))
            }
        }
        deserializer.deserialize_map(Entry)
    }
}
