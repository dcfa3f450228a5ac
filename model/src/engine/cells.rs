//! Cells: the stretches of a file within which no range starts or ends.

use std::ops::Range;

use itertools::Itertools;

/// Cuts a file at the ends of some ranges, so that each range is a run of whole cells.
pub struct Cells(Vec<u64>);

impl Cells {
    /// The cells of `ranges`.
    pub fn new(ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        Self(
            ranges
                .into_iter()
                .flat_map(|range| [range.start, range.end])
                .sorted_unstable()
                .dedup()
                .collect(),
        )
    }

    /// How many cells there are.
    pub fn len(&self) -> usize {
        self.0.len().saturating_sub(1)
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The cells that make up one of the ranges.
    pub fn within(&self, range: &Range<u64>) -> Range<usize> {
        let first = self.0.partition_point(|&cut| cut < range.start);
        first..first + self.0[first..].iter().take_while(|&&cut| cut < range.end).count()
    }

    /// The bytes of a cell.
    pub fn bytes(&self, cell: usize) -> Range<u64> {
        self.0[cell]..self.0[cell + 1]
    }
}
