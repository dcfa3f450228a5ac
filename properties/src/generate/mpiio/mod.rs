//! The life of an MPI file. Sizes and positions are counted in cells, of one size in each file.

mod access;
mod hints;

use rankcheck_model::call::{
    AccessForm, Amode, Call, Direction, Handle, Name, Pointer, Timing, Whence, args,
};

use rankcheck_model::profile::Driver;

use super::dice::Dice;
use super::mpi;
use super::script::Script;
use access::{Ledger, Views};

pub(super) use hints::hints;

struct Session<'s, 'a> {
    script: &'s mut Script<'a>,
    path: Name,
    file: Handle,
    mode: Vec<Amode>,
    /// The size of a cell in bytes.
    cell: u64,
    views: Views,
    ledger: Ledger,
    atomic: bool,
    /// Whether a hint may have made the stripes a few cells long.
    finely_striped: bool,
    /// The shared file pointer.
    shared: u64,
    /// Whether some rank may still be using the shared pointer.
    shared_in_use: bool,
    /// The nonblocking accesses that have not been waited for.
    requests: Vec<Handle>,
}

pub(super) fn episode(script: &mut Script, dice: &Dice, moves: impl Iterator<Item = Dice>) {
    let path = script.name("data", ".bin");
    if dice.one_in(25) {
        return sequential(script, path);
    }
    let cell = match script.options.large && dice.one_in(5) {
        true => script.options.profile.stripe_size.div_ceil(2),
        false => dice.pick([1, 4, 8, 8]),
    };
    let views = Views::plain(script.size(), 0, 1);
    let (file, mode, ledger, requests) = Default::default();
    let (atomic, finely_striped, shared, shared_in_use) = Default::default();
    let mut session = Session {
        script,
        path,
        file,
        mode,
        cell,
        views,
        ledger,
        atomic,
        finely_striped,
        shared,
        shared_in_use,
        requests,
    };
    let mut mode = vec![dice.pick([Amode::Rdwr, Amode::Rdwr, Amode::Wronly]), Amode::Create];
    let rare = [(3, Amode::Excl), (8, Amode::UniqueOpen), (10, Amode::DeleteOnClose)];
    mode.extend(
        rare.into_iter().filter(|(chances, _)| dice.one_in(*chances)).map(|(_, flag)| flag),
    );
    session.open(dice, mode);
    moves.for_each(|dice| session.step(&dice));
    session.close();
    if !session.mode.contains(&Amode::DeleteOnClose) && dice.one_in(8) {
        session.script.barrier();
        session.script.only(0, Call::MPI_File_delete(args::Path { path: session.path }));
    }
}

/// A file that is only appended to, with a view that starts at the shared pointer.
fn sequential(script: &mut Script, path: Name) {
    let mode = vec![Amode::Wronly, Amode::Create, Amode::Sequential];
    let open = args::FileOpen { path, comm: script.comm(), mode, ..Default::default() };
    let file = script.all(Call::MPI_File_open(open));
    let (direction, pointer, timing) = (Direction::Write, Pointer::Shared, Timing::Blocking);
    let form = AccessForm { direction, pointer, collective: true, timing };
    let write = Call::Access(form, args::Access { file, ..Default::default() });
    let view = Call::MPI_File_set_view(args::View { file, current: true, ..Default::default() });
    for call in [write.clone(), view, write, Call::MPI_File_close(args::File { file })] {
        script.all(call);
    }
}

impl Session<'_, '_> {
    /// What hints take as their unit.
    fn unit(&self) -> u64 {
        self.cell.max(8)
    }

    fn open(&mut self, dice: &Dice, mode: Vec<Amode>) {
        let hints = self.script.hints(dice, self.unit());
        self.finely_striped |= self.script.options.profile.driver == Driver::Lustre
            && hints.0.contains_key("striping_unit");
        let (path, comm) = (self.path.clone(), self.script.comm());
        let open = args::FileOpen { path, comm, mode: mode.clone(), hints, ..Default::default() };
        self.file = self.script.all(Call::MPI_File_open(open));
        self.shared = if mode.contains(&Amode::Append) { self.ledger.size } else { 0 };
        (self.mode, self.atomic) = (mode, false);
        self.views = Views::plain(self.script.size(), 0, 1);
        if self.mode.contains(&Amode::Append) {
            // Each rank asks for the size as it opens, and no write may change it meanwhile.
            self.script.barrier();
        }
    }

