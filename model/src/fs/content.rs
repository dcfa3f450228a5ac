//! The bytes of one file, in a form that states share and that is the same however it came about.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use super::{Extent, Label, coalesce, span};
use crate::engine::{Map, digest};

/// Maximal extents by their end. Holes are left out.
#[derive(Clone, Default)]
pub(crate) struct Content {
    extents: Map<u64, (u64, Label)>,
    digest: u64,
}

impl Hash for Content {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.digest.hash(hasher);
    }
}

impl Content {
    /// The stored extents that end at `from` or later.
    fn ending_from(&self, from: u64) -> impl Iterator<Item = Extent> {
        self.extents
            .range(from..)
            .map(|(&end, (start, label))| Extent::new(*start..end, label.clone()))
    }

    /// All of `range`, holes included.
    pub fn read(&self, range: Range<u64>) -> Vec<Extent> {
        let (mut found, mut at) = (Vec::new(), range.start);
        for extent in
            self.ending_from(range.start + 1).take_while(|extent| extent.offset < range.end)
        {
            let part = extent.clipped(&range);
            let hole =
                Extent::new(std::mem::replace(&mut at, part.end())..part.offset, Label::HOLE);
            found.extend([hole, part]);
        }
        found.push(Extent::new(at..range.end, Label::HOLE));
        found.retain(|extent| extent.length > 0);
        found
    }

    /// Stores ascending extents that have no gap between them.
    pub fn write(&mut self, data: &[Extent]) {
        let range = span(data);
        let touched: Vec<_> =
            self.ending_from(range.start).take_while(|extent| extent.offset <= range.end).collect();
        for extent in &touched {
            self.extents.remove_mut(&extent.end());
            self.digest = self.digest.wrapping_sub(digest(extent));
        }
        let before = touched.first().map(|extent| extent.clipped(&(0..range.start)));
        let after = touched.last().map(|extent| extent.clipped(&(range.end..u64::MAX)));
        for extent in coalesce(before.into_iter().chain(data.iter().cloned()).chain(after))
            .filter(|extent| extent.label != Label::HOLE)
        {
            self.digest = self.digest.wrapping_add(digest(&extent));
            self.extents.insert_mut(extent.end(), (extent.offset, extent.label));
        }
    }
}
