//! A collective read that passes the end of the file (`H5FD__mpio_read`, `H5FD__mpio_read_selection`).
//!
//! The driver zeroes the buffer from the count of bytes that MPI read to the count that it asked
//! for. That is the missing part only if the buffer has the file's order, which chunks break.

use itertools::{Itertools, izip};

use super::driver::Mpio;
use super::storage::product;
use super::transfer::Piece;
use crate::engine::Rank;
use crate::fs::{Extent, Label, clip, size_of, span};
use crate::report::Owner;

/// Where a read goes. Each dataset's selection is taken to fill its buffer in row-major order.
#[derive(Clone, Copy)]
pub(super) struct Destination<'a> {
    pub pieces: &'a [&'a Piece<'a>],
    /// What the earlier reads of the same call have found.
    pub earlier: &'a [Extent],
}

/// The selection of `piece`, cut at the ends of its chunks' rows, in the order of the buffer.
fn rows(piece: &Piece) -> Vec<Extent> {
    let storage = &piece.storage;
    let mut rows = Vec::new();
    for &address in &piece.selected.chunks {
        let at = storage.chunk_at(address).expect("a selected chunk exists");
        let row = storage.chunk.last().unwrap_or(&1) * storage.element;
        for run in piece.within(address) {
            for index in (run.offset - address) / row..(run.end() - address).div_ceil(row) {
                let first = index * row / storage.element;
                let position = izip!(1.., &at, &storage.chunk).map(|(inner, at, size)| {
                    at * size + first / product(&storage.chunk[inner..]) % size
                });
                let start = address + index * row;
                rows.push((position.collect_vec(), run.clipped(&(start..start + row))));
            }
        }
    }
    rows.sort_by(|a, b| a.0.cmp(&b.0));
    rows.into_iter().map(|(_, row)| row).collect()
}

impl Destination<'_> {
    /// The data that the driver wipes out after a read has `found` these extents. The model only
    /// guesses where the file ends, so the search also tries a layout in which the read is whole.
    pub async fn wiped(self, rank: &Rank, driver: &Mpio, found: &[Extent]) -> Vec<Extent> {
        let (asked, count) =
            (size_of(found), clip(found, 0..driver.file.size(rank)).map(|it| it.length).sum());
        let first = self.pieces.iter().find(|piece| !piece.selected.extents.is_empty());
        let Some(first) = first.filter(|_| count < asked) else { return Vec::new() };
        let known = [self.earlier, found].concat().into_iter().sorted_by_key(|it| it.offset);
        let known = known.filter(|extent| extent.label != Label::HOLE).collect_vec();
        let (mut wiped, mut at) = (Vec::new(), 0);
        for row in rows(first) {
            let place = |byte: u64| row.offset + byte.clamp(at, at + row.length) - at;
            let hit = clip(&known, place(count)..place(asked));
            wiped.extend(hit.map(|extent| Extent::new(extent.range(), Label::HOLE)));
            at += row.length;
        }
        let overruns = asked > at;
        if (wiped.is_empty() && !overruns) || rank.choose(2).await == 1 {
            return Vec::new();
        }
        const HELP: &str = "HDF5 zeroes the wrong part of the buffer when a collective read passes the end of the file: call H5Fflush before the read, or let the dataset be filled";
        if overruns {
            let error = rank.error("zeros are written past the end of the first dataset's buffer");
            return rank.crash(error.owner(Owner::Hdf5).help(HELP).undefined()).await;
        }
        wiped.sort_by_key(|extent| extent.offset);
        rank.suspect_hdf5(driver.file.id, span(&wiped), HELP);
        wiped
    }
}
