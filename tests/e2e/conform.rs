//! `rankcheck conform`: the model agrees with each real stack, and a wrong model does not.

use std::sync::Arc;

use rankcheck::conform::{Conformance, Trial};
use rankcheck_model::call::Layer;
use rankcheck_model::engine::{IoResult, Rank, Steps};
use rankcheck_model::fs::Extent;
use rankcheck_model::hdf5::Flush;
use rankcheck_model::mpiio::Hints;
use rankcheck_model::protocols::{Domains, Library, MetadataFlush, Protocols};
use rankcheck_real_runner::conform::Tally;
use rankcheck_real_runner::{Runner, Site, Stack};

use crate::support::{Folder, mpi_lock};

/// The last of the cases has an illegal edit.
fn agrees(options: &str) {
    let _lock = mpi_lock();
    let folder = Folder::new();
    let seen =
        folder.run(&format!("conform --cases 20 --ranks 3 --json {options}")).exits(0).json();
    assert_eq!((&seen["cases"], &seen["disagreements"]), (&20.into(), &0.into()));
    for calls in ["hdf5_calls", "mpiio_calls"] {
        let [compared, exact] =
            ["compared", "exact"].map(|key| seen["agreed"][calls][key].as_u64());
        assert!(compared > Some(50) && exact > compared.map(|all| all / 3), "{seen}");
    }
    assert!(seen["agreed"]["faulty_outcomes"]["compared"].as_u64() > Some(0), "{seen}");
    assert!(!folder.path("rankcheck-conform").exists());
}

#[test]
fn the_model_agrees_with_mpich() {
    agrees("--stack mpich --seed 1");
}

#[test]
fn the_model_agrees_with_ompio() {
    agrees("--stack openmpi --seed 2");
}

#[test]
fn the_model_agrees_with_open_mpis_romio() {
    agrees("--stack openmpi-romio --seed 3");
}

#[test]
fn the_model_agrees_with_hdf5_1_14() {
    agrees("--stack hdf5-1.14 --seed 4");
}

#[test]
fn the_model_agrees_with_hdf5_2() {
    agrees("--stack hdf5-2 --seed 5");
}

#[test]
fn the_model_agrees_with_intels_lustre_driver() {
    agrees("--stack intel-2021.17 --profile lustre --profile stripe_count=2 --seed 6");
}

/// The causes for which generated programs of `layer` on MPICH disagree with a model of `protocols`.
fn causes(layer: Layer, change: impl FnOnce(&mut Protocols)) -> Vec<String> {
    let stack = Stack::find(Some("mpich")).unwrap();
    let profile = stack.profile();
    let runner = Runner::new(stack, Site::default()).unwrap();
    let mut conformance = Conformance::new(runner, &profile).unwrap();
    (conformance.options.ranks, conformance.options.layers) = (3..=3, vec![layer]);
    change(&mut conformance.checker.protocols);
    let programs: Vec<_> = (1..20).map(|case| conformance.program(1, case)).collect();
    let _lock = mpi_lock();
    let trials = conformance.run(&programs, &mut Tally::default()).unwrap().into_iter();
    trials
        .filter_map(|it| if let Trial::Disagrees(found) = it { Some(found.cause) } else { None })
        .collect()
}

#[test]
fn a_file_domain_that_is_off_by_one_is_caught() {
    struct OneMore;
    impl Domains for OneMore {
        fn size(&self, bytes: u64, aggregators: u64, hints: &Hints) -> u64 {
            Library.size(bytes, aggregators, hints) + 1
        }
    }
    assert_eq!(causes(Layer::MpiIo, |_| {}), [""; 0]);
    let causes = causes(Layer::MpiIo, |protocols| protocols.domains = Arc::new(OneMore));
    assert!(causes.iter().any(|cause| cause.contains("_all")), "{causes:?}");
}

