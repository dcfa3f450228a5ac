//! Says why a case fails, in words that all failures of one cause share.

use itertools::Itertools;
use rankcheck_model::Program;
use rankcheck_model::profile::{Defect, Driver, Locks};
use rankcheck_model::report::{Decision, Kind, Report};

use crate::Checker;

/// The kind of the root cause, whether it takes a race, and the function in which it shows.
fn signature(report: &Report) -> Option<[String; 2]> {
    let (finding, found) = (report.findings.first()?, report.counterexample.as_ref()?);
    let took = |wanted: fn(&Decision) -> bool| found.choices.iter().any(|c| wanted(&c.decision));
    let occasion = if took(|decision| matches!(decision, Decision::Fail(_))) {
        " after an I/O error"
    } else if finding.kind != Kind::DataRace
        && took(|decision| matches!(decision, Decision::Proceed(_)))
    {
        " in a race"
    } else {
        ""
    };
    let groups = finding.symptom.iter().flat_map(|symptom| &symptom.groups);
    let place = match finding.kind {
        // Where the ranks wait after they have parted depends on the calls that happen to follow.
        Kind::CollectiveMismatch => finding.sites.first().map(|site| &site.call),
        _ => groups.filter_map(|group| group.stack.last()).min(),
    };
    let place = place.map(|function| format!(", in {function}")).unwrap_or_default();
    Some([format!("{}{occasion}", finding.kind), place])
}

fn guilty(report: &Report) -> Option<&String> {
    Some(&report.findings.first()?.sites.first()?.call)
}

/// The cause of `report`, which is a fault of `program`. It is put down to the first part of the
/// profile without which the property `holds`, else to a defect without which the program fails in
/// another call, and else to the finding's owner.
pub(super) fn of(
    checker: &Checker,
    program: &Program,
    report: &Report,
    holds: fn(&Report) -> bool,
) -> String {
    let with = |setting: &str| {
        let mut changed = checker.clone();
        changed.profile.apply(setting).ok()?;
        changed.check(program).ok()
    };
    let profile = &checker.profile;
    let defects = Defect::all().filter(|&defect| profile.has(defect));
    let mended = defects.filter_map(|defect| Some((defect, with(&format!("mended={defect}"))?)));
    let mended = mended.collect_vec();
    if let Some((defect, _)) = mended.iter().find(|(_, report)| holds(report)) {
        return defect.to_string();
    }
    let [what, place] = signature(report).unwrap_or_default();
    let cures = |setting| with(setting).is_some_and(|report| holds(&report));
    if profile.locks != Locks::Coherent && cures("locks=coherent") {
        format!("{} locks: {what}", profile.locks)
    } else if profile.driver != Driver::Ufs && cures("driver=ufs") {
        format!("the {} driver: {what}", profile.driver)
    } else if let Some((defect, _)) =
        mended.iter().find(|(_, other)| guilty(other) != guilty(report))
    {
        defect.to_string()
    } else {
        format!("{}: {what}{place}", report.findings[0].owner)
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
