//! `replay` and `lustre`, on real libraries.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rankcheck_model::program::Step;
use rankcheck_real_runner::recording::Recording;
use rankcheck_real_runner::{Steering, c_text, c_text_of};
use serde_json::Value;

use crate::support::{Folder, Ran, mpi_lock, source};

/// A folder in which `replay/` is `tests/replay`.
fn folder() -> Folder {
    let folder = Folder::new();
    std::os::unix::fs::symlink(source("tests/replay"), folder.path("replay")).unwrap();
    folder
}

fn replay(folder: &Folder, words: &str) -> Ran {
    let _lock = mpi_lock();
    folder.run(&format!("replay --json --patience 0.5 {words}"))
}

/// Asserts that the fault is confirmed, with one of `outcomes`, and with a rank stopped in `call`.
#[track_caller]
fn confirmed(words: &str, outcomes: &[&str], call: &str) -> Value {
    let seen = replay(&folder(), words).exits(1).json();
    assert_eq!(seen["confirmed"], true, "{seen:#}");
    assert!(outcomes.contains(&seen["outcome"].as_str().unwrap()), "{seen:#}");
    let groups = seen["observed"]["groups"].as_array().unwrap();
    assert!(
        call.is_empty() || groups.iter().any(|group| group["site"]["call"] == call),
        "{seen:#}"
    );
    seen
}

#[track_caller]
fn passes(words: &str) {
    let seen = replay(&folder(), words).exits(0).json();
    assert_eq!((&seen["confirmed"], &seen["outcome"]), (&false.into(), &"pass".into()));
}

#[test]
fn the_set_size_counterexample_fails_on_mpich_and_open_mpi_and_its_repair_passes() {
    let folder = folder();
    folder.run("check scenarios/reports/set_size.rhai --out found").exits(1);
    for stack in ["mpich", "openmpi"] {
        let found = folder.path("found");
        let words = format!("'{}' --stack {stack}", found.display());
        confirmed(&words, &["hang", "error"], "H5Fclose");
        passes(&format!("scenarios/reports/set_size.rhai --set fixed=true --stack {stack}"));
    }
}

#[test]
fn the_leaked_identifier_leaves_no_signature() {
    let seen = confirmed("scenarios/reports/leaked_id.rhai --stack mpich", &["error"], "H5Fopen");
    assert!(seen["observed"].to_string().contains("file signature not found"), "{seen:#}");
    passes("scenarios/reports/leaked_id.rhai --set fixed=true --stack mpich");
}

#[test]
fn the_lustre_close_fails_in_waitall_on_intel_mpi() {
    let report = "scenarios/reports/lustre_close.rhai";
    // The request that was never made holds whatever the heap did, so a rank may crash on it.
    let seen =
        confirmed(&format!("{report} --stack intel-2021.1"), &["error", "crash"], "H5Fclose");
    assert!(seen["filesystem"].as_str().unwrap().contains("stand-in"));
    if seen["outcome"] == "error" {
        assert!(seen["observed"].to_string().contains("Waitall"), "{seen:#}");
    }
    passes(&format!("{report} --set fixed=true --stack intel-2021.17"));
}

#[test]
fn a_held_lock_stalls_the_nfs_driver() {
    let seen = confirmed("scenarios/reports/nfs_lock.rhai --stack mpich", &["hang"], "H5Fcreate");
    assert!(seen["observed"].to_string().contains("MPI_File_get_size"), "{seen:#}");
    passes("scenarios/reports/nfs_lock.rhai --set fixed=true --stack mpich");
}

#[test]
fn a_rank_without_a_chunk_crashes_romio321() {
    let report = "scenarios/reports/zero_chunk.rhai";
    confirmed(&format!("{report} --stack hdf5-1.10.6-romio"), &["crash"], "H5Dcreate");
    passes(&format!("{report} --set fixed=true --stack openmpi-romio"));
}

#[test]
fn a_fault_of_other_libraries_is_not_confirmed() {
    let ran = replay(&folder(), "scenarios/reports/lustre_close.rhai --stack mpich");
    let seen = ran.exits(3).says("has no Lustre driver").json();
    assert_eq!((&seen["confirmed"], &seen["outcome"]), (&false.into(), &"pass".into()));
}

