//! `test`, `sweep` and `merge`: verdicts, CI files, shards, and work that outlives a kill.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Folder, RANKCHECK, Ran, mpi_lock};

/// Clean up to 6 ranks.
const SIX: &str = "if rank < 6 { MPI_Barrier(); }";

/// Passed, failed, errors, inconclusive and missing.
fn tally(ran: Ran) -> Value {
    let summary = ran.json();
    json!(["passed", "failed", "errors", "inconclusive", "missing"].map(|name| &summary[name]))
}

#[test]
fn a_suite_holds_each_scenario_to_what_it_expects() {
    let folder = Folder::new();
    folder.write("io/clean.rhai", SIX);
    folder.write(
        "io/deep/known.rhai",
        r#"expect("deadlock"); if !param("fixed", false) { MPI_Recv(0); }"#,
    );
    assert_eq!(tally(folder.run("test io --json").exits(0)), json!([3, 0, 0, 0, 0]));

    folder.write("io/typo.rhai", "MPI_Barier();");
    assert_eq!(tally(folder.run("test io --json").exits(2)), json!([3, 0, 1, 0, 0]));

    folder.write("io/other_kind.rhai", "expect(\"data-race\");\nMPI_Recv(1 - rank);");
    folder.write("io/mended.rhai", r#"expect("fault"); MPI_Barrier();"#);
    let ran = folder.run("test io --json --out kept --junit j.xml --sarif s.json").exits(1);
    assert_eq!(tally(ran), json!([3, 2, 1, 0, 0]));
    let junit = folder.read("j.xml");
    assert!(
        ["tests=\"6\"", "failures=\"2\"", "errors=\"1\""].iter().all(|part| junit.contains(part))
    );
    let sarif: Value = serde_json::from_str(&folder.read("s.json")).unwrap();
    let results = sarif["runs"][0]["results"].as_array().unwrap().iter().map(|result| {
        let at = &result["locations"][0]["physicalLocation"];
        json!([result["ruleId"], at["artifactLocation"]["uri"], at["region"]["startLine"]])
    });
    let expected = json!([
        ["deadlock", "io/other_kind.rhai", 2],
        ["unexpected-result", "io/mended.rhai", 1],
        ["bad-input", "io/typo.rhai", 1],
    ]);
    assert_eq!(results.collect::<Value>(), expected);
    folder.run("check kept/case-5").exits(1).says("error[deadlock]");
}

#[test]
fn a_folder_without_scenarios_does_not_pass() {
    Folder::new().write("io/notes.txt", "").run("test io").exits(2).says("no scenario");
}

#[test]
fn a_sweep_names_the_combination_that_fails() {
    let folder = Folder::new();
    folder.write("a.rhai", r#"if rank < param("most", 0) { MPI_Barrier(); }"#);
    let ran =
        folder.run("sweep a.rhai --ranks 2..3,5 --set most=4..5 --profile nfs,lustre").exits(1);
    ran.says("failed a.rhai --ranks 5 --set most=4 --profile nfs")
        .says("12 cases: 10 passed, 2 failed");
}

#[test]
fn a_missing_shard_is_never_clean() {
    let folder = Folder::new();
    folder.write("a.rhai", SIX);
    let shard = |part: u32| {
        folder.run(&format!("sweep a.rhai --ranks 1..6 --shard {part}/3 --out all/{part}"))
    };
    shard(1).exits(0);
    shard(3).exits(0);
    assert_eq!(
        tally(folder.run("merge all --json --junit j.xml").exits(3)),
        json!([4, 0, 0, 0, 2])
    );
    assert!(folder.read("j.xml").contains("errors=\"1\""));
    folder.run("merge all/1 all/1 all/3").exits(3);
    shard(2).exits(0);
    assert_eq!(tally(folder.run("merge all --json").exits(0)), json!([6, 0, 0, 0, 0]));

    let journal = folder.read("all/2/shard-2-of-3.jsonl");
    for resaved in [journal.trim_end().into(), journal.replace('\n', "\r\n\r\n")] {
        folder.write("all/2/shard-2-of-3.jsonl", resaved).run("merge all").exits(0);
    }
    folder.write("all/2/shard-2-of-3.jsonl", &journal[..journal.len() - 5]);
    assert_eq!(tally(folder.run("merge all --json").exits(3)), json!([5, 0, 0, 0, 1]));
    folder.write("none/log", "").run("merge none").exits(2).says("no shard");
}

#[test]
fn results_of_a_changed_scenario_are_not_mixed_in() {
    let folder = Folder::new();
    let shard =
        |part: u32| folder.run(&format!("sweep a.rhai --ranks 1..4 --shard {part}/2 --out all"));
    folder.write("a.rhai", SIX);
    shard(1).exits(0);
    folder.write("a.rhai", "MPI_Barrier();");
    shard(2).exits(0);
    folder.run("merge all").exits(2).says("different inputs");
    shard(1).exits(0);
    folder.run("merge all").exits(0).says("4 passed");

    let journal = folder.read("all/shard-1-of-2.jsonl");
    folder.write("all/shard-1-of-2.jsonl", journal + "damaged\n");
    shard(1).exits(0);
    folder.write("all/shard-1-of-2.jsonl", "mine\n");
    shard(1).exits(2).says("not a result of rankcheck");
}

#[test]
fn a_killed_sweep_goes_on_where_it_was() {
    let folder = Folder::new();
    folder.write(
        "a.rhai",
        // The third case prints more than a pipe holds, so it stands still until it is killed.
"print(`ran ${size}`); if size == 3 { for i in 0..150 { let s = `${i}`; s.pad(999, '.'); print(s); } }",
    );
    let sweep = "sweep a.rhai --ranks 1..4 --out all";
    let mut command = folder.command(sweep);
    let mut child = command.env("RAYON_NUM_THREADS", "1").stderr(Stdio::piped()).spawn().unwrap();
    let journal = folder.path("all/shard-1-of-1.jsonl");
    while std::fs::read_to_string(&journal).unwrap_or_default().matches('\n').count() < 3 {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(tally(folder.run("merge all --json").exits(3)), json!([2, 0, 0, 0, 2]));
    let again = folder.run(sweep).exits(0).says("4 passed").says("ran 3").stderr;
    assert!(!again.contains("ran 1") && !again.contains("ran 2"), "{again}");
}

#[test]
fn shards_follow_a_job_array_and_gitlab() {
    let folder = Folder::new();
    folder.write("a.rhai", SIX);
    let sweep = "rankcheck sweep a.rhai --ranks 1..6 --shard auto";
    for variables in [
        "SLURM_ARRAY_TASK_ID=12 SLURM_ARRAY_TASK_MIN=10 SLURM_ARRAY_TASK_STEP=2 SLURM_ARRAY_TASK_COUNT=3",
        "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=3",
        "CI_NODE_INDEX=2 CI_NODE_TOTAL=3",
    ] {
        folder
            .shell(&format!("env -i PATH=\"$PATH\" {variables} {sweep}"))
            .exits(0)
            .says("shard 2/3");
    }
    folder.shell(&format!("env -i PATH=\"$PATH\" {sweep}")).exits(2).says("give I/N");
}

#[test]
fn mpiexec_spreads_a_sweep_and_merge_judges_it() {
    let (_lock, folder) = (mpi_lock(), Folder::new());
    folder.write("a.rhai", SIX);
    let sweep = "sweep a.rhai --ranks 1..7 --shard auto --out all --exit-zero";
    folder.shell(&format!("mpiexec.mpich -n 3 '{RANKCHECK}' {sweep}")).exits(0).says("shard 3/3");
    assert_eq!(tally(folder.run("merge all --json").exits(1)), json!([6, 1, 0, 0, 0]));
}
