//! The short report: cause, expected and observed behaviour, versions, and the exact commands.

use itertools::Itertools;
use rankcheck_model::call::Call;
use rankcheck_model::profile::{Driver, FileSystem, Locks};
use rankcheck_model::report::{CallSite, Finding, Outcome, Owner, RankGroup, RankState};
use serde::Serialize;

use super::{Reproducer, SCENARIO_FILE};
use crate::render::{count, tame};

/// What a real stack did with a reproducer.
#[derive(Clone, Debug, Serialize)]
pub struct Observed {
    /// Its libraries and their versions.
    pub stack: String,
    /// How the job ended.
    pub outcome: Outcome,
    /// Whether that is the predicted fault, at the predicted place.
    pub confirmed: bool,
}

fn call(site: &CallSite) -> String {
    let line = site.line.map(|line| format!(" ({SCENARIO_FILE}:{line})"));
    format!("{} in `{}`{}", site.ranks, site.call, line.unwrap_or_default())
}

fn standing(RankGroup { state, site, stack }: &RankGroup) -> Option<String> {
    let frames = stack.iter().map(|frame| format!(" > `{frame}`")).join("");
    let label =
        if site.label.is_empty() { String::new() } else { format!(": {}", tame(&site.label)) };
    (*state != RankState::Finished).then(|| format!("- {}{frames}, {state}{label}", call(site)))
}

pub(super) fn text(reproducer: &Reproducer, build: &str) -> String {
    let Finding { kind, owner, title, sites, notes, help, symptom, .. } = reproducer.finding();
    let (found, release) = (&reproducer.counterexample, env!("CARGO_PKG_VERSION"));
    let (profile, ranks) = (&found.profile, found.program.size());
    let (whose, expected) = match owner {
        Owner::Application => (
            "The program breaks a rule of MPI or HDF5.",
            "The libraries promise nothing for this program. Once it is repaired, every rank ends without an error.",
        ),
        Owner::Hdf5 => ("The program is legal, and meets a defect of HDF5.", LEGAL),
        Owner::MpiLibrary => {
            ("The program is legal, and meets a defect of the MPI library.", LEGAL)
        }
        Owner::Unknown => ("The model finds no broken rule, so a library may be at fault.", LEGAL),
        Owner::FileSystem => ("The file system does not give what the libraries need.", LEGAL),
    };
    const LEGAL: &str = "Every rank ends without an error, and the file holds what was written.";

    let mut parts = vec![format!("# {kind}: {}", tame(title)), "## Cause".into(), whose.into()];
    parts.push(
        sites.iter().map(|site| format!("- {}: {}", call(site), tame(&site.label))).join("\n"),
    );
    parts.extend(notes.iter().map(|note| format!("Note: {}", tame(note))));
    parts.extend((!help.is_empty()).then(|| format!("What to change: {}", tame(help))));
    parts.extend(["## Expected".into(), expected.into(), "## Observed".into()]);
    if let Some(symptom) = symptom {
        parts.push(format!("**{}**: {}", symptom.outcome, tame(&symptom.summary)));
        parts.push(symptom.groups.iter().filter_map(standing).join("\n"));
    }
    parts.push(match &reproducer.observed {
        Some(Observed { stack, outcome, confirmed: true }) => format!("Confirmed on {stack}: {outcome}."),
        Some(Observed { stack, outcome, .. }) => format!("That is the model's prediction. {stack} did not confirm it: the run ended in `{outcome}`."),
        None => "That is the model's prediction. This program has not been run on real libraries.".into(),
    });

    parts.extend(["## Versions".into(), format!("rankcheck {release}, modelling {profile}.")]);
    if profile.filesystem != FileSystem::Local
        || profile.driver != Driver::Ufs
        || profile.locks != Locks::Coherent
    {
        parts.push(
            "Put the output file on such a file system, and let the MPI library use that driver."
                .into(),
        );
    }
    if profile.filesystem == FileSystem::Lustre {
        parts.push(format!(
            "Give its folder this layout: `lfs setstripe -S {} -c {} .`",
            profile.stripe_size, profile.stripe_count
        ));
    }
    let mut calls = found.program.ranks.iter().flat_map(|text| &text.steps).map(|step| &*step.call);
    let is_hdf5_file = calls.any(|call| matches!(call, Call::H5Fcreate(_) | Call::H5Fopen(_)));
    let output = if is_hdf5_file { "out.h5" } else { "out.bin" };
    parts.extend([
        "## Commands".into(),
        format!(
            "The program has {}. Its argument is the file to write.",
            count(ranks.into(), "rank")
        ),
        format!("```sh\n{build}\nmpiexec -n {ranks} ./repro {output}\n```"),
        "With rankcheck, in this folder:".into(),
        format!("```sh\nrankcheck check {SCENARIO_FILE}\nrankcheck replay .\n```\n"),
    ]);
    parts.into_iter().filter(|part| !part.is_empty()).join("\n\n")
}
