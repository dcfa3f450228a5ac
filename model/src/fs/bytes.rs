//! Symbolic bytes: extents labelled with where they came from. A 6 GB file costs what a 60-byte file costs.

use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use crate::engine::{Place, Value, digest};

/// What some bytes hold. Equal labels at the same offset are equal bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    /// Every byte has this value. A hole holds zeros.
    Value(u8),
    /// What this call wrote, which is like nothing else.
    Written(Place),
    /// Bytes known by a digest.
    Digest(u64),
    /// What the file held before the job.
    Existing {
        /// Whether it is an HDF5 file.
        hdf5: bool,
    },
    /// Whatever a buffer happened to hold.
    Garbage,
    /// A library's own record, which it can read back.
    Record(Arc<Value>),
}

impl Label {
    /// Never written.
    pub const HOLE: Self = Self::Value(0);

    /// The bytes that the call at `place` writes to `extents`, given its `value` and `digest` arguments.
    pub(crate) fn of_write(
        place: Place,
        value: Option<u8>,
        buffer: Option<u64>,
        extents: &[Extent],
    ) -> Self {
        let placed = |buffer| {
            Self::Digest(extents.iter().fold(buffer, |sum, extent| digest((sum, extent.range()))))
        };
        value.map(Self::Value).or(buffer.map(placed)).unwrap_or(Self::Written(place))
    }

    /// The library's record, or nothing.
    pub(crate) fn record(&self) -> &Value {
        if let Self::Record(record) = self { record } else { &Value::None }
    }
}

/// A run of bytes in a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    /// The first byte.
    pub offset: u64,
    /// How many.
    pub length: u64,
    /// What they hold.
    pub label: Label,
}

impl Extent {
    /// The bytes of `range`.
    pub fn new(range: Range<u64>, label: Label) -> Self {
        Self { offset: range.start, length: range.end.saturating_sub(range.start), label }
    }

    /// One past the last byte.
    pub fn end(&self) -> u64 {
        self.offset + self.length
    }

    /// Its bytes.
    pub fn range(&self) -> Range<u64> {
        self.offset..self.end()
    }

    /// Its part inside `range`.
    pub fn clipped(&self, range: &Range<u64>) -> Self {
        Self::new(self.offset.max(range.start)..self.end().min(range.end), self.label.clone())
    }
}

/// Whether two ranges share a byte.
pub fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// What is left of `range` when `cut`, which overlaps it, is taken out.
pub(crate) fn outside(
    range: &Range<u64>,
    cut: &Range<u64>,
) -> impl Iterator<Item = Range<u64>> + use<> {
    [range.start..cut.start, cut.end..range.end].into_iter().filter(|rest| !rest.is_empty())
}

/// From the first byte of ascending `extents` to their last.
pub fn span(extents: &[Extent]) -> Range<u64> {
    extents.first().zip(extents.last()).map_or(0..0, |(first, last)| first.offset..last.end())
}

/// How many bytes `extents` have.
pub fn size_of(extents: &[Extent]) -> u64 {
    extents.iter().map(|extent| extent.length).sum()
}

/// The parts of ascending `extents` that lie inside `range`.
pub fn clip(extents: &[Extent], range: Range<u64>) -> impl Iterator<Item = Extent> + '_ {
    let (first, end) = (extents.partition_point(|extent| extent.end() <= range.start), range.end);
    extents[first..]
        .iter()
        .take_while(move |extent| extent.offset < end)
        .map(move |extent| extent.clipped(&range))
        .filter(|part| part.length > 0)
}

/// Joins the neighbours in ascending `extents` that touch or overlap and have one label.
pub fn coalesce(extents: impl IntoIterator<Item = Extent>) -> impl Iterator<Item = Extent> {
    extents.into_iter().filter(|extent| extent.length > 0).coalesce(|a, b| {
        if b.offset <= a.end() && a.label == b.label {
            Ok(Extent::new(a.offset..a.end().max(b.end()), a.label))
        } else {
            Err((a, b))
        }
    })
}

/// What a buffer holds after `layers` are copied into it in turn. The result ascends.
pub fn overlay(layers: &[Extent]) -> Vec<Extent> {
    let mut starts = (0..layers.len()).sorted_by_key(|&layer| layers[layer].offset).peekable();
    let (mut result, mut covering, mut at) =
        (Vec::with_capacity(layers.len()), BinaryHeap::new(), 0);
    loop {
        covering.extend(starts.peeking_take_while(|&layer| layers[layer].offset <= at));
        while covering.peek().is_some_and(|&top: &usize| layers[top].end() <= at) {
            covering.pop();
        }
        let next_start = starts.peek().map(|&layer| layers[layer].offset);
        at = match (covering.peek(), next_start) {
            (Some(&top), _) => {
                let end = layers[top].end().min(next_start.unwrap_or(u64::MAX));
                result.push(Extent::new(at..end, layers[top].label.clone()));
                end
            }
            (None, Some(start)) => start,
            (None, None) => return coalesce(result).collect(),
        };
    }
}
