//! Flattens the construction of an MPI datatype into blocks (MPI 4.1, section 5.1).

use std::ops::Range;

use itertools::{Itertools, izip};

/// The most blocks of a file type.
const MOST_BLOCKS: usize = 1 << 22;
const DEEPEST: usize = 64;

// Combiners, counted from `MPI_COMBINER_NAMED`.
const DUP: i64 = 1;
const CONTIGUOUS: i64 = 2;
const VECTOR: i64 = 3;
const HVECTOR: Range<i64> = 4..6;
const INDEXED: i64 = 6;
const HINDEXED: Range<i64> = 7..9;
const INDEXED_BLOCK: i64 = 9;
const STRUCT: Range<i64> = 10..12;
const SUBARRAY: i64 = 12;
const DARRAY: i64 = 13;
const RESIZED: i64 = 17;
const HINDEXED_BLOCK: i64 = 18;

/// Offsets and lengths in the order of the type map, and the distance at which they repeat.
#[derive(Clone, Default)]
struct Flat {
    blocks: Vec<(i64, i64)>,
    extent: i64,
}

impl Flat {
    fn push(&mut self, offset: i64, length: i64) -> Option<()> {
        offset.checked_add(length)?;
        match self.blocks.last_mut() {
            _ if length <= 0 => {}
            Some(last) if last.0 + last.1 == offset => last.1 = last.1.checked_add(length)?,
            _ => self.blocks.push((offset, length)),
        }
        (self.blocks.len() <= MOST_BLOCKS).then_some(())
    }

    /// Adds `count` copies of `part` in a row, from `start`.
    fn add(&mut self, part: &Self, start: i64, count: i64) -> Option<()> {
        match part.blocks[..] {
            [] => Some(()),
            [(offset, length)] if length == part.extent => {
                self.push(start.checked_add(offset)?, length.checked_mul(count)?)
            }
            _ => (0..count).try_for_each(|copy| {
                let origin = start.checked_add(copy.checked_mul(part.extent)?)?;
                part.blocks.iter().try_for_each(|&(offset, length)| {
                    self.push(origin.checked_add(offset)?, length)
                })
            }),
        }
    }

    /// `count` rows of `length` copies each, `stride` bytes apart.
    fn strided(&self, count: i64, length: i64, stride: i64) -> Option<Self> {
        let (mut row, mut all) = (Self { extent: stride, ..Self::default() }, Self::default());
        row.add(self, 0, length)?;
        all.add(&row, 0, count).map(|()| all)
    }

    /// A row of `size` copies, of which the `runs` are kept.
    fn row(&self, size: i64, runs: impl IntoIterator<Item = (i64, i64)>) -> Option<Self> {
        let mut row = Self { blocks: Vec::new(), extent: self.extent.checked_mul(size)? };
        for (index, (start, count)) in runs.into_iter().enumerate() {
            (index < MOST_BLOCKS).then_some(())?;
            row.add(self, start.checked_mul(self.extent)?, count)?;
        }
        Some(row)
    }
}

/// The axes of an array, the fastest first. `MPI_ORDER_C` is even in both ABIs.
fn fastest_first<T>(axes: impl Iterator<Item = T>, order: i64) -> Vec<T> {
    let mut axes = axes.collect_vec();
    if order % 2 == 0 {
        axes.reverse();
    }
    axes
}

fn subarray(element: &Flat, numbers: &[i64]) -> Option<Flat> {
    let &[rank @ 1..=i64::MAX, ref lists @ .., order] = numbers else { return None };
    let (sizes, counts, starts) = lists.chunks_exact(rank as usize).collect_tuple()?;
    let mut axes = fastest_first(izip!(sizes, counts, starts), order).into_iter();
    axes.try_fold(element.clone(), |inner, (&size, &count, &start)| {
        inner.row(size, [(start, count)])
    })
}

fn darray(element: &Flat, numbers: &[i64]) -> Option<Flat> {
    const CYCLIC: [i64; 2] = [122, 1];
    const NONE: [i64; 2] = [123, 2];
    let &[mut below, me, rank @ 1..=i64::MAX, ref lists @ .., order] = numbers else { return None };
    let (sizes, kinds, arguments, grid) = lists.chunks_exact(rank as usize).collect_tuple()?;
    let axis = |(&size, kind, &argument, &parts): (&i64, &i64, &i64, &i64)| {
        below = below.checked_div(parts)?;
        let block = match argument {
            _ if NONE.contains(kind) => size,
            1.. => argument,
            _ if CYCLIC.contains(kind) => 1,
            _ => size.checked_add(parts - 1)? / parts,
        };
        let first = me.checked_div(below)?.checked_rem(parts)?.checked_mul(block)?;
        let step = usize::try_from(block.checked_mul(parts)?).ok().filter(|&step| step > 0)?;
        Some((
            size,
            (first..size)
                .step_by(step)
                .map(move |start| (start, block.min(size.saturating_sub(start)))),
        ))
    };
    let axes: Option<Vec<_>> = izip!(sizes, kinds, arguments, grid).map(axis).collect();
    fastest_first(axes?.into_iter(), order)
        .into_iter()
        .try_fold(element.clone(), |inner, (size, runs)| inner.row(size, runs))
}

