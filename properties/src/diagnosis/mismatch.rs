//! Collective calls that do not match, and which side is the likelier culprit.

use std::hash::{DefaultHasher, Hasher};

use itertools::Itertools;
use rankcheck_model::call::{Call, Layer};
use rankcheck_model::engine::{Divergence, Place, Post, RankEnd, Run, Tier};
use rankcheck_model::hdf5::ALLOCATING_OPEN;
use rankcheck_model::program::{OnError, Step};
use rankcheck_model::report::{Finding, Kind, Owner};

use super::sites::{MOST_SITES, by_line, finding, group, name, phrase, ranks, site, source};

/// The divergences that are faults. Where the application's calls differ, the libraries' must too.
pub(super) fn relevant(run: &Run) -> Vec<Divergence> {
    let of_application = |divergence: &&Divergence| {
        divergence.posts.iter().any(|post| post.tier == Tier::Application)
    };
    // A program may try arguments that it knows a library to refuse.
    let tried = |divergence: &&Divergence| {
        let expected = |post: &Post| {
            run.step(post.place).is_some_and(|step| step.on_error == OnError::Expected)
        };
        let refused = |post: &Post| run.failures.iter().any(|failure| failure.place == post.place);
        !divergence.is_of_calls()
            && divergence.posts.iter().all(expected)
            && divergence.posts.iter().any(refused)
    };
    let (application, libraries): (Vec<_>, Vec<_>) =
        run.divergences.iter().filter(|divergence| !tried(divergence)).partition(of_application);
    // A rank that meets an I/O error and gets out to end the job has done no harm on its way.
    let ended_by_fault = run.has_injected_fault() && super::is_aborted(run.last_ends());
    (if application.is_empty() && !ended_by_fault { libraries } else { application })
        .into_iter()
        .cloned()
        .collect()
}

fn signature(step: &Step) -> (&'static str, u64) {
    let mut hasher = DefaultHasher::new();
    step.call.hash_agreed(&mut hasher);
    (step.call.name(), hasher.finish())
}

/// The rank's calls from `place` on that are like `wanted`.
fn like<'a>(run: &'a Run, place: Place, wanted: &'a Step) -> impl Iterator<Item = &'a Step> {
    (place.step..).map_while(move |step| run.step(Place { step, ..place })).filter(|step| {
        step.call.name() == wanted.call.name() && signature(step) == signature(wanted)
    })
}

/// Whether the rank at `place` goes on to the call that `other` makes now.
fn comes_later(run: &Run, place: Place, other: Place) -> bool {
    let Some(wanted) = run.step(other) else { return true };
    let closes = |place| {
        ["H5Fclose", "H5close", "MPI_File_close", "MPI_Finalize"].contains(&name(run, place))
    };
    // Where a recording stops early, the closes are still to come.
    wanted.call.name() == "MPI_Finalize"
        || (closes(other) && !closes(place) && run.is_cut_short(place.rank))
        || like(run, Place { step: place.step + 1, ..place }, wanted).next().is_some()
}

/// Whether the rank at `place` has fewer calls left like the one at `other` than that rank has.
fn falls_short(run: &Run, place: Place, other: Place) -> bool {
    run.step(other)
        .is_some_and(|wanted| like(run, place, wanted).count() < like(run, other, wanted).count())
}

/// The argument `name`, as each of two calls has it.
fn difference(run: &Run, places: [Place; 2], name: &str) -> String {
    let [a, b] = places.map(|place| place.rank);
    if name == "digest" {
        return format!("{a} and {b} differ in a type, a property or the data");
    }
    let [first, second] = places.map(|place| {
        let given = run.step(place).and_then(|step| step.call.arguments().get(name).cloned());
        given.map_or("the default".into(), |value| {
            value.to_string().chars().take(80).collect::<String>()
        })
    });
    format!("`{name}` is {first} on {a} and {second} on {b}")
}

/// The arguments in which two calls differ, as each has them.
fn differences(run: &Run, places: [Place; 2]) -> Vec<String> {
    let [Some(a), Some(b)] = places.map(|place| run.step(place)) else { return Vec::new() };
    let given = [a, b].map(|step| step.call.arguments());
    let differing = a
        .call
        .spec()
        .parameters
        .iter()
        .filter(|parameter| given[0].get(parameter.name) != given[1].get(parameter.name))
        .collect_vec();
    let agreed = differing.iter().any(|parameter| parameter.agree);
    let notes = differing
        .iter()
        .filter(|parameter| parameter.agree || !agreed)
        .map(|parameter| difference(run, places, parameter.name))
        .collect_vec();
    if notes.is_empty() {
        vec![format!("{} and {} name different objects", places[0].rank, places[1].rank)]
    } else {
        notes
    }
}

