//! The elements that an HDF5 transfer selects.

use std::ops::Range;

use itertools::Itertools;
use rankcheck_model::call::{Dims, args};

/// The hyperslabs of a transfer; `None` for the whole dataset.
pub fn slabs(a: &args::Transfer) -> Option<Vec<args::Slab>> {
    let args::Transfer { start, count, stride, block, .. } = a.clone();
    let all =
        [args::Slab { start, count, stride, block }].into_iter().chain(a.slabs.iter().cloned());
    let all = all.filter(|slab| !slab.count.is_empty()).collect_vec();
    if a.none { Some(Vec::new()) } else { (!all.is_empty()).then_some(all) }
}

/// A slab's start, stride, count and block along one dimension.
fn along(slab: &args::Slab, dim: usize) -> [u64; 4] {
    let at = |values: &Dims, default| values.get(dim).copied().unwrap_or(default);
    [at(&slab.start, 0), at(&slab.stride, 1), at(&slab.count, 1), at(&slab.block, 1)]
}

/// The least extent that holds a transfer's hyperslabs.
pub fn reach(a: &args::Transfer) -> Dims {
    let slabs = slabs(a).unwrap_or_default();
    let end = |[start, stride, count, block]: [u64; 4]| {
        (start + block).saturating_add(stride.saturating_mul(count.saturating_sub(1)))
    };
    let dims = slabs.iter().map(|slab| slab.count.len()).max().unwrap_or(0);
    (0..dims).map(|dim| slabs.iter().map(|slab| end(along(slab, dim))).max().unwrap_or(0)).collect()
}

/// The selected elements as ascending runs, numbered row by row within `extent`; `None` if there
/// would be more than `limit`.
pub fn runs(slabs: &[args::Slab], extent: &[u64], limit: usize) -> Option<Vec<Range<u64>>> {
    let mut all = Vec::new();
    for slab in slabs {
        let mut runs = Vec::from([Range { start: 0, end: 1 }]);
        for (dim, &length) in extent.iter().enumerate() {
            let [start, stride, count, block] = along(slab, dim);
            let (count, block) =
                if stride == block { (1, count.checked_mul(block)?) } else { (count, block) };
            let rows: u64 = runs.iter().map(|run| run.end - run.start).sum();
            (rows.checked_mul(count)? <= limit as u64).then_some(())?;
            let starts = runs.into_iter().flatten().cartesian_product(0..count);
            runs = starts
                .map(|(row, index)| row * length + start + index * stride)
                .map(|first| first..first + block)
                .collect();
        }
        all.extend(runs.into_iter().filter(|run| !run.is_empty()));
    }
    let sorted = all.into_iter().sorted_by_key(|run| run.start);
    Some(
        sorted
            .coalesce(
                |a, b| if b.start <= a.end { Ok(a.start..a.end.max(b.end)) } else { Err((a, b)) },
            )
            .collect(),
    )
}
