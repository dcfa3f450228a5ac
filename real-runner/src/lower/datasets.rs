//! HDF5's datasets and attributes: types, dataspaces, selections and buffers.

use anyhow::Result;
use itertools::Itertools;
use rankcheck_model::call::{Call, Datatype, Dims, Direction, Fill, Handle, UNLIMITED, args};
use rankcheck_model::program::Step;

use super::hdf5::{Setting, chosen};
use super::ops::{array, text};
use super::{Cursor, data, within_limit};
use crate::script::{Arg, Buffers, Variable};
use crate::selection::slabs;

const DEFAULT: &str = "H5P_DEFAULT";

/// An array of sizes, or `NULL` for none.
fn sizes(dims: &Dims) -> Arg {
    let size = |&dim: &u64| if dim == UNLIMITED { "H5S_UNLIMITED".into() } else { Arg::from(dim) };
    if dims.is_empty() { "NULL".into() } else { array("hsize_t", dims.iter().map(size)) }
}

fn product<'a>(numbers: impl IntoIterator<Item = &'a u64>) -> u64 {
    numbers.into_iter().fold(1, |product, number| product.saturating_mul(*number))
}

/// A type of the same size that makes HDF5 convert each element.
fn converting(datatype: Datatype) -> &'static str {
    match datatype {
        Datatype::Byte | Datatype::Packed | Datatype::Opaque(_) => "H5T_NATIVE_SCHAR",
        Datatype::Char => "H5T_NATIVE_UCHAR",
        Datatype::Short => "H5T_STD_I16BE",
        Datatype::Int => "H5T_STD_I32BE",
        Datatype::Long => "H5T_STD_I64BE",
        Datatype::Float => "H5T_IEEE_F32BE",
        Datatype::Double => "H5T_IEEE_F64BE",
    }
}

fn transfer_settings(collective: bool, parts: &[args::Transfer]) -> Vec<Setting> {
    chosen([
        (collective, "H5Pset_dxpl_mpio", args!["H5FD_MPIO_COLLECTIVE"]),
        (
            parts.iter().any(|part| part.multi_chunk),
            "H5Pset_dxpl_mpio_chunk_opt",
            args!["H5FD_MPIO_CHUNK_MULTI_IO"],
        ),
        (
            parts.iter().any(|part| part.individual_io),
            "H5Pset_dxpl_mpio_collective_opt",
            args!["H5FD_MPIO_INDIVIDUAL_IO"],
        ),
    ])
}

impl Cursor {
    fn datatype(&mut self, datatype: Datatype) -> Arg {
        Arg::from(match datatype {
            Datatype::Opaque(size) => {
                return self.temporary("type", "H5Tcreate", args!["H5T_STRING", size], "H5Tclose");
            }
            Datatype::Byte | Datatype::Packed => "H5T_NATIVE_UCHAR",
            Datatype::Char => "H5T_NATIVE_CHAR",
            Datatype::Short => "H5T_NATIVE_SHORT",
            Datatype::Int => "H5T_NATIVE_INT",
            Datatype::Long => "H5T_NATIVE_LONG",
            Datatype::Float => "H5T_NATIVE_FLOAT",
            Datatype::Double => "H5T_NATIVE_DOUBLE",
        })
    }

    fn space(&mut self, dims: &Dims, maxdims: &Dims) -> Arg {
        if dims.is_empty() {
            return self.temporary("space", "H5Screate", args!["H5S_SCALAR"], "H5Sclose");
        }
        self.temporary(
            "space",
            "H5Screate_simple",
            args![dims.len(), sizes(dims), sizes(maxdims)],
            "H5Sclose",
        )
    }

