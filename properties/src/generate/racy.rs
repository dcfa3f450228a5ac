//! Small programs whose result depends on the schedule. They aim at the reductions.

use std::sync::Arc;

use itertools::Itertools;
use rankcheck_model::Program;
use rankcheck_model::call::{
    ANY, AccessForm, Call, Datatype, Direction, Handle, Hints, LockKind, Name, Pattern, Pointer,
    SendMode, Timing, args,
};
use rankcheck_model::program::{Branch, End, OnError, Reply, Step, Text};

use super::Options;
use super::dice::Dice;
use super::layout::Layout;
use super::script::Script;

pub(super) const MOST_MOVES: usize = 3;
const CELL: u64 = 4;

type Move = fn(&mut Script, &Dice, Handle);

const MESSAGES: &[(usize, Move)] =
    &[(3, message), (4, funnel), (3, relay), (3, poll), (1, collective), (1, stop)];
const POSIX: &[(usize, Move)] =
    &[(7, sections), (2, plain_access), (2, append), (2, names), (1, message), (1, collective)];
const MPIIO: &[(usize, Move)] = &[(3, shared_pointer), (3, explicit), (2, sieve)];

pub(super) fn write(options: &Options, dice: &Dice, seeds: &[u64]) -> Program {
    let theme = dice.below(10);
    // Opening an MPI file alone gives the plain search hundreds of states.
    let (moves, ranks, most) = match theme {
        0..=3 => (MESSAGES, 3, MOST_MOVES),
        4..=6 => (POSIX, 2, MOST_MOVES),
        7 => (POSIX, 3, 1),
        _ => (MPIIO, 2, 2),
    };
    let (mut script, path) = (Script::new(options, ranks), Name::from("shared.bin"));
    let file = match theme {
        0..=3 => Handle::default(),
        4..=7 => script.local(Call::open(args::Open { path, create: true, ..Default::default() })),
        _ => script.all(Call::MPI_File_open(args::FileOpen { path, ..Default::default() })),
    };
    if theme > 7 && dice.one_in(2) {
        script.all(Call::MPI_File_set_atomicity(args::Atomicity { file, flag: true }));
    }
    for dice in seeds.iter().take(most).map(|&seed| Dice::new(seed)) {
        dice.weighted(moves)(&mut script, &dice, file);
    }
    if theme > 7 {
        script.all(Call::MPI_File_close(args::File { file }));
    }
    Program::new((0..ranks).map(|rank| {
        let steps = script.steps_of(rank);
        text(
            steps
                .map(|(statement, step)| (step.clone(), statement.observed && options.branches))
                .collect(),
            0,
        )
    }))
}

/// The steps from `first` on. After an observed one, the rank makes a call that holds the reply.
fn text(steps: Arc<[(Step, bool)]>, first: usize) -> Text {
    let observed = (first..steps.len()).find(|&at| steps[at].1);
    let end = observed.map_or(steps.len(), |at| at + 1);
    let mut text = Text::new(steps[first..end].iter().map(|(step, _)| step.clone()).collect());
    if let Some(at) = observed {
        let arm = move |Reply { failed, value, source, tag }| {
            let value = Some(
                ((value * 8 + i64::from(source)) * 8 + i64::from(tag)) * 2 + i64::from(failed),
            );
            let note = args::Collective {
                comm: Handle::SELF,
                value,
                datatype: Datatype::Long,
                ..Default::default()
            };
            let note = Step::new(
                Call::Collective((Pattern::Bcast, Timing::Blocking), note),
                Handle::default(),
            );
            let mut rest = self::text(steps.clone(), end);
            rest.steps.insert(0, Step { site: steps[at].0.site.clone(), ..note });
            Ok(rest)
        };
        text.end = End::Branch(Arc::new(Branch::new(false, Box::new(arm))));
    }
    text
}

fn send(script: &mut Script, dice: &Dice, from: usize, to: usize, tag: i32) {
    let mode = dice.weighted(&[
        (4, SendMode::Standard),
        (1, SendMode::Synchronous),
        (1, SendMode::Buffered),
    ]);
    let a = args::Send { dest: to as u32, tag, value: script.tag().into(), ..Default::default() };
    script.only(from, Call::Send((mode, Timing::Blocking), a));
}

fn receive(script: &mut Script, to: usize, source: i32, tag: i32, status: bool) {
    script.only(to, Call::MPI_Recv(args::Recv { source, tag, status, ..Default::default() }));
    script.last().observed = status;
}

/// One message. Its wildcards can take another move's.
fn message(script: &mut Script, dice: &Dice, _: Handle) {
    let (order, tag) = (dice.order(script.size()), dice.pick([0, 0, 1]));
    let (source, wanted) = (dice.pick([order[0] as i32, ANY]), dice.pick([tag, tag, ANY]));
    send(script, dice, order[0], order[1], tag);
    if dice.one_in(4) {
        script.only(
            order[1],
            Call::MPI_Probe(args::Recv { source, tag: wanted, status: true, ..Default::default() }),
        );
        script.last().observed = true;
    }
    receive(script, order[1], source, wanted, dice.one_in(2));
}

