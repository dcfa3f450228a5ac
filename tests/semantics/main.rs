//! Small programs whose verdict follows from the MPI standard, POSIX or HDF5's rules.

use rankcheck::scenario::{Scenario, Settings};
use rankcheck_model::Budget;
use rankcheck_model::report::Report;
use rankcheck_properties::Checker;

/// Each case is `name: "expected" => script`; see [`summary`] for what is expected.
macro_rules! cases {
    ($($name:ident: $expected:literal => $script:expr,)*) => { $(
        #[test]
        fn $name() {
            let report = crate::check($script);
            assert_eq!(crate::summary(&report), $expected, "{:#?} {:?}", report.findings, report.reasons);
        }
    )* };
}

mod files;
mod hdf5;
mod mpi;
mod mpiio;
mod search;
mod twins;

/// No case needs many states, so a reduction that stops working shows as `inconclusive`.
fn check(script: &str) -> Report {
    let scenario = Scenario::new("case.rhai", script).unwrap();
    let instance = scenario.instantiate(&Settings::default()).unwrap();
    let mut checker = Checker::new(instance.profile);
    (checker.faults, checker.budget) =
        (instance.faults, Budget { states: 5000, ..Budget::default() });
    checker.check(&instance.program).unwrap()
}

/// The verdict, or of the first finding: its kind, its guilty call, its owner and its symptom.
fn summary(report: &Report) -> String {
    let Some(first) = report.findings.first() else { return report.verdict.to_string() };
    format!(
        "{} {} {} {}",
        first.kind,
        first.sites[0].call,
        first.owner,
        first.symptom.as_ref().unwrap().outcome
    )
}
