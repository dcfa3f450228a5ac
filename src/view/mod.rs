//! A result to look at: one self-contained web page, and the wait-for graph as DOT.
//!
//! The page is `page.html` with its data as JSON. Its script puts that data only into text nodes.

mod dot;
mod files;
mod lanes;
mod story;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use itertools::Itertools;
use rankcheck_model::Program;
use rankcheck_model::report::{CallSite, Finding, Report, Symptom};
use rankcheck_real_runner::Replay;
use serde_json::{Value, json};

use crate::render::{self, source, symptom, tame};
use crate::{output, progress};
use story::Story;

const TEMPLATE: &str = include_str!("page.html");
const MARK: &str = r#"<meta name="generator" content="rankcheck">"#;
/// The most groups in a wait-for graph, and the most sites of a finding.
const SHOWN: usize = 12;
/// Source lines on each side of a site.
const CONTEXT: u32 = 2;

/// `--html` and `--dot`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ViewOptions {
    /// Write the run as one web page: the ranks' calls, who waits for whom, and the file's bytes
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write the wait-for graph to this file, for Graphviz
    #[arg(long, value_name = "FILE")]
    pub dot: Option<PathBuf>,
}

impl ViewOptions {
    /// Whether any file is asked for.
    pub fn is_wanted(&self) -> bool {
        self.html.is_some() || self.dot.is_some()
    }

    /// Refuses to replace a file that is not ours. Call it before long work.
    pub fn ensure_writable(&self) -> Result<()> {
        [(&self.html, MARK), (&self.dot, dot::MARK)].into_iter().try_for_each(|(path, mark)| {
            let ours = |text: &str| text.lines().take(4).contains(&mark);
            path.iter().try_for_each(|path| output::ensure_replaceable(path, ours))
        })
    }

    /// Writes the files that were asked for, on `program` and on its real `replays`, if any.
    pub fn write(&self, report: &Report, program: &Program, replays: &[Replay]) -> Result<()> {
        self.ensure_writable()?;
        if let Some(path) = &self.dot {
            let symptom = report.findings.first().and_then(|first| first.symptom.as_ref());
            output::write_atomically(path, dot::graph(symptom))?;
        }
        if let Some(path) = &self.html {
            let _spinner = progress::spinner("tracing the run for the page");
            output::write_atomically(path, page(report, program, replays))?;
        }
        Ok(())
    }
}

fn page(report: &Report, program: &Program, replays: &[Replay]) -> String {
    let story = Story::of(report, program);
    let mut sources = Sources::default();
    let data = json!({
        "verdict": report.verdict,
        "ranks": render::count(report.ranks.into(), "rank"),
        "profile": report.profile.to_string(),
        "remarks": report.reasons.iter().chain(&report.notes).collect_vec(),
        "findings": report.findings.iter().map(|one| finding(one, &mut sources)).collect_vec(),
        "timeline": lanes::timeline(&story, &mut sources),
        "files": files::maps(&story),
        "replays": replays.iter().map(replay).collect_vec(),
    });
    // Without a `<`, nothing in the data can end its script element.
    TEMPLATE
        .replacen("/* page.css */", include_str!("page.css"), 1)
        .replacen("/* page.js */", include_str!("page.js"), 1)
        .replacen("/* data */", &data.to_string().replace('<', "\\u003c"), 1)
}

/// The lines of the source files, each file read once.
#[derive(Default)]
struct Sources(BTreeMap<String, Vec<String>>);

impl Sources {
    fn line(&mut self, file: &str, number: u32) -> Option<&str> {
        let read = || {
            let text = source::read(file).unwrap_or_default();
            text.lines().map(|line| tame(&line.replace('\t', "    "))).collect()
        };
        let lines = self.0.entry(file.into()).or_insert_with(read);
        lines.get(number.checked_sub(1)? as usize).map(String::as_str)
    }
}

fn finding(finding: &Finding, sources: &mut Sources) -> Value {
    let site = |site: &CallSite| {
        let around = |line: u32| line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT);
        let lines = site.line.into_iter().flat_map(around);
        let lines = lines.filter_map(|at| Some((at, sources.line(&site.file, at)?.to_owned())));
        json!({
            "call": source::call(site),
            "ranks": site.ranks.to_string(),
            "label": site.label,
            "line": site.line,
            "source": lines.collect_vec(),
        })
    };
    json!({
        "kind": finding.kind,
        "title": finding.title,
        "owner": render::finding::owner(finding),
        "help": finding.help,
        "notes": finding.notes,
        "sites": finding.sites.iter().take(SHOWN).map(site).collect_vec(),
        "symptom": finding.symptom.as_ref().map(waits),
    })
}

fn waits(symptom: &Symptom) -> Value {
    let shown = symptom::most_telling(symptom).take(SHOWN).collect_vec();
    let position = |group| shown.iter().position(|&index| index == group);
    let nodes = shown.iter().map(|&index| &symptom.groups[index]).map(|group| {
        let (state, stack, label) = (group.state, &group.stack, &group.site.label);
        json!({ "headline": symptom::headline(group), "state": state, "stack": stack, "label": label })
    });
    let edges = symptom.waits_for.iter().filter_map(|&edge| {
        Some((position(edge.0)?, position(edge.1)?, dot::is_on_cycle(symptom, edge)))
    });
    json!({
        "outcome": symptom.outcome,
        "summary": symptom.summary,
        "nodes": nodes.collect_vec(),
        "edges": edges.collect_vec(),
        "hidden": symptom.groups.len() - shown.len(),
    })
}

fn replay(replay: &Replay) -> Value {
    json!({
        "stack": format!("{}: {}; {}", replay.stack, replay.libraries, replay.filesystem),
        "confirmed": replay.kind.map(|_| replay.confirmed),
        "predicted": replay.predicted.as_ref().map(waits),
        "observed": waits(&replay.observed),
        "notes": replay.steered.iter().chain(&replay.notes).collect_vec(),
        "output": replay.output,
    })
}