fn places(posts: &[&Post]) -> Vec<Place> {
    posts.iter().map(|post| post.place).collect()
}

pub(super) fn explain(run: &Run, divergence: &Divergence) -> Finding {
    let mut finding = compare_sides(run, divergence);
    let opens = ["H5Dopen", "H5Oopen"].contains(&finding.sites[0].call.as_str());
    if opens && divergence.posts.iter().any(|post| post.name == ALLOCATING_OPEN) {
        finding.notes.push("the serial driver has left this dataset without storage, so its first open in a parallel, writable file allocates it and is collective".into());
        finding.help = "open such datasets on every rank and in one order, or create them with H5D_ALLOC_TIME_EARLY".into();
    }
    finding
}

/// If other ranks have made the collective transfer at `place` in independent mode, says so in `finding`.
pub(super) fn point_to_independent(run: &Run, place: Place, finding: &mut Finding) {
    const LOOK_BACK: usize = 100;
    let is_collective = |place| match &*run.step(place)?.call {
        Call::Transfer(_, a) => Some(a.collective),
        _ => None,
    };
    if is_collective(place) != Some(true) {
        return;
    }
    let last_there = |end: &RankEnd| {
        let mut earlier =
            (0..=end.place.step).rev().take(LOOK_BACK).map(|step| Place { step, ..end.place });
        earlier.find(|&earlier| source(run, earlier) == source(run, place))
    };
    let absent = run.ends.iter().filter(|end| !finding.sites[0].ranks.contains(end.place.rank));
    let alone = absent
        .filter_map(last_there)
        .filter(|&place| is_collective(place) == Some(false))
        .collect_vec();
    if !alone.is_empty() {
        finding.sites.insert(1, site(run, &alone, "this transfer is independent"));
        finding.help = "set H5FD_MPIO_COLLECTIVE on every rank or on none; a rank with no data takes part with H5Sselect_none".into();
    }
}

fn compare_sides(run: &Run, divergence: &Divergence) -> Finding {
    let of_calls = divergence.is_of_calls();
    let mut sides =
        group(&divergence.posts, |post| (post.name, if of_calls { 0 } else { post.arguments }));
    sides.sort_by_key(Vec::len);
    let majority = sides.len() - 1;
    if divergence.posts.iter().all(|post| post.tier != Tier::Application) {
        return inside_library(run, &sides[0], &sides[majority]);
    }
    let (few, many) = (sides[0][0].place, sides[majority][0].place);
    let (mut few_extra, mut many_extra) =
        (comes_later(run, few, many), comes_later(run, many, few));
    // In a loop every call comes again, but one that was left out comes less often.
    if few_extra && many_extra {
        let short = (falls_short(run, many, few), falls_short(run, few, many));
        if short.0 != short.1 {
            (few_extra, many_extra) = short;
        }
    }
    if many_extra && !few_extra {
        sides.swap(0, majority);
    }
    let (guilty, others) =
        (places(&sides[0]), sides[1..].iter().flat_map(|side| places(side)).collect_vec());
    let (call, other) = (name(run, guilty[0]), sides[majority][0].place);
    let same_line = source(run, guilty[0]) == source(run, other);

    if !of_calls && (same_line || few_extra == many_extra) {
        let sites = by_line(run, guilty.iter().chain(&others).copied(), "the arguments differ");
        let title = format!("ranks call {call} with arguments that must agree and do not");
        let help = "give every rank the same values: work them out on one rank and broadcast them, or reduce them first";
        return Finding {
            notes: differences(run, [guilty[0], other]),
            ..finding(Kind::ArgumentMismatch, Owner::Application, title, sites, help)
        };
    }
    let (callers, rest) = (ranks(&guilty), ranks(&others));
    let mut sites = by_line(run, guilty.iter().copied(), "this call is collective");
    sites.extend(by_line(run, others, "the next collective call here"));
    sites.truncate(MOST_SITES);
    let (title, help) = if few_extra && many_extra && !same_line {
        (
            format!(
                "{} {call} where {} {}",
                phrase(&callers, "calls", "call"),
                phrase(&rest, "calls", "call"),
                name(run, other)
            ),
            "make the collective calls in the same order on every rank".into(),
        )
    } else {
        (
            format!(
                "{} {call}, but {} not",
                phrase(&callers, "calls", "call"),
                phrase(&rest, "does", "do")
            ),
            advice(run, guilty[0]),
        )
    };
    let mut found = finding(Kind::CollectiveMismatch, Owner::Application, title, sites, help);
    point_to_independent(run, guilty[0], &mut found);
    found
}