#[test]
fn run_takes_driver_stripes_and_tag_limit_from_the_job() {
    let folder = folder();
    folder.write("stripes.c", rankcheck_real_runner::rank_program::LUSTRE_STAND_IN);
    let build = r#"eval "$(rankcheck stacks env intel-2021.1)"
        $MPICC -g replay/lustre_tag_overflow.c -o job &&
        cc -shared -fPIC -DSTRIPE_SIZE=1048576 -DSTRIPE_COUNT=1 stripes.c -o stripes.so -ldl"#;
    folder.shell(build).exits(0);
    let run = |mib| {
        let _lock = mpi_lock();
        folder.shell(&format!(
            r#"eval "$(rankcheck stacks env intel-2021.1)"
            export I_MPI_EXTRA_FILESYSTEM=1 I_MPI_EXTRA_FILESYSTEM_FORCE=lustre
            LD_PRELOAD=$PWD/stripes.so rankcheck run --json -- $MPIEXEC -n 3 ./job tag.dat {mib}"#
        ))
    };
    run(5242).exits(0);
    let finding = &run(5243).exits(1).json()["findings"][0];
    assert_eq!(finding["kind"], "library-error");
    assert!(finding.to_string().contains("MPI_TAG_UB"), "{finding:#}");
}

#[test]
fn deadlocks_that_pass_by_luck_hang_when_steered() {
    let lucky = [
        ("send", "MPI_Send"),
        ("collective", "MPI_Bcast"),
        ("wildcard", "MPI_Recv"),
        ("lock", "fcntl"),
    ];
    for (luck, call) in lucky {
        confirmed(&format!("replay/lucky.rhai --set luck={luck} --stack mpich"), &["hang"], call);
    }
    let plain = replay(&folder(), "replay/lucky.rhai --set luck=send --stack mpich --unsteered");
    assert_eq!(plain.exits(3).json()["outcome"], "pass");
}

#[test]
fn faults_that_end_quietly_are_brought_out() {
    let fault = |name| format!("replay/faults.rhai --set fault={name} --stack mpich");
    confirmed(&fault("io"), &["hang"], "MPI_Barrier");
    confirmed(&fault("race"), &["corrupt"], "");
    confirmed(&fault("overlap"), &["corrupt"], "");
    confirmed(&fault("trailer"), &["corrupt"], "");
    confirmed(&fault("unsynced"), &["corrupt"], "");
    confirmed(&fault("attribute"), &["mismatch"], "");
    confirmed(&fault("flush"), &["hang", "mismatch"], "");
}

#[test]
fn every_call_runs_and_its_data_reads_back() {
    passes("replay/every_call.rhai --stack hdf5-1.14");
    passes("replay/every_call.rhai --set multi=false --set preallocate=false --stack openmpi");
}

#[test]
fn the_lustre_suite_goes_as_predicted_over_stand_ins() {
    let _lock = mpi_lock();
    let suite = folder().run("lustre --stack intel-2021.1 --patience 0.5 --json").exits(0).json();
    let cases = suite["cases"].as_array().unwrap();
    let confirmed = cases.iter().map(|case| case["confirmed"] == true).collect_vec();
    assert_eq!(confirmed, [true, false].repeat(4));
}

/// The processes that have `mark` in their environment.
fn marked(mark: &str) -> Vec<String> {
    let has = |process: &fs::DirEntry| {
        fs::read(process.path().join("environ"))
            .is_ok_and(|all| String::from_utf8_lossy(&all).contains(mark))
    };
    let name = |process: fs::DirEntry| fs::read_to_string(process.path().join("comm")).ok();
    fs::read_dir("/proc").unwrap().flatten().filter(has).filter_map(name).collect()
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(600));
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_hang_or_an_interrupt_leaves_no_process_and_no_file() {
    let _lock = mpi_lock();
    for (stack, interrupts) in [("openmpi", false), ("openmpi", true), ("mpich", true)] {
        let folder = folder();
        fs::create_dir(folder.path("work")).unwrap();
        let mark = folder.path("mark").display().to_string();
        let patience = if interrupts { 600.0 } else { 0.5 };
        let words =
            format!("replay replay/lucky.rhai --dir work --stack {stack} --patience {patience}");
        let mut command = folder.command(&words);
        let mut child = command.env("TEST_MARK", &mark).stdout(Stdio::null()).spawn().unwrap();
        eventually(|| marked(&mark).iter().filter(|name| name.starts_with("rank-")).count() == 2);
        if interrupts {
            folder.shell(&format!("kill -INT {}", child.id())).exits(0);
        }
        assert_eq!(child.wait().unwrap().code(), Some(if interrupts { 2 } else { 1 }));
        assert_eq!(marked(&mark), [""; 0]);
        assert_eq!(fs::read_dir(folder.path("work")).unwrap().count(), 0);
    }
}

