//! Communicators.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use itertools::Itertools;

use super::Gathered;
use super::agreement::Agreement;
use super::collective::{Lane, Needs};
use crate::RankId;
use crate::engine::world::World;
use crate::engine::{Divergence, Rank, Tier, Value, digest, digest_set};

/// Names a communicator by its descent, so that the name is the same in every schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct CommId(pub u64);

/// A communicator, as one of its members holds it.
#[derive(Clone)]
pub struct Comm {
    pub(crate) id: CommId,
    /// Keeps the traffic of each nonblocking file operation apart; 0 for all else.
    pub(crate) context: u32,
    /// Who made it, and so who calls on it.
    pub(crate) tier: Tier,
    /// The rank whose attribute holds ROMIO's list of host names. A duplicate inherits the attribute.
    pub(crate) host_names: Option<RankId>,
    rank: u32,
    pub(crate) members: Arc<[RankId]>,
}

impl Hash for Comm {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.id, self.context, self.host_names).hash(hasher);
    }
}

impl Comm {
    pub(crate) fn world(rank: RankId, members: Arc<[RankId]>) -> Self {
        let (id, tier) = (CommId(0), Tier::Application);
        Self { id, context: 0, tier, host_names: None, rank: rank.0, members }
    }

    /// `MPI_COMM_SELF`.
    pub(crate) fn own(rank: RankId) -> Self {
        Self {
            id: CommId(digest(("self", rank))),
            context: 0,
            tier: Tier::Application,
            host_names: None,
            rank: 0,
            members: [rank].into(),
        }
    }

    /// Where `members` meet without the others. `None` unless this member is one of them.
    pub(crate) fn subgroup(&self, members: &[u32]) -> Option<Self> {
        let id = CommId(digest((self.id, "group", members)));
        let rank = members.iter().position(|&member| member == self.rank)? as u32;
        members.iter().all_unique().then_some(())?;
        let members = members.iter().map(|&member| self.members.get(member as usize).copied());
        let members = members.collect::<Option<_>>()?;
        Some(Self { id, rank, members, ..self.clone() })
    }

    /// This member's rank in it.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// How many members it has.
    pub fn size(&self) -> u32 {
        self.members.len() as u32
    }

    /// Its members, as ranks of `MPI_COMM_WORLD`.
    pub fn members(&self) -> &[RankId] {
        &self.members
    }
}

/// What is under way on a communicator.
#[derive(Clone)]
pub(crate) struct CommState {
    pub(super) members: Arc<[RankId]>,
    pub(super) lanes: Vec<Lane>,
    /// The collective API calls on it, or on the file that it belongs to.
    pub(super) calls: Agreement,
    /// The collective operations that libraries make on it.
    pub(super) operations: Agreement,
    /// How many communicators have been made from it.
    pub(super) children: u64,
    freed: usize,
}

impl Hash for CommState {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (
            digest_set(self.lanes.iter().filter(|lane| !lane.rounds.is_empty())),
            &self.calls,
            &self.operations,
        )
            .hash(hasher);
    }
}

impl CommState {
    /// The mismatches among calls that some member has not got to.
    pub fn unfinished_divergences(&self) -> impl Iterator<Item = Divergence> {
        [&self.calls, &self.operations].into_iter().flat_map(Agreement::unfinished_divergences)
    }

    /// The collective calls that some member has not got to.
    pub fn open_calls(&self) -> impl Iterator<Item = &crate::engine::Post> {
        self.calls.open_posts()
    }
}

impl World {
    pub(super) fn comm(&mut self, comm: &Comm) -> &mut CommState {
        self.comms.entry(comm.id).or_insert_with(|| {
            let agreement = Agreement::new(comm.members.len());
            let members = comm.members.clone();
            CommState {
                members,
                lanes: Vec::new(),
                calls: agreement.clone(),
                operations: agreement,
                children: 0,
                freed: 0,
            }
        })
    }
}

/// For each member of a split: its colour's members, and its rank among them.
struct Teams(Vec<Option<(Arc<[RankId]>, u32)>>);

impl Rank {
    /// `MPI_Comm_dup`. Agreeing on a context synchronises.
    pub(crate) async fn comm_dup(&self, comm: &Comm, tier: Tier) -> Comm {
        let all = self.collective(comm, "Comm_dup", Needs::All, Value::None).await;
        Comm { id: CommId(digest((comm.id, Gathered::of(&all).serial))), tier, ..comm.clone() }
    }

    /// `MPI_Comm_split`.
    pub(crate) async fn comm_split(&self, comm: &Comm, color: i64, key: i64) -> Option<Comm> {
        let all = self.collective(comm, "Comm_split", Needs::All, Value::Pair(color, key)).await;
        let all = Gathered::of(&all);
        let teams = all.derive(|wishes| {
            let mut teams = vec![None; wishes.len()];
            let order = (0..wishes.len())
                .filter(|&member| wishes[member].int() >= 0)
                .sorted_by_key(|&member| wishes[member].pair())
                .collect_vec();
            for team in order.chunk_by(|&a, &b| wishes[a].int() == wishes[b].int()) {
                let members: Arc<[RankId]> =
                    team.iter().map(|&member| comm.members[member]).collect();
                (0..)
                    .zip(team)
                    .for_each(|(rank, &member)| teams[member] = Some((members.clone(), rank)));
            }
            Teams(teams)
        });
        let (members, rank) = teams.0[comm.rank as usize].clone()?;
        Some(Comm {
            id: CommId(digest((comm.id, all.serial, color))),
            host_names: None,
            rank,
            members,
            ..comm.clone()
        })
    }

    /// `MPI_Comm_free`. No library communicates in it, and programs rely on that.
    pub(crate) fn comm_free(&self, comm: &Comm) {
        self.effect(|world, _| {
            let state = world.comm(comm);
            state.freed += 1;
            if state.freed == state.members.len()
                && state.lanes.iter().all(|lane| lane.rounds.is_empty())
                && state.calls.is_idle()
                && state.operations.is_idle()
            {
                world.comms.remove(&comm.id);
            }
        });
    }
}
