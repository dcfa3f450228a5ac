//! A real run beside its prediction, and several as a matrix.

use annotate_snippets::{Level, Renderer};
use anstyle::AnsiColor;
use itertools::Itertools;
use rankcheck_model::report::{Outcome, RankState, Symptom};
use rankcheck_real_runner::Replay;

use super::{count, line, some_of, symptom, tame};

/// Such as "hang in H5Fclose".
fn brief(symptom: &Symptom) -> String {
    let state = match symptom.outcome {
        Outcome::Hang => RankState::Blocked,
        Outcome::Error => RankState::Aborted,
        Outcome::Crash => RankState::Crashed,
        outcome => return outcome.to_string(),
    };
    let calls =
        symptom.groups.iter().filter(|group| group.state == state).map(|group| &group.site.call);
    let calls = calls.unique().take(2).join(" and ");
    if calls.is_empty() {
        symptom.outcome.to_string()
    } else {
        tame(&format!("{} in {calls}", symptom.outcome))
    }
}

fn predicted(replay: &Replay) -> String {
    match (&replay.predicted, replay.kind) {
        (Some(symptom), Some(kind)) if replay.expected && symptom.outcome == Outcome::Pass => {
            format!("{kind} that a plain run hides")
        }
        (Some(symptom), _) => brief(symptom),
        (None, _) if replay.recorded => "nothing; only the recorded run showed it".into(),
        (None, _) => "unknown".into(),
    }
}

/// One replay.
pub fn one(replay: &Replay) -> String {
    let ranks = count(replay.ranks.into(), "rank");
    let (colour, name, headline) = match (replay.kind, replay.outcome) {
        (Some(kind), _) if replay.confirmed => {
            (AnsiColor::Red, "confirmed", format!("the {kind} shows on {ranks}"))
        }
        (Some(kind), _) => {
            (AnsiColor::Yellow, "not confirmed", format!("the {kind} does not show on {ranks}"))
        }
        (None, Outcome::Pass) => (
            AnsiColor::Green,
            "pass",
            format!("the program runs on {ranks}, and its files hold what it wrote"),
        ),
        (None, _) => (
            AnsiColor::Yellow,
            "not predicted",
            format!("the program fails on {ranks}, where the model finds no fault"),
        ),
    };
    let mut lines = vec![
        line("stack", &format!("{}: {}", replay.stack, replay.libraries)),
        line("file system", &replay.filesystem),
        line("predicted", &predicted(replay)),
        line("observed", &brief(&replay.observed)),
    ];
    lines.extend(some_of("steered", &replay.steered));
    lines.extend(some_of("note", &replay.notes));
    let seen = (replay.outcome != Outcome::Pass).then(|| symptom::group(&replay.observed));
    let verdict = Level::INFO.with_name(name).primary_title(headline).elements(lines);
    Renderer::styled()
        .info(colour.on_default().bold())
        .render(&[verdict].into_iter().chain(seen).collect_vec())
}

/// Named replays as a table, which is Markdown too.
pub fn matrix<'a>(first: &str, rows: impl IntoIterator<Item = (&'a str, &'a Replay)>) -> String {
    let head =
        [first, "libraries", "file system", "predicted", "observed", "confirmed"].map(String::from);
    let row = |(name, replay): (&str, &Replay)| {
        let confirmed = replay.kind.map_or("-", |_| if replay.confirmed { "yes" } else { "no" });
        let (libraries, filesystem) = (replay.libraries.clone(), replay.filesystem.clone());
        [
            name.into(),
            libraries,
            filesystem,
            predicted(replay),
            brief(&replay.observed),
            confirmed.into(),
        ]
    };
    let mut table = [head].into_iter().chain(rows.into_iter().map(row)).collect_vec();
    let widths: [usize; 6] =
        std::array::from_fn(|at| table.iter().map(|row| row[at].len()).max().unwrap_or(0));
    table.insert(1, widths.map(|width| "-".repeat(width)));
    let padded = |row: &[String; 6]| {
        row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).join(" | ")
    };
    table.iter().map(|row| format!("| {} |", padded(row))).join("\n")
}
