//! What a run did to one file or object.

use rankcheck_model::call::{Dims, args};

use super::history::{Access, Moment};
use crate::script::Run;
use crate::selection;
use crate::steering::Place;

/// The most pieces of one access.
pub(super) const PIECES: usize = 1 << 20;

/// A plain file, or an object in an HDF5 file.
#[derive(Default)]
pub(super) struct Target {
    /// The calls that created it.
    pub made: Vec<Place>,
    pub writes: Vec<Access>,
    pub reads: Vec<Access>,
    /// Some write went to a place that the calls alone do not tell.
    pub unplaced: bool,
    /// When those writes ran, and the preallocations.
    pub unplaced_during: Vec<Moment>,
    /// The writes at the shared pointer or at the end; `None` if they may overlap.
    pub appended: Option<Vec<(Place, Run)>>,
    /// Of a dataset: how it was created.
    pub shape: Option<args::Dataset>,
    /// The largest extent that it had.
    pub extent: Dims,
    /// Its extent at the end.
    pub last_extent: Dims,
}

impl Target {
    /// Whether all of `write` lies within the dataset's last extent.
    pub fn keeps(&self, write: &Access) -> bool {
        write.slabs.iter().all(|slab| {
            self.last_extent.iter().enumerate().all(|(axis, &dim)| {
                let [start, count, stride, block] =
                    [(&slab.start, 0), (&slab.count, 1), (&slab.stride, 1), (&slab.block, 1)]
                        .map(|(numbers, default)| numbers.get(axis).copied().unwrap_or(default));
                start + count.saturating_sub(1) * stride + block <= dim
            })
        })
    }

    /// The size of a plain file at the start of `call`, if its writes tell.
    pub fn size_at(&self, call: Moment) -> Option<u64> {
        let moment = Moment { end: call.start, ..call };
        self.unplaced_during.iter().all(|&write| moment.precedes(write)).then_some(())?;
        let mut earlier = self.writes.iter().filter(|write| !moment.precedes(write.during));
        earlier.try_fold(0, |size, write| {
            // A truncation has no byte.
            write.byte.filter(|_| write.during.precedes(moment))?;
            Some(
                write
                    .ranges
                    .iter()
                    .filter(|range| !range.is_empty())
                    .map(|range| range.end)
                    .fold(size, u64::max),
            )
        })
    }

    /// Turns a dataset's selections into bytes, now that its largest extent is known.
    pub fn place_selections(&mut self) {
        let size = self.shape.as_ref().map(|shape| shape.datatype.size());
        for access in
            self.writes.iter_mut().chain(&mut self.reads).filter(|access| !access.slabs.is_empty())
        {
            match size.zip(size.and_then(|_| selection::runs(&access.slabs, &self.extent, PIECES)))
            {
                Some((size, runs)) => {
                    access.ranges =
                        runs.iter().map(|run| run.start * size..run.end * size).collect()
                }
                None => self.unplaced = true,
            }
        }
    }
}
