//! Findings: the root cause in full, and those after it in brief.

use annotate_snippets::{AnnotationKind, Element, Group, Level, Renderer, Snippet};
use itertools::Itertools;
use rankcheck_model::report::{CallSite, Finding, Owner};

use super::{WIDTH, line, more, some_of, source, symptom, tame};

/// How many findings are shown.
const FINDINGS: usize = 3;
/// How many sites of the first one.
const SITES: usize = 4;

/// One paragraph for each finding that is shown.
pub fn all(findings: &[Finding]) -> Vec<String> {
    let Some((first, later)) = findings.split_first() else { return Vec::new() };
    let (shown, hidden) = later.split_at(later.len().min(FINDINGS - 1));
    let mut paragraphs = vec![full(first)];
    paragraphs.extend(shown.iter().map(brief));
    if let (Some(more), Some(last)) = (more(hidden.len(), "finding"), paragraphs.last_mut()) {
        last.push(Group::with_level(Level::NOTE).element(more));
    }
    let renderer = Renderer::styled().term_width(WIDTH + 20);
    paragraphs.iter().map(|groups| renderer.render(groups)).collect()
}

fn titled(finding: &Finding) -> Group<'static> {
    Group::with_title(Level::ERROR.primary_title(tame(&finding.title)).id(finding.kind.to_string()))
}

fn full(finding: &Finding) -> Vec<Group<'static>> {
    let (shown, hidden) = finding.sites.split_at(finding.sites.len().min(SITES));
    let cause = titled(finding)
        .elements(sites(shown))
        .elements(more(hidden.len(), "place"))
        .element(line("owner", owner(finding)))
        .elements(some_of("note", &finding.notes))
        .elements((!finding.help.is_empty()).then(|| line("help", &finding.help)));
    [cause].into_iter().chain(finding.symptom.as_ref().map(symptom::group)).collect()
}

fn brief(finding: &Finding) -> Vec<Group<'static>> {
    vec![titled(finding).elements(finding.sites.first().map(unquoted))]
}

pub fn owner(finding: &Finding) -> &'static str {
    match finding.owner {
        Owner::Unknown => "not known; the model finds no broken rule, so it may be a library",
        Owner::Application => "the application",
        Owner::Hdf5 => "HDF5; the program is legal",
        Owner::MpiLibrary => "the MPI library; the program is legal",
        Owner::FileSystem => "the file system",
    }
}

/// A quotation from each file that can be read, then a line for each site that is in none.
fn sites(sites: &[CallSite]) -> Vec<Element<'static>> {
    let (mut quoted, mut listed) = (Vec::new(), Vec::new());
    for file in sites.iter().map(|site| &site.file).unique() {
        let text = source::read(file).unwrap_or_default();
        let mut annotations = Vec::new();
        for (index, site) in sites.iter().enumerate().filter(|(_, site)| site.file == *file) {
            let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            let span = |line| source::span(&text, line, site.column, Some(&site.call));
            match site.line.and_then(span).filter(|span| !span.is_empty()) {
                Some(span) => annotations.push(kind.span(span).label(tame(&label(site)))),
                None => listed.push(unquoted(site)),
            }
        }
        if !annotations.is_empty() {
            quoted.push(Snippet::source(text).path(tame(file)).annotations(annotations).into());
        }
    }
    quoted.extend(listed);
    quoted
}

fn unquoted(site: &CallSite) -> Element<'static> {
    line("call", &format!("{}, {}", source::call(site), label(site))).into()
}

fn label(site: &CallSite) -> String {
    match site.label.as_str() {
        "" => site.ranks.to_string(),
        label => format!("{}: {label}", site.ranks),
    }
}
