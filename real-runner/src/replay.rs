//! Replays a counterexample, and says whether the predicted fault showed at the predicted place.

use anyhow::Result;
use itertools::Itertools;
use rankcheck_model::report::{
    CallSite, Counterexample, Finding, Kind, Outcome, RankState, Symptom,
};
use rankcheck_model::{Profile, Program, RankId};
use serde::{Deserialize, Serialize};

use crate::runner::{Ending, Observation, Runner, Setting};
use crate::steering::{Place, Steering, is_at, is_solitary, places};

/// A real run beside its prediction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replay {
    /// The format's version: [`Replay::VERSION`].
    pub version: u32,
    /// Whether the predicted fault was seen at the predicted place.
    pub confirmed: bool,
    /// How the real run ended.
    pub outcome: Outcome,
    /// The kind of the fault that was looked for; `None` for a program with no known fault.
    pub kind: Option<Kind>,
    /// What the model says of these libraries; `None` if it cannot tell.
    pub predicted: Option<Symptom>,
    /// Where the real ranks waited or failed.
    pub observed: Symptom,
    /// The stack's name.
    pub stack: String,
    /// Its libraries.
    pub libraries: String,
    /// The real file system, and what stood in for another.
    pub filesystem: String,
    /// How many ranks ran.
    pub ranks: u32,
    /// How the run was steered.
    pub steered: Vec<String>,
    /// Why a fault was not confirmed, and what the site cannot show.
    pub notes: Vec<String>,
    /// The end of what the job printed.
    pub output: String,
}

impl Replay {
    /// The version of the stored format.
    pub const VERSION: u32 = 1;
}

impl Observation {
    /// Whether the call at `place` is one of `sites`.
    fn is_among<'a>(&self, place: Place, mut sites: impl Iterator<Item = &'a CallSite>) -> bool {
        let calls = self.ranks.get(place.0.index()).map_or(&[][..], |trace| &trace.calls);
        let call = calls.iter().rfind(|call| call.step == place.1);
        call.is_some_and(|call| sites.any(|site| is_at(site, place, &call.call, &call.site)))
    }

    /// The calls in which ranks are stalled.
    fn stalled(&self) -> impl Iterator<Item = Place> {
        let stalled = (0..)
            .map(RankId)
            .zip(&self.ranks)
            .filter(|(_, trace)| matches!(trace.ending, Ending::Stalled(_)));
        stalled.filter_map(|(rank, trace)| Some((rank, trace.calls.last()?.step)))
    }

    /// The calls that failed, or in which ranks died.
    fn failed(&self) -> impl Iterator<Item = Place> {
        (0..).map(RankId).zip(&self.ranks).flat_map(|(rank, trace)| {
            let fatal = trace
                .calls
                .last()
                .filter(|_| matches!(trace.ending, Ending::Aborted(_) | Ending::Crashed(_)));
            trace
                .calls
                .iter()
                .filter(|call| call.failure().is_some())
                .chain(fatal)
                .map(move |call| (rank, call.step))
        })
    }

    /// Whether ranks hang where `symptom` has them wait, and none hangs before it gets there.
    /// Libraries that buffer may let some go further.
    fn hangs_as(&self, symptom: &Symptom) -> bool {
        let waiting = || {
            symptom
                .groups
                .iter()
                .filter(|group| group.state == RankState::Blocked)
                .map(|group| &group.site)
        };
        let telling = || {
            waiting().filter(|site| {
                site.call != "MPI_Finalize" || waiting().all(|site| site.call == "MPI_Finalize")
            })
        };
        let early = |(rank, step): Place| {
            waiting().any(|site| site.ranks.first() == Some(rank) && step < site.step)
        };
        self.stalled().any(|place| self.is_among(place, telling()))
            && self.stalled().all(|place| !early(place) || self.is_among(place, waiting()))
    }

    /// Whether this run shows the fault of `found`, at a call that `found` names.
    ///
    /// A deadlock must hang and a library's error must fail. What mismatched calls lead to is not
    /// defined, and rests on HDF5's layout, so any symptom counts for them if its place is right.
    pub fn confirms(&self, found: &Counterexample) -> bool {
        let Some(Finding { kind, symptom, sites, .. }) = found.findings.first() else {
            return false;
        };
        let groups = || symptom.iter().flat_map(|symptom| &symptom.groups);
        let in_state = |states: [RankState; 2]| {
            groups().filter(move |group| states.contains(&group.state)).map(|group| &group.site)
        };
        let named = || {
            found
                .findings
                .iter()
                .flat_map(|finding| &finding.sites)
                .chain(in_state([RankState::Blocked, RankState::Aborted]))
                .chain(in_state([RankState::Crashed; 2]))
        };
        let any_named =
            |places: &[Place]| places.iter().any(|&place| self.is_among(place, named()));
        let undefined = matches!(kind, Kind::CollectiveMismatch | Kind::ArgumentMismatch);
        let predicted = symptom.as_ref().map(|symptom| symptom.outcome);
        match self.outcome() {
            Outcome::Pass => false,
            Outcome::Hang if undefined => {
                let written = || named().filter(|site| site.call != "MPI_Finalize");
                self.stalled().any(|place| self.is_among(place, written()))
                    || symptom.as_ref().is_some_and(|symptom| self.hangs_as(symptom))
            }
            Outcome::Hang => symptom.as_ref().is_some_and(|symptom| self.hangs_as(symptom)),
            Outcome::Error | Outcome::Crash if undefined => any_named(&self.failed().collect_vec()),
            Outcome::Error | Outcome::Crash => {
                let failing = || {
                    in_state([RankState::Aborted, RankState::Crashed])
                        .chain(sites.iter().take(usize::from(*kind == Kind::LibraryError)))
                };
                // The kernel breaks a cycle of lock waits by failing one of them.
                let detected =
                    self.symptom.groups.iter().any(|group| group.site.label.contains("deadlock"));
                let expected = predicted != Some(Outcome::Hang)
                    && self.failed().any(|place| self.is_among(place, failing()));
                expected
                    || (*kind == Kind::Deadlock
                        && detected
                        && any_named(&self.failed().collect_vec()))
            }
            Outcome::Corrupt | Outcome::Mismatch => {
                let of_data = undefined
                    || matches!(kind, Kind::DataRace | Kind::WrongData | Kind::UnflushedFile)
                    || predicted == Some(Outcome::Corrupt);
                (of_data && self.damage.iter().any(|damage| any_named(&damage.places)))
                    || (undefined
                        && self
                            .divergence
                            .as_ref()
                            .is_some_and(|divergence| any_named(&divergence.places)))
            }
        }
    }

    /// All that the run read, and left in its files.
    fn results(&self) -> impl PartialEq + use<> {
        let reads = self
            .ranks
            .iter()
            .flat_map(|trace| &trace.calls)
            .map(|call| call.read.clone())
            .collect_vec();
        (reads, self.contents.clone())
    }
}

