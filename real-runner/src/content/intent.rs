//! Where the reads and writes of a finished run were meant to go.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use itertools::Itertools;
use rankcheck_model::RankId;
use rankcheck_model::call::{
    Amode, Call, Dims, Direction, Handle, Name, Pointer, Timing, Whence, args,
};
use rankcheck_model::program::{ExistingFile, Step};
use rustc_hash::FxHashMap;

use super::history::{Access, Moment};
use super::target::{PIECES, Target};
use crate::lower::{EXISTING_BYTE, EXISTING_BYTES};
use crate::objects::{Object, Objects};
use crate::runner::{CallRecord, RankTrace};
use crate::selection;
use crate::steering::Place;

/// All that a run wrote and read.
#[derive(Default)]
pub struct Intent {
    pub(super) targets: BTreeMap<Object, Target>,
    hdf5: BTreeSet<Name>,
    plain: BTreeSet<Name>,
    /// Files that were deleted or renamed, or that a failed call leaves in doubt.
    gone: BTreeSet<Name>,
    /// The opens with `MPI_MODE_APPEND`, and the size that each must find, where that is known.
    appending: Vec<(Object, Access)>,
    sizes: BTreeMap<Place, u64>,
    /// Names in HDF5 files that changed their meaning or got an alias, as did all beneath them.
    rearranged: BTreeSet<Object>,
    /// Whether some transfer's bytes are not known, not told apart, or discarded.
    opaque: bool,
}

/// An open file of MPI-IO or POSIX.
#[derive(Default)]
struct Open {
    view: args::View,
    /// In elementary types; `None` if it depends on the file's size.
    position: Option<u64>,
    appends: bool,
}

/// One rank's walk through its calls.
#[derive(Default)]
struct Walk {
    objects: Objects,
    open: FxHashMap<Handle, Open>,
    extents: FxHashMap<Object, Dims>,
    opened: BTreeSet<Name>,
}

/// The bytes that `view` shows from `position` on.
fn through(view: &args::View, position: u64, mut bytes: u64) -> Option<Vec<Range<u64>>> {
    let (start, skipped) = (
        u64::try_from(view.disp).ok().filter(|_| !view.current)?,
        position.checked_mul(view.etype)?,
    );
    let Some(blocks) = &view.blocks else {
        return Some(Vec::from([Range { start: start + skipped, end: start + skipped + bytes }]));
    };
    let size: u64 = blocks.iter().map(|(_, length)| length).sum();
    let extent = Some(view.extent)
        .filter(|&extent| extent > 0)
        .or(blocks.iter().map(|(at, length)| at + length).max());
    let (mut skip, mut ranges) = (skipped.checked_rem(size).unwrap_or(0), Vec::new());
    for (tile, &(at, length)) in (skipped.checked_div(size).unwrap_or(0)..)
        .flat_map(|tile| blocks.iter().map(move |block| (tile, block)))
        .take(if size == 0 { 0 } else { PIECES })
    {
        if bytes == 0 {
            break;
        }
        let (inside, first) =
            (skip.min(length), tile.checked_mul(extent?)?.checked_add(start + at)?);
        let taken = (length - inside).min(bytes);
        ranges.extend((taken > 0).then(|| first + inside..first + inside + taken));
        (skip, bytes) = (skip - inside, bytes - taken);
    }
    (bytes == 0).then_some(ranges)
}

impl Intent {
    pub fn of(ranks: &[RankTrace], existing: &[ExistingFile]) -> Self {
        let first = Self::default().walk(ranks, existing);
        if first.appending.is_empty() {
            return first;
        }
        // Where an open with `MPI_MODE_APPEND` puts the pointer depends on all ranks' earlier writes.
        let size = |(file, open): &(Object, Access)| {
            Some((open.place, first.targets.get(file)?.size_at(open.during)?))
        };
        let sizes = first.appending.iter().filter_map(size).collect();
        Self { sizes, ..Self::default() }.walk(ranks, existing)
    }

