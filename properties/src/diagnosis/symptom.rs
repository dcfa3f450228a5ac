//! What the profile's libraries go on to do after a fault, if they buffer and synchronise as usual.

use itertools::Itertools;
use rankcheck_model::engine::{Failure, Run};
use rankcheck_model::program::OnError;
use rankcheck_model::report::{Finding, Kind, Outcome, RankGroup, RankState, Symptom};

use rustc_hash::FxHashMap;

use super::is_aborted;
use super::sites::{group, phrase, site, source};
use super::waits::{Waits, doomed};

/// The errors that ranks get, or die of: each rank's first.
fn errors(run: &Run) -> Vec<RankGroup> {
    let ends = run.last_ends();
    // A nonblocking access can kill a rank that has gone on to a later call.
    let last: FxHashMap<_, _> =
        run.failures.iter().map(|failure| (failure.place.rank, failure)).collect();
    let died = |failure: &Failure| {
        let end = &ends[failure.place.rank.index()];
        is_aborted(std::slice::from_ref(end))
            && (end.place == failure.place
                || (failure.fatal && std::ptr::eq(last[&failure.place.rank], failure)))
    };
    let returned = |failure: &Failure| {
        !failure.fatal
            && run.step(failure.place).is_none_or(|step| step.on_error != OnError::Expected)
    };
    let seen = run
        .failures
        .iter()
        .filter(|failure| died(failure) || returned(failure))
        .unique_by(|failure| failure.place.rank);
    let groups = group(
        seen.sorted_by_key(|failure| (failure.error.is_echo, failure.place.rank)),
        |failure| (source(run, failure.place), &failure.error.stack, failure.error.is_echo),
    );
    let describe = |failures: Vec<&Failure>| {
        let Failure { place, error, fatal, .. } = failures[0];
        let state = if *fatal { ends[place.rank.index()].state } else { RankState::Aborted };
        let site = site(
            run,
            &failures.iter().map(|failure| failure.place).collect_vec(),
            error.message.clone(),
        );
        RankGroup { state, site, stack: error.stack.iter().map(|&frame| frame.into()).collect() }
    };
    groups.into_iter().map(describe).collect()
}

pub(super) fn describe(run: &Run, findings: &[Finding]) -> Symptom {
    let (ends, errors) = (run.last_ends(), errors(run));
    let hangs = !is_aborted(ends) && (run.cycle.is_some() || doomed(ends).contains(&true));
    if let Some(first) =
        errors.iter().min_by_key(|group| group.state != RankState::Crashed).filter(|_| !hangs)
    {
        let (outcome, verbs) = if first.state == RankState::Crashed {
            (Outcome::Crash, ["crashes", "crash"])
        } else {
            (Outcome::Error, ["fails", "fail"])
        };
        let summary =
            format!("{} in {}", phrase(&first.site.ranks, verbs[0], verbs[1]), first.site.call);
        let waiting = Waits::new(run, ends)
            .groups
            .into_iter()
            .filter(|group| group.state == RankState::Blocked && group.site.call != "MPI_Finalize");
        let groups = errors.iter().cloned().chain(waiting).collect();
        return Symptom { outcome, summary, groups, waits_for: Vec::new(), cycle: Vec::new() };
    }
    let has = |kinds: &[Kind]| findings.iter().any(|finding| kinds.contains(&finding.kind));
    let (outcome, summary) = match () {
        _ if run.cycle.is_some() => (Outcome::Hang, "the job can spin for ever"),
        _ if hangs => (Outcome::Hang, "the job hangs"),
        _ if ends.iter().any(|end| end.state == RankState::Unknown) => {
            (Outcome::Pass, "the known calls end before any harm shows")
        }
        _ if has(&[Kind::WrongData]) => {
            (Outcome::Corrupt, "the job ends with no error, and wrong data")
        }
        _ if has(&[Kind::CollectiveMismatch, Kind::ArgumentMismatch]) && has(&[Kind::Deadlock]) => {
            (
                Outcome::Mismatch,
                "messages go to the wrong calls: the job hangs, fails, or by luck ends with undefined files",
            )
        }
        _ if has(&[Kind::CollectiveMismatch, Kind::ArgumentMismatch]) => {
            (Outcome::Mismatch, "the job can end with no error; what its files hold is undefined")
        }
        _ if has(&[Kind::Deadlock]) => (
            Outcome::Pass,
            "the job passes by luck, while small sends are buffered and calls do not synchronise",
        ),
        _ => (Outcome::Pass, "the job can end with no error"),
    };
    let (groups, waits_for, cycle) =
        match (hangs, has(&[Kind::Deadlock]) && outcome == Outcome::Pass) {
            (false, false) => Default::default(),
            _ => {
                let Waits { groups, edges, cycle, .. } =
                    Waits::new(run, if hangs { ends } else { &run.ends });
                (groups, edges, cycle)
            }
        };
    Symptom { outcome, summary: summary.into(), groups, waits_for, cycle }
}
