//! Programs with fewer calls, objects or ranks. What depends on a removed call goes with it.

use std::sync::Arc;

use itertools::Itertools;
use rankcheck_model::Program;
use rankcheck_model::call::{ANY, Call, Handle, Handles, SendMode, Timing, args};
use rankcheck_model::program::{Step, Text};
use rustc_hash::{FxHashMap, FxHashSet};

use super::structure::{Position, Structure, handles};

/// `call` without the requests or datasets that are `gone`; `None` if nothing is left of it.
fn trimmed(call: &Arc<Call>, gone: &[Handle]) -> Option<Arc<Call>> {
    if gone.is_empty() {
        return Some(call.clone());
    }
    let (mut call, gone) = (Call::clone(call), FxHashSet::from_iter(gone));
    match &mut call {
        Call::MPI_Waitall(a) | Call::MPI_Waitany(a) => {
            a.requests.retain(|request| !gone.contains(request))
        }
        Call::Transfers(_, a) => a.parts.retain(|part| !gone.contains(&part.dataset)),
        _ => return None,
    }
    (!handles(&call).is_empty()).then(|| call.into())
}

/// The text of `rank`, with each call as `change` leaves it.
fn rewritten(
    program: &Program,
    structure: &Structure,
    rank: usize,
    mut change: impl FnMut(usize, &Step) -> Option<Arc<Call>>,
) -> Arc<Text> {
    let steps = &program.ranks[rank].steps;
    let mut removed = vec![false; steps.len()];
    let rewrite = |(index, step): (usize, &Step)| {
        let needs = structure.role((rank, index)).needs.iter();
        let gone =
            needs.filter(|(_, maker)| removed[*maker]).map(|(handle, _)| *handle).collect_vec();
        let call = change(index, step).and_then(|call| trimmed(&call, &gone));
        removed[index] = call.is_none();
        Some(Step { call: call?, ..step.clone() })
    };
    Arc::new(Text::new(steps.iter().enumerate().filter_map(rewrite).collect()))
}

/// `program` without the steps at `positions`.
pub(super) fn without_calls(
    program: &Program,
    structure: &Structure,
    positions: impl IntoIterator<Item = Position>,
) -> Program {
    let mut doomed = program.ranks.iter().map(|text| vec![false; text.steps.len()]).collect_vec();
    positions.into_iter().for_each(|(rank, index)| doomed[rank][index] = true);
    let text = |rank: usize| {
        rewritten(program, structure, rank, |index, step| {
            (!doomed[rank][index]).then(|| step.call.clone())
        })
    };
    Program { ranks: (0..program.ranks.len()).map(text).collect(), ..program.clone() }
}

/// Whether the handle that `call` makes can be replaced by the one that it is made from.
pub(super) fn is_detour(call: &Call) -> bool {
    use Call::*;
    matches!(
        call,
        H5Gcreate(_)
            | H5Gopen(_)
            | H5Freopen(_)
            | H5Pcopy(_)
            | H5Pset_fapl_mpio(_)
            | MPI_Comm_dup(_)
            | MPI_Comm_split(_)
            | MPI_Comm_create_group(_)
    )
}

/// `program` without the steps at `positions`, whose users take the parent handle instead.
pub(super) fn without_detour(program: &Program, positions: &[Position]) -> Program {
    let mut redirected = program.clone();
    for &(rank, index) in positions {
        let steps = &mut Arc::make_mut(&mut redirected.ranks[rank]).steps;
        let (made, parent) = (steps[index].out, handles(&steps[index].call)[0]);
        let users = steps
            .iter_mut()
            .filter(|step| !step.call.spec().drops() && handles(&step.call).contains(&made));
        for step in users {
            Arc::make_mut(&mut step.call).each_handle_mut(&mut |handle| {
                *handle = if *handle == made { parent } else { *handle };
            });
        }
    }
    without_calls(&redirected, &Structure::new(&redirected), positions.iter().copied())
}