    fn walk(self, ranks: &[RankTrace], existing: &[ExistingFile]) -> Self {
        let mut intent = self;
        for file in existing.iter().filter(|file| !file.hdf5) {
            let ranges = Vec::from([Range { start: 0, end: file.size.min(EXISTING_BYTES) }]);
            intent.target(&Object::root(&file.path)).writes.push(Access {
                ranges,
                byte: Some(EXISTING_BYTE),
                ..Access::default()
            });
        }
        let hosts = ranks.iter().map(|trace| &trace.host).unique().collect_vec();
        for (rank, trace) in (0..).map(RankId).zip(ranks) {
            let (mut walk, host) =
                (Walk::default(), hosts.iter().position(|host| **host == trace.host).unwrap_or(0));
            for (call, step) in
                trace.calls.iter().filter_map(|call| Some((call, call.written.as_ref()?)))
            {
                let during =
                    Moment { host, start: call.entered, end: call.left.unwrap_or(u64::MAX) };
                intent.follow(
                    &mut walk,
                    step,
                    call,
                    Access { place: (rank, call.step), during, ..Access::default() },
                );
            }
        }
        intent.targets.values_mut().for_each(Target::place_selections);
        intent
    }

    /// Whether the calls tell what every plain file must hold.
    pub(crate) fn judges_all_files(&self) -> bool {
        let placed = |file| self.targets.get(&Object::root(file)).is_none_or(|it| !it.unplaced);
        self.plain.iter().all(|file| !self.gone.contains(file) && placed(file))
    }

    pub(super) fn is_checked(&self, object: &Object) -> bool {
        let (file, is_root) = (&object.file, object.path.is_empty() && object.attribute.is_none());
        !self.gone.contains(file)
            && self.hdf5.contains(file) != self.plain.contains(file)
            && (is_root || !object.ancestry().any(|it| self.rearranged.contains(&it)))
    }

    /// Whether wrong data in any dataset would be seen.
    pub(crate) fn judges_all_datasets(&self) -> bool {
        let mut datasets = self.targets.iter().filter(|(object, target)| {
            self.hdf5.contains(&object.file)
                && object.attribute.is_none()
                && !target.writes.is_empty()
        });
        !self.opaque
            && datasets.all(|(object, target)| {
                let mut known = target.writes.iter().filter(|write| write.byte.is_some());
                self.is_checked(object)
                    && !target.unplaced
                    && known.all(|write| target.keeps(write))
            })
    }

    pub(super) fn is_checked_hdf5(&self, object: &Object) -> bool {
        self.is_checked(object) && self.hdf5.contains(&object.file)
    }

    fn target(&mut self, object: &Object) -> &mut Target {
        self.targets
            .entry(object.clone())
            .or_insert_with(|| Target { appended: Some(Vec::new()), ..Target::default() })
    }

    /// `timed` has the call's place and time.
    fn follow(&mut self, walk: &mut Walk, step: &Step, call: &CallRecord, timed: Access) {
        use Call::*;
        let named = walk.objects.follow(step);
        match (&*step.call, named) {
            (unlink(a) | MPI_File_delete(a), _) => _ = self.gone.insert(Object::root(&a.path).file),
            (rename(a), _) => self.gone.extend([a.path.clone(), a.to.clone()]),
            (Access(form, a), _) => {
                // A nonblocking call's buffer is not looked at again, nor is it known when it ends.
                let ends =
                    if form.timing == Timing::Blocking { timed.during.end } else { u64::MAX };
                let timed = super::Access { during: Moment { end: ends, ..timed.during }, ..timed };
                self.access(walk, (form.direction, form.pointer), a, call, timed);
            }
            (PosixAccess(form, a), _) => self.access(walk, *form, a, call, timed),
            (Transfer(direction, a), _) => {
                self.transfer(walk, *direction, std::slice::from_ref(a), call, timed)
            }
            (Transfers(direction, a), _) => self.transfer(walk, *direction, &a.parts, call, timed),
            _ if call.error.is_some() => {}
            (MPI_File_open(_) | open(_), Some(file)) => self.open(walk, step, &file, timed),
            (H5Fcreate(_) | H5Fopen(_), Some(file)) => {
                self.hdf5.insert(file.file.clone());
                let made = &mut self.target(&file).made;
                let creates = matches!(*step.call, H5Fcreate(_));
                made.extend(creates.then_some(timed.place));
                // A second creation wipes what the first was given.
                let alone = matches!(&*step.call, H5Fcreate(a) if made.len() > 1 && (a.serial || a.comm == Handle::SELF));
                if (!walk.opened.insert(file.file.clone()) && creates) || alone {
                    self.rearranged.insert(file);
                }
            }
            (H5Ldelete(_) | H5Adelete(_), Some(object)) => _ = self.rearranged.insert(object),
            (H5Arename(a), Some(old)) => self
                .rearranged
                .extend([Object { attribute: Some(a.to.clone()), ..old.clone() }, old]),
            (H5Lmove(a) | H5Lcreate_hard(a) | H5Lcreate_soft(a), source) => {
                let link = walk.objects.get(a.to_loc).map(|start| start.join(&a.to));
                // A soft link's path starts in the link's group.
                let soft = || Some(link.as_ref()?.ancestry().nth(1)?.join(&a.name));
                self.rearranged.extend(source.or_else(soft).into_iter().chain(link));
            }
            (H5Gcreate(_) | H5Acreate(_) | H5Tcommit(_) | H5Dcreate(_), Some(object)) => {
                let target = self.target(&object);
                target.made.push(timed.place);
                if let H5Dcreate(a) = &*step.call {
                    target.shape = Some(a.clone());
                    self.resize(walk, object, &a.dims, &timed);
                }
            }
            (H5Dset_extent(a), _) => walk
                .objects
                .get(a.dataset)
                .cloned()
                .into_iter()
                .for_each(|object| self.resize(walk, object, &a.dims, &timed)),
            (H5Awrite(a), _) => {
                if let Some(object) = walk.objects.get(a.attribute) {
                    self.target(object)
                        .writes
                        .push(super::Access { byte: call.wrote.first().copied(), ..timed });
                }
            }
            (other, _) => self.position(walk, other, timed),
        }
    }

