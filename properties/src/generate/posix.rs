//! The life of a file that the ranks share through POSIX calls.

use rankcheck_model::call::{Call, Direction, Handle, LockKind, Name, Pointer, Whence, args};
use rankcheck_model::profile::FileSystem;

use super::dice::Dice;
use super::script::Script;
use super::{layout, mpi};

const CELL: u64 = 4;

struct Session<'s, 'a> {
    script: &'s mut Script<'a>,
    path: Name,
    file: Handle,
}

pub(super) fn episode(script: &mut Script, dice: &Dice, moves: impl Iterator<Item = Dice>) {
    let (path, owner) = (script.name("log", ".bin"), dice.below(script.size()));
    let (exclusive, truncate) = dice.pick([(false, false), (true, false), (false, true)]);
    let create =
        args::Open { path: path.clone(), create: true, exclusive, truncate, ..Default::default() };
    let file = script.only(owner, Call::open(create));
    script.only(owner, Call::close(args::File { file }));
    script.barrier();

    let mut session = Session { script, path, file };
    session.open();
    moves.for_each(|dice| session.step(&dice));
    let Session { script, mut path, file } = session;
    script.local(Call::close(args::File { file }));
    if dice.one_in(2) {
        script.barrier();
        if dice.one_in(2) {
            let to = script.name("log", ".bin");
            script.only(owner, Call::rename(args::Rename { path, to: to.clone() }));
            path = to;
        }
        if dice.one_in(2) {
            script.only(owner, Call::unlink(args::Path { path }));
        }
    }
}

impl Session<'_, '_> {
    fn open(&mut self) {
        let a = args::Open { path: self.path.clone(), ..Default::default() };
        self.file = self.script.local(Call::open(a));
    }

    /// Lets every rank see what the others have done. NFS promises that only from close to open.
    fn fence(&mut self) {
        let cached = self.script.options.profile.filesystem == FileSystem::Nfs;
        if cached {
            self.script.local(Call::close(args::File { file: self.file }));
        }
        self.script.barrier();
        if cached {
            self.open();
        }
    }

    fn step(&mut self, dice: &Dice) {
        let (file, member) = (self.file, dice.below(self.script.size()));
        let on_lustre = self.script.options.profile.filesystem == FileSystem::Lustre;
        match dice.below(10) {
            0 => return mpi::communicate(self.script, dice),
            1 => {
                let call = dice.pick([Call::access, Call::stat]);
                self.script.local(call(args::Path { path: self.path.clone() }));
            }
            2 => {
                let size = (CELL * dice.within(0..=8)) as i64;
                self.script.only(member, Call::ftruncate(args::Size { file, size }));
            }
            3 | 4 => self.update_under_lock(dice),
            5 if on_lustre => {
                for group in [1, 0] {
                    self.script
                        .only(member, Call::llapi_group_lock(args::GroupLock { file, group }));
                }
            }
            _ => self.access(dice),
        }
        self.fence();
    }

    fn access(&mut self, dice: &Dice) {
        let direction = dice.pick([Direction::Read, Direction::Write, Direction::Write]);
        let (file, pointer) = (self.file, dice.pick([Pointer::Explicit, Pointer::Individual]));
        let slices = layout::slices(dice, self.script.size(), dice.within(1..=8));
        let offset = |member: usize| (CELL * slices[member].0) as i64;
        if pointer == Pointer::Individual {
            let seek = |member| args::Seek { file, offset: offset(member), whence: Whence::Set };
            self.script.some(|member| Some(Call::lseek(seek(member))));
        }
        self.script.some(|member| {
            let offset = if pointer == Pointer::Explicit { offset(member) } else { 0 };
            let a =
                args::Access { file, offset, bytes: CELL * slices[member].1, ..Default::default() };
            Some(Call::PosixAccess((direction, pointer), a))
        });
        self.script.last().addressed_alike =
            (direction, pointer) == (Direction::Write, Pointer::Explicit);
        if dice.one_in(4) {
            self.script.local(Call::fsync(args::File { file }));
        }
    }

    /// Two members read and rewrite one cell in turn.
    fn update_under_lock(&mut self, dice: &Dice) {
        let (file, start, whole) = (self.file, CELL * dice.within(0..=4), dice.one_in(2));
        let lock = |lock| match whole {
            true => Call::flock(args::FileLock { file, lock, wait: true }),
            false => Call::fcntl(args::RangeLock { file, lock, start, len: CELL, wait: true }),
        };
        let a = args::Access { file, offset: start as i64, bytes: CELL, ..Default::default() };
        let access = |direction| Call::PosixAccess((direction, Pointer::Explicit), a.clone());
        let order = dice.order(self.script.size());
        let (read, write) = (access(Direction::Read), access(Direction::Write));
        for call in [lock(LockKind::Write), read, write, lock(LockKind::Unlock)] {
            self.script.some(|member| (order[member] < 2).then(|| call.clone()));
        }
    }
}
