//! Checks what a finished run read, and left in its files, against what it wrote.
//!
//! This does not ask the model. A byte must hold the value of a write that no other write followed,
//! by the clock, so writes that overlap in time may land in any order. What cannot be placed is
//! not judged: unwritten bytes, renamed files, and objects in files whose links were changed.

mod history;
mod intent;
mod target;

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use itertools::Itertools;
use rankcheck_model::call::{Call, Direction, Handle, Name, args};
use rankcheck_model::program::{OnError, Step, Text};
use rankcheck_model::{Program, RankId};

use self::history::{Access, History, Moment};
pub(crate) use self::intent::Intent;
use self::target::Target;
use crate::objects::Object;
use crate::runner::{Ending, RankTrace};
use crate::script::Run;
use crate::steering::Place;

/// The most reads by which HDF5 files are checked.
const READS: usize = 20_000;

/// Something that is not as it was written.
#[derive(Clone, Debug)]
pub struct Damage {
    /// What is wrong.
    pub summary: String,
    /// The calls that wrote it, and the one that read it.
    pub places: Vec<Place>,
    /// The ranks gave a collective call different values, of which the file keeps one.
    pub is_disagreement: bool,
}

impl Damage {
    fn new(summary: String, places: Vec<Place>) -> Self {
        Self { summary, places, is_disagreement: false }
    }
}

/// What a step of the reader is for: an object, and the write whose elements it reads back.
type Purpose<'a> = (&'a Object, Option<&'a Access>);

fn describe(object: &Object) -> String {
    match (&object.attribute, object.path.as_str()) {
        (Some(attribute), path) => format!("attribute `{attribute}` of `/{path}`"),
        (None, "") => format!("`{}`", object.file),
        (None, path) => format!("`/{path}`"),
    }
}

/// The bytes of `range` in a file. Those past its end count as zeros.
fn read_runs(file: Option<&File>, range: &std::ops::Range<u64>) -> Vec<Run> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    _ = file.map(|file| file.read_at(&mut bytes, range.start));
    bytes.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u64)).collect()
}

impl Intent {
    fn reader_steps(&self) -> Vec<(Step, Purpose<'_>)> {
        let mut steps = Vec::new();
        let targets = self.targets.iter().filter(|(object, _)| self.is_checked_hdf5(object));
        for (number, (object, target)) in (0..).zip(targets) {
            let (id, loc) = (Handle(Handle::FIRST.0 + 1 + number), Handle::FIRST);
            let named = args::Named {
                loc,
                name: object.absolute(),
                shape: target.shape.clone().map(Box::new),
                ..Default::default()
            };
            let mut add = |call, out, write| {
                steps.push((
                    Step { on_error: OnError::Continue, ..Step::new(call, out) },
                    (object, write),
                ))
            };
            if let Some(name) = object.attribute.clone() {
                add(
                    Call::H5Aopen(args::Attribute {
                        loc,
                        name,
                        object: named.name,
                        ..Default::default()
                    }),
                    id,
                    None,
                );
                add(Call::H5Aread(args::Id { id }), id, target.writes.last());
                add(Call::H5Aclose(args::Id { id }), id, None);
            } else if object.path.is_empty() {
                let path = object.file.clone();
                add(
                    Call::H5Fopen(args::FileAccess {
                        path,
                        serial: true,
                        locking: false,
                        ..Default::default()
                    }),
                    loc,
                    None,
                );
            } else {
                add(Call::H5Oopen(named), id, None);
                for write in target
                    .writes
                    .iter()
                    .unique_by(|write| &write.slabs)
                    .filter(|write| !target.unplaced && target.keeps(write))
                {
                    let transfer = args::Transfer {
                        dataset: id,
                        slabs: write.slabs.clone(),
                        ..Default::default()
                    };
                    add(Call::Transfer(Direction::Read, transfer), id, Some(write));
                }
                add(Call::H5Oclose(args::Id { id }), id, None);
            }
        }
        steps.truncate(READS);
        steps
    }

    /// A program that opens each HDF5 object that the run made, and reads back what it wrote.
    pub(crate) fn reader(&self) -> Option<Program> {
        let steps = self.reader_steps().into_iter().map(|(step, _)| step).collect_vec();
        (!steps.is_empty()).then(|| Program::new([Text::new(steps)]))
    }

    /// What plain files must hold at the end: the file, the bytes, their value and their writer.
    pub(crate) fn certain(&self) -> Vec<(&Name, std::ops::Range<u64>, u8, RankId)> {
        let plain = self.histories().filter(|(object, _)| !self.is_checked_hdf5(object));
        let pieces = plain.flat_map(|(object, history)| {
            let known =
                |(range, last): (_, &Access)| Some((&object.file, range, last.byte?, last.place.0));
            history.certain().filter_map(known).collect_vec()
        });
        pieces.collect()
    }

    fn histories(&self) -> impl Iterator<Item = (&Object, History<'_>)> {
        let placed = self
            .targets
            .iter()
            .filter(|(object, target)| self.is_checked(object) && !target.unplaced);
        placed.filter_map(|(object, target)| Some((object, History::new(&target.writes)?)))
    }

    /// A byte that both of `pair` write.
    pub(crate) fn overlap(&self, pair: [Place; 2]) -> Option<(&Object, u64)> {
        self.histories().find_map(|(object, history)| Some((object, history.shared_by(pair)?)))
    }

