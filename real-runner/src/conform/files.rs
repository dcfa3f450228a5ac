//! Compares the bytes of real files with the model's labelled extents.

use std::fs;

use itertools::Itertools;
use rankcheck_model::fs::{Extent, Label};

use super::prediction::{End, Prediction};
use crate::Observation;
use crate::lower::EXISTING_BYTE;

/// The byte that a real run has for `label`, if the model knows it. `holes` says that they hold zeros.
fn byte(label: &Label, seen: &Observation, holes: bool) -> Option<u8> {
    match label {
        &Label::HOLE if !holes => None,
        Label::Value(value) => Some(*value),
        Label::Written(place) => {
            let calls = &seen.ranks[place.rank.index()].calls;
            calls.iter().find(|call| call.step == place.step)?.wrote.first().copied()
        }
        Label::Existing { hdf5: false } => Some(EXISTING_BYTE),
        _ => None,
    }
}

/// With `any_order`, each byte need only be there as often as in `content`.
/// A byte may also be that of any of `rivals`.
fn difference(
    content: &[Extent],
    rivals: &[Extent],
    real: &[u8],
    seen: &Observation,
    any_order: bool,
    holes: bool,
) -> Option<String> {
    let size = content.last().map_or(0, Extent::end);
    if size != real.len() as u64 {
        return Some(format!("has {} bytes, and {size} in the model", real.len()));
    }
    let wanted = content.iter().flat_map(|extent| {
        std::iter::repeat_n(byte(&extent.label, seen, holes), extent.length as usize)
    });

    if any_order {
        let (mut have, wanted) = (real.iter().copied().counts(), wanted.flatten().counts());
        let missing = wanted
            .into_iter()
            .sorted()
            .find(|(byte, count)| *have.entry(*byte).or_default() < *count);
        return missing.map(|(byte, count)| {
            format!("has {} bytes that hold {byte}, and {count} in the model", have[&byte])
        });
    }
    let mut pairs = wanted.zip(real.iter().copied()).enumerate();
    pairs.find_map(|(at, (wanted, found))| {
        let mut rivals = rivals.iter().filter(|rival| rival.range().contains(&(at as u64)));
        let wanted = wanted.filter(|&wanted| {
            wanted != found && !rivals.any(|rival| byte(&rival.label, seen, holes) == Some(found))
        })?;
        Some(format!("holds {found} at byte {at}, and {wanted} in the model"))
    })
}

impl Prediction {
    /// How the files that `seen` left differ from those of `end`.
    pub(super) fn difference(&self, end: &End, seen: &Observation) -> Option<String> {
        // The search takes one order of the accesses at a shared pointer for all of them.
        let any_order = self.appends;
        let mut plain = seen.files.iter().filter(|(name, _)| !self.hdf5_files.contains(*name));
        plain.find_map(|(name, path)| {
            let difference = match (end.files.get(name), fs::read(path).ok()) {
                (None, None) => return None,
                (None, Some(_)) => "exists, and does not in the model".into(),
                (Some(_), None) => "does not exist, and does in the model".into(),
                // Which appended bytes a later write replaces depends on that order.
                (Some(content), Some(real)) if any_order && self.overwrites => {
                    let unknown =
                        Extent::new(0..content.last().map_or(0, Extent::end), Label::Garbage);
                    difference(&[unknown], &[], &real, seen, false, false)?
                }
                (Some(content), Some(real)) => {
                    // MPI leaves unwritten bytes undefined, and libraries put their buffers' old contents there.
                    let rivals = self.rivals.get(name).map_or(&[][..], Vec::as_slice);
                    difference(
                        content,
                        rivals,
                        &real,
                        seen,
                        any_order,
                        !self.mpi_files.contains(name),
                    )?
                }
            };
            Some(format!("`{name}` {difference}"))
        })
    }
}
