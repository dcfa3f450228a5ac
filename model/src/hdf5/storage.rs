//! Where a dataset's elements lie. Compressed chunks keep their full size and their place.

use itertools::{Itertools, izip};
use rpds::VectorSync;

use super::catalog::Refusal;
use crate::call::{Dims, Fill, args};
use crate::engine::Rank;
use crate::profile::Version;

/// Chunks that were allocated together: those of `grid` that `older` lacks, in row-major order.
#[derive(Clone)]
struct Generation {
    grid: Dims,
    older: Dims,
    /// What shrinking has left of `grid`.
    live: Dims,
    address: u64,
}

/// The chunk index of a dataset whose chunks get their space as they are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Index {
    /// The first write makes it.
    Missing,
    Empty,
    Filled,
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
    /// Whether it is compressed, and early allocation was not asked for.
    incremental: bool,
    /// It counts only if [`Storage::is_incremental`].
    pub index: Index,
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

impl Generation {
    /// How many of its chunks come before `at`.
    fn before(&self, at: &[u64]) -> u64 {
        preceding(&self.grid, at) - preceding(&self.older, at)
    }

    fn chunks(&self) -> u64 {
        // A scalar has no axis, and one chunk.
        product(&self.grid) - if self.grid.is_empty() { 0 } else { product(&self.older) }
    }

    fn holds(&self, at: &[u64]) -> bool {
        at.iter().zip(&self.live).all(|(at, end)| at < end)
    }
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
                incremental: a.filter && !a.alloc_early,
                index: Index::Missing,
                generations,
            });
        };
        Err(complaint.into())
    }

    /// Likewise, of a dataset from before the job.
    pub fn existing(a: &args::Dataset) -> Result<Self, Refusal> {
        Ok(Self { index: Index::Filled, ..Self::new(a)? })
    }

    /// From 1.14 the MPI-IO driver does not force early allocation on compressed datasets.
    pub fn is_incremental(&self, rank: &Rank) -> bool {
        self.incremental && rank.profile().hdf5 >= Version(1, 14, 0)
    }

    /// `is_space_alloc`.
    pub fn is_allocated(&self, rank: &Rank) -> bool {
        if self.is_incremental(rank) { self.index != Index::Missing } else { !self.deferred }
    }

    pub fn without_space(&self) -> Self {
        Self { generations: VectorSync::default(), ..self.clone() }
    }

    pub fn first_address(&self) -> Option<u64> {
        self.generations.first().map(|first| first.address)
    }

    /// The runs of the file that it takes.
    pub fn addresses(&self) -> impl Iterator<Item = std::ops::Range<u64>> {
        self.generations.iter().map(|it| it.address..it.address + it.chunks() * self.chunk_bytes())
    }

    pub fn chunk_bytes(&self) -> u64 {
        product(&self.chunk) * self.element
    }

    /// How many chunks the extent has along each axis.
    pub fn grid(&self) -> Dims {
        self.dims.iter().zip(&self.chunk).map(|(dim, chunk)| dim.div_ceil(*chunk)).collect()
    }

    /// The coordinates of the chunks that shrinking to `dims` leaves in part. Some come twice.
    pub fn cut_by(&self, dims: &Dims) -> impl Iterator<Item = Vec<u64>> {
        let kept = izip!(dims, &self.dims, &self.chunk)
            .map(|(&new, &old, &chunk)| 0..new.min(old).div_ceil(chunk))
            .collect_vec();
        let cuts = izip!(dims, &self.dims, &self.chunk)
            .positions(|(new, old, chunk)| new < old && new % chunk != 0);
        cuts.flat_map(move |axis| {
            let mut edge = kept.clone();
            edge[axis].start = edge[axis].end - 1;
            edge.into_iter().multi_cartesian_product()
        })
    }

    pub fn set_extent(&mut self, dims: &Dims) -> Result<(), Refusal> {
        if dims.len() != self.dims.len()
            || dims.iter().zip(&self.maxdims).any(|(dim, most)| dim > most)
        {
            return Err(format!("the extent {dims:?} does not fit the dataset's maximal size"));
        }
        if !self.chunked {
            return Err("only a chunked dataset can change its extent".into());
        }
        self.dims = dims.clone();
        // `H5D__chunk_prune_by_extent`. The chunks that a later extent brings back are new.
        let grid = self.grid();
        for at in (0..self.generations.len()).rev() {
            let live = izip!(&self.generations[at].live, &grid).map(|(a, b)| *a.min(b)).collect();
            if live == self.generations[at].live {
                break;
            }
            self.generations[at].live = live;
        }
        Ok(())
    }

    /// Gives the chunks that have no space yet the address that `allocate` finds for their bytes.
    pub fn allocate(&mut self, allocate: impl FnOnce(u64) -> u64) -> Result<Allocation, Refusal> {
        let grid = self.grid();
        let older =
            self.generations.last().map_or(Dims::from_elem(0, grid.len()), |it| it.live.clone());
        let had = if self.generations.is_empty() { 0 } else { product(&older) };
        if product(&grid).saturating_mul(self.chunk_bytes()) > crate::program::MAX_OFFSET {
            return Err("the dataset's chunks take more than 2^58 bytes".into());
        }
        let chunks = product(&grid) - had;
        if chunks == 0 {
            return Ok(Allocation::default());
        }
        let address = allocate(chunks * self.chunk_bytes());
        self.generations.push_back_mut(Generation { live: grid.clone(), grid, older, address });
        Ok(Allocation { address, chunks })
    }

    /// The address of the chunk with these coordinates, which lies within the extent.
    pub fn address(&self, at: &[u64]) -> u64 {
        let (mut low, mut high) = (0, self.generations.len() - 1);
        while low < high {
            let middle = (low + high) / 2;
            let holds = self.generations[middle].holds(at);
            (low, high) = if holds { (low, middle) } else { (middle + 1, high) };
        }
        self.generations[low].address + self.generations[low].before(at) * self.chunk_bytes()
    }

    /// The coordinates of the chunk at `address`, if the dataset still has it.
    pub fn chunk_at(&self, address: u64) -> Option<Dims> {
        let generation =
            &self.generations[self.addresses().position(|it| it.contains(&address))?];
        let index = (address - generation.address) / self.chunk_bytes();
        let mut at = Dims::from_elem(0, self.dims.len());
        for axis in 0..at.len() {
            let (mut low, mut high) = (0, generation.grid[axis]);
            while high - low > 1 {
                at[axis] = (low + high) / 2;
                *if generation.before(&at) <= index { &mut low } else { &mut high } = at[axis];
            }
            at[axis] = low;
        }
        generation.holds(&at).then_some(at)
    }
}