    /// A value that is lost for good between the `racing` writes, or between two that are `alike`
    /// and ran at once.
    pub(crate) fn collision(
        &self,
        racing: [Place; 2],
        alike: impl Fn(Place) -> bool,
    ) -> Option<Damage> {
        self.histories().find_map(|(object, history)| {
            history.overwritten().find_map(|(offset, [earlier, last])| {
                let (places, name) = ([earlier.place, last.place], describe(object));
                let [a, b] = places.map(|(rank, _)| rank);
                let summary = if earlier.during.overlaps(last.during) {
                    places.into_iter().all(&alike).then(|| {
                        format!("{a} and {b} wrote byte {offset} of {name} at the same time, and one value is lost")
                    })
                } else {
                    places.iter().all(|place| racing.contains(place)).then(|| {
                        format!("{a} and {b} both wrote byte {offset} of {name}, and one value is lost")
                    })
                };
                Some(Damage::new(summary?, places.into()))
            })
        })
    }

    /// What is wrong and what the written places hold, given the real `files` and what the
    /// [`Self::reader`] did.
    pub(crate) fn compare(
        &self,
        files: &BTreeMap<Name, PathBuf>,
        reader: Option<&RankTrace>,
    ) -> (Vec<Damage>, Vec<Run>) {
        let (mut damage, mut contents) = (Vec::new(), Vec::new());
        let mut read_back: BTreeMap<&Object, Vec<Access>> = BTreeMap::new();
        let calls = reader.iter().flat_map(|reader| &reader.calls);
        for (call, (_, (object, write))) in calls.zip(self.reader_steps()) {
            let died = call.left.is_none()
                && reader.is_some_and(|reader| reader.ending != Ending::Finished);
            if let Some(why) =
                call.error.as_deref().or(died.then_some("HDF5 crashes or hangs on it"))
            {
                damage.push(Damage::new(
                    format!("{} cannot be read: {why}", describe(object)),
                    self.targets[object].made.clone(),
                ));
            } else if let Some(write) = write {
                let read = Access { got: call.read.clone(), during: Moment::END, ..write.clone() };
                read_back.entry(object).or_default().push(read);
            }
        }
        for (object, target) in self.targets.iter().filter(|(object, _)| self.is_checked(object)) {
            let plain = files.get(&object.file).filter(|_| !self.is_checked_hdf5(object));
            let file = plain.and_then(|path| File::open(path).ok());
            let after = match plain {
                Some(_) => read_written(target, file.as_ref()),
                None => read_back.remove(object).unwrap_or_default(),
            };
            damage.extend(match (&object.attribute, plain) {
                (Some(_), _) => compare_attribute(object, target, after.first()),
                (_, Some(_)) if target.unplaced => compare_appended(object, target, file.as_ref()),
                _ => compare_bytes(object, target, &after),
            });
            contents.extend(after.into_iter().flat_map(|read| read.got));
        }
        (damage, contents)
    }
}

fn compare_bytes(object: &Object, target: &Target, after: &[Access]) -> Option<Damage> {
    let history = History::new(&target.writes).filter(|_| !target.unplaced)?;
    target.reads.iter().chain(after).find_map(|read| {
        let (wrong, name) = (history.judge(read)?, describe(object));
        let (holder, mut places) = (
            if read.during == Moment::END {
                "it holds".into()
            } else {
                format!("{} read", read.place.0)
            },
            wrong.writers,
        );
        let summary = format!(
            "{} wrote {} at byte {} of {name}, and {holder} {}",
            places[0].0, wrong.expected, wrong.offset, wrong.found
        );
        // The byte may be that of a write which went astray.
        places.extend(
            target
                .writes
                .iter()
                .filter(|write| write.byte == Some(wrong.found))
                .map(|write| write.place),
        );
        places.push(read.place);
        Some(Damage::new(summary, places))
    })
}

fn compare_attribute(object: &Object, target: &Target, after: Option<&Access>) -> Option<Damage> {
    let &(found, _) = after?.got.first()?;
    let last: BTreeMap<_, _> = target.writes.iter().map(|write| (write.place.0, write)).collect();
    let lost = last.values().find(|write| write.byte.is_some_and(|byte| byte != found))?;
    let summary = format!(
        "{} wrote {} to {}, which holds {found}",
        lost.place.0,
        lost.byte?,
        describe(object)
    );
    let is_disagreement = last.values().any(|write| write.byte == Some(found));
    Some(Damage {
        summary,
        places: last.values().map(|write| write.place).collect(),
        is_disagreement,
    })
}

/// Reads back the known writes to a plain file.
fn read_written(target: &Target, file: Option<&File>) -> Vec<Access> {
    let known =
        target.writes.iter().filter(|write| write.byte.is_some()).unique_by(|write| &write.ranges);
    let read = |write: &Access| {
        let got = write.ranges.iter().flat_map(|range| read_runs(file, range)).collect();
        Access { got, during: Moment::END, ..write.clone() }
    };
    known.map(read).collect()
}

/// Where all writes went to the shared pointer or the end of the file, none may be missing.
fn compare_appended(object: &Object, target: &Target, file: Option<&File>) -> Option<Damage> {
    let appended =
        target.appended.as_ref().filter(|_| target.writes.is_empty() && target.reads.is_empty())?;
    let total: u64 = appended.iter().map(|(_, (_, length))| length).sum();
    (total <= crate::script::MAX_BUFFER).then_some(())?;
    let found = read_runs(file, &(0..total)).into_iter().into_grouping_map().sum();
    let wanted = appended.iter().map(|(_, run)| *run).into_grouping_map().sum();
    let ((rank, _), _) =
        appended.iter().find(|(_, (byte, _))| found.get(byte).unwrap_or(&0) < &wanted[byte])?;
    let summary = format!("bytes that {rank} added to {} are missing", describe(object));
    Some(Damage::new(summary, appended.iter().map(|(place, _)| *place).collect()))
}