/// The types that list their blocks: a count, then one length or one for each, then displacements.
fn listed(combiner: i64, numbers: &[i64], parts: &[Flat]) -> Option<Flat> {
    let (&count, lists) = numbers.split_first()?;
    let one_length = matches!(combiner, INDEXED_BLOCK | HINDEXED_BLOCK);
    let (lengths, starts) = lists.split_at_checked(if one_length { 1 } else { count as usize })?;
    let mut flat = Flat::default();
    for (&start, &length, part) in izip!(starts, lengths.iter().cycle(), parts.iter().cycle()) {
        let unit = if matches!(combiner, INDEXED | INDEXED_BLOCK) { part.extent } else { 1 };
        flat.add(part, start.checked_mul(unit)?, length)?;
    }
    Some(flat)
}

fn read(words: &mut &[i64], depth: usize) -> Option<Flat> {
    let &[combiner, size, extent, numbers, parts] = words.split_off(..5)? else { return None };
    let numbers = words.split_off(..numbers as usize).filter(|_| depth < DEEPEST)?;
    let parts: Vec<Flat> = (0..parts).map(|_| read(words, depth + 1)).collect::<Option<_>>()?;
    let Some(part) = parts.first() else {
        return Some(Flat {
            blocks: (size > 0).then_some((0, size)).into_iter().collect(),
            extent,
        });
    };
    let flat = match (combiner, numbers) {
        (DUP | RESIZED, _) => part.clone(),
        (CONTIGUOUS, &[count]) => part.strided(1, count, 0)?,
        (VECTOR, &[count, length, stride]) => {
            part.strided(count, length, stride.checked_mul(part.extent)?)?
        }
        (_, &[count, length, stride]) if HVECTOR.contains(&combiner) => {
            part.strided(count, length, stride)?
        }
        (SUBARRAY, _) => subarray(part, numbers)?,
        (DARRAY, _) => darray(part, numbers)?,
        (INDEXED | INDEXED_BLOCK | HINDEXED_BLOCK, _) => listed(combiner, numbers, &parts)?,
        _ if HINDEXED.contains(&combiner) || STRUCT.contains(&combiner) => {
            listed(combiner, numbers, &parts)?
        }
        _ => return None,
    };
    Some(Flat { extent, ..flat })
}

/// The blocks and the extent of the type that the recorder wrote as `words`.
pub(super) fn flatten(mut words: &[i64]) -> Option<(Vec<(u64, u64)>, u64)> {
    let Flat { blocks, extent } = read(&mut words, 0)?;
    let blocks =
        blocks.into_iter().map(|(offset, length)| Some((offset.try_into().ok()?, length as u64)));
    Some((blocks.collect::<Option<_>>()?, extent.try_into().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A type made of 4-byte integers.
    fn of_ints(combiner: i64, extent: i64, numbers: &[i64]) -> Vec<(u64, u64)> {
        let words =
            [&[combiner, 0, extent, numbers.len() as i64, 1], numbers, &[0, 4, 4, 0, 0]].concat();
        flatten(&words).unwrap().0
    }

    #[test]
    fn a_subarray_follows_its_order() {
        assert_eq!(of_ints(SUBARRAY, 48, &[2, 3, 4, 2, 2, 1, 2, 56]), [(24, 8), (40, 8)]);
        assert_eq!(of_ints(SUBARRAY, 48, &[2, 3, 4, 2, 2, 1, 2, 57]), [(28, 8), (40, 8)]);
    }

    #[test]
    fn a_distributed_array_gives_the_last_rank_what_is_left() {
        let (block, cyclic, default) = (121, 122, -49767);
        let numbers = [4, 3, 2, 3, 5, block, cyclic, default, 2, 2, 2, 56];
        assert_eq!(of_ints(DARRAY, 60, &numbers), [(48, 8)]);
        let numbers = [4, 0, 2, 3, 5, block, cyclic, default, 2, 2, 2, 56];
        assert_eq!(of_ints(DARRAY, 60, &numbers), [(0, 8), (16, 12), (36, 4)]);
    }

    #[test]
    fn a_huge_dense_type_is_one_block_and_a_huge_sparse_one_is_refused() {
        assert_eq!(of_ints(VECTOR, 1 << 42, &[1 << 30, 1024, 1024]), [(0, 1 << 42)]);
        assert_eq!(flatten(&[VECTOR, 0, 0, 3, 1, 1 << 40, 1, 2, 0, 4, 4, 0, 0]), None);
    }
}