    fn create_dataset(
        &mut self,
        out: Handle,
        a: &args::Dataset,
    ) -> Result<(&'static str, Vec<Arg>)> {
        if a.fill == Fill::Value || (a.fill == Fill::Default && !a.chunk.is_empty()) {
            within_limit(product(&a.dims).saturating_mul(a.datatype.size()) / 16).map_err(
                |_| anyhow::anyhow!("HDF5 would fill over 4 GiB; give it `fill: \"never\"`"),
            )?;
        }
        self.hdf5.elements.insert(out, (a.datatype, a.chunk.is_empty().then(|| product(&a.dims))));
        let (datatype, space) = (self.datatype(a.datatype), self.space(&a.dims, &a.maxdims));
        let settings = chosen([
            (!a.chunk.is_empty(), "H5Pset_chunk", args![a.chunk.len(), sizes(&a.chunk)]),
            (a.filter, "H5Pset_deflate", args![1]),
            (a.compact, "H5Pset_layout", args!["H5D_COMPACT"]),
            (a.alloc_early, "H5Pset_alloc_time", args!["H5D_ALLOC_TIME_EARLY"]),
            (a.fill == Fill::Never, "H5Pset_fill_time", args!["H5D_FILL_TIME_NEVER"]),
            (
                a.fill == Fill::Value,
                "H5Pset_fill_value",
                args![&datatype, data(0, a.datatype.size())?],
            ),
            self.digest_setting(a.digest),
        ]);
        let creation = self.list("dcpl", "H5P_DATASET_CREATE", settings);
        if a.name.is_empty() {
            return Ok((
                "H5Dcreate_anon",
                args![self.id(a.loc), datatype, space, creation, DEFAULT],
            ));
        }
        let links = self.link_creation(a.intermediate);
        Ok((
            "H5Dcreate2",
            args![self.id(a.loc), text(&a.name), datatype, space, links, creation, DEFAULT],
        ))
    }

    /// Asks the library for a number that the program does not state.
    fn ask(&mut self, function: &str, id: &Arg) -> Arg {
        let slot = self.block.ops.iter().filter(|op| op.function == function).count() as u32;
        let count = Variable { slot, ..Variable::new("hssize_t", "count") };
        self.op(function, args![id]).giving(&count);
        Arg::Value(count)
    }

    /// Selects in `space`, and returns how many elements that is.
    fn select(&mut self, space: &Arg, a: &args::Transfer) -> Arg {
        let slabs = slabs(a).unwrap_or_default();
        if slabs.is_empty() {
            self.op("H5Sselect_none", args![space]);
        }
        for (index, slab) in slabs.iter().enumerate() {
            let operation = if index == 0 { "H5S_SELECT_SET" } else { "H5S_SELECT_OR" };
            let start = if slab.start.is_empty() {
                Dims::from_elem(0, slab.count.len())
            } else {
                slab.start.clone()
            };
            let arrays =
                args![sizes(&start), sizes(&slab.stride), sizes(&slab.count), sizes(&slab.block)];
            self.op("H5Sselect_hyperslab", [args![space, operation], arrays].concat());
        }
        match &slabs[..] {
            [] => 0.into(),
            [slab] => product(slab.count.iter().chain(&slab.block)).into(),
            _ => self.ask("H5Sget_select_npoints", space),
        }
    }

    /// The dataset, the memory type, the memory space, the file space and the buffer of a transfer.
    fn part(
        &mut self,
        direction: Direction,
        a: &args::Transfer,
    ) -> Result<(Arg, Arg, Arg, Arg, Arg)> {
        let dataset = self.id(a.dataset);
        let (datatype, elements) = self.hdf5.elements.get(&a.dataset).copied().unwrap_or_default();
        let own_space =
            |this: &mut Self| this.temporary("space", "H5Dget_space", args![&dataset], "H5Sclose");
        let (memory, space, count) = match (slabs(a), elements) {
            (None, Some(elements)) => ("H5S_ALL".into(), "H5S_ALL".into(), elements.into()),
            (None, None) => {
                let space = own_space(self);
                ("H5S_ALL".into(), "H5S_ALL".into(), self.ask("H5Sget_select_npoints", &space))
            }
            (Some(slabs), _) if slabs.is_empty() => {
                let space = own_space(self);
                (space.clone(), space.clone(), self.select(&space, a))
            }
            (Some(_), _) => {
                let space = own_space(self);
                let count = self.select(&space, a);
                let extent = args![1, array("hsize_t", [&count]), "NULL"];
                (self.temporary("memory", "H5Screate_simple", extent, "H5Sclose"), space, count)
            }
        };
        if let Arg::Int(count) = count {
            within_limit((count as u64).saturating_mul(datatype.size()))?;
        }
        let mark = if direction == Direction::Write { self.mark(a.value, a.digest) } else { 0 };
        if direction == Direction::Read {
            self.block.buffers = Buffers::Report;
        }
        let converts = a.convert && !matches!(datatype, Datatype::Opaque(_));
        let memory_type =
            if converts { converting(datatype).into() } else { self.datatype(datatype) };
        Ok((
            dataset,
            memory_type,
            memory,
            space,
            Arg::Data { mark, count: count.into(), size: datatype.size() },
        ))
    }

