//! From hyperslabs to places in the file.

use std::ops::Range;

use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

use super::storage::{Storage, product};
use crate::call::{Dims, args};
use crate::engine::{IoResult, Rank};
use crate::fs::{Extent, Label, coalesce};
use crate::mpiio::{MAX_PIECES, too_many_pieces};

/// The selected runs of indices along one axis.
type Axis = SmallVec<[Range<u64>; 1]>;

/// What one rank transfers.
#[derive(Default)]
pub(super) struct Selected {
    /// Ascending.
    pub extents: Vec<Extent>,
    /// The addresses of the chunks that it touches, ascending.
    pub chunks: Vec<u64>,
    /// Whether it is `H5S_ALL`.
    pub all: bool,
}

enum Trouble {
    Invalid(&'static str),
    TooManyPieces,
}

fn axes(dims: &Dims, [start, count, stride, block]: [&Dims; 4]) -> Result<Vec<Axis>, Trouble> {
    if count.len() != dims.len() {
        return Err(Trouble::Invalid(
            "the selection and the dataset differ in their number of dimensions",
        ));
    }
    let axis = |axis: usize| {
        let given = |numbers: &Dims, default| numbers.get(axis).copied().unwrap_or(default);
        let (start, count, stride, block) =
            (given(start, 0), count[axis], given(stride, 1), given(block, 1));
        let end = (count - 1).saturating_mul(stride).saturating_add(start + block);
        match () {
            _ if count > 1 && stride < block => Err(Trouble::Invalid("hyperslab blocks overlap")),
            _ if end > dims[axis] => {
                Err(Trouble::Invalid("the selection is not within the dataset's extent"))
            }
            _ if count == 1 || stride == block => Ok(smallvec![start..end]),
            _ if count > MAX_PIECES as u64 => Err(Trouble::TooManyPieces),
            _ => Ok((0..count)
                .map(|index| start + index * stride)
                .map(|first| first..first + block)
                .collect()),
        }
    };
    (0..dims.len()).map(axis).collect()
}

/// Each chunk along an axis that has selected indices, with those counted from its start.
fn by_chunk(axis: &Axis, chunk: u64) -> Result<Vec<(u64, Axis)>, Trouble> {
    let mut chunks: Vec<(u64, Axis)> = Vec::new();
    for run in axis {
        if (run.end - run.start) / chunk + chunks.len() as u64 > MAX_PIECES as u64 {
            return Err(Trouble::TooManyPieces);
        }
        for index in run.start / chunk..run.end.div_ceil(chunk) {
            let part =
                run.start.saturating_sub(index * chunk)..(run.end - index * chunk).min(chunk);
            match chunks.last_mut().filter(|last| last.0 == index) {
                Some(last) => last.1.push(part),
                None => chunks.push((index, smallvec![part])),
            }
        }
    }
    Ok(chunks)
}

impl Selected {
    /// Adds the product of `axes` in an array of `dims` at `address`. Axes that are whole join the one before.
    fn add_runs(
        &mut self,
        address: u64,
        element: u64,
        dims: &[u64],
        axes: &[&Axis],
    ) -> Result<(), Trouble> {
        let whole = |dims: &[u64], axes: &[&Axis]| {
            dims.iter().zip(axes).all(|(&dim, axis)| axis[0] == (0..dim))
        };
        let mut push = |range| {
            self.extents.push(Extent::new(range, Label::HOLE));
            if self.extents.len() > MAX_PIECES { Err(Trouble::TooManyPieces) } else { Ok(()) }
        };
        let Some((first, rest)) = axes.split_first() else {
            return push(address..address + element);
        };
        let row = product(&dims[1..]) * element;
        if whole(&dims[1..], rest) {
            return first
                .iter()
                .try_for_each(|run| push(address + run.start * row..address + run.end * row));
        }
        first
            .iter()
            .cloned()
            .flatten()
            .try_for_each(|index| self.add_runs(address + index * row, element, &dims[1..], rest))
    }

    fn add(&mut self, storage: &Storage, slab: [&Dims; 4]) -> Result<(), Trouble> {
        if slab[1].contains(&0) || slab[3].contains(&0) {
            return Ok(());
        }
        let axes = axes(&storage.dims, slab)?;
        let chunks: Vec<_> = axes
            .iter()
            .zip(&storage.chunk)
            .map(|(axis, &chunk)| by_chunk(axis, chunk))
            .try_collect()?;
        for chunk in chunks.iter().map(|axis| axis.iter()).multi_cartesian_product() {
            let (at, within): (Dims, SmallVec<[&Axis; 4]>) =
                chunk.into_iter().map(|(index, axis)| (*index, axis)).unzip();
            let address = storage.address(&at);
            self.chunks.push(address);
            self.add_runs(address, storage.element, &storage.chunk, &within)?;
        }
        Ok(())
    }

    pub async fn new(rank: &Rank, storage: &Storage, a: &args::Transfer) -> IoResult<Self> {
        let mut selected =
            Self { all: !a.none && a.count.is_empty() && a.slabs.is_empty(), ..Self::default() };
        let unset = &Dims::new();
        let first = if selected.all {
            Some([unset, &storage.dims, unset, unset])
        } else {
            (!a.count.is_empty()).then_some([&a.start, &a.count, &a.stride, &a.block])
        };
        let slabs = first
            .into_iter()
            .chain(a.slabs.iter().map(|s| [&s.start, &s.count, &s.stride, &s.block]));
        match slabs.filter(|_| !a.none).try_for_each(|slab| selected.add(storage, slab)) {
            Err(Trouble::Invalid(why)) => return Err(rank.error(why)),
            Err(Trouble::TooManyPieces) => return too_many_pieces(rank).await,
            Ok(()) => {}
        }
        selected.extents.sort_by_key(|extent| extent.offset);
        selected.extents = coalesce(selected.extents).collect();
        selected.chunks.sort_unstable();
        selected.chunks.dedup();
        let label = Label::of_write(rank.place(), a.value, a.digest, &selected.extents);
        selected.extents.iter_mut().for_each(|extent| extent.label = label.clone());
        Ok(selected)
    }
}