    fn open(&mut self, walk: &mut Walk, step: &Step, file: &Object, access: Access) {
        self.plain.insert(file.file.clone());
        let mut open = Open { position: Some(0), ..Open::default() };
        match &*step.call {
            Call::MPI_File_open(a) if a.mode.contains(&Amode::DeleteOnClose) => {
                _ = self.gone.insert(file.file.clone())
            }
            Call::MPI_File_open(a) => {
                if a.mode.contains(&Amode::Append) {
                    open.position = self.sizes.get(&access.place).copied();
                    self.appending.push((file.clone(), access));
                }
                // Each open has a shared pointer of its own.
                if !walk.opened.insert(file.file.clone()) || a.comm != Handle::WORLD {
                    self.target(file).appended = None;
                }
            }
            Call::open(a) if a.truncate => self.truncate(file, 0, access),
            _ => {}
        }
        open.appends = matches!(&*step.call, Call::open(a) if a.append);
        walk.open.insert(step.out, open);
    }

    /// What a truncation leaves is not judged.
    fn truncate(&mut self, file: &Object, size: i64, access: Access) {
        let ranges = Vec::from([Range { start: size.max(0) as u64, end: u64::MAX }]);
        self.target(file).writes.push(Access { ranges, ..access });
    }

    /// The calls that change a file's size, or where its next access goes.
    fn position(&mut self, walk: &mut Walk, call: &Call, access: Access) {
        let (Call::MPI_File_set_view(args::View { file, .. })
        | Call::MPI_File_seek(args::Seek { file, .. })
        | Call::MPI_File_seek_shared(args::Seek { file, .. })
        | Call::MPI_File_preallocate(args::Size { file, .. })
        | Call::lseek(args::Seek { file, .. })
        | Call::MPI_File_set_size(args::Size { file, .. })
        | Call::ftruncate(args::Size { file, .. })) = call
        else {
            return;
        };
        let Some((object, open)) = walk.objects.get(*file).zip(walk.open.get_mut(file)) else {
            return;
        };
        self.target(object).appended = None;
        match call {
            Call::MPI_File_set_view(view) => (open.view, open.position) = (view.clone(), Some(0)),
            Call::MPI_File_seek(a) | Call::lseek(a) => {
                let origin = if a.whence == Whence::Set {
                    Some(0)
                } else {
                    open.position.filter(|_| a.whence == Whence::Cur)
                };
                open.position = origin.and_then(|origin| origin.checked_add_signed(a.offset));
            }
            // A rank that has left the collective call may take the size as set.
            Call::MPI_File_set_size(a) => {
                self.truncate(
                    object,
                    a.size,
                    Access {
                        during: Moment { end: access.during.start, ..access.during },
                        ..access
                    },
                );
            }
            Call::ftruncate(a) => self.truncate(object, a.size, access),
            Call::MPI_File_preallocate(_) => {
                self.target(object).unplaced_during.push(access.during)
            }
            _ => {}
        }
    }

