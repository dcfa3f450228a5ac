//! From places in a run to places in the user's source.

use std::hash::Hash;

use itertools::Itertools;
use rankcheck_model::call::{Call, Handle, args};
use rankcheck_model::engine::{Place, Run};
use rankcheck_model::program::{Site, Step};
use rankcheck_model::report::{CallSite, Decision, Finding, Kind, Owner};
use rankcheck_model::{RankId, RankSet};
use rustc_hash::FxHashMap;

/// How many sites of one kind a finding lists.
pub(super) const MOST_SITES: usize = 6;

/// A finding with no notes.
pub fn finding(
    kind: Kind,
    owner: Owner,
    title: impl Into<String>,
    sites: Vec<CallSite>,
    help: impl Into<String>,
) -> Finding {
    Finding {
        kind,
        owner,
        title: title.into(),
        sites,
        notes: Vec::new(),
        help: help.into(),
        bytes: None,
        symptom: None,
    }
}

/// The call at the first of `places`, made by the ranks of them all.
///
/// # Panics
/// If there is no place.
pub fn site(run: &Run, places: &[Place], label: impl Into<String>) -> CallSite {
    let (first, ranks) = (*places.iter().min().expect("a site has a place"), ranks(places));
    match run.step(first) {
        Some(step) => CallSite::new(step, first.step, ranks, label),
        None => {
            let nothing = Step::new(Call::MPI_Finalize(args::Nothing {}), Handle::default());
            CallSite { call: "exit".into(), ..CallSite::new(&nothing, first.step, ranks, label) }
        }
    }
}

pub(super) fn ranks(places: &[Place]) -> RankSet {
    places.iter().map(|place| place.rank).collect()
}

/// What tells one line's call from another's.
pub(super) fn source(run: &Run, place: Place) -> Option<(&Site, &'static str)> {
    run.step(place).map(|step| (&*step.site, step.call.name()))
}

pub(super) fn name(run: &Run, place: Place) -> &str {
    run.step(place).map_or("exit", Step::name)
}

/// Groups `items` by `key`, in the order in which the keys first appear.
pub(super) fn group<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    mut key: impl FnMut(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut indices, mut groups) = (FxHashMap::default(), Vec::<Vec<T>>::new());
    for item in items {
        let index = *indices.entry(key(&item)).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Vec::new());
        }
        groups[index].push(item);
    }
    groups
}

/// One site for each line among `places`.
pub(super) fn by_line(
    run: &Run,
    places: impl IntoIterator<Item = Place>,
    label: &str,
) -> Vec<CallSite> {
    group(places, |&place| source(run, place))
        .iter()
        .take(MOST_SITES)
        .map(|places| site(run, places, label))
        .collect()
}

/// "ranks 1-3 wait", or "rank 1 waits".
pub(super) fn phrase(ranks: &RankSet, one: &str, many: &str) -> String {
    format!("{ranks} {}", ranks.verb(one, many))
}

/// Adds the calls whose luck leads to the fault: injected failures and wildcard matches.
pub(super) fn add_choices(run: &Run, finding: &mut Finding) {
    let at = |rank: RankId, step| Place { rank, step };
    let labelled = run.choices.iter().filter_map(|choice| match &choice.decision {
        Decision::Fail(call) => Some((
            at(choice.rank, choice.step),
            format!("the {} call on `{}` fails (injected)", call.name, call.path),
        )),
        Decision::Match(source) => {
            Some((at(choice.rank, choice.step), format!("this wildcard matches rank {source}")))
        }
        _ => None,
    });
    let sites = labelled
        .unique_by(|(place, _)| source(run, *place))
        .take(MOST_SITES)
        .map(|(place, label)| site(run, &[place], label));
    finding.sites.extend(sites);
}
