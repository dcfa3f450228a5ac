//! What a real run did, in the terms of the model's predictions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use rankcheck_model::call::Name;
use rankcheck_model::report::{CallSite, Outcome, RankGroup, RankState, Symptom};
use rankcheck_model::{RankId, RankSet};
use tempfile::TempDir;

use super::job::Job;
use super::{CallRecord, Ending, RankTrace};
use crate::content::Damage;
use crate::script::{Meeting, Run, file_name};
use crate::steering::Place;

/// Collective calls that reached MPI and did not match.
#[derive(Clone, Debug)]
pub struct Divergence {
    /// What differs.
    pub summary: String,
    /// The API calls that they were made in.
    pub places: Vec<Place>,
}

/// What a real run did. Its files last as long as it does.
#[derive(Clone, Debug)]
pub struct Observation {
    /// The outcome, and where the ranks wait or failed.
    pub symptom: Symptom,
    /// Each rank's calls.
    pub ranks: Vec<RankTrace>,
    /// If all ranks finished: the first of their blocking collective calls that did not match.
    pub divergence: Option<Divergence>,
    /// If all ranks finished: what is wrong in the files, or in what was read from them.
    pub damage: Vec<Damage>,
    /// The real file for each of the program's paths.
    pub files: BTreeMap<Name, PathBuf>,
    /// The end of what the launch printed, if this program was its last.
    pub output: String,
    /// What the written places hold at the end.
    pub(crate) contents: Vec<Run>,
    /// Whether wrong data in some dataset or file would not be seen.
    pub(crate) unjudged: bool,
    folder: Arc<TempDir>,
}

fn signal_name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal)
        .map_or_else(|| format!("signal {signal}"), Into::into)
}

impl RankTrace {
    /// What the rank is doing, in which call, and why. As in the model, a rank whose call returned
    /// an error counts as aborted, unless it went on to hang.
    pub(crate) fn standing(&self) -> (RankState, Option<&CallRecord>, String) {
        let (last, failed) =
            (self.calls.last(), self.calls.iter().find_map(|call| Some((call, call.failure()?))));
        match (&self.ending, failed) {
            (Ending::Stalled(_), _) => (RankState::Blocked, last, String::new()),
            (Ending::Aborted(why), _) => (RankState::Aborted, last, why.clone()),
            (Ending::Crashed(signal), _) => (RankState::Crashed, last, signal_name(*signal)),
            (_, Some((call, why))) => (RankState::Aborted, Some(call), why.clone()),
            (Ending::Finished, _) => (RankState::Finished, last, String::new()),
            _ => (RankState::Blocked, last, "the job ended around it".into()),
        }
    }
}

fn groups(ranks: &[RankTrace]) -> Vec<RankGroup> {
    let standing = (0..).map(RankId).zip(ranks).map(|(rank, trace)| {
        let (state, call, label) = trace.standing();
        let (name, site, step) =
            call.map(|call| (call.call.clone(), call.site.clone(), call.step)).unwrap_or_default();
        let mut stack =
            if let Ending::Stalled(inside) = &trace.ending { inside.clone() } else { Vec::new() };
        stack.retain(|frame| *frame != name);
        ((state, name, site, stack), (rank, step, label))
    });
    let groups =
        standing.into_group_map().into_iter().map(|((state, call, site, stack), members)| {
            let (ranks, (_, step, label)) =
                (members.iter().map(|(rank, ..)| *rank).collect(), members[0].clone());
            let call = if call.is_empty() { "MPI_Init".into() } else { call };
            let (file, function) = (site.file.clone(), site.function.clone());
            RankGroup {
                state,
                stack,
                site: CallSite {
                    call,
                    file,
                    line: site.line,
                    column: site.column,
                    function,
                    ranks,
                    step,
                    label,
                },
            }
        });
    groups.sorted_by_key(|group| group.site.ranks.first()).collect()
}

/// Each member's collective calls, with the steps that they were made in.
type Posts<'a> = BTreeMap<RankId, Vec<(u32, &'a Meeting)>>;