    fn access(
        &mut self,
        walk: &mut Walk,
        (direction, pointer): (Direction, Pointer),
        a: &args::Access,
        call: &CallRecord,
        access: Access,
    ) {
        let Some((object, open)) = walk.objects.get(a.file).zip(walk.open.get_mut(&a.file)) else {
            return;
        };
        let (target, writes) = (self.target(object), direction == Direction::Write);
        let byte = call.wrote.first().copied().filter(|_| call.error.is_none());
        let at_end = pointer == Pointer::Shared || (open.appends && writes);
        let start =
            if pointer == Pointer::Explicit { u64::try_from(a.offset).ok() } else { open.position };
        if pointer == Pointer::Individual {
            // A read that meets the end of the file moves the pointer less far.
            let whole = call.error.is_none()
                && !at_end
                && (writes || call.read.last().is_some_and(|&(byte, _)| byte != 0));
            open.position = start.filter(|_| whole).map(|start| start + a.bytes / open.view.etype);
        }
        match start.filter(|_| !at_end).and_then(|start| through(&open.view, start, a.bytes)) {
            Some(ranges) if writes => target.writes.push(Access { ranges, byte, ..access }),
            Some(ranges) if call.error.is_none() => {
                target.reads.push(Access { ranges, got: call.read.clone(), ..access })
            }
            Some(_) => {}
            None => {
                target.unplaced |= writes;
                target.unplaced_during.extend(writes.then_some(access.during));
                match (&mut target.appended, byte.filter(|_| at_end && writes)) {
                    (Some(appended), Some(byte)) => appended.push((access.place, (byte, a.bytes))),
                    (appended, _) => *appended = None,
                }
            }
        }
    }

    /// What shrinking cuts off is not judged.
    fn resize(&mut self, walk: &mut Walk, object: Object, dims: &Dims, access: &Access) {
        // A second cut can discard what the first has spoilt.
        self.opaque |= self.target(&object).writes.iter().any(|write| write.byte.is_none())
            && walk
                .extents
                .get(&object)
                .is_some_and(|old| old.iter().zip(dims).any(|(old, new)| new < old));
        let target = self.target(&object);
        let old = walk.extents.insert(object, dims.clone()).unwrap_or_else(|| dims.clone());
        target.unplaced |= old.len() != dims.len();
        for axis in old.iter().zip(dims).positions(|(old, new)| new < old) {
            let (mut start, mut count) = (Dims::from_elem(0, old.len()), old.clone());
            (start[axis], count[axis]) = (dims[axis], old[axis] - dims[axis]);
            let slabs = vec![args::Slab { start, count, ..Default::default() }];
            target.writes.push(Access { slabs, ..access.clone() });
        }
        target.last_extent = dims.clone();
        target.extent.resize(dims.len(), 0);
        target.extent.iter_mut().zip(dims).for_each(|(largest, &dim)| *largest = dim.max(*largest));
    }

    fn transfer(
        &mut self,
        walk: &Walk,
        direction: Direction,
        parts: &[args::Transfer],
        call: &CallRecord,
        access: Access,
    ) {
        for (index, a) in parts.iter().enumerate() {
            let Some(object) = walk.objects.get(a.dataset) else { continue };
            self.opaque |= a.convert || (direction == Direction::Read && parts.len() > 1);
            let (target, sound) = (self.target(object), call.error.is_none() && !a.convert);
            let whole = || {
                walk.extents
                    .get(object)
                    .map(|dims| vec![args::Slab { count: dims.clone(), ..Default::default() }])
            };
            match (selection::slabs(a).or_else(whole), direction) {
                (Some(slabs), _) if slabs.is_empty() => {}
                (Some(slabs), Direction::Write) if call.error.is_none() => {
                    target.writes.push(Access {
                        slabs,
                        byte: call.wrote.get(index).copied().filter(|_| sound),
                        ..access.clone()
                    });
                }
                (Some(slabs), Direction::Read) if sound && parts.len() == 1 => {
                    target.reads.push(Access { slabs, got: call.read.clone(), ..access.clone() });
                }
                (_, direction) => target.unplaced |= direction == Direction::Write,
            }
        }
    }
}
