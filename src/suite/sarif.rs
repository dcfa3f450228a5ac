//! The cases that did not pass, as SARIF 2.1.0 for code scanning.

use std::path::Path;

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rankcheck_model::report::{CallSite, Finding};
use serde_json::{Value, json};

use super::{Case, Judgement};

pub fn document(cases: &[Case]) -> Value {
    let troubled = || cases.iter().filter(|case| case.judgement != Judgement::Passed);
    // A sweep meets one fault in many cases, and a reviewer wants it once.
    let place = |site: &CallSite| (site.file.clone(), site.line, site.column);
    let findings = troubled()
        .flat_map(|case| case.findings.iter().map(move |finding| (case, finding)))
        .unique_by(|(_, finding)| (finding.kind, finding.sites.first().map(place)))
        .map(|(case, finding)| found(case, finding));
    let others = troubled().filter(|case| case.findings.is_empty()).map(unexplained);
    let results: Vec<_> = findings.chain(others).collect();
    let rules = results.iter().filter_map(|result| result["ruleId"].as_str()).unique();
    let rules: Vec<_> = rules.map(|id| json!({ "id": id })).collect();
    let complete = troubled().all(|case| case.judgement == Judgement::Failed);
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": {
                "name": "rankcheck", "version": env!("CARGO_PKG_VERSION"), "rules": rules,
            } },
            "invocations": [{ "executionSuccessful": complete }],
            "columnKind": "unicodeCodePoints",
            "results": results,
        }],
    })
}

pub fn is_ours(text: &str) -> bool {
    let log = serde_json::from_str::<Value>(text);
    log.is_ok_and(|log| log["runs"][0]["tool"]["driver"]["name"] == "rankcheck")
}

fn found(case: &Case, finding: &Finding) -> Value {
    let sites = finding.sites.iter().filter(|site| !site.file.is_empty());
    let mut sites = sites.enumerate().map(|(id, site)| {
        let mut location = location(&site.file, site.line, site.column);
        location["id"] = id.into();
        location["message"] = message(&format!("{}: {}", site.ranks, site.label));
        location
    });
    let primary = sites.next().unwrap_or_else(|| location(&case.file, None, None));
    let symptom = finding.symptom.iter().map(|symptom| format!("Symptom: {}", symptom.summary));
    let lines = [finding.title.clone()].into_iter().chain(symptom);
    let mut lines =
        lines.chain([format!("Help: {}", finding.help), format!("In: {}", case.name())]);
    json!({
        "ruleId": finding.kind,
        "level": "error",
        "message": message(&lines.join("\n")),
        "locations": [primary],
        "relatedLocations": sites.take(20).collect::<Vec<_>>(),
    })
}

fn unexplained(case: &Case) -> Value {
    let (rule, level) = match case.judgement {
        Judgement::Inconclusive => ("inconclusive", "warning"),
        Judgement::Error => ("bad-input", "error"),
        Judgement::Passed | Judgement::Failed => ("unexpected-result", "error"),
    };
    let place = (!case.file.is_empty()).then(|| location(&case.file, None, None));
    json!({
        "ruleId": rule,
        "level": level,
        "message": message(&format!("{}: {}", case.name(), case.message)),
        "locations": Vec::from_iter(place),
    })
}

/// Brackets would make a link, and braces a placeholder (SARIF, 3.11.5 and 3.11.6).
fn message(text: &str) -> Value {
    let text = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}

/// A path below the working folder is made relative, which is how code scanning finds the file.
fn location(file: &str, line: Option<u32>, column: Option<u32>) -> Value {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let (path, here) = (Path::new(file), std::env::current_dir().unwrap_or_default());
    let path = path.strip_prefix(here).or_else(|_| path.strip_prefix(".")).unwrap_or(path);
    let scheme = if path.is_absolute() { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(&path.to_string_lossy(), ESCAPED));
    let region = json!({ "startLine": line.unwrap_or(1), "startColumn": column.unwrap_or(1) });
    json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": region } })
}
