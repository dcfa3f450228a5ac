//! Numbers that depend on the rank and on loop counters. They print alike in C and in Rhai.

use std::fmt;

use itertools::Itertools;
use rankcheck_model::{RankId, RankSet};
use smallvec::SmallVec;

/// The counters of loops, the innermost first.
pub(super) const COUNTERS: [&str; 3] = ["i", "j", "k"];
/// In a term, the bit that stands for the rank. Each counter has the bit of its index.
const RANK: u8 = 1 << COUNTERS.len();

/// A sum of terms such as `4 * i * rank`: the variables' bits, ascending, with a factor that is not 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sum(SmallVec<[(u8, i128); 1]>);

/// What no counter and no rank of a listing exceeds.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub counter: usize,
    pub rank: usize,
}

/// A number in a merged listing.
#[derive(Clone, Debug, PartialEq)]
pub enum Number {
    /// One expression serves every rank.
    Sum(Sum),
    /// Each set of ranks has its own. The largest set comes last.
    ByRank(Vec<(RankSet, Sum)>),
}

impl From<i64> for Sum {
    fn from(value: i64) -> Self {
        Self((value != 0).then_some((0, value.into())).into_iter().collect())
    }
}

impl Sum {
    /// Its value, if it depends on nothing.
    pub fn constant(&self) -> Option<i64> {
        match self.0[..] {
            [] => Some(0),
            [(0, value)] => value.try_into().ok(),
            _ => None,
        }
    }

    /// `self + factor * variables * other`.
    fn plus(&self, factor: i128, variables: u8, other: &Self) -> Self {
        let added = other.0.iter().map(|&(bits, own)| (bits | variables, own * factor));
        let terms = self.0.iter().copied().merge_by(added, |a, b| a.0 <= b.0);
        let terms =
            terms.coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) });
        Self(terms.filter(|(_, factor)| *factor != 0).collect())
    }

    /// Term number `index` of the progression that starts with `self` and `second`.
    pub(super) fn along(&self, second: &Self, index: i128) -> Self {
        self.plus(index, 0, &second.plus(-1, 0, self))
    }

    /// That progression, as a function of the counter `level`.
    pub(super) fn stepping_to(&self, second: &Self, level: usize) -> Self {
        self.plus(1, 1 << level, &second.plus(-1, 0, self))
    }

    /// Whether each of its partial sums and products fits 64 bits, in any order.
    pub(super) fn stays_in_range(&self, limits: Limits) -> bool {
        let most = |&(bits, factor): &(u8, i128)| {
            let counters = (limits.counter as u128).saturating_pow((bits & !RANK).count_ones());
            let rank = if bits & RANK == 0 { 1 } else { limits.rank as u128 };
            factor.unsigned_abs().saturating_mul(counters).saturating_mul(rank)
        };
        self.constant().is_some()
            || self.0.iter().map(most).fold(0, u128::saturating_add) <= i64::MAX as u128
    }

    /// The linear function of the rank that gives all of `values` without overflow, if there is one.
    fn fit(values: &[(RankId, &Self)], limits: Limits) -> Option<Self> {
        let &[(low, first), (next, second), ..] = values else { return Some(values[0].1.clone()) };
        let mut slope = second.plus(-1, 0, first);
        slope.0.iter_mut().for_each(|(_, factor)| *factor /= i128::from(next.0 - low.0));
        let base = first.plus(-i128::from(low.0), 0, &slope);
        let fits =
            values.iter().all(|(rank, value)| base.plus(rank.0.into(), 0, &slope) == **value);
        let sum = base.plus(1, RANK, &slope);
        (fits && sum.stays_in_range(limits)).then_some(sum)
    }

    #[cfg(test)]
    pub(super) fn evaluate(&self, variables: [i64; 4]) -> i64 {
        // From the printed text, as Rhai does it.
        let operand = |word: &str| {
            let at = COUNTERS
                .into_iter()
                .chain(["rank"])
                .position(|name| word.trim_start_matches('-') == name);
            let sign = if word.starts_with('-') { -1 } else { 1 };
            at.map_or_else(|| word.parse().unwrap(), |at| sign * variables[at])
        };
        let term = |term: &str| term.split(" * ").map(operand).reduce(i64::strict_mul).unwrap();
        let text = self.to_string().replace(" - ", " + -");
        text.split(" + ").map(term).fold(0, i64::strict_add)
    }
}

impl Number {
    pub(super) fn fit(values: &[(RankId, &Sum)], limits: Limits) -> Self {
        if let Some(sum) = Sum::fit(values, limits) {
            return Self::Sum(sum);
        }
        let ranks = |values: &[(RankId, &Sum)]| values.iter().map(|(rank, _)| *rank).collect();
        let equal = values.iter().map(|&(rank, sum)| (sum.clone(), rank)).into_group_map();
        // The first or the last rank is often the one exception.
        let splits = [1, values.len() - 1].map(|at| values.split_at(at));
        let two_parts = splits.into_iter().filter(|_| equal.len() > 2).find_map(|(a, b)| {
            Some(vec![(ranks(a), Sum::fit(a, limits)?), (ranks(b), Sum::fit(b, limits)?)])
        });
        let mut parts = two_parts.unwrap_or_else(|| {
            equal.into_iter().map(|(sum, ranks)| (RankSet::from_iter(ranks), sum)).collect()
        });
        parts.sort_by_key(|(ranks, _)| (ranks.len(), ranks.first()));
        Self::ByRank(parts)
    }

    /// Its value, if it depends on nothing.
    pub fn constant(&self) -> Option<i64> {
        if let Self::Sum(sum) = self { sum.constant() } else { None }
    }
}

/// Such as `8 * rank + 4 * i + 1`, or `3 - rank`.
impl fmt::Display for Sum {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("0");
        }
        let terms = self.0.iter().rev().sorted_by_key(|(_, factor)| *factor < 0);
        for (index, &(bits, factor)) in terms.enumerate() {
            let sign = [["", "-"], [" + ", " - "]][usize::from(index > 0)][usize::from(factor < 0)];
            let names = COUNTERS.into_iter().chain(["rank"]).enumerate();
            let names = names.filter(|(at, _)| bits >> at & 1 == 1).map(|(_, name)| name.into());
            let number = (factor.abs() != 1 || bits == 0).then(|| factor.abs().to_string());
            write!(f, "{sign}{}", number.into_iter().chain(names).format(" * "))?;
        }
        Ok(())
    }
}

/// A test of `rank` that holds for exactly `ranks`, in a job of `size`.
pub fn condition(ranks: &RankSet, size: u32) -> String {
    let all = ranks.iter().map(|rank| rank.0).collect_vec();
    let runs =
        all.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect_vec();
    if let [(0, last), (next, end)] = runs[..]
        && (next, end) == (last + 2, size - 1)
    {
        return format!("rank != {}", last + 1);
    }
    if let [first, second, _, ..] = all[..]
        && runs.len() > 2
        && (first % (second - first)..size)
            .step_by((second - first) as usize)
            .eq(all.iter().copied())
    {
        return format!("rank % {} == {first}", second - first);
    }
    let test = |&(first, last): &(u32, u32)| match (first, last) {
        _ if first == last => format!("rank == {first}"),
        (0, _) => format!("rank <= {last}"),
        _ if last + 1 == size => format!("rank >= {first}"),
        _ if runs.len() == 1 => format!("rank >= {first} && rank <= {last}"),
        _ => format!("(rank >= {first} && rank <= {last})"),
    };
    runs.iter().map(test).join(" || ")
}
