//! Datasets that a file held before the job. Only their shapes are known, so the model gives them places.

use std::sync::Arc;

use itertools::Itertools;

use super::catalog::ObjectId;
use super::storage::{Storage, product};
use crate::call::{Call, args};
use crate::engine::{IoResult, Rank, digest};
use crate::fs::FileId;
use crate::program::MAX_OFFSET;

/// Where the first of them starts.
const FIRST: u64 = 2048;

/// An end of allocation that leaves room for every such dataset that the program opens.
pub(super) fn end(rank: &Rank) -> u64 {
    *rank.setup.foreign_end.get_or_init(|| {
        let texts = rank.setup.search.program.ranks.iter().unique_by(|text| Arc::as_ptr(text));
        let shapes = texts.flat_map(|text| {
            let opens = text.steps.iter().filter_map(|step| {
                if let Call::H5Dopen(a) | Call::H5Oopen(a) = &*step.call {
                    a.shape.as_ref().and(Some(a))
                } else {
                    None
                }
            });
            opens.unique().filter_map(|a| a.shape.as_deref())
        });
        let bytes = shapes
            .flat_map(Storage::new)
            .map(|storage| product(&storage.grid()).saturating_mul(storage.chunk_bytes()));
        bytes.fold(FIRST, u64::saturating_add).min(MAX_OFFSET)
    })
}

/// The storage of dataset `id`. With `writable`, it must lie before [`end`].
pub(super) async fn storage(
    rank: &Rank,
    file: FileId,
    id: ObjectId,
    shape: Option<&args::Dataset>,
    writable: bool,
) -> IoResult<Storage> {
    let Some(shape) = shape else {
        return rank.give_up("the program uses a dataset that it did not create; give `shape` where it is opened").await;
    };
    let (mut storage, mut last) = (Storage::existing(shape).map_err(|why| rank.error(why))?, 0);
    let place = |bytes| {
        let address = FIRST + rank.claim(file, digest(id), bytes).min(MAX_OFFSET);
        last = address + bytes;
        address
    };
    storage.allocate(place).map_err(|why| rank.error(why))?;
    if writable && last > end(rank) {
        return rank.give_up("a dataset from before the job is first opened after a branch, in a file that is open for writing").await;
    }
    Ok(storage)
}
