//! File views: from a rank's stream of bytes to places in the file.

use itertools::Itertools;

use super::FileType;
use crate::call::args;
use crate::engine::{IoResult, Rank, digest};
use crate::fs::{Extent, Label, coalesce};
use crate::profile::{MpiIo, Version};
use crate::program::MAX_OFFSET;

/// The most separate pieces that one rank's access may have.
pub(crate) const MAX_PIECES: usize = 1 << 23;

/// Stops at an access that is past [`MAX_PIECES`].
pub(crate) async fn too_many_pieces<T>(rank: &Rank) -> T {
    rank.give_up(format!(
        "one access of a rank falls into more than {MAX_PIECES} pieces, or ends past 2^58"
    ))
    .await
}

#[derive(Clone, Debug, Hash)]
pub(super) struct View {
    pub disp: u64,
    pub etype: u64,
    pub file_type: FileType,
    /// The file type's blocks: the bytes before each, its offset and its length. Blocks that
    /// touch may be joined, as `ADIOI_Optimize_flattened` does, but not across two copies of the type.
    blocks: Vec<(u64, u64, u64)>,
    extent: u64,
}

impl Default for View {
    fn default() -> Self {
        Self { disp: 0, etype: 1, file_type: FileType::Contiguous, blocks: Vec::new(), extent: 0 }
    }
}

impl View {
    pub fn new(rank: &Rank, a: &args::View) -> IoResult<Self> {
        let disp =
            u64::try_from(a.disp).map_err(|_| rank.error("the view's displacement is negative"))?;
        let mut view = Self { disp, etype: a.etype, ..Self::default() };
        let Some(blocks) = &a.blocks else { return Ok(view) };
        let blocks = || blocks.iter().filter(|block| block.1 > 0);
        if !blocks().is_sorted_by_key(|block| block.0) {
            return Err(rank
                .error("the file type's offsets decrease")
                .help("sort the blocks, and reorder the data in memory to suit"));
        }
        // From 4.1 MPICH keeps blocks of one length apart, unless they make one run.
        let profile = rank.profile();
        let joins = profile.mpiio == MpiIo::Ompio
            || profile.romio < Version(4, 1, 0)
            || !blocks().map(|block| block.1).all_equal()
            || blocks().tuple_windows().all(|(a, b)| a.0 + a.1 == b.0);
        for &(offset, length) in blocks() {
            match view.blocks.last_mut() {
                Some(last) if joins && last.1 + last.2 == offset => last.2 += length,
                _ => view.blocks.push((view.size(), offset, length)),
            }
        }
        let end = blocks().map(|(offset, length)| offset + length).max().unwrap_or(0);
        view.extent = if a.extent == 0 { end } else { a.extent };
        view.file_type = match view.size() {
            0 => FileType::Empty,
            size if size % a.etype != 0 => {
                return Err(rank.error("the file type is not made of whole elementary types"));
            }
            size if size == view.extent && size == end => FileType::Contiguous,
            _ => FileType::Strided,
        };
        Ok(view)
    }

    /// Stands for the view: equal for those that put all data in equal places.
    pub fn identity(&self) -> u64 {
        let blocks =
            self.blocks.iter().map(|&(_, at, length)| Extent::new(at..at + length, Label::HOLE));
        let tiling = (self.file_type == FileType::Strided)
            .then(|| (Vec::from_iter(coalesce(blocks)), self.extent));
        digest((self.disp, self.etype, tiling))
    }

    fn size(&self) -> u64 {
        self.blocks.last().map_or(0, |(before, _, length)| before.saturating_add(*length))
    }

    /// Where `bytes` bytes go that start at `position` of the stream; `None` if that is past the limits.
    /// An empty access is one empty extent, since ROMIO counts its offset too.
    pub fn place(&self, position: u64, bytes: u64) -> Option<Vec<Extent>> {
        let piece = |offset: u64, length| Extent { offset, length, label: Label::HOLE };
        match self.file_type {
            FileType::Empty => return Some(vec![piece(self.disp, 0)]),
            FileType::Contiguous => {
                return (position <= MAX_OFFSET).then(|| vec![piece(self.disp + position, bytes)]);
            }
            FileType::Strided => {}
        }
        let (mut tile, within) = (position / self.size(), position % self.size());
        let mut block = self.blocks.partition_point(|block| block.0 <= within) - 1;
        let (mut skip, mut left, mut pieces) = (within - self.blocks[block].0, bytes, Vec::new());
        while left > 0 || pieces.is_empty() {
            let (_, offset, length) = self.blocks[block];
            let origin = tile
                .checked_mul(self.extent)
                .filter(|&origin| origin <= MAX_OFFSET && pieces.len() < MAX_PIECES)?;
            pieces.push(piece(self.disp + origin + offset + skip, left.min(length - skip)));
            left -= left.min(length - skip);
            (skip, block) = (0, (block + 1) % self.blocks.len());
            tile += u64::from(block == 0);
        }
        pieces.sort_by_key(|piece| piece.offset);
        Some(pieces)
    }

    /// Where the byte at `position` of the stream goes.
    pub fn offset_of(&self, position: u64) -> Option<u64> {
        Some(self.place(position, 0)?[0].offset)
    }

    /// Whether a block ends at `offset`, short of the end of its copy of the file type.
    pub fn ends_block(&self, offset: u64) -> bool {
        let within = offset.checked_sub(self.disp).map(|offset| offset % self.extent);
        self.blocks.iter().any(|&(_, start, length)| Some(start + length) == within)
    }

    /// The origin of the copy of the file type that starts at `position`, if a marker puts its lower
    /// bound there and its first block comes later.
    pub fn marker(&self, position: u64) -> Option<u64> {
        let (first, last) = self.blocks.first().zip(self.blocks.last())?;
        let resized = first.1 > 0 && last.1 + last.2 <= self.extent;
        (resized && position.is_multiple_of(self.size()))
            .then_some(self.offset_of(position)? - first.1)
    }

    /// How many bytes of the stream lie before `offset` of the file.
    pub fn position_of(&self, offset: u64) -> u64 {
        let offset = offset.saturating_sub(self.disp);
        match self.file_type {
            FileType::Contiguous => offset,
            FileType::Empty => 0,
            FileType::Strided => {
                let within = self.blocks.iter().map(|&(_, start, length)| {
                    (offset % self.extent).saturating_sub(start).min(length)
                });
                (offset / self.extent).saturating_mul(self.size()).saturating_add(within.sum())
            }
        }
    }
}
