//! Deadlock and livelock.

use itertools::Itertools;
use rankcheck_model::RankSet;
use rankcheck_model::call::Layer;
use rankcheck_model::engine::{Blocker, Place, RankEnd, Run, Tier};
use rankcheck_model::profile::Locks;
use rankcheck_model::report::{Finding, Kind, Owner};

use super::sites::{MOST_SITES, by_line, finding, name, phrase};
use super::waits::{Waits, doomed};
use super::{is_aborted, mismatch};

/// Whose steps a rank waits in. A library has the say once all ranks have made the program's call.
fn owner_of_wait(run: &Run, end: &RankEnd) -> Owner {
    let innermost_is_hdf5 = end.stack.last().is_some_and(|function| function.starts_with("H5"));
    match run.step(end.place).map(|step| step.call.spec().layer) {
        _ if matches!(end.blocker, Some(Blocker::Meeting { .. })) => Owner::Application,
        _ if end.ahead == Some(Tier::Application) => Owner::Application,
        Some(Layer::Hdf5) if innermost_is_hdf5 || end.ahead == Some(Tier::Hdf5) => Owner::Hdf5,
        Some(Layer::Hdf5 | Layer::MpiIo) => Owner::MpiLibrary,
        _ => Owner::Application,
    }
}

/// The library whose own steps close the cycle of waits, if the program has done its part.
fn library_at_fault(run: &Run, waits: &Waits) -> Option<Owner> {
    let core = || waits.cycle.iter().map(|&index| waits.members[index][0]);
    // MPI-IO gives its locks back before its call returns.
    let of_program = |&holder: &Place| {
        holder.step < run.ends[holder.rank.index()].place.step
            || run.step(holder).is_some_and(|step| step.call.spec().layer == Layer::Posix)
    };
    let held_by_program = run.ends.iter().any(|end| {
        matches!(&end.blocker, Some(Blocker::Lock { holders, .. }) if holders.iter().any(of_program))
    });
    let mut posts = mismatch::relevant(run).into_iter().flat_map(|divergence| divergence.posts);
    if held_by_program || posts.any(|post| post.tier == Tier::Application) {
        return None;
    }
    core().map(|end| owner_of_wait(run, end)).filter(|&owner| owner != Owner::Application).min()
}

/// The call that `library` has made, and that `end` waits in.
fn library_call(end: &RankEnd, library: Owner) -> Option<String> {
    let of_mpiio = end.stack.iter().find(|function| function.starts_with("MPI_File_"));
    match (of_mpiio, &end.blocker) {
        (Some(&function), _) if library == Owner::Hdf5 => Some(function.into()),
        (_, Some(Blocker::Collective { name, .. })) => Some(format!("MPI_{name}")),
        _ => None,
    }
}

