//! Reports and errors as text for a terminal.

use rankcheck_model::report::Report;

/// A report.
pub fn report(report: &Report) -> String {
    let titles = report.findings.iter().map(|finding| format!("\n{}", finding.title));
    format!("{}{}", report.verdict, titles.collect::<String>())
}

/// An error with its causes.
pub fn error(error: &anyhow::Error) -> String {
    format!("error: {error:#}")
}
