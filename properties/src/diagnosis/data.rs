//! Consistency and content: data races, and bytes that are not what the program wrote.

use std::ops::Range;

use itertools::Itertools;
use rankcheck_model::call::Layer;
use rankcheck_model::engine::{Access, Cells, Level, Place, Run};
use rankcheck_model::fs::{Extent, FileId, Label, overlap};
use rankcheck_model::profile::{Driver, FileSystem, Locks, MpiIo};
use rankcheck_model::report::{FileBytes, Finding, Kind, Owner, RankState};

use super::MOST_FINDINGS;
use super::races::{AccessId, Flaw, Sweep};
use super::sites::{finding, name, site, source};

pub(super) fn check(run: &Run) -> Vec<Finding> {
    let (accesses, truncations) = (&run.history.accesses, &run.history.truncations);
    // A call that failed or never returned may have written any part of its bytes.
    let wrote_in_part = |place| {
        run.step(place).is_none_or(|step| {
            step.call.spec().makes().is_none()
                && !matches!(step.call.name(), "fcntl" | "flock" | "unlink" | "MPI_File_delete")
        })
    };
    let complete = run.last_ends().iter().all(|end| end.state == RankState::Finished)
        && !run
            .failures
            .iter()
            .any(|failure| run.has_injected_fault() || wrote_in_part(failure.place));
    let mut cuts = truncations.iter().into_group_map_by(|(_, truncation)| truncation.file);
    let by_file =
        (0..).zip(accesses).into_group_map_by(|(_, access): &(AccessId, _)| access.file());
    let mut findings = Vec::new();
    for (file, accesses) in by_file.into_iter().sorted_by_key(|(_, accesses)| accesses[0].0) {
        if !accesses.iter().any(|(_, access)| access.writes()) {
            continue;
        }
        let cuts = cuts.remove(&file).unwrap_or_default();
        let ranges =
            accesses.iter().flat_map(|(_, access)| access.extents.iter().map(Extent::range));
        let cells = Cells::new(
            ranges.chain(cuts.iter().map(|(_, truncation)| truncation.size..truncation.size)),
        );
        let mut sweep = Sweep::new(
            &run.history.accesses,
            cells,
            cuts.iter().any(|(after, _)| *after > accesses[0].0 as usize),
        );
        let mut cuts = cuts.into_iter().peekable();
        for &(id, _) in &accesses {
            cuts.peeking_take_while(|(after, _)| *after <= id as usize)
                .for_each(|(_, truncation)| sweep.truncate(truncation));
            sweep.access(id);
        }
        cuts.for_each(|(_, truncation)| sweep.truncate(truncation));
        let content = complete.then(|| run.content(file, 0..u64::MAX));
        let flaws = sweep.finish(content.as_deref(), |bytes| hdf5_help(run, file, bytes).is_some());
        let garbage = content
            .iter()
            .flatten()
            .find(|extent| extent.label == Label::Garbage)
            .filter(|_| flaws.is_empty());
        let within = |bytes: &Range<u64>, finding| {
            let (path, offset, length) =
                (run.path(file).clone(), bytes.start, bytes.end - bytes.start);
            Finding { bytes: Some(FileBytes { path, offset, length }), ..finding }
        };
        findings.extend(
            garbage.map(|extent| {
                within(&extent.range(), explain_garbage(run, file, extent, &accesses))
            }),
        );
        let distinct =
            flaws.iter().unique_by(|(flaw, _)| culprits(run, flaw).map(|place| source(run, place)));
        findings.extend(
            distinct
                .take(MOST_FINDINGS)
                .map(|(flaw, bytes)| within(bytes, explain(run, file, flaw, bytes))),
        );
    }
    findings
}

/// The way round the defect of HDF5's that has handled some of `bytes`, if one has.
fn hdf5_help(run: &Run, file: FileId, bytes: &Range<u64>) -> Option<&'static str> {
    let mut suspects = run.history.suspects.iter();
    suspects.find(|it| it.file == file && overlap(&it.bytes, bytes)).map(|it| it.help)
}

fn access(run: &Run, id: AccessId) -> &Access {
    &run.history.accesses[id as usize]
}

