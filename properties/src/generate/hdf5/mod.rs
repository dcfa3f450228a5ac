//! The life of an HDF5 file: its opens, its identifiers and its flushes.

mod dataset;
mod objects;

use rankcheck_model::call::{Call, CloseDegree, Handle, HandleKind, Name, Strategy, args};
use rankcheck_model::profile::Version;

use super::dice::Dice;
use super::mpi;
use super::script::Script;
use objects::Object;

/// The unit of the hints' sizes. Metadata makes even a small file some kilobytes long.
const HINT_UNIT: u64 = 512;

struct Session<'s, 'a> {
    script: &'s mut Script<'a>,
    /// How the file was last opened.
    access: args::FileAccess,
    file: Handle,
    writable: bool,
    /// Whether it has been in atomic mode, in which writes may overlap.
    atomic: bool,
    objects: Vec<Object>,
}

pub(super) fn episode(script: &mut Script, dice: &Dice, moves: impl Iterator<Item = Dice>) {
    let access = args::FileAccess { path: script.name("file", ".h5"), ..Default::default() };
    let (file, objects) = Default::default();
    let mut session = Session { script, access, file, writable: true, atomic: false, objects };
    session.open(dice, |a| Call::H5Fcreate(args::FileAccess { exclusive: dice.one_in(4), ..a }));
    moves.for_each(|dice| session.step(&dice));
    session.close();
    if dice.one_in(10) {
        let Session { script, access: args::FileAccess { path, .. }, .. } = session;
        script.barrier();
        let serial = args::FileAccess { path, serial: true, ..Default::default() };
        let id = script.only(0, Call::H5Fopen(serial));
        script.only(0, Call::H5Fclose(args::Id { id }));
    }
}

fn named(loc: Handle, name: &Name) -> args::Named {
    args::Named { loc, name: name.clone(), ..Default::default() }
}

impl Session<'_, '_> {
    fn since(&self, release: Version) -> bool {
        self.script.options.profile.hdf5 >= release
    }

    fn open(&mut self, dice: &Dice, call: impl FnOnce(args::FileAccess) -> Call) {
        let (path, comm) = (self.access.path.clone(), self.script.comm());
        let mut a = args::FileAccess { path, comm, ..Default::default() };
        if dice.one_in(2) {
            a.hints = self.script.hints(dice, HINT_UNIT);
        }
        if self.since(Version(1, 10, 0)) {
            (a.coll_metadata_write, a.coll_metadata_read) = (dice.one_in(2), dice.one_in(2));
        }
        if dice.one_in(6) {
            a.strategy = Strategy::Process0;
        }
        if dice.one_in(4) {
            (a.dirty_threshold, a.cache_size) = (512, dice.pick([2048, 4096, a.cache_size]));
        }
        if dice.one_in(8) {
            a.close_degree = dice.pick([CloseDegree::Weak, CloseDegree::Semi, CloseDegree::Strong]);
        }
        let list =
            dice.one_in(5).then(|| self.script.all(Call::H5Pset_fapl_mpio(args::Comm { comm })));
        a.comm = list.unwrap_or(comm);
        self.file = self.script.all(call(a.clone()));
        self.access = a;
        list.into_iter().for_each(|list| self.release(HandleKind::AccessList, list));
    }

    fn release(&mut self, kind: HandleKind, handle: Handle) {
        self.script.local(Call::closing(kind, handle));
    }

    fn close(&mut self) {
        (0..self.objects.len()).rev().for_each(|object| self.close_object(object));
        self.script.all(Call::H5Fclose(args::Id { id: self.file }));
    }

    fn step(&mut self, dice: &Dice) {
        let id = args::Id { id: self.file };
        match dice.below(40) {
            0 => mpi::communicate(self.script, dice),
            1 => self.access_list(dice),
            2 | 3 => self.identifier(dice),
            4..=6 => {
                self.close();
                self.fence();
                let write = dice.one_in(2);
                self.open(dice, |a| Call::H5Fopen(args::FileAccess { write, ..a }));
                self.writable = write;
            }
            7..=9 => self.query(dice),
            10..=12 => self.attribute(dice),
            13..=15 if self.writable => _ = self.script.all(Call::H5Fflush(id)),
            16 if self.writable => {
                let atomicity = args::Atomicity { file: self.file, flag: !dice.one_in(4) };
                self.atomic |= atomicity.flag;
                self.script.all(Call::H5Fset_mpi_atomicity(atomicity));
            }
            17..=19 if self.writable => self.create_object(dice),
            20..=22 if self.writable => self.change_link(dice),
            23..=26 if self.writable => {
                let dataset = self.create_dataset(dice);
                self.transfer(dice, dataset);
            }
            _ => self.use_dataset(dice),
        }
    }

    fn access_list(&mut self, dice: &Dice) {
        let id = self.script.all(Call::H5Fget_access_plist(args::Id { id: self.file }));
        let copies = [
            (Call::H5Pcopy(args::Id { id }), HandleKind::AccessList),
            (Call::H5Pget_fapl_mpio(args::Id { id }), HandleKind::Comm),
        ];
        let (call, kind) = dice.pick(copies);
        let copy = self.script.all(call);
        self.release(kind, copy);
        self.release(HandleKind::AccessList, id);
    }

    /// Takes one more reference, and gives it back.
    fn identifier(&mut self, dice: &Dice) {
        let any = args::Id { id: self.any_location(dice) };
        let id = match dice.below(3) {
            0 => self.script.all(Call::H5Freopen(args::Id { id: self.file })),
            1 => self.script.local(Call::H5Iget_file_id(any)),
            _ => {
                self.script.local(Call::H5Iinc_ref(any.clone()));
                self.script.local(Call::H5Idec_ref(any));
                return;
            }
        };
        self.script.local(dice.pick([Call::H5Fclose, Call::H5Idec_ref])(args::Id { id }));
    }
}
