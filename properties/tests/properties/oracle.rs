//! The reduced searches against the plain one.

use rankcheck_model::engine::{Dependence, Reduction};
use rankcheck_model::{Profile, Program};
use rankcheck_properties::Checker;
use rankcheck_properties::generate::{self, Options, sample};
use rankcheck_properties::props::{Comparison, Endings};
use rayon::prelude::*;
use strum::IntoEnumIterator;

const PROGRAMS: u64 = 2000;
const SEED: u64 = 1;

/// The first programs with their searches, which must agree.
fn agreeing(checker: &Checker, programs: u64) -> Vec<(Program, Comparison)> {
    let options = Options::for_model(checker.profile.clone());
    let compare = |case| {
        let program = sample(&generate::racy(&options), SEED, case);
        let searches = Comparison::of(checker, &program).unwrap();
        if let Some(disagreement) = searches.disagreement() {
            panic!("case {} on {}: {disagreement}", case + 1, checker.profile);
        }
        (program, searches)
    };
    (0..programs).into_par_iter().map(compare).collect()
}

#[test]
fn the_reductions_lose_no_ending_and_a_broken_one_is_caught() {
    let checker = Checker::default();
    let all = agreeing(&checker, PROGRAMS);
    let count = |wanted: fn(&Comparison) -> bool| all.iter().filter(|one| wanted(&one.1)).count();
    let states = |of: fn(&Comparison) -> u64| all.iter().map(|one| of(&one.1)).sum::<u64>();

    let racy = count(|one| one.plain.endings.len() > 1 && one.plain.findings.is_empty());
    let merged =
        count(|one| one.plain.all_finish() && one.usual.endings.len() < one.plain.endings.len());
    let (plain, reduced) = (states(|one| one.plain.states), states(|one| one.reduced.states));
    println!("{racy} of {PROGRAMS} are racy and clean; the default merges endings of {merged}");
    println!(
        "states: {plain} plain, {reduced} reduced, {} by default",
        states(|one| one.usual.states)
    );
    assert!(4 * racy >= all.len(), "only {racy} programs are racy and clean");
    assert!(20 * merged >= all.len(), "only {merged} programs try the default's own reductions");
    assert!(4 * reduced < plain, "the plain search is hardly larger, so it is no oracle");

    for ignored in Dependence::iter() {
        let notices = |(program, searches): &(Program, Comparison)| {
            let broken = Endings::of(&checker, program, Reduction::Ignoring(ignored)).unwrap();
            broken.difference(&searches.plain).is_some()
        };
        assert!(all.iter().any(notices), "no program notices a search that ignores {ignored:?}");
    }
}

#[test]
fn the_reductions_hold_under_other_locks_and_libraries() {
    for name in ["lustre-localflock", "nfs", "openmpi", "mpich-3"] {
        agreeing(&Checker::new(Profile::named([name]).unwrap()), PROGRAMS / 20);
    }
}
