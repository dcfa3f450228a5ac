//! Dataspaces: extents and selections.

use super::ids::{Kind, is};
use crate::call::Call;
use crate::foreign::Word;
use crate::format::{Key, Selection};

/// `H5S_ALL`.
pub const ALL: Word = Word(0);
/// `H5S_BLOCK`, from 1.14: a memory buffer with no gaps.
pub const BLOCK: Word = Word(1);

/// The most numbers that are stored of an irregular selection.
const MOST_COORDINATES: usize = 1 << 22;

type Dims = [i64; 32];

pub fn describe_extent(call: &mut Call, space: Word) {
    const NULL_SPACE: i32 = 2;
    if ask!(H5Sget_simple_extent_type(space)).int() == NULL_SPACE {
        return call.fields.list(Key::Dims, [0]);
    }
    let (mut dims, mut largest) = (Dims::default(), Dims::default());
    let rank =
        ask!(H5Sget_simple_extent_dims(space, &mut dims, &mut largest)).int().max(0) as usize;
    call.fields.list(Key::Dims, dims.into_iter().take(rank));
    if dims != largest {
        call.fields.list(Key::MaxDims, largest.into_iter().take(rank));
    }
}

/// The dataspace of a new dataset or attribute.
pub fn extent(call: &mut Call) {
    let space = call.take();
    if is(Kind::Dataspace, space) {
        describe_extent(call, space);
    }
}

/// A dataset and its new extent.
pub fn new_extent(call: &mut Call) {
    let [dataset, dims] = call.take_all();
    call.fields.int(Key::Id, dataset.long());
    if is(Kind::Dataset, dataset) {
        let space = ask!(H5Dget_space(dataset));
        let rank = ask!(H5Sget_simple_extent_ndims(space)).int().max(0) as usize;
        ask!(H5Sclose(space));
        call.fields.list(Key::Dims, dims.array(rank).iter().copied());
    }
}

/// Logs the `count` items of `width` numbers that `fetch` writes, unless they are too many.
fn irregular(call: &mut Call, count: Word, width: usize, fetch: impl FnOnce(Word) -> Word) -> bool {
    let Some(length) = count.0.checked_mul(width).filter(|&n| n <= MOST_COORDINATES) else {
        return false;
    };
    let mut coordinates = vec![0i64; length];
    fetch(Word::from(&mut coordinates[..]));
    call.fields.list(Key::Coordinates, coordinates);
    true
}

fn selection(call: &mut Call, space: Word) -> Selection {
    const POINTS: i32 = 1;
    const HYPERSLABS: i32 = 2;
    if ask!(H5Sget_select_npoints(space)).long() == 0 {
        return Selection::None;
    }
    let kind = ask!(H5Sget_select_type(space)).int();
    if kind != POINTS && kind != HYPERSLABS {
        describe_extent(call, space);
        return Selection::All;
    }
    let rank = ask!(H5Sget_simple_extent_ndims(space)).int().max(0) as usize;
    let [mut start, mut stride, mut count, mut block] = [Dims::default(); 4];
    if ask!(H5Sselect_valid(space)).int() > 0 {
        ask!(H5Sget_select_bounds(space, &mut start, &mut block));
        call.fields.list(Key::Corner, start.into_iter().take(rank));
    } else if kind == HYPERSLABS && ask!(H5Sis_regular_hyperslab(space)).int() > 0 {
        ask!(H5Sget_regular_hyperslab(space, &mut start, &mut stride, &mut count, &mut block));
        call.fields.list(Key::Corner, start.into_iter().take(rank));
    } else {
        return Selection::Unknown;
    }
    let (selection, stored) = if kind == POINTS {
        let points = ask!(H5Sget_select_elem_npoints(space));
        let fetch = |into| ask!(H5Sget_select_elem_pointlist(space, 0, points, into));
        (Selection::Points, irregular(call, points, rank, fetch))
    } else if ask!(H5Sis_regular_hyperslab(space)).int() > 0 {
        ask!(H5Sget_regular_hyperslab(space, &mut start, &mut stride, &mut count, &mut block));
        let numbers = [&start, &stride, &count, &block].into_iter().flat_map(|dims| &dims[..rank]);
        call.fields.list(Key::Coordinates, numbers.copied());
        (Selection::Regular, true)
    } else {
        let blocks = ask!(H5Sget_select_hyper_nblocks(space));
        let fetch = |into| ask!(H5Sget_select_hyper_blocklist(space, 0, blocks, into));
        (Selection::Blocks, irregular(call, blocks, 2 * rank, fetch))
    };
    if stored { selection } else { Selection::Unknown }
}

/// Logs the selection in a transfer's file space. `H5S_ALL` leaves no field.
pub fn describe_selection(call: &mut Call, space: Word) {
    if space != ALL {
        let kind =
            if is(Kind::Dataspace, space) { selection(call, space) } else { Selection::Unknown };
        call.fields.int(Key::Selection, kind as i64);
    }
}

/// A dataset, and `DISTANCE` arguments on the corner of a chunk that is moved as it is stored.
pub fn raw_chunk<const DISTANCE: usize>(call: &mut Call) {
    let (corner, dataset) = (call.words[call.at + DISTANCE], call.take());
    call.fields.int(Key::Id, dataset.long());
    if !is(Kind::Dataset, dataset) {
        return;
    }
    let (space, creation) = (ask!(H5Dget_space(dataset)), ask!(H5Dget_create_plist(dataset)));
    let (mut dims, mut chunk) = (Dims::default(), Dims::default());
    ask!(H5Sget_simple_extent_dims(space, &mut dims, 0));
    let rank = ask!(H5Pget_chunk(creation, 32, &mut chunk)).int().max(0) as usize;
    ask!(H5Pclose(creation));
    ask!(H5Sclose(space));
    let first = corner.array::<i64>(rank).iter().copied();
    let last = (first.clone().zip(chunk).zip(dims))
        .map(|((first, chunk), dim)| first.saturating_add(chunk).min(dim) - 1);
    call.fields.int(Key::Selection, Selection::Blocks as i64);
    call.fields.list(Key::Corner, first.clone());
    call.fields.list(Key::Coordinates, first.chain(last));
}
