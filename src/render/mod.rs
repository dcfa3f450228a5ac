//! Reports and errors as text for a terminal, in the manner of a compiler.
//!
//! The text carries colour codes. [`output::print`](crate::output::print) and [`plain`] drop them.

pub(crate) mod finding;
pub(crate) mod recording;
pub mod replay;
pub(crate) mod source;
pub(crate) mod symptom;

use std::path::Path;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Message, Renderer};
use anstyle::AnsiColor;
use indicatif::HumanCount;
use itertools::Itertools;
use rankcheck_model::report::{Counts, Report, Verdict};

use crate::range::{self, Checked};
use crate::scenario::ScenarioError;

/// The width that prose is wrapped to.
pub(crate) const WIDTH: usize = 100;
/// How many reasons or notes are shown.
const NOTES: usize = 5;

/// A report.
pub fn report(report: &Report) -> String {
    render(report, &[], None)
}

/// A report that may stand for a range of rank counts, and that was `saved` in a folder or not.
pub fn checked(checked: &Checked, saved: Option<&Path>) -> String {
    render(&checked.report, &checked.checked, saved)
}

/// `text` without its colours.
pub fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}

fn render(report: &Report, range: &[[u32; 2]], saved: Option<&Path>) -> String {
    let findings = finding::all(&report.findings);
    findings.into_iter().chain([verdict(report, range, saved)]).join("\n\n")
}

fn verdict(report: &Report, range: &[[u32; 2]], saved: Option<&Path>) -> String {
    let ranks = count(report.ranks.into(), "rank");
    let range = (!range.is_empty()).then(|| range::describe(range));
    let (colour, headline) = match report.verdict {
        Verdict::Clean => {
            let ranks = range.as_ref().unwrap_or(&ranks);
            (AnsiColor::Green, format!("no fault on any schedule of {ranks}"))
        }
        Verdict::Inconclusive => {
            (AnsiColor::Yellow, format!("no fault found at {ranks}, but the check is not complete"))
        }
        Verdict::Fault => {
            let findings = count(report.findings.len() as u64, "finding");
            (AnsiColor::Red, format!("{findings} at {ranks}"))
        }
    };
    let faults = match report.faults {
        0 => "no I/O call fails".into(),
        most => format!("up to {} may fail", count(most.into(), "I/O call")),
    };
    let over = range.map(|range| format!(" over {range}"));
    let states = count(report.states, "state") + over.as_deref().unwrap_or_default();
    let mut lines = some_of("reason", &report.reasons);
    lines.push(line("profile", &report.profile.to_string()));
    lines.push(line("search", &format!("{states}; {faults}")));
    lines.extend(report.counts.map(|counts| line("one run", &work(counts))));
    lines.extend(some_of("note", &report.notes));
    if report.verdict == Verdict::Fault {
        let advice = match saved {
            Some(folder) => format!("rankcheck replay {}", shell_word(folder)),
            None => "add `--out DIR`, then run `rankcheck replay DIR`".into(),
        };
        lines.push(Level::NOTE.with_name("replay").message(tame(&advice)));
    }
    let title = Level::INFO.with_name(report.verdict.to_string()).primary_title(headline);
    Renderer::styled().info(colour.on_default().bold()).render(&[title.elements(lines)])
}

fn shell_word(path: &Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).map_or_else(|_| path.to_string(), String::from)
}

fn work(Counts { messages, collectives, rounds, locks, reads, writes }: Counts) -> String {
    let counted = [
        (messages, "message"),
        (collectives, "collective"),
        (rounds, "two-phase round"),
        (locks, "lock"),
        (reads, "read"),
        (writes, "write"),
    ];
    counted.map(|(number, noun)| count(number, noun)).join(", ")
}

/// An error with its causes. That of a scenario points at its source.
pub fn error(error: &anyhow::Error) -> String {
    let group = match error.downcast_ref::<ScenarioError>() {
        Some(error) => scenario_error(error),
        None => Group::with_title(Level::ERROR.secondary_title(format!("{error:#}"))),
    };
    Renderer::styled().term_width(WIDTH).render(&[group])
}

fn scenario_error(error: &ScenarioError) -> Group<'_> {
    let span = error.line.and_then(|line| source::span(&error.text, line, error.column, None));
    let place: Element = match span {
        Some(span) => {
            let label = error.rank.map(|(rank, size)| format!("on {rank} of {size}"));
            let annotation = AnnotationKind::Primary.span(span).label(label);
            annotate_snippets::Snippet::source(&*error.text)
                .path(&error.file)
                .annotation(annotation)
                .into()
        }
        None => annotate_snippets::Origin::path(&error.file).into(),
    };
    let help = error.help.as_ref().map(|help| line("help", help));
    Level::ERROR.primary_title(&error.message).element(place).elements(help)
}

/// "1 rank", "4,096 ranks".
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}

/// `text` on one line of bounded length, with nothing in it that a terminal would obey.
pub fn tame(text: &str) -> String {
    const LONGEST: usize = 600;
    let visible = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    let cut = text.chars().nth(LONGEST).map(|_| "...".to_string());
    text.chars().take(LONGEST).map(visible).chain(cut).collect()
}

/// `= name: text`, wrapped.
fn line(name: &'static str, text: &str) -> Message<'static> {
    let options = textwrap::Options::new(WIDTH - name.len() - 7)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    Level::NOTE.with_name(name).message(textwrap::fill(&tame(text), options))
}

/// The first few of `texts`, and how many more there are.
fn some_of(name: &'static str, texts: &[String]) -> Vec<Message<'static>> {
    let shown = texts.iter().take(NOTES).map(|text| line(name, text));
    shown.chain(more(texts.len().saturating_sub(NOTES), name)).collect()
}

/// Says that `hidden` things are left out, if any are.
fn more(hidden: usize, noun: &str) -> Option<Message<'static>> {
    let hidden = (hidden > 0).then(|| count(hidden as u64, &format!("more {noun}")))?;
    Some(line("note", &format!("`--json` lists {hidden}")))
}
