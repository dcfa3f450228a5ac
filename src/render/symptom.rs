//! How a counterexample's run ends: where each group of ranks stands, and who waits for whom.

use annotate_snippets::{Group, Level, Message};
use itertools::Itertools;
use rankcheck_model::report::{RankGroup, RankState, Symptom};

use super::{WIDTH, line, more, source, tame};

/// How many groups of ranks are shown.
const GROUPS: usize = 4;

/// The groups' indices. Those that tell most come first: those that failed, then those on the cycle.
pub fn most_telling(Symptom { groups, cycle, .. }: &Symptom) -> impl Iterator<Item = usize> {
    (0..groups.len()).sorted_by_key(|&index| match groups[index].state {
        RankState::Aborted | RankState::Crashed => 0,
        RankState::Blocked => 1 + cycle.iter().position(|&on| on == index).unwrap_or(cycle.len()),
        RankState::Unknown | RankState::Finished => usize::MAX,
    })
}

pub fn group(symptom: &Symptom) -> Group<'static> {
    let Symptom { outcome, summary, groups, .. } = symptom;
    let shown = most_telling(symptom).take(GROUPS);
    Level::NOTE
        .with_name(format!("symptom[{outcome}]"))
        .secondary_title(tame(summary))
        .elements(shown.map(|index| standing(&groups[index])))
        .elements(more(groups.len().saturating_sub(GROUPS), "group"))
        .elements(wait_cycle(symptom).map(|cycle| line("wait-for cycle", &cycle)))
}

/// Such as "rank 0 waits in H5Fclose at a.c:12".
pub fn headline(RankGroup { state, site, .. }: &RankGroup) -> String {
    let (ranks, call) = (&site.ranks, source::call(site));
    let place = match state {
        RankState::Finished => format!("{} finished", ranks.verb("has", "have")),
        RankState::Blocked => format!("{} in {call}", ranks.verb("waits", "wait")),
        RankState::Aborted => format!("{} in {call}", ranks.verb("fails", "fail")),
        RankState::Crashed => format!("{} in {call}", ranks.verb("crashes", "crash")),
        RankState::Unknown => format!("{} past the last known call", ranks.verb("is", "are")),
    };
    format!("{ranks} {place}")
}

fn standing(group: &RankGroup) -> Message<'static> {
    let RankGroup { site, stack, .. } = group;
    let frames = stack.iter().map(|frame| format!("> {frame}")).join(" ");
    let details = [frames, site.label.clone()].into_iter().filter(|detail| !detail.is_empty());
    let indented = textwrap::Options::new(WIDTH - 5).initial_indent("  ").subsequent_indent("  ");
    let details = details.map(|detail| textwrap::fill(&tame(&detail), &indented));
    let text = [tame(&headline(group))].into_iter().chain(details).join("\n");
    Level::NOTE.no_name().message(text)
}

fn wait_cycle(Symptom { groups, cycle, .. }: &Symptom) -> Option<String> {
    let name = |&index: &usize| groups.get(index).map(|group| group.site.ranks.to_string());
    let first = name(cycle.first()?)?;
    let skipped = (cycle.len() > GROUPS).then(|| format!("({} more)", cycle.len() - GROUPS));
    Some(cycle.iter().take(GROUPS).filter_map(name).chain(skipped).chain([first]).join(" -> "))
}