#[test]
fn a_replay_writes_only_in_its_own_folder() {
    let folder = folder();
    folder.write("work/precious", "kept").write("precious", "kept");
    let words = format!(
        "replay/paths.rhai --stack mpich --dir work --keep --set 'outside={}'",
        folder.path("precious").display()
    );
    replay(&folder, &words).exits(0);
    assert_eq!([folder.read("precious"), folder.read("work/precious")], ["kept"; 2]);
    let listing = folder.shell("ls . work | sed 's/replay-.*/replay/' | xargs").exits(0).stdout;
    assert_eq!(listing.trim(), ".: precious replay scenarios work work: precious rankcheck-replay");
}

#[test]
fn names_stay_text_in_c() {
    let folder = folder();
    folder.run("reproduce replay/names.rhai --keep-names --out bug").exits(0);
    folder
        .shell("h5pcc.mpich -shlib -Wall -Wextra -Werror -trigraphs bug/repro.c -o repro")
        .exits(0);
    let _lock = mpi_lock();
    let run = r#"eval "$(rankcheck stacks env mpich)"
        rankcheck run --json --out again -- $MPIEXEC -n 2 ./repro out.h5"#;
    folder.shell(run).exits(1);
    let names = |path| {
        let found = folder.read(&format!("{path}/counterexample.json"));
        let found: rankcheck_model::report::Counterexample = serde_json::from_str(&found).unwrap();
        let steps = found.program.ranks.iter().flat_map(|text| &text.steps);
        steps.filter_map(|step| step.call.arguments().get("name").cloned()).collect_vec()
    };
    assert!(names("bug").iter().any(|name| name.to_string().contains("#error")));
    assert_eq!(names("again"), names("bug"));
}

#[test]
fn a_batch_script_keeps_its_words_and_its_result_is_read_later() {
    let folder = folder();
    let name = "a $(touch made) `touch made` 'b'\n#SBATCH c.rhai";
    folder.write(name, fs::read(source("tests/replay/lucky.rhai")).unwrap());
    let mut write = folder.command("replay --stack mpich --patience 0.5 --batch job");
    Ran::of(write.args(["--launcher", "mpiexec.mpich", name])).exits(0);
    folder.run("replay job").exits(2).says("no result yet");

    let _lock = mpi_lock();
    folder.shell(r#"eval "$(rankcheck stacks env mpich)"; cd /; sh "$OLDPWD/job/job.sh""#).exits(1);
    assert!(!folder.path("made").exists());
    assert_eq!(folder.run("replay job --json").exits(1).json()["outcome"], "hang");
}

/// Each rank's calls in a recording, without the folders of their paths.
fn recorded_calls(folder: &Path) -> Vec<Vec<String>> {
    let program = Recording::open(folder).unwrap().translate().program;
    let line = |step: &Step| {
        let mut arguments = step.call.arguments();
        for value in arguments.values_mut() {
            let file = value.as_str().and_then(|path| Some(&path[path.rfind("/file")?..]));
            *value = file.map_or(value.clone(), Into::into);
        }
        format!("{} {arguments:?}", step.name())
    };
    program.ranks.iter().map(|text| text.steps.iter().map(line).collect()).collect()
}

#[test]
fn the_c_text_and_the_rank_program_make_the_same_calls() {
    let cases = [
        ("every_call.rhai --set multi=false --set branches=false", "H5Ocopy"),
        ("lucky.rhai --set luck=send", "MPI_Ssend"),
    ];
    for (scenario, telling) in cases {
        let folder = folder();
        folder.run(&format!("check replay/{scenario} --out found"));
        let input = rankcheck::input::load(&folder.path("found"), &Default::default()).unwrap();
        let text = match &input.counterexample {
            Some(found) => c_text(found),
            None => c_text_of(&input.program, &Steering::for_profile(&input.profile), scenario),
        };
        folder.write("repro.c", text.unwrap().source);
        folder.shell("h5pcc.mpich -shlib -Wall -Wextra -Werror repro.c -o repro").exits(0);
        let _lock = mpi_lock();
        let both = r#"eval "$(rankcheck stacks env mpich)"
            rankcheck record --end-hangs --out c -- $MPIEXEC -n 2 ./repro file
            rankcheck replay found --stack mpich --patience 0.5 \
                --launcher "rankcheck record --out '$PWD/rust' -- $MPIEXEC""#;
        folder.shell(both).exits(input.counterexample.is_some().into());
        let [c, rust] = ["c", "rust"].map(|name| recorded_calls(&folder.path(name)));
        assert!(c.concat().iter().any(|line| line.starts_with(telling)), "{c:#?}");
        for (c, rust) in c.iter().zip_eq(&rust) {
            itertools::assert_equal(c, rust);
        }
    }
}
