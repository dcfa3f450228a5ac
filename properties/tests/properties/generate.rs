use std::collections::BTreeSet;

use itertools::Itertools;
use rankcheck_model::call::TABLE;
use rankcheck_model::{Profile, Program};
use rankcheck_properties::generate::{self, Edit, Options, sample};
use strum::VariantArray;

fn names(program: &Program) -> impl Iterator<Item = &'static str> {
    program.ranks.iter().flat_map(|text| &text.steps).map(|step| step.call.name())
}

#[test]
fn the_generators_reach_every_modelled_call() {
    let options = Options::for_model(Profile::named(["lustre"]).unwrap());
    let (legal, racy) = (generate::legal(&options), generate::racy(&options));
    let mut missing: BTreeSet<_> = TABLE.iter().map(|spec| spec.name).collect();
    for case in 0..2000 {
        let program = sample(&legal, 1, case);
        program.validate().unwrap();
        names(&program).for_each(|name| _ = missing.remove(name));
    }
    assert_eq!(missing, ["MPI_Abort"].into(), "only a racy program ends the job");
    assert!((0..500).any(|case| names(&sample(&racy, 1, case)).contains(&"MPI_Abort")));
}

#[test]
fn a_seed_and_a_case_always_give_the_same_program() {
    let legal = generate::legal(&Options::default());
    let stored = |seed, case| serde_json::to_string(&sample(&legal, seed, case)).unwrap();
    assert_eq!(stored(7, 3), stored(7, 3));
    assert!([(7, 3), (7, 4), (8, 3)].map(|(seed, case)| stored(seed, case)).iter().all_unique());
}

#[test]
fn every_kind_of_edit_is_drawn() {
    let edited = generate::edited(&Options::default());
    let drawn = (0..200).map(|case| sample(&edited, 1, case).edit).collect_vec();
    Edit::VARIANTS.iter().for_each(|edit| assert!(drawn.contains(edit), "{edit}"));
}

#[test]
fn a_failure_shrinks_to_few_ranks_and_calls() {
    let legal = generate::legal(&Options::default());
    let fails = |program: &Program| names(program).contains(&"MPI_File_close");
    let large = |program: &Program| fails(program) && program.size() > 2 && program.longest() > 20;
    let case = (0..).find(|&case| large(&sample(&legal, 1, case))).unwrap();
    let simplest = generate::simplest(generate::tree(&legal, 1, case), fails);
    assert!(fails(&simplest) && simplest.size() <= 2 && simplest.longest() <= 6, "{simplest:?}");
}
