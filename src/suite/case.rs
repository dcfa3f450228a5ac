//! The result of one case.

use rankcheck_model::report::{Finding, Verdict};
use serde::{Deserialize, Serialize};

use crate::range::Checked;
use crate::render;
use crate::scenario::Expectation;

/// How a case came out. The later ones are worse.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Judgement {
    /// As expected.
    Passed,
    /// It has no result, or its search was not complete.
    Inconclusive,
    /// It could not be checked.
    Error,
    /// Not as expected.
    Failed,
}

/// The result of one case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    /// What it belongs to, such as a scenario's file.
    pub file: String,
    /// What tells it from the others there, such as its options. May be empty.
    pub variant: String,
    /// How it came out.
    pub judgement: Judgement,
    /// One line that says it.
    pub message: String,
    /// If it did not pass: the whole report, without colour.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub details: String,
    /// If it did not pass: what is wrong, the root cause first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// How long it took.
    pub seconds: f32,
}

impl Case {
    /// A case with no name and no details.
    pub fn new(judgement: Judgement, message: impl Into<String>) -> Self {
        Self {
            file: String::new(),
            variant: String::new(),
            judgement,
            message: message.into(),
            details: String::new(),
            findings: Vec::new(),
            seconds: 0.0,
        }
    }

    /// A check's result, held against what was `expected`. It was `saved` in a folder or not.
    pub fn judged(
        checked: &Checked,
        expected: Expectation,
        saved: Option<&std::path::Path>,
    ) -> Self {
        let (report, found) = (&checked.report, Expectation::of(&checked.report));
        if expected.is_met_by(report) {
            return Self::new(Judgement::Passed, found.to_string());
        }
        let (judgement, message) = match report.verdict {
            Verdict::Inconclusive => (Judgement::Inconclusive, report.reasons.join("; ")),
            _ => (Judgement::Failed, format!("expected {expected}, found {found}")),
        };
        let details = render::plain(&render::checked(checked, saved));
        Self { details, findings: report.findings.clone(), ..Self::new(judgement, message) }
    }

    /// A case that could not be checked.
    pub fn error(error: &anyhow::Error) -> Self {
        let details = render::plain(&render::error(error));
        Self { details, ..Self::new(Judgement::Error, format!("{error:#}")) }
    }

    /// The same case under a name.
    #[must_use]
    pub fn named(self, file: impl Into<String>, variant: impl Into<String>) -> Self {
        Self { file: file.into(), variant: variant.into(), ..self }
    }

    /// Its file and variant.
    pub fn name(&self) -> String {
        format!("{} {}", self.file, self.variant).trim().into()
    }
}
