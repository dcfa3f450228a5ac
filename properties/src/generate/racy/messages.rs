//! Moves that race for messages.

use itertools::Itertools;
use rankcheck_model::call::{ANY, Call, Handle, Pattern, SendMode, Timing, args};

use crate::generate::dice::Dice;
use crate::generate::script::Script;

pub fn send(script: &mut Script, dice: &Dice, from: usize, to: usize, tag: i32) {
    let mode = dice.weighted(&[
        (4, SendMode::Standard),
        (1, SendMode::Synchronous),
        (1, SendMode::Buffered),
    ]);
    let a = args::Send { dest: to as u32, tag, value: script.tag().into(), ..Default::default() };
    script.only(from, Call::Send((mode, Timing::Blocking), a));
}

pub fn receive(script: &mut Script, to: usize, source: i32, tag: i32, status: bool) {
    script.only(to, Call::MPI_Recv(args::Recv { source, tag, status, ..Default::default() }));
    script.last().observed = status;
}

/// One message. Its wildcards can take another move's.
pub fn message(script: &mut Script, dice: &Dice, _: Handle) {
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
pub fn funnel(script: &mut Script, dice: &Dice, _: Handle) {
    let (order, tag, status) = (dice.order(3), dice.pick([0, 1]), !dice.one_in(3));
    send(script, dice, order[1], order[0], tag);
    send(script, dice, order[2], order[0], tag);
    receive(script, order[0], ANY, tag, status);
    receive(script, order[0], dice.weighted(&[(6, ANY), (1, order[2] as i32)]), tag, status);
}

/// A message that can come first only if an earlier call returns early.
pub fn relay(script: &mut Script, dice: &Dice, file: Handle) {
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
pub fn poll(script: &mut Script, dice: &Dice, _: Handle) {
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
pub fn collective(script: &mut Script, dice: &Dice, _: Handle) {
    let pattern = dice.pick([Pattern::Bcast, Pattern::Reduce, Pattern::Barrier]);
    let root = if pattern == Pattern::Barrier { 0 } else { dice.below(script.size()) as u32 };
    script.all(Call::Collective(
        (pattern, Timing::Blocking),
        args::Collective { root, ..Default::default() },
    ));
}

/// A rank ends the job, or sends to a rank that is sending too.
pub fn stop(script: &mut Script, dice: &Dice, _: Handle) {
    if script.options.shutdown && dice.one_in(2) {
        script.only(dice.below(script.size()), Call::MPI_Abort(args::Nothing {}));
        return;
    }
    [0, 1].into_iter().for_each(|rank| send(script, dice, rank, 1 - rank, 4));
    [0, 1].into_iter().for_each(|rank| receive(script, rank, 1 - rank as i32, 4, false));
}