/// The call that meets the trouble, and the other one.
fn culprits(run: &Run, flaw: &Flaw) -> [Place; 2] {
    let place = |id| access(run, id).place();
    match *flaw {
        Flaw::Race(earlier, later)
        | Flaw::Torn(earlier, later)
        | Flaw::Stale { write: earlier, read: later, .. } => [place(later), place(earlier)],
        Flaw::Truncated(write, truncation) => [truncation.place, place(write)],
        Flaw::Lost { write, .. } => [place(write); 2],
    }
}

fn located(run: &Run, file: FileId, bytes: &Range<u64>) -> String {
    format!("bytes {}+{} of `{}`", bytes.start, bytes.end - bytes.start, run.path(file))
}

fn describe(run: &Run, label: &Label) -> String {
    match label {
        &Label::HOLE => "zeros".into(),
        Label::Written(place) => format!("what {} wrote in {}", place.rank, name(run, *place)),
        Label::Existing { .. } => "what the file held before".into(),
        Label::Garbage => "whatever a buffer held".into(),
        _ => "other data".into(),
    }
}

/// Whose fault it is if a program that keeps the rules gets wrong data, and the way round it.
fn blame(run: &Run, level: Level) -> (Owner, &'static str) {
    let profile = run.profile();
    match (profile.locks, profile.filesystem, level) {
        (Locks::NodeLocal, FileSystem::Nfs, _) => (
            Owner::FileSystem,
            "locks do not reach across nodes here: mount without `nolock`, or write only contiguous pieces and use no shared pointer",
        ),
        (Locks::NodeLocal, ..) => (
            Owner::FileSystem,
            "locks do not reach across nodes here: mount with `flock`, or set the hint romio_ds_write=disable and use no shared pointer",
        ),
        (_, FileSystem::Nfs, Level::Posix) => (
            Owner::FileSystem,
            "NFS clients cache: close or fsync after writing, and open or lock before reading",
        ),
        (_, FileSystem::Nfs, _)
            if profile.mpiio == MpiIo::Romio && profile.driver != Driver::Nfs =>
        {
            (
                Owner::FileSystem,
                "NFS clients cache, and only ROMIO's NFS driver makes up for that: name it with the prefix `nfs:`",
            )
        }
        (.., Level::Metadata) => (
            Owner::Hdf5,
            "the program keeps the rules: try another release, or other metadata settings",
        ),
        _ => (
            Owner::MpiLibrary,
            "the program keeps the rules: try another release or component, or the hints romio_ds_write=disable and romio_cb_write=disable",
        ),
    }
}

fn explain_garbage(
    run: &Run,
    file: FileId,
    garbage: &Extent,
    accesses: &[(AccessId, &Access)],
) -> Finding {
    let distance = |access: &Access| {
        access.extents.iter().map(|extent| extent.end().abs_diff(garbage.offset)).min()
    };
    let nearest = accesses
        .iter()
        .map(|(_, access)| *access)
        .filter(|access| access.writes())
        .min_by_key(|access| distance(access))
        .expect("the file is written");
    let ((owner, help), title) = (
        blame(run, nearest.level()),
        format!(
            "{} end as whatever a buffer held; the program wrote none of them",
            located(run, file, &garbage.range())
        ),
    );
    finding(
        Kind::WrongData,
        owner,
        title,
        vec![site(run, &[nearest.place()], "writes next to them")],
        help,
    )
}

