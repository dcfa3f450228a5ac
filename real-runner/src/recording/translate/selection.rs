//! A dataset transfer's selection, as hyperslabs.

use itertools::{Itertools, izip};
use rankcheck_model::call::{Dims, args};

use crate::recording::Fields;
use crate::recording::format::{Key, Selection};

pub(super) fn dims(fields: Fields, key: Key) -> Dims {
    fields.list(key).map(|dim| dim as u64).collect()
}

/// Boxes from their two corners. Those that follow each other along the last axis are joined.
fn boxes<'a>(corners: impl Iterator<Item = (&'a [u64], &'a [u64])>) -> Vec<args::Slab> {
    let slabs = corners.map(|(low, high)| args::Slab {
        start: low.into(),
        count: izip!(low, high)
            .map(|(low, high)| high.wrapping_sub(*low).wrapping_add(1))
            .collect(),
        ..args::Slab::default()
    });
    #[allow(clippy::result_large_err, reason = "`coalesce` takes both back")]
    let join = |mut a: args::Slab, b: args::Slab| {
        let last = a.start.len() - 1;
        let in_line = a.start[..last] == b.start[..last] && a.count[..last] == b.count[..last];
        if !in_line || a.start[last].checked_add(a.count[last]) != Some(b.start[last]) {
            return Err((a, b));
        }
        a.count[last] = a.count[last].saturating_add(b.count[last]);
        Ok(a)
    };
    slabs.sorted_unstable_by(|a, b| a.start.cmp(&b.start)).coalesce(join).collect()
}

/// Puts the selection that `fields` describe into `transfer`. `None` if it is not known.
pub(super) fn select(fields: Fields, transfer: &mut args::Transfer) -> Option<()> {
    let Some(kind) = fields.get(Key::Selection) else { return Some(()) };
    let (corner, numbers) = (dims(fields, Key::Corner), dims(fields, Key::Coordinates));
    let rank = corner.len().max(1);
    let mut slabs = match Selection::numbered(kind)? {
        Selection::Unknown => return None,
        Selection::None => Vec::new(),
        Selection::All => {
            transfer.count = dims(fields, Key::Dims);
            return Some(());
        }
        Selection::Regular => {
            let (_, stride, count, block) = numbers.chunks_exact(rank).collect_tuple()?;
            let given = |numbers: &[u64]| {
                if numbers.iter().all(|&n| n == 1) { Dims::new() } else { numbers.into() }
            };
            // HDF5 turns a dense run into one block.
            let dense = izip!(stride, count, block)
                .all(|(stride, &count, block)| count == 1 || stride == block);
            (transfer.start, transfer.count) = (corner, count.into());
            if dense {
                transfer.count = izip!(count, block)
                    .map(|(count, block)| count.saturating_mul(*block))
                    .collect();
            } else {
                (transfer.stride, transfer.block) = (given(stride), given(block));
            }
            return Some(());
        }
        Selection::Points => boxes(numbers.chunks_exact(rank).map(|point| (point, point))),
        Selection::Blocks => boxes(numbers.chunks_exact(rank).tuples()),
    };
    // The corner includes the offset of `H5Soffset_simple`.
    for (axis, corner) in corner.iter().enumerate() {
        let lowest = slabs.iter().map(|slab| slab.start[axis]).min().unwrap_or(0);
        slabs.iter_mut().for_each(|slab| {
            slab.start[axis] = (slab.start[axis] - lowest).saturating_add(*corner)
        });
    }
    (transfer.none, transfer.slabs) = (slabs.is_empty(), slabs);
    Some(())
}
