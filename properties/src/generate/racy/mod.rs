//! Small programs whose result depends on the schedule. They aim at the reductions.

mod files;
mod messages;
mod tangle;

use std::sync::Arc;

use rankcheck_model::Program;
use rankcheck_model::call::{Call, Datatype, Handle, Pattern, Timing, args};
use rankcheck_model::program::{Branch, End, Reply, Step, Text};

use super::Options;
use super::dice::Dice;
use super::script::Script;
use files::{
    PATH, append, explicit, names, plain_access, reports, sections, shared_pointer, sieve, updates,
};
use messages::{collective, funnel, message, poll, relay, stop};

pub(super) const MOST_MOVES: usize = 3;

type Move = fn(&mut Script, &Dice, Handle);

const MESSAGES: &[(usize, Move)] =
    &[(3, message), (4, funnel), (3, relay), (3, poll), (1, collective), (1, stop)];
const POSIX: &[(usize, Move)] = &[
    (5, sections),
    (5, updates),
    (2, plain_access),
    (2, append),
    (2, names),
    (1, message),
    (1, collective),
];
const TANGLE: &[(usize, Move)] = &[(1, tangle::tangle)];
const REPORTS: &[(usize, Move)] = &[(1, reports)];
const MPIIO: &[(usize, Move)] = &[(3, shared_pointer), (3, explicit), (3, sieve), (1, message)];

pub(super) fn write(options: &Options, dice: &Dice, seeds: &[u64]) -> Program {
    let theme = dice.below(16);
    // Opening an MPI file alone gives the plain search hundreds of states.
    let (moves, ranks, most) = match theme {
        0..=3 => (MESSAGES, 3, MOST_MOVES),
        4..=7 => (POSIX, 2, MOST_MOVES),
        8 => (POSIX, 3, 1),
        9 => (REPORTS, 3, 1),
        10..=11 => (MPIIO, 2, 2),
        12..=14 => (TANGLE, 2, 1),
        _ => (TANGLE, 3, 1),
    };
    let (mut script, path, mpiio) =
        (Script::new(options, ranks), PATH.into(), matches!(theme, 10..=11));
    let file = match theme {
        0..=3 => Handle::default(),
        _ if mpiio => {
            script.all(Call::MPI_File_open(args::FileOpen { path, ..Default::default() }))
        }
        _ => script.local(Call::open(args::Open { path, create: true, ..Default::default() })),
    };
    if mpiio && dice.one_in(2) {
        script.all(Call::MPI_File_set_atomicity(args::Atomicity { file, flag: true }));
    }
    for dice in seeds.iter().take(most).map(|&seed| Dice::new(seed)) {
        dice.weighted(moves)(&mut script, &dice, file);
    }
    if mpiio {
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
