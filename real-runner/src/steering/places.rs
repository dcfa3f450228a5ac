//! From the sites of a finding to the calls of its program.

use itertools::Itertools;
use rankcheck_model::program::{Site, Step};
use rankcheck_model::report::{CallSite, Counterexample, Finding, Kind, RankState};
use rankcheck_model::{Program, RankId};

/// A rank and the index of one of its calls.
pub type Place = (RankId, u32);

/// Whether `call`, written at `source` and made at `place`, is one of those that `site` stands for.
pub(crate) fn is_at(site: &CallSite, (rank, index): Place, call: &str, source: &Site) -> bool {
    let same_text = (&site.file, site.line, site.column, &site.function)
        == (&source.file, source.line, source.column, &source.function);
    let written = site.line.is_some() || site.function.is_some();
    let same_index = index == site.step || site.ranks.first() != Some(rank);
    site.ranks.contains(rank) && site.call == call && same_text && (written || same_index)
}

/// The calls that `site` stands for.
pub(crate) fn places<'a>(
    program: &'a Program,
    site: &'a CallSite,
) -> impl Iterator<Item = (Place, &'a Step)> {
    let steps =
        (0..).map(RankId).zip(&program.ranks).filter(|(rank, _)| site.ranks.contains(*rank));
    let steps = steps.flat_map(|(rank, text)| (0..).map(move |at| (rank, at)).zip(&text.steps));
    steps.filter(|(place, step)| is_at(site, *place, step.name(), &step.site))
}

/// The two calls of `finding`, if it is a race. A read comes first.
pub(crate) fn racing(finding: &Finding) -> Option<[Place; 2]> {
    let places = finding.sites.iter().filter_map(|site| Some((site.ranks.first()?, site.step)));
    places.take(2).collect_array().filter(|_| finding.kind == Kind::DataRace)
}

pub(crate) fn step_at(program: &Program, (rank, index): Place) -> Option<&Step> {
    program.ranks.get(rank.index())?.steps.get(index as usize)
}

/// The calls in which `found` has ranks wait.
pub(super) fn blocked(found: &Counterexample) -> impl Iterator<Item = (Place, &Step)> {
    let groups = found.findings.iter().flat_map(|finding| &finding.symptom).flat_map(|s| &s.groups);
    let groups = groups.filter(|group| group.state == RankState::Blocked);
    groups.flat_map(|group| places(&found.program, &group.site))
}
