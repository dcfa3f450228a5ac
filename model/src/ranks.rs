//! Ranks, and sets of them that print as "ranks 1-4095".

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// A rank in `MPI_COMM_WORLD`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct RankId(pub u32);

impl RankId {
    /// The rank as an index.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for RankId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rank {}", self.0)
    }
}

/// A set of ranks, stored as ascending `[first, last]` runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RankSet(Vec<(u32, u32)>);

impl RankSet {
    /// The ranks, ascending.
    pub fn iter(&self) -> impl Iterator<Item = RankId> + '_ {
        self.0.iter().flat_map(|&(first, last)| first..=last).map(RankId)
    }

    /// The lowest rank.
    pub fn first(&self) -> Option<RankId> {
        self.iter().next()
    }

    /// How many ranks there are.
    pub fn len(&self) -> usize {
        self.0.iter().map(|&(first, last)| last.saturating_sub(first) as usize + 1).sum()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `rank` is one of them.
    pub fn contains(&self, rank: RankId) -> bool {
        let run = self.0.partition_point(|&(_, last)| last < rank.0);
        self.0.get(run).is_some_and(|&(first, _)| first <= rank.0)
    }

    /// `one` for a single rank, else `many`: the verb that goes with the set.
    pub fn verb<'a>(&self, one: &'a str, many: &'a str) -> &'a str {
        if self.len() == 1 { one } else { many }
    }
}

impl FromIterator<RankId> for RankSet {
    fn from_iter<I: IntoIterator<Item = RankId>>(ranks: I) -> Self {
        let runs = ranks.into_iter().sorted_unstable().map(|rank| (rank.0, rank.0));
        Self(
            runs.coalesce(|a, b| if b.0 <= a.1 + 1 { Ok((a.0, b.1)) } else { Err((a, b)) })
                .collect(),
        )
    }
}

impl From<RankId> for RankSet {
    fn from(rank: RankId) -> Self {
        Self(vec![(rank.0, rank.0)])
    }
}

impl fmt::Display for RankSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 4;
        let run = |&(first, last): &(u32, u32)| {
            if first == last { first.to_string() } else { format!("{first}-{last}") }
        };
        write!(
            f,
            "{} {}",
            self.verb("rank", "ranks"),
            self.0.iter().take(SHOWN).map(run).format(", ")
        )?;
        if self.0.len() > SHOWN {
            write!(f, ", ... ({} in all)", self.len())?;
        }
        Ok(())
    }
}
