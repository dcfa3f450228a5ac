//! The wait-for graph over groups of ranks, and the ranks that can never go on.

use std::sync::Arc;

use itertools::Itertools;
use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graphmap::DiGraphMap;
use rankcheck_model::call::ANY;
use rankcheck_model::engine::{Blocker, RankEnd, Run};
use rankcheck_model::report::{RankGroup, RankState};
use rankcheck_model::{RankId, RankSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::sites::{group, site, source};

/// For each rank, whether it waits for ever, whatever the ranks do whose future is unknown.
pub(super) fn doomed(ends: &[RankEnd]) -> Vec<bool> {
    fn may_pass(
        blocker: &Blocker,
        alive: &[bool],
        known: &mut FxHashMap<*const RankSet, bool>,
    ) -> bool {
        let lives = |rank: RankId| alive[rank.index()];
        match blocker {
            Blocker::Collective { missing, .. } | Blocker::Meeting { missing } => {
                *known.entry(Arc::as_ptr(missing)).or_insert_with(|| missing.iter().all(lives))
            }
            Blocker::Send { to, .. } => lives(*to),
            Blocker::Receive { from, .. } => from.iter().any(lives),
            Blocker::Any(blockers) => {
                blockers.iter().any(|blocker| may_pass(blocker, alive, known))
            }
            Blocker::Lock { holders, .. } => {
                !holders.is_empty() && holders.iter().all(|holder| lives(holder.rank))
            }
            Blocker::Nothing => true,
        }
    }
    let mut alive = ends.iter().map(|end| end.state == RankState::Unknown).collect_vec();
    let mut waiting = ends.iter().filter(|end| end.state == RankState::Blocked).collect_vec();
    loop {
        let (before, mut known) = (waiting.len(), FxHashMap::default());
        waiting.retain(|end| {
            let passes =
                end.blocker.as_ref().is_none_or(|blocker| may_pass(blocker, &alive, &mut known));
            alive[end.place.rank.index()] = passes;
            !passes
        });
        if waiting.len() == before {
            return ends
                .iter()
                .zip(alive)
                .map(|(end, alive)| end.state == RankState::Blocked && !alive)
                .collect();
        }
        // A chain of waits resolves in one sweep if the sweep runs its way.
        waiting.reverse();
    }
}

fn describe(blocker: &Blocker) -> String {
    let tagged = |tag: i32| if tag == ANY { String::new() } else { format!(" (tag {tag})") };
    match blocker {
        Blocker::Collective { name, missing } => format!("waits in MPI_{name} for {missing}"),
        Blocker::Meeting { missing } => format!("the call may wait for {missing}"),
        Blocker::Send { to, tag, .. } => format!("waits for {to} to receive{}", tagged(*tag)),
        Blocker::Receive { from, tag } => {
            format!("waits for a message from {from}{}", tagged(*tag))
        }
        Blocker::Any(blockers) => blockers.iter().take(3).map(describe).join(", or "),
        Blocker::Lock { call, holders } => {
            let holder = holders
                .first()
                .map_or("is never granted".into(), |holder| format!("{} holds up", holder.rank));
            let length = if call.length == 0 { "all".into() } else { call.length.to_string() };
            format!(
                "waits in a {} of `{}` ({}+{length}) that {holder}",
                call.name, call.path, call.offset
            )
        }
        Blocker::Nothing => "can go round for ever".into(),
    }
}

/// Adds the ranks that `blocker` waits for. A set that is in `seen` has been added.
fn awaited(blocker: &Blocker, seen: &mut FxHashSet<*const RankSet>, ranks: &mut Vec<RankId>) {
    match blocker {
        Blocker::Collective { missing: set, .. }
        | Blocker::Meeting { missing: set }
        | Blocker::Receive { from: set, .. } => {
            if seen.insert(Arc::as_ptr(set)) {
                ranks.extend(set.iter());
            }
        }
        Blocker::Send { to, .. } => ranks.push(*to),
        Blocker::Any(blockers) => blockers.iter().for_each(|blocker| awaited(blocker, seen, ranks)),
        Blocker::Lock { holders, .. } => ranks.extend(holders.iter().map(|holder| holder.rank)),
        Blocker::Nothing => {}
    }
}

/// Where the ranks stand, and who waits for whom.
pub(super) struct Waits<'a> {
    pub members: Vec<Vec<&'a RankEnd>>,
    pub groups: Vec<RankGroup>,
    pub edges: Vec<(usize, usize)>,
    pub cycle: Vec<usize>,
}

impl<'a> Waits<'a> {
    pub fn new(run: &Run, ends: &'a [RankEnd]) -> Self {
        let members = group(ends, |end| {
            let operation =
                if let Some(Blocker::Collective { name, .. }) = end.blocker { name } else { "" };
            (
                end.state,
                source(run, end.place),
                &end.stack,
                end.blocker.as_ref().map(std::mem::discriminant),
                operation,
            )
        });
        let (mut group_of, mut graph) = (vec![0; ends.len()], DiGraphMap::<usize, ()>::new());
        for (index, members) in members.iter().enumerate() {
            members.iter().for_each(|end| group_of[end.place.rank.index()] = index);
        }
        for (index, members) in members.iter().enumerate() {
            let (mut seen, mut ranks) = (FxHashSet::default(), Vec::new());
            members
                .iter()
                .filter_map(|end| end.blocker.as_ref())
                .for_each(|blocker| awaited(blocker, &mut seen, &mut ranks));
            graph.extend(ranks.iter().map(|rank| (index, group_of[rank.index()])).dedup());
        }
        let groups = members.iter().map(|members| {
            let first = members[0];
            let mut label = first
                .blocker
                .as_ref()
                .map(describe)
                .or(first.unknown.as_deref().map(String::from))
                .unwrap_or_default();
            if members.last().is_some_and(|last| last.blocker != first.blocker) {
                label = format!("{} {label}, and the others likewise", first.place.rank);
            }
            let site = site(run, &members.iter().map(|end| end.place).collect_vec(), label);
            RankGroup {
                state: first.state,
                site,
                stack: first.stack.iter().map(|&frame| frame.into()).collect(),
            }
        });
        Self {
            groups: groups.collect(),
            members,
            edges: graph.all_edges().map(|(from, to, ())| (from, to)).collect(),
            cycle: cycle(&graph),
        }
    }
}

/// A cycle through several groups, or else a group whose ranks wait for each other.
fn cycle(graph: &DiGraphMap<usize, ()>) -> Vec<usize> {
    let through_several = kosaraju_scc(graph)
        .into_iter()
        .find(|component| component.len() > 1)
        .and_then(|component| {
            let start = *component.iter().min()?;
            astar(
                graph,
                start,
                |node| node != start && graph.contains_edge(node, start),
                |_| 1,
                |_| 0,
            )
        });
    through_several.map_or_else(
        || graph.nodes().filter(|&node| graph.contains_edge(node, node)).take(1).collect(),
        |(_, path)| path,
    )
}
