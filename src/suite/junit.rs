//! Cases as JUnit XML: one suite for each file.

use std::time::Duration;

use itertools::Itertools;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{Case, Judgement};

pub fn document(cases: &[Case]) -> anyhow::Result<String> {
    let mut report = Report::new("rankcheck");
    for (file, cases) in &cases.iter().chunk_by(|case| &case.file) {
        let mut suite = TestSuite::new(if file.is_empty() { "rankcheck" } else { file });
        suite.add_test_cases(cases.map(test_case));
        report.add_test_suite(suite);
    }
    Ok(report.to_string()?)
}

/// An inconclusive case is an error, not a skip: a CI page must not show it as green.
fn test_case(case: &Case) -> TestCase {
    let mut status = match case.judgement {
        Judgement::Passed => TestCaseStatus::success(),
        Judgement::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Judgement::Inconclusive | Judgement::Error => {
            TestCaseStatus::non_success(NonSuccessKind::Error)
        }
    };
    let kind = case.findings.first().map(|finding| finding.kind.to_string());
    status.set_type(kind.unwrap_or_else(|| case.judgement.to_string()));
    status.set_message(&case.message).set_description(&case.details);
    let mut test = TestCase::new(case.name(), status);
    test.set_classname(&case.file);
    test.set_time(Duration::try_from_secs_f32(case.seconds).unwrap_or_default());
    test
}

pub fn is_ours(text: &str) -> bool {
    text.lines().nth(1).is_some_and(|root| root.starts_with(r#"<testsuites name="rankcheck""#))
}