#[test]
fn a_barrier_dropped_from_the_metadata_flush_is_caught() {
    struct NoFirstBarrier;
    impl MetadataFlush for NoFirstBarrier {
        fn flush<'a>(
            &'a self,
            rank: &'a Rank,
            mut flush: Flush<'a>,
            dirty: &'a [Extent],
        ) -> Steps<'a, IoResult<()>> {
            flush.after_barrier = true;
            Library.flush(rank, flush, dirty)
        }
    }
    let causes =
        causes(Layer::Hdf5, |protocols| protocols.metadata_flush = Arc::new(NoFirstBarrier));
    let at_close =
        |cause: &String| cause.contains("H5Fclose") && cause.ends_with("library Barrier");
    assert!(causes.iter().any(at_close), "{causes:?}");
}

/// HDF5 1.14 puts the barrier of a chunk fill first, and 1.10 last.
#[test]
fn another_versions_profile_is_caught_shrunk_and_kept() {
    let _lock = mpi_lock();
    let folder = Folder::new();
    folder.write(
        "chunked.rhai",
        r#"ranks(1);
        let file = H5Fcreate("out.h5");
        H5Gclose(H5Gcreate(file, "unneeded"));
        H5Dclose(H5Dcreate(file, "field", #{ dims: [8], chunk: [4] }));
        H5Fclose(file);"#,
    );
    let seen =
        folder.run("conform chunked.rhai --stack mpich --profile hdf5-1.14 --json").exits(1).json();
    assert_eq!(seen["disagreements"], 1);
    assert_eq!(
        seen["causes"][0]["cause"],
        "beneath H5Dcreate the model has Barrier, and the library File_set_view"
    );
    let kept = folder.read("rankcheck-conform/shrunk.rhai");
    assert!(kept.contains("H5Dcreate(") && !kept.contains("H5Gcreate"), "{kept}");
    // Without `--profile`, the libraries are the stack's own.
    folder
        .run("conform rankcheck-conform/shrunk.rhai --stack mpich")
        .exits(0)
        .says("0 disagreements");
}

#[test]
fn a_scenario_is_shrunk_past_a_reply() {
    let _lock = mpi_lock();
    let folder = Folder::new();
    folder.write("sized.rhai", r#"ranks(1); let f = MPI_File_open("f"); MPI_File_get_size(f); MPI_File_sync(f); MPI_File_close(f);"#);
    folder
        .run("conform sized.rhai --stack mpich --profile romio=3.4.0")
        .exits(1)
        .says("beneath MPI_File_sync");
    let kept = folder.read("rankcheck-conform/shrunk.rhai");
    assert!(kept.contains("MPI_File_sync(") && !kept.contains("MPI_File_get_size("), "{kept}");
}

/// `conform` accepts any outcome after most of these, so it is the replay that shows them to be real.
#[test]
fn romio_has_the_defects_that_the_model_gives_it() {
    let _lock = mpi_lock();
    for name in [
        "buffer_size_raised_later",
        "deferred_open_append",
        "deferred_open_write_only",
        "pointer_before_block",
        "pointer_restored_late",
    ] {
        let (folder, scenario) =
            (Folder::new(), format!("scenarios/hazards/{name}.rhai --stack mpich"));
        let seen = folder.run(&format!("replay {scenario} --json")).json();
        assert_eq!(seen["confirmed"], true, "{seen}");
        folder.run(&format!("conform {scenario} --set fixed=true")).exits(0);
    }
}

#[test]
fn bad_options_are_refused_before_anything_runs() {
    let folder = Folder::new();
    folder.write("file", "");
    folder.run("conform --cases 0").exits(2).says("--cases");
    folder.run("conform --stack nonesuch").exits(2).says("nonesuch");
    folder.run("conform --out file").exits(2).says("file is not a folder");
    folder.run("conform --ranks 65").exits(2).says("at most 64 ranks");
    folder.run("conform --set a=1").exits(2).says("`--set` needs a scenario");
}
