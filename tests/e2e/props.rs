//! `props`: the properties hold on today's libraries, and the hunt finds old defects.

use serde_json::Value;

use crate::support::Folder;

fn causes(outcome: &Value) -> Vec<&str> {
    let causes = outcome["causes"].as_array().unwrap();
    causes.iter().map(|cause| cause["cause"].as_str().unwrap()).collect()
}

#[test]
fn the_properties_hold_on_sound_profiles() {
    for profile in ["mpich", "openmpi", "lustre", "nfs", "hdf5-2"] {
        let command = format!("props --cases 64 --seed 1 --profile {profile} --json");
        let outcome = Folder::new().run(&command).exits(0).json();
        assert_eq!((&outcome["cases"], &outcome["failures"]), (&64.into(), &0.into()));
    }
}

#[test]
fn a_variant_is_found_by_its_name_and_kept_for_regression() {
    for variant in ["hdf5-lazy-view-reset", "hdf5-skipped-broadcast", "romio-create-communicator"] {
        let folder = Folder::new();
        let command = format!("props --hunt --cases 48 --seed 1 --profile {variant} --out kept");
        let outcome = folder.run(&format!("{command} --json")).exits(1).json();
        let at = causes(&outcome).iter().position(|cause| *cause == variant);
        let cause = &outcome["causes"][at.unwrap_or_else(|| panic!("{variant}: {outcome}"))];
        let again = cause["command"].as_str().unwrap();
        folder.shell(again).exits(1).says(variant);
        folder.run(&format!("test {}", cause["kept"].as_str().unwrap())).exits(1);
    }
}

#[test]
fn locks_that_stay_on_a_node_lose_updates() {
    let command = "props --cases 96 --seed 1 --only legal --profile lustre-localflock --json";
    let outcome = Folder::new().run(command).exits(1).json();
    let causes = causes(&outcome);
    assert!(causes.contains(&"node-local locks: wrong-data in a race"), "{causes:?}");
    assert!(causes.iter().all(|cause| cause.starts_with("node-local locks")), "{causes:?}");
}

#[test]
fn a_search_that_is_cut_short_is_no_pass() {
    let ran = Folder::new().run("props --cases 8 --seed 1 --only reductions --max-states 2 --json");
    assert_eq!(ran.exits(3).json()["failures"], 0);
}
