//! Where a dataset's elements lie. Compressed chunks keep their full size and their place.

use itertools::{Itertools, izip};
use rpds::VectorSync;

use super::catalog::Refusal;
use crate::call::{Dims, Fill, args};

/// Chunks that were allocated together: those of `grid` that the grid before it lacks, in row-major order.
#[derive(Clone)]
struct Generation {
    grid: Dims,
    address: u64,
}

#[derive(Clone)]
pub(super) struct Storage {
    pub dims: Dims,
    maxdims: Dims,
    /// Contiguous storage is one chunk.
    pub chunk: Dims,
    pub chunked: bool,
    pub element: u64,
    pub filter: bool,
    pub compact: bool,
    pub fill: Fill,
    /// Whether the real library has yet to allocate it. It has a place here all the same.
    pub deferred: bool,
    /// Whether it is compressed and no chunk has been written. From 1.14 its index is then empty.
    pub unwritten: bool,
    generations: VectorSync<Generation>,
}

/// Storage that has just been allocated.
#[derive(Clone, Copy, Default)]
pub(super) struct Allocation {
    pub address: u64,
    pub chunks: u64,
}

pub(super) fn product(dims: &[u64]) -> u64 {
    dims.iter().fold(1, |product, &dim| product.saturating_mul(dim))
}

/// How many chunks of `grid` come before `at` in row-major order.
fn preceding(grid: &[u64], at: &[u64]) -> u64 {
    let inside = (0..grid.len()).take_while_inclusive(|&axis| at[axis] < grid[axis]);
    inside.map(|axis| at[axis].min(grid[axis]) * product(&grid[axis + 1..])).sum()
}

impl Storage {
    /// The largest compact dataset.
    const MOST_COMPACT: u64 = 65_520;

    /// Storage with no space yet.
    pub fn new(a: &args::Dataset) -> Result<Self, Refusal> {
        let (chunked, maxdims) =
            (!a.chunk.is_empty(), if a.maxdims.is_empty() { &a.dims } else { &a.maxdims });
        let chunk =
            if chunked { a.chunk.clone() } else { a.dims.iter().map(|&dim| dim.max(1)).collect() };
        let complaint = if a.dims.iter().zip(maxdims).any(|(dim, most)| dim > most) {
            "maxdims is smaller than dims"
        } else if !chunked && (a.filter || *maxdims != a.dims) {
            "a filtered or extendible dataset must be chunked"
        } else if chunked
            && izip!(&chunk, &a.dims, maxdims).any(|(chunk, &dim, most)| dim > 0 && chunk > most)
        {
            "chunk size must be <= maximum dimension size for fixed-sized dimensions"
        } else if a.compact
            && (chunked || product(&a.dims) * a.datatype.size() > Self::MOST_COMPACT)
        {
            "a compact dataset must fit its header, and cannot be chunked"
        } else {
            let (dims, maxdims, element, generations) =
                (a.dims.clone(), maxdims.clone(), a.datatype.size(), VectorSync::default());
            return Ok(Self {
                dims,
                maxdims,
                chunk,
                chunked,
                element,
                filter: a.filter,
                compact: a.compact,
                fill: a.fill,
                deferred: false,
                unwritten: a.filter,
                generations,
            });
        };
        Err(complaint.into())
    }

    /// Likewise, of a dataset from before the job.
    pub fn existing(a: &args::Dataset) -> Result<Self, Refusal> {
        Ok(Self { unwritten: false, ..Self::new(a)? })
    }

    pub fn without_space(&self) -> Self {
        Self { generations: VectorSync::default(), ..self.clone() }
    }

    pub fn first_address(&self) -> Option<u64> {
        self.generations.first().map(|first| first.address)
    }

    /// The runs of the file that it takes.
    pub fn addresses(&self) -> impl Iterator<Item = std::ops::Range<u64>> {
        self.generations.iter().scan(0, |had, Generation { grid, address }| {
            let chunks = product(grid) - std::mem::replace(had, product(grid));
            Some(*address..address + chunks * self.chunk_bytes())
        })
    }

    pub fn chunk_bytes(&self) -> u64 {
        product(&self.chunk) * self.element
    }

    /// How many chunks the extent has along each axis.
    pub fn grid(&self) -> Dims {
        self.dims.iter().zip(&self.chunk).map(|(dim, chunk)| dim.div_ceil(*chunk)).collect()
    }

    /// Whether shrinking to `dims` leaves part of a chunk.
    pub fn is_cut_by(&self, dims: &Dims) -> bool {
        izip!(dims, &self.dims, &self.chunk).any(|(new, old, chunk)| new < old && new % chunk != 0)
    }

    pub fn set_extent(&mut self, dims: &Dims) -> Result<(), Refusal> {
        if dims.len() != self.dims.len()
            || dims.iter().zip(&self.maxdims).any(|(dim, most)| dim > most)
        {
            return Err(format!("the extent {dims:?} does not fit the dataset's maximal size"));
        }
        if !self.chunked && *dims != self.dims {
            return Err("only a chunked dataset can change its extent".into());
        }
        self.dims = dims.clone();
        Ok(())
    }

    /// Gives the chunks that have no space yet the address that `allocate` finds for their bytes.
    pub fn allocate(&mut self, allocate: impl FnOnce(u64) -> u64) -> Result<Allocation, Refusal> {
        let (mut grid, mut had) = (self.grid(), 0);
        if let Some(last) = self.generations.last() {
            grid.iter_mut().zip(&last.grid).for_each(|(now, before)| *now = (*now).max(*before));
            had = product(&last.grid);
        }
        if product(&grid).saturating_mul(self.chunk_bytes()) > crate::program::MAX_OFFSET {
            return Err("the dataset's chunks take more than 2^58 bytes".into());
        }
        let chunks = product(&grid) - had;
        if chunks == 0 {
            return Ok(Allocation::default());
        }
        let address = allocate(chunks * self.chunk_bytes());
        self.generations.push_back_mut(Generation { grid, address });
        Ok(Allocation { address, chunks })
    }

    /// The address of the chunk with these coordinates, which lies within the extent.
    pub fn address(&self, at: &[u64]) -> u64 {
        let (mut low, mut high) = (0, self.generations.len() - 1);
        while low < high {
            let middle = (low + high) / 2;
            let holds = at.iter().zip(&self.generations[middle].grid).all(|(at, end)| at < end);
            (low, high) = if holds { (low, middle) } else { (middle + 1, high) };
        }
        let older =
            low.checked_sub(1).map_or(0, |before| preceding(&self.generations[before].grid, at));
        self.generations[low].address
            + (preceding(&self.generations[low].grid, at) - older) * self.chunk_bytes()
    }
}
