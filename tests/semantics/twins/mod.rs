//! Faulty programs, each with a correct twin, on every profile that the fault concerns.

/// Each case is `name on "profiles": "expected" => script`. With `fixed` the script must be clean.
/// Profiles are apart by spaces, and `+` joins the names of one.
macro_rules! twins {
    ($($name:ident on $profiles:literal: $expected:literal => $script:expr,)*) => { $(
        #[test]
        fn $name() {
            for profile in $profiles.split(' ') {
                let names = profile.replace('+', r#"", ""#);
                for (fixed, expected) in [(false, $expected), (true, "clean")] {
                    let report = crate::check(&format!(r#"profile("{names}"); let fixed = {fixed}; {}"#, $script));
                    assert_eq!(crate::summary(&report), expected, "{profile}: {:#?} {:?}", report.findings, report.reasons);
                }
            }
        }
    )* };
}

mod files;
mod hdf5;
mod mpiio;