/// Two senders to one receiver, which may take no notice of the order.
fn funnel(script: &mut Script, dice: &Dice, _: Handle) {
    let (order, tag, status) = (dice.order(3), dice.pick([0, 1]), !dice.one_in(3));
    send(script, dice, order[1], order[0], tag);
    send(script, dice, order[2], order[0], tag);
    receive(script, order[0], ANY, tag, status);
    receive(script, order[0], dice.weighted(&[(6, ANY), (1, order[2] as i32)]), tag, status);
}

/// A message that can come first only if an earlier call returns early.
fn relay(script: &mut Script, dice: &Dice, file: Handle) {
    let (receiver, first, second) =
        dice.order(3).into_iter().collect_tuple().expect("there are three");
    send(script, dice, first, receiver, 2);
    receive(script, receiver, ANY, 2, true);
    if dice.one_in(2) {
        collective(script, dice, file);
    } else {
        send(script, dice, first, second, 3);
        receive(script, second, first as i32, 3, false);
    }
    send(script, dice, second, receiver, 2);
    receive(script, receiver, dice.weighted(&[(4, ANY), (1, second as i32)]), 2, false);
}

/// Nonblocking receives, completed by `MPI_Waitany` or `MPI_Test`.
fn poll(script: &mut Script, dice: &Dice, _: Handle) {
    let (order, wild) = (dice.order(3), dice.one_in(3));
    let post = |&from: &usize| {
        let source = if wild { ANY } else { from as i32 };
        let request =
            script.only(order[0], Call::MPI_Irecv(args::Recv { source, ..Default::default() }));
        send(script, dice, from, order[0], 0);
        request
    };
    let all = args::Requests { requests: order[1..].iter().map(post).collect() };
    let request = all.requests[0];
    let polls = [
        Call::MPI_Waitany(all.clone()),
        Call::MPI_Test(args::Request { request }),
        Call::MPI_Wait(args::Wait { request, status: true }),
    ];
    if let Some(poll) = polls.get(dice.below(4)) {
        script.only(order[0], poll.clone());
        script.last().observed = true;
    }
    script.only(order[0], Call::MPI_Waitall(all));
}

/// A collective that need not synchronise, or one that must.
fn collective(script: &mut Script, dice: &Dice, _: Handle) {
    let pattern = dice.pick([Pattern::Bcast, Pattern::Reduce, Pattern::Barrier]);
    let root = if pattern == Pattern::Barrier { 0 } else { dice.below(script.size()) as u32 };
    script.all(Call::Collective(
        (pattern, Timing::Blocking),
        args::Collective { root, ..Default::default() },
    ));
}

/// A rank ends the job, or sends to a rank that is sending too.
fn stop(script: &mut Script, dice: &Dice, _: Handle) {
    if script.options.shutdown && dice.one_in(2) {
        script.only(dice.below(script.size()), Call::MPI_Abort(args::Nothing {}));
        return;
    }
    [0, 1].into_iter().for_each(|rank| send(script, dice, rank, 1 - rank, 4));
    [0, 1].into_iter().for_each(|rank| receive(script, rank, 1 - rank as i32, 4, false));
}

/// A read or write of one or two of the first cells. Some writes have equal bytes.
fn access(dice: &Dice, file: Handle, writes_in: usize) -> (Direction, args::Access) {
    let direction = if dice.one_in(writes_in + 1) { Direction::Read } else { Direction::Write };
    let value = (direction == Direction::Write && dice.one_in(4)).then_some(7);
    let (offset, bytes) = ((CELL * dice.pick([0, 0, 0, 1, 2])) as i64, CELL * dice.within(1..=2));
    (direction, args::Access { file, offset, bytes, value, digest: None })
}

fn plain_access(script: &mut Script, dice: &Dice, file: Handle) {
    script.some(|_| {
        let (direction, a) = access(dice, file, 2);
        let truncate = Call::ftruncate(args::Size { file, size: a.offset });
        Some(if dice.one_in(8) {
            truncate
        } else {
            Call::PosixAccess((direction, Pointer::Explicit), a)
        })
    });
}

/// Each rank works under a lock. The sections may commute or not, and may wait for more than the lock.
fn sections(script: &mut Script, dice: &Dice, file: Handle) {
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

/// Appends through descriptors of their own, and perhaps a look at where they landed.
fn append(script: &mut Script, dice: &Dice, shared: Handle) {
    let file = script.local(Call::open(args::Open {
        path: "shared.bin".into(),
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
fn names(script: &mut Script, dice: &Dice, _: Handle) {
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

fn shared_pointer(script: &mut Script, dice: &Dice, file: Handle) {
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

fn explicit(script: &mut Script, dice: &Dice, file: Handle) {
    script.some(|_| {
        let (direction, a) = access(dice, file, 3);
        Some(independent(direction, Pointer::Explicit, a))
    });
}

/// Interleaved writes, each a read-modify-write of its span, under a lock.
fn sieve(script: &mut Script, dice: &Dice, file: Handle) {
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
    script.some(|member| {
        let a =
            args::Access { file, bytes: CELL * cells[member].len() as u64, ..Default::default() };
        Some(independent(Direction::Write, Pointer::Explicit, a))
    });
    script.all(Call::MPI_File_set_view(args::View { file, ..Default::default() }));
}
