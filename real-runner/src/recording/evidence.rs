//! What really happened in the recorded run, set beside what the model finds.

use itertools::Itertools;
use rankcheck_model::call::Handles;
use rankcheck_model::program::{Site, Step, Text};
use rankcheck_model::report::{
    CallSite, Counterexample, Finding, Kind, Outcome, Owner, Report, Symptom, Verdict,
};
use rankcheck_model::{Profile, Program, RankId, RankSet};

use super::format::{Api, Origin};
use super::log::{Log, Logged};
use super::traffic::{Traffic, waiting_call};
use super::{Ending, Recording, Translation, short_place};
use crate::objects::{Object, Objects};

/// How many groups of ranks are named.
const GROUPS: usize = 6;
const DISAGREES: &str = "the model did not predict this; it is what the real libraries did";
const OVERSTATES: &str = "so the model and the real libraries disagree about the symptom";

/// What the recorded run shows by itself.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// A fault that was seen.
    seen: Option<Finding>,
    /// What goes with a fault that the model finds.
    notes: Vec<String>,
    /// The job's own profile, if it ran to its end without a failure.
    passed_under: Option<Profile>,
}

/// The application's last call of MPI or HDF5.
fn last_call(log: &Log) -> Option<Logged<'_>> {
    log.calls().rfind(|call| call.origin == Origin::User && call.api() != Api::Posix)
}

/// What the lowest rank of `site` makes its call on. One line may serve many files and datasets.
fn object_of(site: &CallSite, Text { steps, .. }: &Text) -> Option<Object> {
    let own = steps.get(site.step as usize).filter(|step| step.name() == site.call)?;
    let mut objects = Objects::default();
    let mut object = steps[..=site.step as usize].iter().fold(None, |_, step| objects.follow(step));
    own.call.each_handle(&mut |handle| {
        object = object.take().or_else(|| objects.get(handle).cloned());
    });
    object
}

impl Recording {
    /// Such as "H5Fclose (app.c:31) > MPI_Barrier".
    fn stack(&self, rank: RankId, call: Logged) -> String {
        let frame = |call: Logged| match self.site(rank, call) {
            Some(site) => format!("{} ({})", call.name(), short_place(site)),
            None => call.name().into(),
        };
        call.ancestry().collect_vec().into_iter().rev().map(frame).join(" > ")
    }

    /// Where the ranks' logs end, such as "ranks 1-3 in H5Fclose (app.c:31) > MPI_Barrier".
    pub fn last_places(&self) -> Vec<String> {
        let place = |(rank, log): (RankId, &Log)| {
            let place = match waiting_call(log) {
                Some(call) => format!("in {}", self.stack(rank, call)),
                None if log.exited() => "exited".into(),
                None => format!(
                    "after {}",
                    last_call(log).map_or("no call".into(), |call| self.stack(rank, call))
                ),
            };
            (place, rank)
        };
        let groups = self.logs().map(place).into_group_map().into_iter();
        let groups = groups.map(|(place, ranks)| (RankSet::from_iter(ranks), place)).sorted();
        groups.take(GROUPS).map(|(ranks, place)| format!("{ranks} {place}")).collect()
    }

    /// The application's calls above `calls`, with the ranks that share a site taken together.
    fn call_sites<'a>(
        &self,
        translation: &Translation,
        calls: impl Iterator<Item = (RankId, Logged<'a>)>,
    ) -> Vec<CallSite> {
        let above = |(rank, call): (RankId, Logged<'a>)| {
            let user = call.ancestry().find(|call| call.origin == Origin::User).unwrap_or(call);
            let sources = &translation.sources[rank.index()];
            let step = sources.iter().rposition(|&source| source == user.index);
            let name =
                step.map_or(user.name(), |step| translation.program.text(rank).steps[step].name());
            let site = Site {
                api: Some(name.into()),
                ..self.site(rank, user).cloned().unwrap_or_default()
            };
            let label = if user.index == call.index {
                String::new()
            } else {
                format!("in {}", call.name())
            };
            ((site, label), (rank, step.unwrap_or(sources.len()) as u32))
        };
        let groups =
            calls.map(above).into_group_map().into_iter().sorted_by_key(|group| group.1[0]);
        let site = |((site, label), ranks): ((Site, String), Vec<(RankId, u32)>)| {
            let any = rankcheck_model::call::Call::MPI_Finalize(Default::default());
            let step = Step { site: site.into(), ..Step::new(any, Default::default()) };
            CallSite::new(&step, ranks[0].1, ranks.iter().map(|rank| rank.0).collect(), label)
        };
        groups.map(site).collect()
    }

