//! Refuses programs that mean nothing, or are past the stated limits.
//!
//! A call that a real library would refuse is not invalid: the model runs it, and it fails.

use super::{Program, Text};
use crate::call::{Call, Dims, Pointer, UNLIMITED, args};

/// The most ranks in a program.
pub const MAX_RANKS: u32 = 1 << 20;
/// The largest offset, size or count: 256 PiB.
pub const MAX_OFFSET: u64 = 1 << 58;
/// The most dimensions of a dataspace, as in HDF5.
pub const MAX_DIMS: usize = 32;

/// Why a program cannot be checked.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidProgram(pub String);

fn require(holds: bool, complaint: &str) -> Result<(), InvalidProgram> {
    if holds { Ok(()) } else { Err(InvalidProgram(complaint.into())) }
}

fn in_range(numbers: impl IntoIterator<Item = u64>) -> Result<(), InvalidProgram> {
    require(
        numbers.into_iter().all(|number| number <= MAX_OFFSET),
        "a size, count or offset is above the limit of 2^58",
    )
}

fn space(dims: &Dims, element: u64) -> Result<(), InvalidProgram> {
    require(dims.len() <= MAX_DIMS, "a dataspace has more than 32 dimensions")?;
    in_range([dims.iter().fold(element.max(1), |bytes, &dim| bytes.saturating_mul(dim.max(1)))])
}

fn dataset(a: &args::Dataset) -> Result<(), InvalidProgram> {
    let fits = |dims: &Dims| dims.is_empty() || dims.len() == a.dims.len();
    require(
        fits(&a.chunk) && fits(&a.maxdims),
        "`chunk` and `maxdims` need as many dimensions as `dims`",
    )?;
    require(!a.chunk.contains(&0) && a.datatype.size() > 0, "a chunk or an element has size 0")?;
    in_range(a.maxdims.iter().copied().filter(|&dim| dim != UNLIMITED))?;
    space(&a.dims, a.datatype.size()).and(space(&a.chunk, a.datatype.size()))
}

fn slab(start: &Dims, count: &Dims, stride: &Dims, block: &Dims) -> Result<(), InvalidProgram> {
    let fits = |dims: &&Dims| dims.is_empty() || dims.len() == count.len();
    require(
        [start, stride, block].iter().all(fits),
        "`start`, `stride` and `block` need a `count` with as many dimensions",
    )?;
    in_range([start, count, stride, block].into_iter().flatten().copied())
}

fn transfer(a: &args::Transfer) -> Result<(), InvalidProgram> {
    slab(&a.start, &a.count, &a.stride, &a.block)?;
    a.slabs.iter().try_for_each(|s| slab(&s.start, &s.count, &s.stride, &s.block))
}

fn access(pointer: Pointer, a: &args::Access) -> Result<(), InvalidProgram> {
    require(
        pointer == Pointer::Explicit || a.offset == 0,
        "this call takes no `offset`; it uses a file pointer",
    )?;
    in_range([a.offset.unsigned_abs(), a.bytes])
}

impl Call {
    /// Checks that the arguments fit together and are within the limits.
    pub fn validate(&self) -> Result<(), InvalidProgram> {
        match self {
            Self::Collective(_, a) => {
                let counts = a.sendcounts.iter().chain(&a.recvcounts).chain([&a.count]);
                in_range(counts.map(|count| count.saturating_mul(a.datatype.size())))
            }
            Self::Send(_, args::Send { count, datatype, .. })
            | Self::MPI_Recv(args::Recv { count, datatype, .. })
            | Self::MPI_Irecv(args::Recv { count, datatype, .. }) => {
                in_range([count.saturating_mul(datatype.size())])
            }
            Self::MPI_Sendrecv(a) => {
                in_range([a.sendcount.max(a.recvcount).saturating_mul(a.datatype.size())])
            }
            Self::Access(form, a) => access(form.pointer, a),
            Self::PosixAccess((_, pointer), a) => access(*pointer, a),
            Self::MPI_File_set_size(a) | Self::MPI_File_preallocate(a) | Self::ftruncate(a) => {
                in_range([a.size.unsigned_abs()])
            }
            Self::MPI_File_seek(a) | Self::MPI_File_seek_shared(a) | Self::lseek(a) => {
                in_range([a.offset.unsigned_abs()])
            }
            Self::MPI_File_set_view(a) => {
                require(a.etype > 0, "`etype` is 0")?;
                let ends = a
                    .blocks
                    .iter()
                    .flatten()
                    .map(|(offset, length)| offset.saturating_add(*length));
                in_range(ends.chain([a.disp.unsigned_abs(), a.etype, a.extent]))
            }
            Self::fcntl(a) => in_range([a.start, a.len]),
            Self::H5Dcreate(a) => dataset(a),
            Self::H5Dopen(a) | Self::H5Oopen(a) => a.shape.as_deref().map_or(Ok(()), dataset),
            Self::H5Dset_extent(a) => space(&a.dims, 1),
            Self::H5Acreate(a) => space(&a.dims, a.datatype.size()),
            Self::Transfer(_, a) => transfer(a),
            Self::Transfers(_, a) => a.parts.iter().try_for_each(transfer),
            _ => Ok(()),
        }
    }
}

impl Text {
    pub(super) fn validate(&self) -> Result<(), InvalidProgram> {
        self.steps.iter().try_for_each(|step| {
            step.call.validate().map_err(|InvalidProgram(why)| {
                let line = step.site.line.map(|line| format!("{}:{line}: ", step.site.file));
                InvalidProgram(format!("{}{}: {why}", line.unwrap_or_default(), step.name()))
            })
        })
    }
}

impl Program {
    /// Checks the rank count and every call before a branch.
    pub fn validate(&self) -> Result<(), InvalidProgram> {
        require(
            (1..=MAX_RANKS as usize).contains(&self.ranks.len()),
            "a program has from 1 to 1,048,576 ranks",
        )?;
        in_range(self.files.iter().map(|file| file.size))?;
        self.texts().try_for_each(|text| text.validate())
    }
}