    fn close(&mut self) {
        self.wait();
        self.script.all(Call::MPI_File_close(args::File { file: self.file }));
    }

    /// Completes the nonblocking accesses.
    fn wait(&mut self) {
        if !self.requests.is_empty() {
            let requests = std::mem::take(&mut self.requests);
            self.script.local(Call::MPI_Waitall(args::Requests { requests }));
        }
    }

    /// Orders all accesses so far before all that follow (MPI 4.1, section 15.6.1).
    fn fence(&mut self) {
        self.wait();
        if self.ledger.settle() && !self.mode.contains(&Amode::Rdonly) {
            let sync =
                (!self.atomic).then_some(Call::MPI_File_sync(args::File { file: self.file }));
            sync.iter().for_each(|sync| _ = self.script.all(sync.clone()));
            self.script.barrier();
            sync.into_iter().for_each(|sync| _ = self.script.all(sync));
            self.shared_in_use = false;
        }
    }

    /// The next call uses the shared pointer, and must find it where the last one left it.
    fn take_shared_pointer(&mut self) {
        if std::mem::replace(&mut self.shared_in_use, true) {
            self.wait();
            self.script.barrier();
        }
    }

    fn step(&mut self, dice: &Dice) {
        let file = self.file;
        let writable = !self.mode.contains(&Amode::Rdonly);
        match dice.below(32) {
            0..=5 => {
                self.set_view(dice);
                self.access(dice);
            }
            6 => mpi::communicate(self.script, dice),
            7 | 8 if writable => self.resize(dice),
            9 => {
                self.fence();
                self.script.local(Call::MPI_File_get_size(args::File { file }));
                self.ledger.read_size();
            }
            10 => {
                self.fence();
                self.atomic = !self.atomic;
                self.script
                    .all(Call::MPI_File_set_atomicity(args::Atomicity { file, flag: self.atomic }));
                // What was written in atomic mode has not been synced.
                self.ledger.touch_everything();
            }
            11 => {
                self.wait();
                let hints = hints::later_hints(dice, self.unit());
                self.script.all(Call::MPI_File_set_info(args::Info { file, hints }));
            }
            12 if self.views.is_plain() => {
                self.take_shared_pointer();
                self.shared = dice.within(0..=self.ledger.size.min(8));
                let offset = self.in_etypes(self.shared);
                self.script.all(Call::MPI_File_seek_shared(args::Seek {
                    file,
                    offset,
                    whence: Whence::Set,
                }));
            }
            13 if self.views.is_plain() => {
                self.take_shared_pointer();
                self.script.only(0, Call::MPI_File_get_position_shared(args::File { file }));
            }
            14 | 15 if !self.mode.contains(&Amode::DeleteOnClose) => {
                self.close();
                self.script.barrier();
                self.ledger.settle();
                let readable = self.ledger.size > 0 && dice.one_in(2);
                let mut mode = vec![if readable { Amode::Rdonly } else { Amode::Rdwr }];
                mode.extend((!readable && dice.one_in(3)).then_some(Amode::Append));
                self.open(dice, mode);
            }
            _ => self.access(dice),
        }
    }

    fn resize(&mut self, dice: &Dice) {
        self.fence();
        let cells = dice.within(0..=12);
        let a = args::Size { file: self.file, size: (cells * self.cell) as i64 };
        if dice.one_in(3) && self.script.options.ompio_races {
            self.script.all(Call::MPI_File_preallocate(a));
            self.ledger.size = self.ledger.size.max(cells);
        } else {
            self.script.all(Call::MPI_File_set_size(a));
            self.ledger.size = cells;
        }
        self.ledger.touch_everything();
    }

    fn in_etypes(&self, cells: u64) -> i64 {
        (cells * self.cell / self.views.etype) as i64
    }
}
