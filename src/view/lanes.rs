//! The lanes' calls in rows, where calls from one place share a row, and the steps beneath each.

use std::time::{Duration, Instant};

use itertools::{EitherOrBoth, Itertools};
use rankcheck_model::call::Call;
use rankcheck_model::engine::{Event, Happening, Place};
use rankcheck_model::program::Step;
use rankcheck_model::report::{CallSite, Choice};
use rankcheck_real_runner::recording::short_place;
use rustc_hash::FxBuildHasher;
use serde_json::{Value, json};
use similar::{Algorithm, capture_diff_slices_deadline};

use super::Sources;
use super::story::{Lane, Story};
use crate::render::tame;

/// The most calls on a page, and the most steps beneath one call.
const CALLS: usize = 1 << 19;
const STEPS: usize = 400;

/// Numbers things in the order in which they come, so that the page holds each once.
type Table<T> = indexmap::IndexSet<T, FxBuildHasher>;

/// The calls that `lane` has made: all, or else the `most` that are nearest to its marks.
fn calls<'a>(story: &'a Story, lane: &Lane, most: usize) -> Vec<(u32, &'a Step)> {
    let (rank, foci) = (lane.rank, lane.foci());
    let ran_to = story.run.as_ref().map(|run| run.last_ends()[rank.index()].place.step);
    let last = lane.end.map(|end| end.0).or(ran_to);
    let last = last.map_or(u32::MAX, |last| foci.iter().copied().fold(last, u32::max));
    let made = (0..=last).map_while(|step| Some((step, story.step(Place { rank, step })?)));
    let mut made = made.collect_vec();
    if made.len() > most {
        let reach = (most / 2 / foci.len()) as u32;
        made.retain(|(step, _)| foci.iter().any(|focus| focus.abs_diff(*step) <= reach));
    }
    made
}

/// For each row, each lane's index there. Lanes are compared with the rows so far, as by `diff`.
fn align(lanes: &[Vec<usize>]) -> Vec<Vec<Option<usize>>> {
    let deadline = Some(Instant::now() + Duration::from_secs(2));
    let (mut keys, mut rows) = (Vec::new(), Vec::<Vec<_>>::new());
    for (before, lane) in lanes.iter().enumerate() {
        let changes = capture_diff_slices_deadline(Algorithm::Myers, &keys, lane, deadline);
        let pairs = changes.iter().flat_map(|op| op.old_range().zip_longest(op.new_range()));
        (keys, rows) = pairs
            .map(|pair| {
                let (key, mut row) = match pair {
                    EitherOrBoth::Right(new) => (lane[new], vec![None; before]),
                    EitherOrBoth::Left(old) | EitherOrBoth::Both(old, _) => {
                        (keys[old], std::mem::take(&mut rows[old]))
                    }
                };
                row.push(pair.right());
                (key, row)
            })
            .unzip();
    }
    rows
}

/// One call's steps as `[depth, kind, text]`, from the first and up to the last.
fn steps(events: &[&Event]) -> Vec<Value> {
    let (mut lines, mut open) = (Vec::new(), &[][..]);
    let hidden = events.len().saturating_sub(STEPS);
    for (index, Event { stack, what, .. }) in events.iter().enumerate() {
        if (STEPS / 2..STEPS / 2 + hidden).contains(&index) {
            if index == STEPS / 2 {
                lines.push(json!([0, "note", format!("{hidden} steps are left out")]));
                open = &[];
            }
            continue;
        }
        let entered = usize::from(*what == Happening::Enter);
        let outer = &stack[..stack.len().saturating_sub(entered)];
        let shared = open.iter().zip(outer).take_while(|(a, b)| a == b).count();
        lines.extend((shared..stack.len()).map(|depth| json!([depth, "function", stack[depth]])));
        open = stack;
        let kind = match what {
            Happening::Enter => continue,
            Happening::Collective { .. } | Happening::Repeat(_) => "collective",
            Happening::System(_) => "system",
            _ => "message",
        };
        lines.push(json!([stack.len(), kind, what.to_string()]));
    }
    lines
}

fn arguments(call: &Call) -> String {
    let arguments = call.arguments().into_iter().filter(|(name, _)| name != "digest");
    tame(&arguments.map(|(name, value)| format!("{name}: {value}")).join(", "))
}

/// The lanes, and the rows of their calls: a cell is `[index in the rank, site, arguments]`.
pub fn timeline(story: &Story, sources: &mut Sources) -> Value {
    let (mut sites, mut distinct) = (Table::default(), Table::default());
    let most = CALLS / story.lanes.len();
    let cells = story.lanes.iter().map(|lane| {
        let cells = calls(story, lane, most).into_iter().map(|(index, step)| {
            let site = sites.insert_full((step.name(), &step.site)).0;
            (index, site, distinct.insert_full(&*step.call).0)
        });
        cells.collect_vec()
    });
    let cells = cells.collect_vec();
    let keys = cells.iter().map(|lane| lane.iter().map(|cell| cell.1).collect()).collect_vec();
    let rows = align(&keys).into_iter().map(|row| {
        row.into_iter().zip(&cells).map(|(at, lane)| at.map(|at| lane[at])).collect_vec()
    });
    let sites = sites.into_iter().map(|(name, site)| {
        let line = site.line.and_then(|line| sources.line(&site.file, line));
        let place = if site.file.is_empty() { "implied".into() } else { short_place(site) };
        json!([name, place, line.map(str::trim)])
    });
    let shown: usize = story.lanes.iter().map(|lane| lane.ranks.len()).sum();
    json!({
        "lanes": story.lanes.iter().map(|one| lane(story, one)).collect_vec(),
        "rows": rows.collect_vec(),
        "sites": sites.collect_vec(),
        "arguments": distinct.into_iter().map(arguments).collect_vec(),
        "hiddenRanks": story.report.ranks as usize - shown,
        "traced": story.run.is_some(),
    })
}

fn lane(story: &Story, lane: &Lane) -> Value {
    let events = story.run.iter().flat_map(|run| &run.trace);
    let events = events.filter(|event| event.place.rank == lane.rank);
    let events = events.filter(|event| !matches!(event.what, Happening::Open(_)));
    let beneath = events.into_group_map_by(|event| event.place.step).into_iter();
    let beneath = beneath.map(|(step, events)| (step.to_string(), steps(&events).into()));
    let choices = story.run.iter().flat_map(|run| &run.choices).enumerate();
    let choices = choices.filter(|(_, choice)| choice.rank == lane.rank).take(STEPS);
    let choices = choices.map(|(turn, Choice { step, decision, .. })| {
        (step, format!("choice {}: {decision}", turn + 1))
    });
    // Where a site's ranks differ, its label names the lowest and tells of that one.
    let label = |site: &CallSite| match site.ranks.first() {
        Some(first) if first != lane.rank && site.label.starts_with(&format!("{first} ")) => {
            format!("like {first}")
        }
        _ => site.label.clone(),
    };
    let marks = lane.marks.iter();
    let marks = marks.map(|&(step, at)| (step, at, label(&story.report.findings[0].sites[at])));
    json!({
        "ranks": lane.ranks.to_string(),
        "shownAs": (lane.ranks.len() > 1).then(|| lane.rank.to_string()),
        "marks": marks.collect_vec(),
        "end": lane.end.map(|(step, group)| (step, group.state, label(&group.site))),
        "beneath": beneath.collect::<serde_json::Map<_, _>>(),
        "choices": choices.collect_vec(),
    })
}