fn explain(run: &Run, file: FileId, flaw: &Flaw, bytes: &Range<u64>) -> Finding {
    let suspect = hdf5_help(run, file, bytes);
    let (bytes, [second, first]) = (located(run, file, bytes), culprits(run, flaw));
    let verb = |id| if access(run, id).writes() { "writes" } else { "reads" };
    let sites =
        |labels: [&str; 2]| vec![site(run, &[second], labels[0]), site(run, &[first], labels[1])];
    let wrong = |id, title: String, sites| {
        let (owner, help) =
            suspect.map_or_else(|| blame(run, access(run, id).level()), |help| (Owner::Hdf5, help));
        finding(Kind::WrongData, owner, title, sites, help)
    };
    match *flaw {
        Flaw::Race(a, b)
            if access(run, a).appended()
                && access(run, b).appended()
                && access(run, a).open() == access(run, b).open()
                && access(run, a).writes()
                && run.profile().locks == Locks::NodeLocal =>
        {
            wrong(
                a,
                format!(
                    "{} and {} get one place from the shared pointer: {bytes}",
                    first.rank, second.rank
                ),
                sites(["appends here"; 2]),
            )
        }
        Flaw::Race(a, b)
            if [a, b].iter().all(|&id| {
                access(run, id).appended() && access(run, id).level() == Level::Posix
            }) =>
        {
            let title = format!("{} and {} append at one place: {bytes}", first.rank, second.rank);
            let help = "O_APPEND is not atomic across NFS clients: hold a lock around each append, or give each rank a file";
            finding(Kind::WrongData, Owner::FileSystem, title, sites(["appends here"; 2]), help)
        }
        Flaw::Race(a, b)
            if [a, b].iter().all(|&id| {
                access(run, id).level() == Level::Metadata && access(run, id).writes()
            }) =>
        {
            let title = format!(
                "`{}` is open for writing twice, and neither open knows of the other's changes",
                run.path(file)
            );
            let help = "open the file once, with the MPI-IO driver and a communicator of all its writers; or close it before the next open";
            finding(Kind::DataRace, Owner::Application, title, sites(["changes it here"; 2]), help)
        }
        Flaw::Race(a, b)
            if [a, b].iter().any(|&id| {
                access(run, id).level() == Level::Metadata && !access(run, id).writes()
            }) =>
        {
            let (opens, changes) =
                if access(run, a).writes() { (second, first) } else { (first, second) };
            let title = format!(
                "{} can open `{}` before {} has flushed it",
                opens.rank,
                run.path(file),
                changes.rank
            );
            let sites = vec![
                site(run, &[opens], "opens it here"),
                site(run, &[changes], "changes it here"),
            ];
            finding(
                Kind::UnflushedFile,
                Owner::Application,
                title,
                sites,
                "close the file where it is written, then pass a barrier, then open it",
            )
        }
        Flaw::Race(a, b) => {
            let own_mpiio = [first, second].iter().any(|&place| {
                run.step(place).is_some_and(|step| step.call.spec().layer == Layer::MpiIo)
            });
            let help = match () {
                _ if first.rank == second.rank => {
                    "wait for the nonblocking access before the next one to the same bytes"
                }
                _ if own_mpiio && access(run, a).writes() => {
                    "keep the ranges apart, or put MPI_File_sync, MPI_Barrier, MPI_File_sync between the two, or use atomic mode"
                }
                _ => "keep the ranges apart, or put a barrier between the two",
            };
            let ordered = if access(run, a).happens_before(access(run, b)) {
                "with no sync on both sides of their order"
            } else {
                "with no order between them"
            };
            let title = format!(
                "{} {} and {} {} {bytes}, {ordered}",
                first.rank,
                verb(a),
                second.rank,
                verb(b)
            );
            let mut sites = sites([&format!("{} here", verb(b)), &format!("{} here", verb(a))]);
            // Whichever ran first, it is the read that gets the surprise.
            sites.sort_by_key(|site| !site.label.starts_with("reads"));
            finding(Kind::DataRace, Owner::Application, title, sites, help)
        }
        Flaw::Truncated(..) => {
            let title = format!(
                "{} can cut off {bytes} after {} has written them",
                second.rank, first.rank
            );
            finding(
                Kind::DataRace,
                Owner::Application,
                title,
                sites(["truncates here", "writes here"]),
                "let one rank truncate, and put a barrier before the first write",
            )
        }
        Flaw::Stale { write, ref found, .. } => wrong(
            write,
            format!(
                "{} reads {} in {bytes}, not what {} wrote",
                second.rank,
                describe(run, found),
                first.rank
            ),
            sites(["reads here", "wrote here"]),
        ),
        Flaw::Lost { write, ref found } => wrong(
            write,
            format!("{bytes} end as {}, not as {} wrote them", describe(run, found), first.rank),
            vec![site(run, &[first], "this data is lost")],
        ),
        Flaw::Torn(a, _) => wrong(
            a,
            format!(
                "atomic mode does not keep {} and {} apart in {bytes}",
                first.rank, second.rank
            ),
            sites(["overlaps here"; 2]),
        ),
    }
}