/// `program` with only the ranks that are `kept`. Their messages to and from the others go.
pub(super) fn with_ranks(program: &Program, structure: &Structure, kept: &[bool]) -> Program {
    // A wildcard receive goes for each message of a removed rank that no named receive takes.
    let operations = |rank: usize| structure.roles[rank].iter().map(|role| role.operation);
    let named =
        FxHashSet::from_iter((0..kept.len()).filter(|&rank| kept[rank]).flat_map(operations));
    let mut unsent = FxHashMap::<usize, Vec<i32>>::default();
    for (rank, text) in program.ranks.iter().enumerate().filter(|(rank, _)| !kept[*rank]) {
        for (index, step) in text.steps.iter().enumerate() {
            if let Call::Send(_, a) = &*step.call
                && !named.contains(&structure.role((rank, index)).operation)
                && let Some(&receiver) = structure.members((rank, index)).get(a.dest as usize)
            {
                unsent.entry(receiver).or_default().push(a.tag);
            }
        }
    }
    let text = |rank: usize| {
        let mut unsent = unsent.remove(&rank).unwrap_or_default();
        rewritten(program, structure, rank, |index, step| {
            if let Call::MPI_Recv(a) | Call::MPI_Irecv(a) = &*step.call
                && a.source == ANY
                && let Some(at) = unsent.iter().rposition(|&tag| a.tag == ANY || a.tag == tag)
            {
                unsent.swap_remove(at);
                return None;
            }
            renumbered(&step.call, structure.members((rank, index)), kept)
        })
    };
    Program {
        ranks: (0..kept.len()).filter(|&rank| kept[rank]).map(text).collect(),
        ..program.clone()
    }
}

/// `call` on a communicator of `members`, of which only those `kept` remain.
fn renumbered(call: &Arc<Call>, members: &[usize], kept: &[bool]) -> Option<Arc<Call>> {
    let stays = |member: usize| members.get(member).is_none_or(|&rank| kept[rank]);
    let number = |member: u32| {
        let gone = members.iter().take(member as usize).filter(|&&rank| !kept[rank]).count();
        stays(member as usize).then_some(member - gone as u32)
    };
    let source = |source: i32| {
        u32::try_from(source).map_or(Some(source), |source| Some(number(source)? as i32))
    };
    let counts = |counts: &[u64]| {
        (0..counts.len()).filter(|&member| stays(member)).map(|member| counts[member]).collect()
    };
    let receive = |a: &args::Recv| Some(args::Recv { source: source(a.source)?, ..a.clone() });
    Some(Arc::new(match &**call {
        Call::Collective(form, a) => {
            let (sendcounts, recvcounts) = (counts(&a.sendcounts), counts(&a.recvcounts));
            Call::Collective(
                *form,
                args::Collective {
                    root: number(a.root).unwrap_or(0),
                    sendcounts,
                    recvcounts,
                    ..*a
                },
            )
        }
        Call::Send(form, a) => Call::Send(*form, args::Send { dest: number(a.dest)?, ..*a }),
        Call::MPI_Comm_create_group(a) => Call::MPI_Comm_create_group(args::Members {
            members: a.members.iter().copied().filter_map(number).collect(),
            ..*a
        }),
        Call::MPI_Recv(a) => Call::MPI_Recv(receive(a)?),
        Call::MPI_Irecv(a) => Call::MPI_Irecv(receive(a)?),
        Call::MPI_Probe(a) => Call::MPI_Probe(receive(a)?),
        Call::MPI_Sendrecv(a) => {
            let (send, own) = a.halves();
            match (number(a.dest), source(a.source)) {
                (Some(dest), Some(source)) => {
                    Call::MPI_Sendrecv(args::Sendrecv { dest, source, ..*a })
                }
                (Some(dest), None) => {
                    Call::Send((SendMode::Standard, Timing::Blocking), args::Send { dest, ..send })
                }
                (None, _) => Call::MPI_Recv(receive(&own)?),
            }
        }
        _ => return Some(call.clone()),
    }))
}
