//! Short strands of calls, shuffled into each other. They aim at no reduction, so they reach
//! combinations that nobody thought of.

use std::collections::VecDeque;

use itertools::Itertools;
use rankcheck_model::call::{ANY, Call, Handle, LockKind, Pattern, SendMode, Timing, args};
use rankcheck_model::program::OnError;

use super::Move;
use super::files::{CELL, PATH, append, names, one_access};
use super::messages::{collective, receive};
use crate::generate::dice::Dice;
use crate::generate::script::Script;

const STRANDS: &[(usize, Move)] = &[
    (6, section),
    (5, touch),
    (5, exchange),
    (1, collective),
    (1, late_collective),
    (1, reopen),
    (1, names),
    (1, append),
];

pub fn tangle(script: &mut Script, dice: &Dice, file: Handle) {
    let first = script.statements.len();
    let strand = |_| {
        dice.weighted(STRANDS)(script, dice, file);
        VecDeque::from(script.statements.split_off(first))
    };
    let mut strands = (0..dice.within(3..=5)).map(strand).collect_vec();
    while let Some(strand) = dice.any(strands.iter_mut().filter(|strand| !strand.is_empty())) {
        script.statements.extend(strand.pop_front());
    }
}

/// One rank takes a lock and gives it back, or keeps it to the end.
fn section(script: &mut Script, dice: &Dice, file: Handle) {
    let (rank, wait) = (dice.below(script.size()), !dice.one_in(6));
    let range = dice.pick([None, Some((0, 0)), Some((0, 0)), Some((0, CELL)), Some((CELL, CELL))]);
    let call = |lock| match range {
        None => Call::flock(args::FileLock { file, lock, wait }),
        Some((start, len)) => Call::fcntl(args::RangeLock { file, lock, start, len, wait }),
    };
    script.only(rank, call(dice.weighted(&[(3, LockKind::Write), (1, LockKind::Read)])));
    if !wait {
        script.last().steps[0].1.on_error = OnError::Expected;
        script.last().observed = true;
    }
    if dice.one_in(2) {
        script.only(rank, one_access(dice, file));
    }
    if !dice.one_in(10) {
        script.only(rank, call(LockKind::Unlock));
    }
}

fn touch(script: &mut Script, dice: &Dice, file: Handle) {
    let (rank, looks) = (dice.below(script.size()), dice.one_in(5));
    let stat = Call::stat(args::Path { path: PATH.into() });
    script.only(rank, if looks { stat } else { one_access(dice, file) });
    script.last().observed = looks;
}

/// A message, either end of which may be completed later.
fn exchange(script: &mut Script, dice: &Dice, _: Handle) {
    let (order, status) = (dice.order(script.size()), dice.one_in(3));
    let (from, to, source) = (order[0], order[1], dice.pick([order[0] as i32, ANY]));
    let posted = dice
        .one_in(2)
        .then(|| script.only(to, Call::MPI_Irecv(args::Recv { source, ..Default::default() })));
    let mode = dice.pick([SendMode::Standard, SendMode::Synchronous, SendMode::Buffered]);
    let timing = dice.pick([Timing::Blocking, Timing::Blocking, Timing::Nonblocking]);
    let a = args::Send { dest: to as u32, value: script.tag().into(), ..Default::default() };
    let sent = script.only(from, Call::Send((mode, timing), a));
    match posted {
        Some(request) => complete(script, dice, to, request, status),
        None => receive(script, to, source, 0, status),
    }
    if timing == Timing::Nonblocking {
        complete(script, dice, from, sent, false);
    }
}

fn complete(script: &mut Script, dice: &Dice, rank: usize, request: Handle, status: bool) {
    if dice.one_in(8) {
        script.only(rank, Call::MPI_Test(args::Request { request }));
        script.last().observed = true;
    }
    script.only(rank, Call::MPI_Wait(args::Wait { request, status }));
    script.last().observed = status;
}

fn late_collective(script: &mut Script, dice: &Dice, _: Handle) {
    let form = (dice.pick([Pattern::Barrier, Pattern::Bcast, Pattern::Scan]), Timing::Nonblocking);
    let request = script.all(Call::Collective(form, args::Collective::default()));
    script.local(Call::MPI_Wait(args::Wait { request, status: false }));
}

/// Closing a second descriptor drops the rank's `fcntl` locks.
fn reopen(script: &mut Script, dice: &Dice, _: Handle) {
    let (rank, truncate) = (dice.below(script.size()), dice.one_in(3));
    let a = args::Open { path: PATH.into(), truncate, ..Default::default() };
    let file = script.only(rank, Call::open(a));
    script.only(rank, Call::close(args::File { file }));
}
