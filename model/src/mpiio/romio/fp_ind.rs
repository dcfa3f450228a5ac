//! The individual file pointer (`fp_ind`), which ROMIO keeps as an offset in the file.
//!
//! The standard's pointer counts in the view. The two agree unless a defect has led ROMIO's astray.

use std::sync::Arc;

use crate::engine::Rank;
use crate::fs::{Extent, Label, coalesce, span};
use crate::mpiio::view::View;
use crate::mpiio::{File, FileType, Switch};
use crate::profile::Defect;

/// Where an access at the pointer goes, and where it leaves the pointer.
#[derive(Hash)]
pub struct Route {
    pub extents: Arc<[Extent]>,
    pointer: u64,
}

impl Route {
    /// An access of `bytes` at `offset`. ROMIO takes all from there to the end of the next block to be in the view.
    fn new(view: &View, offset: u64, bytes: u64) -> Option<Self> {
        if view.file_type != FileType::Strided {
            let end = offset + if view.file_type == FileType::Empty { 0 } else { bytes };
            return Some(Self {
                extents: [Extent::new(offset..end, Label::HOLE)].into(),
                pointer: end,
            });
        }
        let position = view.position_of(offset);
        let gap = if view.ends_block(offset) { 0 } else { view.offset_of(position)? - offset };
        if gap > 0 && bytes <= gap {
            let extents = [Extent::new(offset..offset + bytes, Label::HOLE)].into();
            return Some(Self { extents, pointer: offset + bytes });
        }
        let mut extents = view.place(position, bytes - gap)?;
        (extents[0].offset, extents[0].length) = (extents[0].offset - gap, extents[0].length + gap);
        Some(Self { extents: extents.into(), pointer: view.offset_of(position + bytes - gap)? })
    }

    /// The same for `ADIOI_GEN_WriteStrided_naive` and its twin, which step through the markers of
    /// a resized type as if they were empty blocks.
    fn naive(rank: &Rank, view: &View, offset: u64, bytes: u64) -> Option<Self> {
        let position = view.position_of(offset);
        let mut route = Self::new(view, offset, bytes)?;
        if view.marker(position) == Some(offset) {
            route = Self::new(view, view.offset_of(position)?, bytes)?;
            let marker = Extent::new(offset..offset, Label::HOLE);
            route.extents = [marker].into_iter().chain(route.extents.iter().cloned()).collect();
        }
        let marker = view.marker(view.position_of(route.pointer));
        route.pointer =
            marker.filter(|_| rank.has(Defect::RomioPointerBeforeBlock)).unwrap_or(route.pointer);
        Some(route)
    }

    fn labelled(self, label: &Label) -> Self {
        let extents = self.extents.iter().map(|extent| Extent::new(extent.range(), label.clone()));
        Self { extents: extents.collect(), ..self }
    }
}

/// Whether the library's `extents` are other bytes than those `meant`.
pub fn differ(meant: &[Extent], extents: &[Extent]) -> bool {
    let bytes = |all: &[Extent]| {
        Vec::from_iter(coalesce(all.iter().filter(|extent| extent.length > 0).cloned()))
    };
    bytes(meant) != bytes(extents)
}

impl File {
    /// Where the library puts the access that the standard puts at `meant`; `None` if that is past
    /// the limits. Moves the pointer past it.
    pub(in crate::mpiio) fn route(
        &mut self,
        rank: &Rank,
        view: &View,
        sieving: Switch,
        meant: &Arc<[Extent]>,
        bytes: u64,
    ) -> Option<Arc<[Extent]>> {
        let (offset, label) = (self.stray.unwrap_or(span(meant).start), &meant[0].label);
        if sieving == Switch::Disable && view.file_type == FileType::Strided && bytes > 0 {
            self.naive = Some(Arc::new(Route::naive(rank, view, offset, bytes)?.labelled(label)));
        }
        if self.stray.is_none() {
            return Some(meant.clone());
        }
        let route = Route::new(view, offset, bytes)?.labelled(label);
        self.stray = Some(route.pointer);
        Some(route.extents)
    }

    /// The extents of the present access, if it is at the pointer and `sieving` is off.
    pub(super) fn take_naive_route(&mut self, sieving: Switch) -> Option<Arc<[Extent]>> {
        let route = self.naive.take_if(|_| sieving == Switch::Disable)?;
        self.stray = Some(route.pointer);
        Some(route.extents.clone())
    }
}
