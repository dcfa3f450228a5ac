//! Replays a counterexample, and says whether the predicted fault showed at the predicted place.

use anyhow::Result;
use itertools::Itertools;
use rankcheck_model::report::{Counterexample, Kind, Outcome, Symptom};
use rankcheck_model::{Profile, Program};
use serde::{Deserialize, Serialize};

use crate::content::Intent;
use crate::runner::{Observation, Runner, Setting};
use crate::steering::{Place, Steering, is_solitary, racing, step_at};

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
    /// Whether the model has the fault on these libraries, even if a plain run may pass.
    #[serde(default)]
    pub expected: bool,
    /// Whether the fault is one that a recorded run showed, and the model did not find.
    #[serde(default)]
    pub recorded: bool,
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
fn orderable(found: &Counterexample) -> Option<[Place; 2]> {
    let waits = |place| step_at(&found.program, place).is_some_and(|step| is_solitary(&step.call));
    racing(found.findings.first()?).filter(|&[a, b]| a.0 != b.0 && waits(a) && waits(b))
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
            expected: false,
            recorded: false,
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
        if let Some([a, b]) = orderable(found).filter(|_| steers && seen.outcome() == Outcome::Pass)
        {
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
        if let Some((race, pair)) =
            finding.zip(finding.and_then(racing)).filter(|_| seen.outcome() == Outcome::Pass)
        {
            let intent = Intent::of(&seen.ranks, &found.program.files);
            let lost =
                intent.collision(pair, |place| seen.is_among(place, race.sites.iter().take(2)));
            confirmed = lost.is_some();
            seen.add_damage(lost.into_iter().collect());
        }
        let mut replay = Replay {
            confirmed,
            kind: finding.map(|finding| finding.kind),
            expected: true,
            recorded: finding.is_some_and(|finding| finding.symptom.is_none()),
            predicted: finding.and_then(|finding| finding.symptom.clone()),
            ..self.report(seen, &setting, &steering)
        };
        let is_mismatch =
            matches!(replay.kind, Some(Kind::CollectiveMismatch | Kind::ArgumentMismatch));
        if !confirmed && replay.kind == Some(Kind::DataRace) && replay.outcome == Outcome::Pass {
            replay.notes.push(
                "the accesses break MPI's rules; no harm was seen in this run, on this file system"
                    .into(),
            );
        } else if !confirmed && is_mismatch && replay.outcome == Outcome::Pass {
            replay.notes.push("the calls break the rules, but with this library and file layout the ranks stay in step".into());
        } else if !confirmed && replay.outcome != Outcome::Pass {
            replay.notes.push(
                "the run failed, but not with the predicted fault at the predicted place".into(),
            );
        }
        Ok(replay)
    }
}
