//! Finds cycles that a fair scheduler can follow for ever. Stateright's `eventually` misses cycles.

use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graphmap::DiGraphMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Action;
use super::task::TaskId;

/// The state graph of a pass, by fingerprints.
#[derive(Default)]
pub(super) struct StateGraph {
    edges: DiGraphMap<u64, Vec<Action>>,
    enabled: FxHashMap<u64, Vec<TaskId>>,
}

impl StateGraph {
    pub fn add(&mut self, from: u64, guaranteed: &[Action], action: Action, to: u64) {
        self.enabled
            .entry(from)
            .or_insert_with(|| guaranteed.iter().map(|action| action.task).collect());
        match self.edges.edge_weight_mut(from, to) {
            Some(actions) => actions.push(action),
            None => _ = self.edges.add_edge(from, to, vec![action]),
        }
    }

    /// The way from `start` into a weakly fair loop, and a turn of it in which all its tasks move.
    ///
    /// A loop is unfair if some task could move in all its states and never does: polling for a
    /// lock whose holder is about to give it back is no livelock.
    pub fn livelock(&self, start: u64) -> Option<(Vec<Action>, Vec<Action>)> {
        kosaraju_scc(&self.edges).into_iter().find_map(|states| {
            let inside: FxHashSet<u64> = states.iter().copied().collect();
            let mut moves: Vec<(u64, Action, u64)> = Vec::new();
            for (from, to, actions) in states
                .iter()
                .flat_map(|&state| self.edges.edges(state))
                .filter(|edge| inside.contains(&edge.1))
            {
                for &action in actions {
                    if moves.iter().all(|known| known.1.task != action.task) {
                        moves.push((from, action, to));
                    }
                }
            }
            let entry = moves.first()?.0;
            let starved = |task: &TaskId| {
                moves.iter().all(|known| known.1.task != *task)
                    && states.iter().all(|state| self.enabled[state].contains(task))
            };
            if self.enabled[&entry].iter().any(starved) {
                return None;
            }
            let (mut turn, mut at) = (Vec::new(), entry);
            for (from, action, to) in moves {
                turn.extend(self.path(at, from)?.into_iter().chain([action]));
                at = to;
            }
            turn.extend(self.path(at, entry)?);
            Some((self.path(start, entry)?, turn))
        })
    }

    fn path(&self, from: u64, to: u64) -> Option<Vec<Action>> {
        let (_, states) = astar(&self.edges, from, |state| state == to, |_| 1, |_| 0)?;
        Some(states.windows(2).map(|pair| self.edges[(pair[0], pair[1])][0]).collect())
    }
}