fn advice(run: &Run, place: Place) -> String {
    let how = match run.step(place).map(|step| &*step.call) {
        Some(Call::Transfer(_, a)) if a.collective => {
            "; a rank with no data takes part with H5Sselect_none"
        }
        Some(Call::Access(..)) => "; a rank with no data passes a count of 0",
        Some(
            Call::H5Dopen(_)
            | Call::H5Gopen(_)
            | Call::H5Oopen(_)
            | Call::H5Aopen(_)
            | Call::H5Aread(_)
            | Call::H5Oget_info(_)
            | Call::H5Lexists(_)
            | Call::H5Aexists(_),
        ) => ", or switch collective metadata reads off",
        Some(call) if call.spec().layer == Layer::Hdf5 => {
            ", with the same arguments; only raw data may be written by some ranks alone"
        }
        _ => "",
    };
    format!("call {} on every rank of the communicator{how}", name(run, place))
}

/// The first call of one line that two ranks have made so far with different hints.
fn different_hints(run: &Run, places: [Place; 2]) -> Option<[Place; 2]> {
    let hinted = |last: Place| {
        (0..=last.step).filter_map(move |step| {
            let place = Place { step, ..last };
            let call = &run.step(place)?.call;
            let takes_hints = call.spec().parameters.iter().any(|known| known.name == "hints");
            takes_hints.then(|| (place, call.arguments().get("hints").cloned()))
        })
    };
    hinted(places[0])
        .zip(hinted(places[1]))
        .find(|(a, b)| a.1 != b.1 && source(run, a.0) == source(run, b.0))
        .map(|(a, b)| [a.0, b.0])
}

/// The application's calls match, and the library's own do not.
fn inside_library(run: &Run, few: &[&Post], many: &[&Post]) -> Finding {
    // The ranks that have gone on to a later call only show the harm.
    let (a, b) = (few[0].place, many[0].place);
    let gone_on = comes_later(run, b, a) && !comes_later(run, a, b);
    let (few, many) = if gone_on { (many, few) } else { (few, many) };
    let (owner, library) = if few[0].tier == Tier::Hdf5 {
        (Owner::Hdf5, "HDF5")
    } else {
        (Owner::MpiLibrary, "MPI-IO")
    };
    let operation = |post: &Post| {
        format!("{}{}", if post.name.starts_with("MPI_") { "" } else { "MPI_" }, post.name)
    };
    let enters = |side: &[&Post]| {
        format!("{} {}", phrase(&ranks(&places(side)), "enters", "enter"), operation(side[0]))
    };
    let label = |post: &Post| [operation(post).as_str(), post.function].iter().dedup().join(" in ");
    let mut sites = Vec::from([few, many].map(|side| site(run, &places(side), label(side[0]))));
    let (kind, title) = if few[0].name == many[0].name {
        (
            Kind::ArgumentMismatch,
            format!(
                "{library} calls {} with arguments that differ between ranks, inside {}",
                operation(few[0]),
                name(run, few[0].place)
            ),
        )
    } else {
        (
            Kind::CollectiveMismatch,
            format!(
                "{library} parts the ranks inside {}: {} where {}",
                name(run, few[0].place),
                enters(few),
                enters(many)
            ),
        )
    };
    let hints = different_hints(run, [a, b]);
    sites.splice(..0, hints.map(|places| site(run, &places, "the hints differ")));
    let help = match hints {
        Some(_) => "give all ranks the same hints: the library picks its steps by each rank's own",
        None if run.has_injected_fault() => {
            "the library does not tell the other ranks of the I/O error: end the job on an error, or try another release or hint"
        }
        None => "the library's protocol is at fault: try another release or component",
    };
    // HDF5 only passes on the hints that the standard wants equal.
    let passed_on =
        hints.is_some() && few[0].name == "MPI_File_open" && kind == Kind::ArgumentMismatch;
    let owner = if passed_on { Owner::Application } else { owner };
    let notes = hints.map(|places| difference(run, places, "hints")).into_iter().collect();
    Finding { notes, ..finding(kind, owner, title, sites, help) }
}
