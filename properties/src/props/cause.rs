//! Says why a case fails, in words that all failures of one cause share.

use itertools::Itertools;
use rankcheck_model::Program;
use rankcheck_model::profile::{Defect, Driver, Locks};
use rankcheck_model::report::Report;

use crate::Checker;

/// The parts of the profile that may be to blame, each with a setting that takes it away.
fn suspects(checker: &Checker) -> Vec<(String, String)> {
    let profile = &checker.profile;
    let defects = Defect::all().filter(|&defect| profile.has(defect));
    let locks = (profile.locks != Locks::Coherent)
        .then(|| (format!("{} locks", profile.locks), "locks=coherent".into()));
    let driver = (profile.driver != Driver::Ufs)
        .then(|| (format!("the {} driver", profile.driver), "driver=ufs".into()));
    defects
        .map(|defect| (defect.to_string(), format!("mended={defect}")))
        .chain(locks)
        .chain(driver)
        .collect()
}

/// The cause of `report`, which is a fault of `program`. It is put down to the first part of the
/// profile without which the property `holds`, and else to the finding's owner.
pub(super) fn of(
    checker: &Checker,
    program: &Program,
    report: &Report,
    holds: fn(&Report) -> bool,
) -> String {
    let finding = &report.findings[0];
    let cures = |(_, setting): &(String, String)| {
        let mut cured = checker.clone();
        cured.profile.apply(setting).is_ok()
            && cured.check(program).is_ok_and(|report| holds(&report))
    };
    match suspects(checker).into_iter().find(cures) {
        Some((part, _)) => part,
        None => {
            let groups = finding.symptom.iter().flat_map(|symptom| &symptom.groups);
            let place = groups
                .filter_map(|group| group.stack.last())
                .min()
                .map(|function| format!(" in {function}"));
            format!("{}: {}{}", finding.owner, finding.kind, place.unwrap_or_default())
        }
    }
}

/// The root cause of `report` and its symptom, a line each.
pub(super) fn story(report: &Report) -> String {
    let first = report.findings.iter().take(1);
    first
        .flat_map(|finding| {
            [&finding.title]
                .into_iter()
                .chain(finding.symptom.as_ref().map(|symptom| &symptom.summary))
        })
        .join("\n")
}
