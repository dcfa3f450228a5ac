//! Moves that race for bytes, names and locks.

use itertools::Itertools;
use rankcheck_model::call::{
    ANY, AccessForm, Call, Direction, Handle, Hints, LockKind, Name, Pointer, Timing, args,
};
use rankcheck_model::program::OnError;

use super::messages::{message, receive, send};
use crate::generate::dice::Dice;
use crate::generate::layout::Layout;
use crate::generate::script::Script;

/// The file that the ranks share.
pub const PATH: &str = "shared.bin";
pub const CELL: u64 = 4;

/// A read or write of one or two of the first cells. Some writes have equal bytes.
fn access(dice: &Dice, file: Handle, writes_in: usize) -> (Direction, args::Access) {
    let direction = if dice.one_in(writes_in + 1) { Direction::Read } else { Direction::Write };
    let value = (direction == Direction::Write && dice.one_in(4)).then_some(7);
    let (offset, bytes) = ((CELL * dice.pick([0, 0, 0, 1, 2])) as i64, CELL * dice.within(1..=2));
    (direction, args::Access { file, offset, bytes, value, digest: None })
}

/// A read, write or truncation.
pub fn one_access(dice: &Dice, file: Handle) -> Call {
    let (direction, a) = access(dice, file, 2);
    if dice.one_in(8) {
        Call::ftruncate(args::Size { file, size: a.offset })
    } else {
        Call::PosixAccess((direction, Pointer::Explicit), a)
    }
}

pub fn plain_access(script: &mut Script, dice: &Dice, file: Handle) {
    script.some(|_| Some(one_access(dice, file)));
}

/// Each rank works under a lock. The sections may commute or not, and may wait for more than the lock.
pub fn sections(script: &mut Script, dice: &Dice, file: Handle) {
    let (whole, tries) = (dice.one_in(3), dice.one_in(6).then(|| dice.below(script.size())));
    let accesses = (0..script.size()).map(|_| access(dice, file, 3)).collect_vec();
    let tight = dice.one_in(2);
    let lock = |member: usize, unlock: bool| {
        let (direction, a) = &accesses[member];
        let shared = *direction == Direction::Read && tight;
        let lock = if unlock {
            LockKind::Unlock
        } else if shared {
            LockKind::Read
        } else {
            LockKind::Write
        };
        let ((start, len), wait) = (
            if tight { (a.offset as u64, a.bytes) } else { (0, 0) },
            unlock || tries != Some(member),
        );
        Some(match whole {
            true => Call::flock(args::FileLock { file, lock, wait }),
            false => Call::fcntl(args::RangeLock { file, lock, start, len, wait }),
        })
    };
    script.some(|member| lock(member, false).filter(|_| tries != Some(member)));
    if let Some(trier) = tries {
        script.some(|member| lock(member, false).filter(|_| member == trier));
        script.last().steps[0].1.on_error = OnError::Expected;
        script.last().observed = true;
    }
    script.some(|member| {
        let (direction, a) = accesses[member].clone();
        (tries != Some(member)).then_some(Call::PosixAccess((direction, Pointer::Explicit), a))
    });
    if dice.one_in(8) {
        // One rank gives its lock back before the others need it to answer.
        let early = dice.below(script.size());
        script.some(|member| lock(member, true).filter(|_| member == early));
        message(script, dice, file);
    }
    script.some(|member| lock(member, true));
}

/// Each rank reads and rewrites cells under a lock on them or on a lock file. A rank may take
/// another kind of lock than the rest, or do some of its work after it has given the lock back.
pub fn updates(script: &mut Script, dice: &Dice, data: Handle) {
    let lock_file = args::Open { path: "lock".into(), create: true, ..Default::default() };
    let file = if dice.one_in(2) { script.local(Call::open(lock_file)) } else { data };
    let forms = [None, Some((0, 0)), Some((0, 2 * CELL))];
    let (mut ranges, odd) = (vec![dice.pick(forms); script.size()], dice.below(8 * script.size()));
    if let Some(range) = ranges.get_mut(odd) {
        *range = dice.pick(forms.into_iter().chain([Some((CELL, 2 * CELL))]));
    }
    let lock = |member: usize, lock| match ranges[member] {
        None => Call::flock(args::FileLock { file, lock, wait: true }),
        Some((start, len)) => Call::fcntl(args::RangeLock { file, lock, start, len, wait: true }),
    };
    let cell = || access(dice, data, 0).1;
    let reader = dice.below(4 * script.size());
    script.some(|member| {
        Some(lock(member, if member == reader { LockKind::Read } else { LockKind::Write }))
    });
    script.some(|_| Some(Call::PosixAccess((Direction::Read, Pointer::Explicit), cell())));
    let careless = dice.below(8 * script.size());
    script.some(|member| (member == careless).then(|| lock(member, LockKind::Unlock)));
    script.some(|member| {
        (member != reader).then(|| Call::PosixAccess((Direction::Write, Pointer::Explicit), cell()))
    });
    if dice.one_in(4) {
        script.only(dice.below(script.size()), Call::stat(args::Path { path: PATH.into() }));
        script.last().observed = true;
    }
    script.some(|member| (member != careless).then(|| lock(member, LockKind::Unlock)));
}

