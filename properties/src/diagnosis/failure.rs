//! Calls that fail, and misuse that a library lets pass.

use itertools::Itertools;
use rankcheck_model::call::Call;
use rankcheck_model::engine::{Failure, Run};
use rankcheck_model::fs::Errno;
use rankcheck_model::program::OnError;
use rankcheck_model::report::{Finding, Kind, RankState};

use super::MOST_FINDINGS;
use super::sites::{by_line, finding, group, name, source};

/// The failures that are faults, the most telling first. One that the program expects is none,
/// and neither is an error that reports an injected fault.
pub(super) fn relevant(run: &Run) -> Vec<&Failure> {
    let injected = run.has_injected_fault();
    let expected = |failure: &Failure| {
        run.step(failure.place).is_some_and(|step| step.on_error == OnError::Expected)
    };
    let is_fault = |failure: &&Failure| {
        if failure.fatal {
            failure.error.errno != Some(Errno::Io)
        } else {
            !injected && !expected(failure)
        }
    };
    let aborts = |failure: &Failure| {
        run.step(failure.place).is_some_and(|step| matches!(*step.call, Call::MPI_Abort(_)))
    };
    // An error that a collective spreads tells less than the one that it stands for.
    run.failures
        .iter()
        .filter(is_fault)
        .sorted_by_key(|failure| (aborts(failure), failure.error.is_echo))
        .collect()
}

/// The calls that left a file open on a rank, if other ranks wait inside its close.
pub(super) fn leaks_waited_for(run: &Run) -> Vec<&Failure> {
    let closing = run
        .ends
        .iter()
        .any(|end| end.state == RankState::Blocked && end.stack.contains(&"H5F__dest"));
    run.suspects.iter().filter(|_| closing).collect()
}

pub(super) fn explain(run: &Run, failures: &[&Failure]) -> Vec<Finding> {
    let groups = group(failures.iter().copied(), |failure| {
        (
            source(run, failure.place),
            failure.error.kind,
            &failure.error.stack,
            failure.error.is_echo,
        )
    });
    let explain = |failures: &Vec<&Failure>| {
        let Failure { place, error, .. } =
            failures.iter().min_by_key(|failure| failure.place).expect("a group is not empty");
        let (title, label) = match error.kind {
            Kind::UnflushedFile => (error.message.clone(), "the file is not closed here"),
            Kind::WrongData => {
                (format!("{} moves the wrong bytes: {}", name(run, *place), error.message), "here")
            }
            _ => (format!("{} fails: {}", name(run, *place), error.message), "it fails here"),
        };
        let causes = failures.iter().filter_map(|failure| failure.error.cause);
        let mut sites =
            by_line(run, causes.map(|cause| cause.0), error.cause.map_or("", |cause| cause.1));
        sites.extend(by_line(run, failures.iter().map(|failure| failure.place), label));
        let mut found = finding(error.kind, error.owner, title, sites, error.help);
        let others = failures
            .iter()
            .sorted_by_key(|failure| failure.place)
            .map(|failure| format!("{}: {}", failure.place.rank, failure.error.message));
        if failures.iter().any(|failure| failure.error.message != error.message) {
            found.notes.extend(others.take(3));
        }
        found
    };
    groups.iter().take(MOST_FINDINGS).map(explain).collect()
}