/// The two calls of a race, if each can be made to wait for the other.
fn racing(found: &Counterexample) -> Option<[Place; 2]> {
    let finding = found.findings.first().filter(|finding| finding.kind == Kind::DataRace)?;
    let exact = |site: &CallSite| {
        places(&found.program, site)
            .find(|(place, step)| place.1 == site.step && is_solitary(&step.call))
            .map(|(place, _)| place)
    };
    finding.sites.iter().take(2).filter_map(exact).collect_array().filter(|[a, b]| a.0 != b.0)
}

impl Runner {
    fn report(&self, seen: Observation, setting: &Setting, steering: &Steering) -> Replay {
        let kept =
            self.site().keep.then(|| format!("the job's files are in {}", seen.folder().display()));
        Replay {
            version: Replay::VERSION,
            confirmed: false,
            outcome: seen.outcome(),
            kind: None,
            predicted: None,
            stack: self.stack().name.clone(),
            libraries: self.stack().to_string(),
            filesystem: setting.filesystem.clone(),
            ranks: seen.ranks.len() as u32,
            steered: setting.adjust(steering).describe(),
            notes: setting.notes.iter().cloned().chain(kept).collect(),
            observed: seen.symptom,
            output: seen.output,
        }
    }

    /// Runs a program in which no fault is known.
    pub fn replay_program(&self, program: &Program, profile: &Profile) -> Result<Replay> {
        let (setting, steering) = (self.setting(profile)?, Steering::default());
        let seen = self.run_all(&[(program, &steering)], &setting)?.remove(0);
        Ok(self.report(seen, &setting, &steering))
    }

    /// Steers a real run along `found`. If the fault does not show, it is tried once more with
    /// collective calls that synchronise, and a race is tried in both orders.
    pub fn replay(&self, found: &Counterexample) -> Result<Replay> {
        let setting = self.setting(&found.profile)?;
        let run = |steering: &Steering| {
            Ok::<_, anyhow::Error>(self.run_all(&[(&found.program, steering)], &setting)?.remove(0))
        };
        let steers = self.site().steers;
        let mut steering = if steers { Steering::of(found) } else { Steering::default() };
        let mut seen = run(&steering)?;
        let mut confirmed = seen.confirms(found);
        let strict = steering.synchronised(found);
        if steers && !confirmed && strict != steering {
            let again = run(&strict)?;
            if again.confirms(found) {
                (confirmed, seen, steering) = (true, again, strict);
            }
        }
        if let Some([a, b]) = racing(found).filter(|_| steers && seen.outcome() == Outcome::Pass) {
            let orders = [[a, b], [b, a]].map(|order| steering.in_order(&found.program, order));
            let (first, mut second) = (run(&orders[0])?, run(&orders[1])?);
            if [&first, &second].iter().all(|seen| seen.outcome() == Outcome::Pass)
                && first.results() != second.results()
            {
                second.symptom.outcome = Outcome::Corrupt;
                second.symptom.summary = format!(
                    "every rank ends, but the data differs with whether {} or {} goes first",
                    a.0, b.0
                );
                (confirmed, seen, steering) = (true, second, orders[1].clone());
            }
        }
        let finding = found.findings.first();
        let mut replay = Replay {
            confirmed,
            kind: finding.map(|finding| finding.kind),
            predicted: finding.and_then(|finding| finding.symptom.clone()),
            ..self.report(seen, &setting, &steering)
        };
        if !confirmed && replay.kind == Some(Kind::DataRace) && replay.outcome == Outcome::Pass {
            replay.notes.push(
                "the accesses break MPI's rules, but this file system and order do them no harm"
                    .into(),
            );
        } else if !confirmed && replay.outcome != Outcome::Pass {
            replay.notes.push(
                "the run failed, but not with the predicted fault at the predicted place".into(),
            );
        }
        Ok(replay)
    }
}