/// Two workers write and report. Their receiver does file work between its wildcard receives, which
/// may rely on the order of the reports or not.
pub fn reports(script: &mut Script, dice: &Dice, file: Handle) {
    let order = dice.order(3);
    let work = |script: &mut Script, member, cell: u64, direction| {
        let a = args::Access { file, offset: (CELL * cell) as i64, ..Default::default() };
        script.only(member, Call::PosixAccess((direction, Pointer::Explicit), a));
    };
    let any_direction = || dice.pick([Direction::Read, Direction::Write]);
    for (cell, &worker) in (1..).zip(&order[1..]) {
        let early = !dice.one_in(6);
        early.then(|| work(script, worker, cell, Direction::Write));
        send(script, dice, worker, order[0], 0);
        (!early).then(|| work(script, worker, dice.pick([0, cell]), any_direction()));
    }
    receive(script, order[0], ANY, 0, false);
    if dice.one_in(4) {
        script.only(order[0], Call::stat(args::Path { path: PATH.into() }));
        script.last().observed = dice.one_in(2);
    } else {
        work(script, order[0], dice.pick([0, 0, 0, 1, 2]), any_direction());
    }
    receive(script, order[0], ANY, 0, false);
    work(script, order[0], dice.within(1..=2), any_direction());
}

/// Appends through descriptors of their own, and perhaps a look at where they landed.
pub fn append(script: &mut Script, dice: &Dice, shared: Handle) {
    let file = script.local(Call::open(args::Open {
        path: PATH.into(),
        append: true,
        ..Default::default()
    }));
    let write = |bytes| args::Access { file, bytes, ..Default::default() };
    script.some(|_| {
        Some(Call::PosixAccess(
            (Direction::Write, Pointer::Individual),
            write(CELL * dice.within(1..=2)),
        ))
    });
    if dice.one_in(3) {
        let (direction, a) = access(dice, shared, 1);
        script
            .only(dice.below(script.size()), Call::PosixAccess((direction, Pointer::Explicit), a));
    }
}

/// One rank looks at a name or a size while another changes it.
pub fn names(script: &mut Script, dice: &Dice, _: Handle) {
    let (order, path) = (dice.order(script.size()), Name::from("flag"));
    let create = args::Open { path: path.clone(), create: true, ..Default::default() };
    let file = script.only(order[0], Call::open(create));
    let changes = [
        Call::PosixAccess(
            (Direction::Write, Pointer::Individual),
            args::Access { file, ..Default::default() },
        ),
        Call::unlink(args::Path { path: path.clone() }),
        Call::rename(args::Rename { path: path.clone(), to: "done".into() }),
    ];
    script.only(order[0], dice.pick(changes));
    script.only(order[1], dice.pick([Call::access, Call::stat])(args::Path { path }));
    script.last().observed = true;
}

fn independent(direction: Direction, pointer: Pointer, a: args::Access) -> Call {
    Call::Access(AccessForm { direction, pointer, collective: false, timing: Timing::Blocking }, a)
}

pub fn shared_pointer(script: &mut Script, dice: &Dice, file: Handle) {
    let write = |bytes| {
        independent(
            Direction::Write,
            Pointer::Shared,
            args::Access { file, bytes, ..Default::default() },
        )
    };
    script.some(|_| Some(write(CELL * dice.within(1..=2))));
    if dice.one_in(2) {
        let look = dice.pick([Call::MPI_File_get_position_shared, Call::MPI_File_get_size]);
        script.only(dice.below(script.size()), look(args::File { file }));
        script.last().observed = true;
    }
}

pub fn explicit(script: &mut Script, dice: &Dice, file: Handle) {
    script.some(|_| {
        let (direction, a) = access(dice, file, 3);
        Some(independent(direction, Pointer::Explicit, a))
    });
}

/// Interleaved writes, each a read-modify-write of its span, under a lock.
pub fn sieve(script: &mut Script, dice: &Dice, file: Handle) {
    let Layout { length, cells } = Layout::new(dice, script.size());
    let plain = dice.one_in(4).then(|| dice.below(script.size()));
    script.each(|member| {
        let blocks = (plain != Some(member))
            .then(|| cells[member].iter().map(|cell| (cell * CELL, CELL)).collect());
        Call::MPI_File_set_view(args::View {
            file,
            blocks,
            extent: length * CELL,
            hints: Hints::default(),
            ..Default::default()
        })
    });
    let reader = dice.below(4 * script.size());
    script.some(|member| {
        let a =
            args::Access { file, bytes: CELL * cells[member].len() as u64, ..Default::default() };
        let direction = if member == reader { Direction::Read } else { Direction::Write };
        Some(independent(direction, Pointer::Explicit, a))
    });
    script.all(Call::MPI_File_set_view(args::View { file, ..Default::default() }));
}