    /// The arguments of `H5Awrite` and `H5Aread`.
    fn attribute_data(&mut self, attribute: Handle, mark: i64) -> Result<Vec<Arg>> {
        let id = self.id(attribute);
        if let Some(&(datatype, Some(elements))) = self.hdf5.elements.get(&attribute) {
            return Ok(args![id, self.datatype(datatype), data(mark, elements * datatype.size())?]);
        }
        let datatype = self.temporary("type", "H5Aget_type", args![&id], "H5Tclose");
        let count = self.ask("H5Aget_storage_size", &id).into();
        Ok(args![id, datatype, Arg::Data { mark, count, size: 1 }])
    }

    /// A call on an attribute by name: the plain form, or `by_name` if it names the object too.
    fn by_name(
        &mut self,
        a: &args::Attribute,
        [plain, by_name]: [&'static str; 2],
        rest: Vec<Arg>,
    ) -> (&'static str, Vec<Arg>) {
        if a.object.is_empty() || &*a.object == "." {
            return (plain, [args![self.id(a.loc), text(&a.name)], rest].concat());
        }
        (
            by_name,
            [args![self.id(a.loc), text(&a.object), text(&a.name)], rest, args![DEFAULT]].concat(),
        )
    }

    pub(super) fn data_call(&mut self, step: &Step) -> Result<(&'static str, Vec<Arg>)> {
        let name = step.call.name();
        Ok(match &*step.call {
            Call::H5Dcreate(a) => self.create_dataset(step.out, a)?,
            Call::H5Dset_extent(a) => (name, args![self.id(a.dataset), sizes(&a.dims)]),
            Call::Transfer(direction, a) => {
                let (dataset, datatype, memory, space, buffer) = self.part(*direction, a)?;
                let list = self.list(
                    "dxpl",
                    "H5P_DATASET_XFER",
                    transfer_settings(a.collective, std::slice::from_ref(a)),
                );
                (name, args![dataset, datatype, memory, space, list, buffer])
            }
            Call::Transfers(direction, a) => {
                let parts: Vec<_> =
                    a.parts.iter().map(|part| self.part(*direction, part)).try_collect()?;
                let (datasets, types, memories, spaces, buffers): (
                    Vec<_>,
                    Vec<_>,
                    Vec<_>,
                    Vec<_>,
                    Vec<_>,
                ) = parts.into_iter().multiunzip();
                let list = self.list(
                    "dxpl",
                    "H5P_DATASET_XFER",
                    transfer_settings(a.collective, &a.parts),
                );
                let ids = [datasets, types, memories, spaces].map(|ids| array("hid_t", ids));
                let pointer =
                    if *direction == Direction::Write { "const void *" } else { "void *" };
                (
                    name,
                    [args![a.parts.len()], ids.into(), args![list, array(pointer, buffers)]]
                        .concat(),
                )
            }
            Call::H5Acreate(a) => {
                self.hdf5.elements.insert(step.out, (a.datatype, Some(product(&a.dims))));
                let rest = args![
                    self.datatype(a.datatype),
                    self.space(&a.dims, &Dims::new()),
                    DEFAULT,
                    DEFAULT
                ];
                self.by_name(a, ["H5Acreate2", "H5Acreate_by_name"], rest)
            }
            Call::H5Aopen(a) => self.by_name(a, ["H5Aopen", "H5Aopen_by_name"], args![DEFAULT]),
            Call::H5Aexists(a) => self.by_name(a, ["H5Aexists", "H5Aexists_by_name"], Vec::new()),
            Call::H5Adelete(a) => self.by_name(a, ["H5Adelete", "H5Adelete_by_name"], Vec::new()),
            Call::H5Arename(a) => {
                self.by_name(a, ["H5Arename", "H5Arename_by_name"], args![text(&a.to)])
            }
            Call::H5Awrite(a) => {
                let mark = if a.value <= 255 { a.value } else { a.value % 255 + 1 };
                (name, self.attribute_data(a.attribute, mark as i64)?)
            }
            Call::H5Aread(a) => {
                self.block.buffers = Buffers::Report;
                (name, self.attribute_data(a.id, 0)?)
            }
            _ => anyhow::bail!("it has no lowering"),
        })
    }
}
