//! The values that each byte of one file or dataset may hold, given when it was written.

use std::ops::Range;

use itertools::Itertools;
use rankcheck_model::call::args;

use crate::script::Run;
use crate::steering::Place;

/// The most pairs of a write and a piece of the file that are kept.
const LIMIT: usize = 1 << 22;

/// When a call ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    /// Times of different hosts cannot be compared.
    pub host: usize,
    pub start: u64,
    pub end: u64,
}

impl Moment {
    /// After the job.
    pub const END: Self = Self { host: 0, start: u64::MAX, end: u64::MAX };

    pub fn overlaps(self, other: Self) -> bool {
        let measured = self.host == other.host && self.end.max(other.end) < u64::MAX;
        measured && !self.precedes(other) && !other.precedes(self)
    }

    pub fn precedes(self, other: Self) -> bool {
        other == Self::END || (self.host == other.host && self.end < other.start)
    }
}

/// A read or a write.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub place: Place,
    pub during: Moment,
    /// Its bytes, in the order of its buffer.
    pub ranges: Vec<Range<u64>>,
    /// In a dataset: its selection.
    pub slabs: Vec<args::Slab>,
    /// Of a write: the value of its bytes, if that is known.
    pub byte: Option<u8>,
    /// Of a read: what it got.
    pub got: Vec<Run>,
}

/// A byte that no write explains.
pub struct Wrong {
    pub offset: u64,
    pub expected: u8,
    pub found: u8,
    /// The writes that cover it, first the one that it should hold.
    pub writers: Vec<Place>,
}

/// The file cut into pieces at the ends of all writes.
pub struct History<'a> {
    cuts: Vec<u64>,
    /// For the piece after each cut, the writes that cover it.
    writes: Vec<Vec<&'a Access>>,
}

impl<'a> History<'a> {
    /// `None` if the writes overlap too much to be kept.
    pub fn new(all: &'a [Access]) -> Option<Self> {
        let ranges =
            || all.iter().flat_map(|write| write.ranges.iter().map(move |range| (write, range)));
        let cuts = ranges()
            .flat_map(|(_, range)| [range.start, range.end])
            .sorted_unstable()
            .dedup()
            .collect_vec();
        let (mut writes, mut room) = (vec![Vec::new(); cuts.len()], LIMIT);
        for (write, range) in ranges() {
            let [first, end] =
                [range.start, range.end].map(|at| cuts.partition_point(|&cut| cut < at));
            room = room.checked_sub(end - first)?;
            writes[first..end].iter_mut().for_each(|piece| piece.push(write));
        }
        Some(Self { cuts, writes })
    }

    /// Where a write is followed by the last one there, which has another value.
    pub fn overwritten(&self) -> impl Iterator<Item = (u64, [&'a Access; 2])> {
        self.cuts.iter().zip(&self.writes).flat_map(|(&offset, covering)| {
            let last = covering.iter().copied().max_by_key(|write| write.during.start);
            covering.iter().filter_map(move |&other| {
                (last?.byte? != other.byte?).then_some((offset, [other, last?]))
            })
        })
    }

    /// The first byte that both of `pair` write.
    pub fn shared_by(&self, pair: [Place; 2]) -> Option<u64> {
        let has = |covering: &[&Access], place| covering.iter().any(|write| write.place == place);
        let mut pieces = self.cuts.iter().zip(&self.writes);
        Some(*pieces.find(|(_, covering)| pair.iter().all(|&place| has(covering, place)))?.0)
    }

    /// The pieces whose final value is certain, each with its last write.
    pub fn certain(&self) -> impl Iterator<Item = (Range<u64>, &'a Access)> {
        self.cuts.iter().tuple_windows().zip(&self.writes).filter_map(
            |((&start, &end), covering)| {
                let last = *covering.iter().max_by_key(|write| write.during.start)?;
                let mut possible =
                    covering.iter().filter(|write| !write.during.precedes(last.during));
                possible
                    .all(|write| write.byte.is_some() && write.byte == last.byte)
                    .then_some((start..end, last))
            },
        )
    }

    /// The first byte of `read` that is wrong.
    pub fn judge(&self, read: &Access) -> Option<Wrong> {
        let mut runs = read.got.iter().copied();
        let (mut found, mut left) = (0, 0);
        for range in &read.ranges {
            let mut offset = range.start;
            while offset < range.end {
                if left == 0 {
                    (found, left) = runs.next()?;
                }
                let next = self.cuts.partition_point(|&cut| cut <= offset);
                let covering = next.checked_sub(1).map_or(&[][..], |piece| &self.writes[piece]);
                if let Some(due) = unexplained(covering, read.during, found) {
                    let writers = [due]
                        .into_iter()
                        .chain(covering.iter().copied())
                        .map(|write| write.place)
                        .collect();
                    return Some(Wrong { offset, expected: due.byte?, found, writers });
                }
                let end = self.cuts.get(next).map_or(range.end, |&cut| cut.min(range.end));
                let length = left.min(end - offset);
                (offset, left) = (offset + length, left - length);
            }
        }
        None
    }
}

/// The last write that was over before a read `during`, unless some write explains its value.
fn unexplained<'a>(covering: &[&'a Access], during: Moment, found: u8) -> Option<&'a Access> {
    let over = covering.iter().filter(|write| write.during.precedes(during));
    let last = over.max_by_key(|write| write.during.start)?;
    let mut possible = covering.iter().filter(|write| !write.during.precedes(last.during));
    possible.all(|write| write.byte.is_some_and(|byte| byte != found)).then_some(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(range: Range<u64>, byte: u8, start: u64, end: u64) -> Access {
        Access {
            ranges: vec![range],
            byte: Some(byte),
            during: Moment { host: 0, start, end },
            ..Access::default()
        }
    }

    fn first_wrong(writes: &[Access], got: &[Run]) -> Option<u64> {
        let read = Access { got: got.into(), during: Moment::END, ..write(0..12, 0, 0, 0) };
        History::new(writes).unwrap().judge(&read).map(|wrong| wrong.offset)
    }

    #[test]
    fn a_later_write_wins_and_one_at_the_same_time_may() {
        let in_turn = [write(0..8, 1, 0, 10), write(4..10, 2, 20, 30)];
        assert_eq!(first_wrong(&in_turn, &[(1, 4), (2, 6), (9, 2)]), None);
        assert_eq!(first_wrong(&in_turn, &[(1, 8), (2, 4)]), Some(4));
        let at_once = [write(0..8, 1, 0, 25), write(4..10, 2, 20, 30)];
        assert_eq!(first_wrong(&at_once, &[(1, 8), (2, 4)]), None);
        assert_eq!(first_wrong(&at_once, &[(1, 9), (2, 3)]), Some(8));
        let overwritten =
            History::new(&in_turn).unwrap().overwritten().map(|(at, _)| at).collect_vec();
        assert_eq!(overwritten, [4]);
    }
}
