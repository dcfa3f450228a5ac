//! Whether a real run shows the fault that was predicted, and not just some failure.

use itertools::Itertools;
use rankcheck_model::RankId;
use rankcheck_model::call::{Call, Handle, Handles, Name};
use rankcheck_model::report::{
    CallSite, Counterexample, Finding, Kind, Outcome, RankState, Symptom,
};

use crate::objects::Objects;
use crate::runner::{Ending, Observation, RankTrace};
use crate::steering::{Place, is_at, may_return_early};

/// What a collective call is made on.
#[derive(PartialEq)]
enum Subject {
    File(Name),
    Communicator(Handle),
}

impl RankTrace {
    /// What the call at `step` is made on.
    fn subject(&self, step: u32) -> Option<Subject> {
        let (mut objects, mut calls) = (Objects::default(), self.calls.iter());
        let (own, named) = calls.find_map(|call| {
            let written = call.written.as_ref()?;
            let named = objects.follow(written);
            (call.step == step).then_some((written, named))
        })?;
        let mut file = named.map(|object| object.file);
        own.call.each_handle(&mut |handle| {
            file = file.take().or_else(|| Some(objects.get(handle)?.file.clone()));
        });
        match &*own.call {
            Call::Collective(_, a) => Some(Subject::Communicator(a.comm)),
            _ => file.map(Subject::File),
        }
    }

    /// Whether the rank waits for others in a call that may wait for them, or may not.
    fn is_synchronising(&self) -> bool {
        let Ending::Stalled(inside) = &self.ending else { return false };
        let own = self.calls.last().and_then(|call| call.written.as_ref());
        own.is_some_and(|step| may_return_early(&step.call))
            && inside.last().is_some_and(|call| !call.starts_with("MPI_File"))
    }
}

impl Observation {
    /// Whether the call at `place` is one of `sites`.
    pub(crate) fn is_among<'a>(
        &self,
        place: Place,
        mut sites: impl Iterator<Item = &'a CallSite>,
    ) -> bool {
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
    /// Libraries that buffer may let some go further, and those that synchronise less far.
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
                && !self.ranks[rank.index()].is_synchronising()
        };
        self.stalled().any(|place| self.is_among(place, telling()))
            && self.stalled().all(|place| !early(place) || self.is_among(place, waiting()))
    }

    /// Whether the call at `place` comes after a `guilty` one on the same file or communicator.
    fn follows(&self, (rank, step): Place, guilty: &[CallSite]) -> bool {
        let trace = &self.ranks[rank.index()];
        let Some(subject) = trace.subject(step) else { return false };
        let earlier = trace.calls.iter().filter(|call| call.step < step);
        let mut guilty = earlier.filter(|call| {
            guilty.iter().any(|site| is_at(site, (rank, call.step), &call.call, &call.site))
        });
        guilty.next().is_some_and(|call| trace.subject(call.step) == Some(subject))
    }

    /// Whether this run shows the fault of `found`, at a call that `found` names.
    ///
    /// A deadlock must hang and a library's error must fail. What mismatched calls lead to is not
    /// defined, and rests on HDF5's layout, so any symptom counts for them: in a named call, or in a
    /// later one on the same file or communicator.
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
        let downstream = |place| self.follows(place, sites);
        let predicted = symptom.as_ref().map(|symptom| symptom.outcome);
        match self.outcome() {
            Outcome::Pass => false,
            Outcome::Hang if undefined => {
                let written = || named().filter(|site| site.call != "MPI_Finalize");
                self.stalled().any(|place| self.is_among(place, written()) || downstream(place))
                    || symptom.as_ref().is_some_and(|symptom| self.hangs_as(symptom))
            }
            Outcome::Hang => symptom.as_ref().is_some_and(|symptom| self.hangs_as(symptom)),
            Outcome::Error | Outcome::Crash if undefined => {
                self.failed().any(|place| any_named(&[place]) || downstream(place))
            }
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
}
