//! Type signatures of a collective: what one member sends must be what the other expects (MPI 4.1, section 6.1).

use itertools::Itertools;

use crate::call::{Call, Pattern, args::Collective};

fn count(counts: &[u64], a: &Collective, peer: usize) -> u64 {
    counts.get(peer).copied().unwrap_or(a.count)
}

fn same(a: &Collective, a_count: u64, b: &Collective, b_count: u64) -> bool {
    let bytes = a_count * a.datatype.size();
    bytes == b_count * b.datatype.size() && (bytes == 0 || a.datatype.matches(b.datatype))
}

/// Two members whose signatures differ, given each member's call.
pub(super) fn disagreement(calls: &[&Call]) -> Option<[usize; 2]> {
    let Call::Collective((pattern, _), first) = calls.first()? else { return None };
    let all: Vec<&Collective> = calls
        .iter()
        .map(|call| if let Call::Collective(_, a) = call { Some(a) } else { None })
        .collect::<Option<_>>()?;
    // Members that disagree on the root or the operator are reported for that.
    if !all.iter().map(|a| (a.root, a.op)).all_equal() {
        return None;
    }
    let (members, root) = (0..all.len(), first.root as usize);
    let hub = *all.get(root)?;
    let against_root = |agrees: &dyn Fn(usize, &Collective) -> bool| {
        members
            .clone()
            .find(|&member| member != root && !agrees(member, all[member]))
            .map(|member| [root, member])
    };
    let gathers = |receiver: &Collective, member: usize| {
        same(
            receiver,
            count(&receiver.recvcounts, receiver, member),
            all[member],
            all[member].count,
        )
    };
    let same_list = |a: &Collective| {
        members.clone().all(|peer| {
            same(hub, count(&hub.recvcounts, hub, peer), a, count(&a.recvcounts, a, peer))
        })
    };
    match pattern {
        Pattern::Barrier => None,
        _ if all.iter().all(|a| a.sendcounts.is_empty() && a.recvcounts.is_empty()) => {
            against_root(&|_, a| same(hub, hub.count, a, a.count))
        }
        Pattern::Gatherv => against_root(&|member, _| gathers(hub, member)),
        Pattern::Scatterv => {
            against_root(&|member, a| same(hub, count(&hub.sendcounts, hub, member), a, a.count))
        }
        Pattern::Allgatherv => {
            against_root(&|member, a| gathers(hub, member) && gathers(a, root) && same_list(a))
        }
        Pattern::Reduce_scatter => against_root(&|_, a| same_list(a)),
        _ => members.clone().cartesian_product(members.clone()).map(<[usize; 2]>::from).find(
            |&[from, to]| {
                from != to
                    && !same(
                        all[from],
                        count(&all[from].sendcounts, all[from], to),
                        all[to],
                        count(&all[to].recvcounts, all[to], from),
                    )
            },
        ),
    }
}