pub(super) fn deadlock(run: &Run) -> Option<Finding> {
    let doomed = doomed(&run.ends);
    if run.cycle.is_some() || is_aborted(&run.ends) || !doomed.contains(&true) {
        return None;
    }
    let waits = Waits::new(run, &run.ends);
    let is_doomed =
        |&index: &usize| waits.members[index].iter().any(|end| doomed[end.place.rank.index()]);
    let of_library = library_at_fault(run, &waits);
    // Ranks that have nothing left to do but finalize tell least.
    let rest = (0..waits.groups.len()).sorted_by_key(|&index| {
        !matches!(waits.members[index][0].blocker, Some(Blocker::Lock { .. }))
    });
    let order = waits
        .cycle
        .iter()
        .copied()
        .chain(rest)
        .unique()
        .filter(is_doomed)
        .sorted_by_key(|&index| {
            let of_program = owner_of_wait(run, waits.members[index][0]) == Owner::Application;
            (of_program && of_library.is_some(), waits.groups[index].site.call == "MPI_Finalize")
        })
        .collect_vec();
    let stuck = || order.iter().map(|&index| waits.members[index][0]);
    let locks = stuck()
        .filter_map(|end| {
            if let Some(Blocker::Lock { holders, .. }) = &end.blocker {
                Some((end, holders))
            } else {
                None
            }
        })
        .collect_vec();

    if let Some((end, _)) = locks.iter().find(|(_, holders)| holders.is_empty()) {
        let (why, help) = match run.profile().locks {
            Locks::Held => (
                "a process outside the job holds",
                "find the holder or the stale lock on the server, or write to a new file or another file system",
            ),
            _ if end.stack.contains(&"H5FD__sec2_lock") => (
                "the lock service never grants",
                "repair the mount's locks, or switch HDF5's off with HDF5_USE_FILE_LOCKING=FALSE",
            ),
            _ => (
                "the lock service never grants",
                "repair the lock service (lockd and statd), or write to another file system",
            ),
        };
        let group = &waits.groups
            [*order.iter().find(|&&index| waits.members[index][0].place == end.place)?];
        let title = format!(
            "{} in {} for a lock that {why}",
            phrase(&group.site.ranks, "waits", "wait"),
            group.site.call
        );
        return Some(finding(
            Kind::Deadlock,
            Owner::FileSystem,
            title,
            vec![group.site.clone()],
            help,
        ));
    }
    let mut sites = by_line(
        run,
        locks.iter().flat_map(|(_, holders)| holders.iter().copied()),
        "this lock is still held",
    );
    sites.extend(order.iter().take(MOST_SITES).map(|&index| waits.groups[index].site.clone()));
    let standing = |&index: &usize| {
        let site = &waits.groups[index].site;
        let step = of_library.and_then(|library| library_call(waits.members[index][0], library));
        let calls = step.iter().chain([&site.call]).dedup().join(" inside ");
        format!("{} in {calls}", phrase(&site.ranks, "waits", "wait"))
    };
    let title = format!("{} for ever", order.iter().take(2).map(standing).join(" and "));

    let owner = of_library.unwrap_or(Owner::Application);
    let waits_in =
        |wanted: fn(&Blocker) -> bool| stuck().filter_map(|end| end.blocker.as_ref()).any(wanted);
    let help = match owner {
        Owner::Application if !locks.is_empty() => {
            "give the lock back before a call that waits for other ranks, and take locks in one order"
        }
        Owner::Application
            if waits_in(|blocker| matches!(blocker, Blocker::Send { synchronous: false, .. })) =>
        {
            "MPI_Send need not return before its receive is posted: post the receive first, or use MPI_Isend and wait later"
        }
        Owner::Application if waits_in(|blocker| matches!(blocker, Blocker::Receive { .. })) => {
            "give each receive a send that can be reached first; any collective call in between may wait for all ranks"
        }
        Owner::Application if waits_in(|blocker| matches!(blocker, Blocker::Send { .. })) => {
            "a synchronous send waits for its receive: post the receive first, or use MPI_Sendrecv"
        }
        Owner::Application => {
            "make each collective call on all ranks, and in one order, across communicators and files too"
        }
        _ => "the library's own steps wait for each other: try another release, component or hint",
    };
    let mut found = finding(Kind::Deadlock, owner, title, sites, help);
    if let Some(first) = stuck().next().filter(|_| locks.is_empty()) {
        mismatch::point_to_independent(run, first.place, &mut found);
    }
    Some(found)
}

pub(super) fn livelock(run: &Run) -> Option<Finding> {
    let places = run
        .cycle
        .as_ref()?
        .iter()
        .map(|choice| Place { rank: choice.rank, step: choice.step })
        .unique()
        .collect_vec();
    let first = *places.first()?;
    let ranks: RankSet = places.iter().map(|place| place.rank).collect();
    let retried_by_program = run
        .step(first)
        .is_some_and(|step| step.on_error == rankcheck_model::program::OnError::Retry);
    let owner = if retried_by_program {
        Owner::Application
    } else {
        owner_of_wait(run, &run.ends[first.rank.index()])
    };
    let title = format!("{ranks} can retry in {} for ever", name(run, first));
    Some(finding(
        Kind::Livelock,
        owner,
        title,
        by_line(run, places, "goes round here"),
        "bound the retries, or wait for what is needed in an order that all ranks share",
    ))
}
