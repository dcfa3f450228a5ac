//! A map of each file: who asked for, locked, read and wrote which bytes.

use std::collections::BTreeMap;

use itertools::Itertools;
use rankcheck_model::RankId;
use rankcheck_model::engine::{Blocker, Event, Happening, Run};
use rankcheck_model::profile::FileSystem;
use rankcheck_model::report::{SystemCall, SystemCallName};
use serde::Serialize;
use serde_json::{Value, json};

use super::story::Story;

/// The most files, and the most spans in a track.
const FILES: usize = 4;
const SPANS: usize = 2000;

/// A row of a map.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Track {
    Domains,
    AskedWrites,
    AskedReads,
    Locks,
    Awaited,
    Writes,
    Reads,
}

/// From where, to where (`None` for all that follows), and by which rank.
type Span = (u64, Option<u64>, RankId);
/// By file, then by lane (`None` for all ranks) and track.
type Maps<'a> = BTreeMap<&'a str, BTreeMap<(Option<usize>, Track), Vec<Span>>>;

fn span(call: &SystemCall, rank: RankId) -> Span {
    (call.offset, (call.length > 0).then(|| call.offset.saturating_add(call.length)), rank)
}

/// Whether `event` is an aggregator's, in ROMIO's or OMPIO's two-phase I/O.
fn aggregates(event: &Event) -> bool {
    let names = ["Exch_and_write", "Read_and_exch", "mca_fcoll"];
    event.stack.iter().any(|frame| names.iter().any(|name| frame.contains(name)))
}

fn collect<'a>(story: &Story, run: &'a Run) -> Maps<'a> {
    let mut maps = Maps::new();
    let mut add = |path: &'a str, track, span: Span| {
        let lane = story.lanes.iter().position(|lane| lane.ranks.contains(span.2));
        if lane.is_some() || track == Track::Domains {
            let lane = lane.filter(|_| track != Track::Domains);
            maps.entry(path).or_default().entry((lane, track)).or_default().push(span);
        }
    };
    // What HDF5 writes of its own is in the history too, but the program did not ask for it.
    for access in &run.history.accesses {
        let track = if access.writes() { Track::AskedWrites } else { Track::AskedReads };
        if access.level() != rankcheck_model::engine::Level::Metadata {
            for extent in access.extents.iter() {
                let span = (extent.offset, Some(extent.end()), access.place().rank);
                add(run.path(access.file()), track, span);
            }
        }
    }
    for event in &run.trace {
        let Happening::System(call) = &event.what else { continue };
        let track = match call.name {
            SystemCallName::ReadLock | SystemCallName::WriteLock => Track::Locks,
            SystemCallName::Write if call.length > 0 => Track::Writes,
            SystemCallName::Read if call.length > 0 => Track::Reads,
            _ => continue,
        };
        add(&call.path, track, span(call, event.place.rank));
        if track != Track::Locks && aggregates(event) {
            add(&call.path, Track::Domains, span(call, event.place.rank));
        }
    }
    for end in run.last_ends() {
        if let Some(Blocker::Lock { call, .. }) = &end.blocker {
            add(&call.path, Track::Awaited, span(call, end.place.rank));
        }
    }
    maps
}

/// Joins one rank's spans that touch. Too many are joined whoever made them, across ever wider gaps.
fn simplified(mut spans: Vec<Span>) -> Vec<(u64, Option<u64>, Option<RankId>)> {
    spans.sort_unstable();
    let mut spans = spans.into_iter().map(|(from, to, rank)| (from, to, Some(rank))).collect_vec();
    let mut gap = None;
    loop {
        let joined = spans.into_iter().coalesce(|a, b| {
            let near = a.1.is_none_or(|end| b.0 <= end.saturating_add(gap.unwrap_or(0)));
            if near && (a.2 == b.2 || gap.is_some()) {
                Ok((a.0, a.1.zip(b.1).map(|(a, b)| a.max(b)), a.2.filter(|_| a.2 == b.2)))
            } else {
                Err((a, b))
            }
        });
        spans = joined.collect();
        if spans.len() <= SPANS {
            return spans;
        }
        gap = Some(gap.map_or(0, |gap: u64| gap.saturating_mul(4).max(1)));
    }
}

/// The maps of the files that have most to do with the fault.
pub fn maps(story: &Story) -> Vec<Value> {
    let Some(run) = &story.run else { return Vec::new() };
    let conflicts = |path: &str| {
        let bytes = story.report.findings.iter().filter_map(|finding| finding.bytes.as_ref());
        let bytes = bytes.filter(|bytes| *bytes.path == *path);
        bytes.map(|bytes| (bytes.offset, bytes.offset.saturating_add(bytes.length))).collect_vec()
    };
    let profile = run.profile();
    let stripe = (profile.filesystem == FileSystem::Lustre).then_some(profile.stripe_size);
    let maps = collect(story, run).into_iter().sorted_by_key(|(path, tracks)| {
        (conflicts(path).is_empty(), tracks.keys().all(|key| key.1 != Track::Awaited))
    });
    let map = |(path, tracks): (&str, BTreeMap<_, _>)| {
        let tracks =
            tracks.into_iter().map(|((lane, track), spans)| (lane, track, simplified(spans)));
        let tracks: Vec<(Option<usize>, Track, _)> = tracks.collect();
        json!({ "path": path, "stripe": stripe, "conflicts": conflicts(path), "tracks": tracks })
    };
    maps.take(FILES).map(map).collect()
}
