//! The built-in properties. Each reads one run that can go no further; this puts the root cause first.

mod data;
mod failure;
mod mismatch;
mod races;
mod sites;
mod stall;
mod symptom;
mod waits;

use itertools::Itertools;
use rankcheck_model::engine::{Divergence, Failure, Run, Tier};
use rankcheck_model::report::{CallSite, Finding, Kind, RankState};

pub use sites::{finding, site};

/// After this many, findings only repeat the story.
const MOST_FINDINGS: usize = 8;

/// Whether a rank has ended the job, so that nobody waits any longer.
fn is_aborted(ends: &[rankcheck_model::engine::RankEnd]) -> bool {
    ends.iter().any(|end| matches!(end.state, RankState::Aborted | RankState::Crashed))
}

fn precedes(divergence: &Divergence, failure: &Failure) -> bool {
    match divergence.posts.iter().find(|post| post.place.rank == failure.place.rank) {
        // A library's ranks part because of an error, more often than the other way round.
        Some(post) if post.tier != Tier::Application => post.place.step < failure.place.step,
        Some(post) => post.place.step <= failure.place.step,
        None => divergence.time < failure.time,
    }
}

/// What is wrong with `run`, with `more` after the built-in findings.
pub(crate) fn diagnose(run: &Run, more: impl Iterator<Item = Finding>) -> Vec<Finding> {
    let (divergences, failures) = (mismatch::relevant(run), failure::relevant(run));
    let (earlier, later): (Vec<&Divergence>, Vec<_>) = divergences.iter().partition(|divergence| {
        failures.first().is_none_or(|failure| precedes(divergence, failure))
    });
    let mismatches = |divergences: Vec<&Divergence>| {
        divergences
            .into_iter()
            .take(MOST_FINDINGS)
            .map(|divergence| mismatch::explain(run, divergence))
            .collect_vec()
    };
    let stall = stall::deadlock(run).or_else(|| stall::livelock(run));

    let mut findings = Vec::new();
    if stall.is_some() || !divergences.is_empty() {
        findings.extend(failure::explain(run, &failure::leaks_waited_for(run)));
    }
    findings.extend(mismatches(earlier));
    findings.extend(failure::explain(run, &failures));
    findings.extend(mismatches(later));
    findings.extend(stall);
    // Ranks that have parted lay a file out differently, and then all its bytes look wrong.
    if divergences.is_empty() {
        findings.extend(data::check(run));
    }
    findings.extend(more);
    // A race is between two places, and one line can be in several.
    let place = |finding: &Finding| {
        let sites = finding.sites.iter().take(1 + usize::from(finding.kind == Kind::DataRace));
        let place =
            |site: &CallSite| (site.call.clone(), site.file.clone(), site.line, site.column);
        sites.map(place).sorted().collect_vec()
    };
    let mut findings = findings
        .into_iter()
        .unique_by(|finding| (finding.kind, place(finding)))
        .take(MOST_FINDINGS)
        .collect_vec();
    if !findings.is_empty() {
        findings[0].symptom = Some(symptom::describe(run, &findings));
        sites::add_choices(run, &mut findings[0]);
    }
    findings
}