    /// What the run shows, for the program that [`Self::translate`] gave.
    pub fn evidence(&self, translation: &Translation) -> Evidence {
        let logged = |(rank, index): (RankId, u32)| (rank, self.logs[&rank].call(index));
        let finding = |kind, title: &str, help: &str, calls: Vec<_>| Finding {
            kind,
            owner: Owner::Application,
            title: title.into(),
            sites: self.call_sites(translation, calls.into_iter()),
            notes: Vec::new(),
            help: help.into(),
            bytes: None,
            symptom: None,
        };
        let blaming = |application: bool, finding| Finding {
            owner: if application { Owner::Application } else { Owner::Unknown },
            ..finding
        };
        let (mut notes, mut seen, mut passed_under) = (Vec::new(), Vec::new(), None);
        if let Some(pair) = Traffic::of(self).first_mismatch().map(|pair| pair.map(logged)) {
            let [a, b] = pair.map(|(rank, call)| format!("{} of {rank}", self.stack(rank, call)));
            notes.push(format!("in the recorded run, {a} met {b}"));
            let (kind, title) = match pair.map(|(_, call)| (call.origin, call.family())) {
                [a @ (Origin::User, _), b] if a == b => (
                    Kind::ArgumentMismatch,
                    "ranks gave a collective call different arguments in the recorded run",
                ),
                _ => {
                    (Kind::CollectiveMismatch, "different collective calls met in the recorded run")
                }
            };
            let help = "compare the two ranks' earlier calls with `rankcheck show`";
            let own = pair.iter().all(|(_, call)| call.origin == Origin::User);
            seen.push(blaming(own, finding(kind, title, help, pair.into())));
        }
        if let Some((rank, call)) = translation.failures.first().copied().map(logged) {
            let failures = translation.failures.iter().copied().map(logged);
            let alike = failures.filter(|(_, other)| other.name() == call.name()).collect_vec();
            let (title, help) = match call.origin {
                Origin::Stray => (
                    "HDF5 calls MPI after MPI_Finalize".into(),
                    "close every file before MPI_Finalize, and make no HDF5 call before MPI_Init",
                ),
                _ => (
                    format!("{} failed in the recorded run", call.name()),
                    "the job's own output gives the library's reason",
                ),
            };
            notes.push(format!("in the recorded run, {} failed on {rank}", self.stack(rank, call)));
            seen.push(blaming(
                call.origin == Origin::Stray,
                finding(Kind::LibraryError, &title, help, alike),
            ));
        }
        let left = self.logs().filter(|(_, log)| self.left_early(log));
        let left = left.filter_map(|(rank, log)| Some((rank, last_call(log)?))).collect_vec();
        if !left.is_empty() {
            let ranks = RankSet::from_iter(left.iter().map(|(rank, _)| *rank));
            notes.push(format!("in the recorded run, {ranks} exited without MPI_Finalize"));
            let title = "a process exits after this call without MPI_Finalize";
            let help = "end with MPI_Finalize on every rank, or with MPI_Abort after an error";
            seen.push(finding(Kind::LibraryError, title, help, left));
        }
        if self.ending() == Ending::Stalled {
            notes.push(format!("the recorded run hung: {}", self.last_places().join("; ")));
            let waiting = self.logs().filter_map(|(rank, log)| Some((rank, waiting_call(log)?)));
            let title = "the ranks waited for each other in the recorded run";
            let help = "compare the ranks' last calls with `rankcheck show`";
            seen.push(blaming(false, finding(Kind::Deadlock, title, help, waiting.collect())));
        } else if self.logs().any(|(_, log)| !log.exited()) {
            notes.push(format!("the recorded run ended with {}", self.last_places().join("; ")));
        } else if notes.is_empty() && self.size > 0 && self.ending() == Ending::Exited(0) {
            notes.push("the recorded run passed".into());
            passed_under = Some(self.profile());
        }
        Evidence { seen: seen.into_iter().next(), notes, passed_under }
    }
}

impl Evidence {
    /// Adds the evidence to the `report` on `program`. A fault that was seen is one, whatever the model says.
    pub fn add_to(&self, report: &mut Report, program: &Program) {
        // An abort that follows a failed call is only its symptom.
        let is_abort =
            |finding: &Finding| finding.sites.iter().all(|site| site.call == "MPI_Abort");
        if let Some(seen) = self.seen.as_ref().filter(|_| report.findings.iter().all(is_abort)) {
            let mut seen = seen.clone();
            seen.notes.extend(
                (report.findings.is_empty() && program.gaps.is_empty()).then(|| DISAGREES.into()),
            );
            (report.verdict, report.counts, report.findings) = (Verdict::Fault, None, vec![seen]);
            report.counterexample = Some(Counterexample {
                version: Counterexample::VERSION,
                program: program.clone(),
                profile: report.profile.clone(),
                faults: report.faults,
                choices: Vec::new(),
                findings: report.findings.clone(),
            });
        }
        match report.findings.first_mut() {
            Some(first) => {
                let fails = |symptom: &Symptom| {
                    matches!(symptom.outcome, Outcome::Error | Outcome::Crash | Outcome::Hang)
                };
                let disagrees = self.passed_under.as_ref() == Some(&report.profile)
                    && report.counterexample.as_ref().is_some_and(|found| found.choices.is_empty())
                    && first.symptom.as_ref().is_some_and(fails);
                if let Some(guilty) = first.sites.first()
                    && let Some(rank) = guilty.ranks.first()
                    && let Some(object) = object_of(guilty, program.text(rank))
                {
                    first
                        .notes
                        .insert(0, format!("{rank} makes this {} call on {object}", guilty.call));
                }
                first
                    .notes
                    .extend(self.notes.iter().cloned().chain(disagrees.then(|| OVERSTATES.into())));
            }
            None if report.verdict == Verdict::Inconclusive => {
                report.notes.splice(..0, self.notes.iter().cloned());
            }
            None => {}
        }
    }
}
