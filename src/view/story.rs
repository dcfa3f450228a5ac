//! Chooses the ranks and calls that the page shows, and runs the model again to trace them.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use rankcheck_model::engine::{Happening, Judge, Place, Run};
use rankcheck_model::program::Step;
use rankcheck_model::report::{CallSite, Kind, Owner, RankGroup, RankState, Report};
use rankcheck_model::{Program, RankId, RankSet};
use rankcheck_properties::{Checker, finding};
use rustc_hash::FxHashMap;

/// The most lanes, and the most ranks that get one each though they do alike.
const LANES: usize = 8;
const FEW_RANKS: u32 = 3;
/// How many calls on each side of a marked one are traced: in full for a lane's lowest rank, and
/// their system calls for all ranks, within a total.
const TRACED: u32 = 200;
const TRACED_IN_ALL: u32 = 1 << 19;

/// Ranks that make the same calls at the same places, and have the same part in the fault.
pub struct Lane<'a> {
    pub ranks: RankSet,
    /// The lowest of them, which stands for all.
    pub rank: RankId,
    /// Its calls among the first finding's sites, each with the site's index.
    pub marks: Vec<(u32, usize)>,
    /// Where it waits or fails.
    pub end: Option<(u32, &'a RankGroup)>,
}

impl Lane<'_> {
    /// The calls around which there is something to see.
    pub fn foci(&self) -> Vec<u32> {
        let marks = self.marks.iter().map(|mark| mark.0).chain(self.end.map(|end| end.0));
        marks.chain([0]).unique().collect()
    }
}

/// One run, told for a few lanes.
pub struct Story<'a> {
    pub report: &'a Report,
    program: &'a Program,
    pub lanes: Vec<Lane<'a>>,
    /// `None` if the model does not show the report's fault, as with one that only a real run did.
    pub run: Option<Run>,
}

impl<'a> Story<'a> {
    pub fn of(report: &'a Report, program: &'a Program) -> Self {
        let program = report.counterexample.as_ref().map_or(program, |found| &found.program);
        let lanes = lanes(report, program);
        Self { run: trace(report, program, &lanes), report, program, lanes }
    }

    /// The call at `place`, as the run made it or else as the program has it.
    pub fn step(&self, place: Place) -> Option<&Step> {
        match &self.run {
            Some(run) => run.step(place),
            None => self.program.text(place.rank).steps.get(place.step as usize),
        }
    }
}

/// The index of `site` in the text of `rank`. The site itself gives that only for its lowest rank.
fn step_of(site: &CallSite, rank: RankId, program: &Program) -> u32 {
    let steps = &program.text(rank).steps;
    let is_it = |step: &Step| {
        let at = &step.site;
        (at.line, at.column, &at.file, step.name())
            == (site.line, site.column, &site.file, &site.call)
    };
    let nearest = steps.iter().positions(is_it).min_by_key(|at| at.abs_diff(site.step as usize));
    match nearest {
        _ if site.ranks.first() == Some(rank) => site.step,
        Some(at) => at as u32,
        None => steps.len() as u32,
    }
}

fn lanes<'a>(report: &'a Report, program: &Program) -> Vec<Lane<'a>> {
    let first = report.findings.first();
    let sites = first.map_or(&[][..], |first| &first.sites);
    let groups = first.and_then(|first| first.symptom.as_ref()).map_or(&[][..], |s| &s.groups);
    let (mut shapes, mut known) = (FxHashMap::default(), FxHashMap::default());
    let likeness = |&rank: &RankId| {
        let text = program.text(rank);
        let shape = *known.entry(Arc::as_ptr(text)).or_insert_with(|| {
            let places = text.steps.iter().map(|step| (&step.site, step.name()));
            let count = shapes.len();
            *shapes.entry(places.collect_vec()).or_insert(count)
        });
        let marks = sites.iter().positions(|site| site.ranks.contains(rank)).collect_vec();
        let group = groups.iter().position(|group| group.site.ranks.contains(rank));
        ((marks, group), shape, (program.size() <= FEW_RANKS).then_some(rank))
    };
    let alike = (0..program.size()).map(RankId).into_group_map_by(likeness);
    let alike = alike.into_iter().sorted_by_key(|(_, ranks)| ranks[0]);

    // Every part in the fault gets a lane before any gets a second.
    let mut parts = BTreeSet::new();
    let alike = alike.map(|((part, ..), ranks)| (!parts.insert(part.clone()), part, ranks));
    let alike = alike.sorted_by_key(|(again, (marks, _), _)| (*again, marks.is_empty()));
    let lanes = alike.take(LANES).map(|(_, (marks, group), ranks)| {
        let at = |site| step_of(site, ranks[0], program);
        let group = group.map(|index| &groups[index]);
        let stopped = group.filter(|group| group.state != RankState::Finished);
        Lane {
            marks: marks.into_iter().map(|index| (at(&sites[index]), index)).collect(),
            end: stopped.map(|group| (at(&group.site), group)),
            rank: ranks[0],
            ranks: ranks.into_iter().collect(),
        }
    });
    lanes.sorted_by_key(|lane| lane.rank).collect()
}

/// The report's faulty run again; where it has none, the search's first.
fn trace(report: &Report, program: &Program, lanes: &[Lane]) -> Option<Run> {
    let mut checker = Checker::new(report.profile.clone());
    let kind = report.findings.first().map(|first| first.kind);
    checker.faults = kind.map_or(0, |_| report.faults);
    let mut search = checker.search(program).ok()?;

    let ranks = lanes.iter().map(|lane| lane.rank).collect_vec();
    let foci = lanes.iter().flat_map(Lane::foci).unique().collect_vec();
    let wide = (TRACED_IN_ALL / 2 / foci.len() as u32 / program.size()).min(TRACED);
    search.trace = true;
    search.trace_filter = Some(Arc::new(move |place, what| {
        let within = |reach| foci.iter().any(|focus| focus.abs_diff(place.step) <= reach);
        (ranks.contains(&place.rank) && within(TRACED))
            || (matches!(what, Happening::System(_)) && within(wide))
    }));
    let stop_at_once: Judge =
        Arc::new(|_| vec![finding(Kind::Deadlock, Owner::Application, "", Vec::new(), "")]);
    let judge = if kind.is_some() { checker.judge() } else { stop_at_once };
    let (run, findings) = search.run(&judge).fault?;
    kind.is_none_or(|kind| findings[0].kind == kind).then_some(run)
}