/// Compares the members of each set of ranks. Communicators with the same members are taken
/// together, since a correct program must keep one order across them.
fn divergence(ranks: &[RankTrace]) -> Option<Divergence> {
    let mut by_members: BTreeMap<u64, Posts> = BTreeMap::new();
    for (rank, trace) in (0..).map(RankId).zip(ranks) {
        // A program may try arguments that it knows the library to refuse.
        let made =
            trace.calls.iter().filter(|call| call.error.is_none() || call.failure().is_some());
        for (step, meeting) in made.flat_map(|call| call.met.iter().map(|met| (call.step, met))) {
            by_members
                .entry(meeting.members)
                .or_default()
                .entry(rank)
                .or_default()
                .push((step, meeting));
        }
    }
    let first = |members: &Posts| {
        let mut rounds = (0..members.values().map(Vec::len).max()?).map(|round| {
            members.iter().filter_map(|(&rank, own)| Some((rank, *own.get(round)?))).collect_vec()
        });
        let posts = rounds.find(|posts| {
            posts.len() < posts[0].1.1.size as usize
                || !posts.iter().map(|(_, (_, met))| met).all_equal()
        })?;
        let same_call = posts.iter().map(|(_, (_, met))| &met.call).all_equal();
        let name = |met: &Meeting| {
            if same_call && met.argument != 0 {
                format!("{} with {}", met.call, met.argument)
            } else {
                met.call.clone()
            }
        };
        let sides = posts.iter().map(|(rank, (_, met))| (name(met), *rank)).into_group_map();
        let sides =
            sides.into_iter().map(|(call, ranks)| (RankSet::from_iter(ranks), call)).sorted();
        let mut sides =
            sides.map(|(ranks, call)| format!("{ranks} called {call}")).take(3).collect_vec();
        sides.extend(
            (posts.len() < posts[0].1.1.size as usize).then(|| "the others nothing".into()),
        );
        Some(Divergence {
            summary: sides.join(", "),
            places: posts.iter().map(|(rank, (step, _))| (*rank, *step)).collect(),
        })
    };
    by_members.values().filter_map(first).min_by_key(|found| found.places[0].1)
}

impl Observation {
    pub(super) fn new(job: &mut Job, folder: &Arc<TempDir>) -> Self {
        let hung = job.all(|ending| matches!(ending, Ending::Stalled(_) | Ending::Finished))
            && job.launcher_failure.is_none();
        let finished = job.all(|ending| *ending == Ending::Finished);
        let ranks = std::mem::take(&mut job.traces);
        let (groups, divergence) = (groups(&ranks), finished.then(|| divergence(&ranks)).flatten());
        let first =
            |state| groups.iter().find(|group| group.state == state).map(|group| &group.site);
        let failure = |site: &CallSite, verb| format!("{} {verb} in {}", site.ranks, site.call);
        let (outcome, summary) =
            match (first(RankState::Aborted), first(RankState::Crashed), &job.launcher_failure) {
                _ if hung && !finished => (Outcome::Hang, "no rank makes progress".into()),
                (Some(site), ..) => (Outcome::Error, failure(site, "failed")),
                (_, Some(site), _) => (Outcome::Crash, failure(site, "crashed")),
                (.., Some(status)) => (Outcome::Error, format!("the launcher ended with {status}")),
                _ if !finished => (Outcome::Error, "the launcher ended before its ranks".into()),
                _ => match &divergence {
                    Some(found) => {
                        (Outcome::Mismatch, format!("every rank ends, but {}", found.summary))
                    }
                    None => (
                        Outcome::Pass,
                        "every rank ends, and the files hold what was written".into(),
                    ),
                },
            };
        let groups =
            if matches!(outcome, Outcome::Pass | Outcome::Mismatch) { Vec::new() } else { groups };
        let files = (0..)
            .zip(job.lowering.files())
            .map(|(number, path)| (path, job.folder.join(file_name(number))));
        Self {
            symptom: Symptom { outcome, summary, groups, waits_for: Vec::new(), cycle: Vec::new() },
            ranks,
            divergence,
            damage: Vec::new(),
            files: files.collect(),
            output: std::mem::take(&mut job.output),
            contents: Vec::new(),
            unjudged: false,
            folder: folder.clone(),
        }
    }

    pub(crate) fn add_damage(&mut self, damage: Vec<Damage>) {
        if let Some(first) = damage.iter().min_by_key(|damage| damage.is_disagreement) {
            self.symptom.outcome =
                if first.is_disagreement { Outcome::Mismatch } else { Outcome::Corrupt };
            self.symptom.summary = format!("every rank ends, but {}", first.summary);
        }
        self.damage = damage;
    }

    /// How the run ended.
    pub fn outcome(&self) -> Outcome {
        self.symptom.outcome
    }

    /// The folder of the launch, with a numbered subfolder for each program's scripts, logs and files.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }
}
