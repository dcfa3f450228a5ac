//! What outside scripts rely on: statuses, JSON fields, stored formats, and plain behaviour in a shell.

use serde_json::json;

use crate::support::{Folder, Ran, source};

const SET_SIZE: &str = "scenarios/reports/set_size.rhai";

#[test]
fn a_fault_has_status_1_and_its_root_cause_first() {
    let report = Folder::new().run(&format!("check {SET_SIZE} --ranks 5 --json")).exits(1).json();
    let (first, site) = (&report["findings"][0], &report["findings"][0]["sites"][0]);
    assert_eq!(
        json!([report["verdict"], report["ranks"], first["kind"], site["call"], site["file"]]),
        json!(["fault", 5, "collective-mismatch", "H5Dcreate", SET_SIZE])
    );
    let text = std::fs::read_to_string(source(SET_SIZE)).unwrap();
    let line = text.lines().nth(site["line"].as_u64().unwrap() as usize - 1).unwrap();
    assert!(line.contains("\"description\""), "{line}");
    assert!(report["states"].as_u64() > Some(0) && report.get("counts").is_none());
}

#[test]
fn a_clean_report_counts_one_whole_run() {
    let folder = Folder::new();
    folder.write(
        "a.rhai",
        r#"let f = open("f", #{ create: true });
           fcntl(f, "write"); pwrite(f, #{ offset: 8 * rank }); pwrite(f, #{ offset: 8 * rank + 4 });
           fcntl(f, "unlock");
           if rank > 0 { MPI_Send(0); } else { for from in 1..size { MPI_Recv(from); } }"#,
    );
    let report = folder.run("check a.rhai --ranks 4 --json").exits(0).json();
    let counts = ["messages", "locks", "writes"].map(|name| &report["counts"][name]);
    assert_eq!(
        json!([report["verdict"], report["findings"], counts]),
        json!(["clean", [], [3, 4, 8]])
    );
}

#[test]
fn the_mended_report_is_clean_from_2_to_64_ranks() {
    let ran = Folder::new().run(&format!("check {SET_SIZE} --ranks 2..64 --set fixed=true --json"));
    assert_eq!(ran.exits(0).json()["checked"], json!([[2, 64]]));
}

#[test]
fn a_list_of_rank_counts_claims_only_those() {
    let folder = Folder::new();
    folder.write("a.rhai", "if size == 5 && rank == 0 { MPI_Barrier(); }");
    folder.run("check a.rhai --ranks 8,2..4,3").exits(0).says("schedule of 2 to 4, 8 ranks");
    let report = folder.run("check a.rhai --ranks 2,5,8 --json").exits(1).json();
    assert_eq!(report["checked"], json!([[2, 2], [5, 5]]));
}

#[test]
fn a_range_includes_its_end_and_stops_at_its_least_faulty_count() {
    let folder = Folder::new();
    folder.write("a.rhai", "if rank < 6 { MPI_Barrier(); }");
    folder.run("check a.rhai --ranks 2..6").exits(0);
    for range in ["2..7", "2..40"] {
        assert_eq!(
            folder.run(&format!("check a.rhai --ranks {range} --json")).exits(1).json()["ranks"],
            7
        );
    }
}

#[test]
fn each_profile_name_sets_its_own_part() {
    let words = format!("check {SET_SIZE} --profile hdf5-1.8 --profile lustre-localflock --json");
    let profile = &Folder::new().run(&words).exits(1).json()["profile"];
    assert_eq!(json!([profile["hdf5"], profile["locks"]]), json!(["1.8.10", "node-local"]));
}

#[test]
fn a_search_that_is_cut_short_is_inconclusive() {
    let folder = Folder::new();
    folder.write(
        "a.rhai",
        "if rank > 0 { MPI_Send(0); MPI_Recv(0); } else { for i in 1..size {
            MPI_Send(MPI_Recv(MPI_ANY_SOURCE, #{ status: true }).source); } }",
    );
    folder.run("check a.rhai --ranks 4").exits(0);
    for budget in
        ["4 --max-states 3", "40 --max-time 0.05", "40 --max-memory 1MiB", "2..4 --max-states 3"]
    {
        let report = folder.run(&format!("check a.rhai --json --ranks {budget}")).exits(3).json();
        assert_eq!(report["verdict"], "inconclusive");
        assert!(report["reasons"][0].as_str().unwrap().contains("budget"), "{report}");
        assert!(report.get("counts").is_none());
    }
}

#[test]
fn a_saved_result_is_checked_again_under_its_own_profile() {
    let folder = Folder::new();
    folder.run("check scenarios/lustre/sieving.rhai --out found").exits(1);
    folder.run("check found").exits(1).says("wrong-data");
    folder.run("check scenarios/lustre/sieving.rhai --set fixed=true --out found").exits(0);
    assert!(!folder.path("found/counterexample.json").exists());
    folder.run("check found").exits(0).says("node-local");
}

/// The files of `tests/stored` were written by release 0.1.0, and must never be written again.
#[test]
fn the_files_of_the_first_release_still_open() {
    let folder = Folder::new();
    let run = |words: &str, name: &str| {
        Ran::of(folder.command(words).arg(source("tests/stored").join(name)))
    };
    assert_eq!(run("check --json", "program-1.json").exits(0).json()["ranks"], 3);
    let report = run("check --json", "counterexample-1.json").exits(1).json();
    assert_eq!(report["findings"][0]["kind"], "wrong-data");
    let summary = run("merge --json", "shard-1-of-2.jsonl").exits(1).json();
    assert_eq!(json!([summary["passed"], summary["failed"], summary["missing"]]), json!([1, 1, 2]));
}

#[test]
fn findings_read_as_they_did() {
    let folder = Folder::new();
    folder.write("ring.rhai", "MPI_Ssend((rank + 1) % size);\nMPI_Recv((rank + size - 1) % size);");
    folder.write("sync.rhai", "MPI_Barrier();");
    folder.write("typo.rhai", "let file = H5Fcreate(\"a\", #{ exclusve: true });");
    for (name, words) in [
        ("mismatch", "scenarios/starter.rhai --set skip_empty=true"),
        ("many_ranks", "ring.rhai --ranks 4096"),
        ("wrong_data", "scenarios/lustre/sieving.rhai"),
        ("library_error", "scenarios/reports/lustre_tag_overflow.rhai"),
        ("clean", "sync.rhai --ranks 2..3"),
        ("typo", "typo.rhai"),
    ] {
        let Ran { stdout, stderr, .. } = folder.run(&format!("check {words}"));
        // The size of a search is pinned by the engine's own tests.
        let lines = stdout.lines().chain(stderr.lines()).filter(|line| !line.contains("= search:"));
        insta::assert_snapshot!(name, lines.collect::<Vec<_>>().join("\n"));
    }
}

#[test]
fn the_scenarios_are_at_hand_without_the_source_tree() {
    let folder = Folder::new();
    folder.run("example --all --out copy").exits(0);
    folder.shell("diff -r scenarios/ copy").exits(0);
    for (name, path) in
        [("set_size", SET_SIZE), ("lustre/sieving", "scenarios/lustre/sieving.rhai")]
    {
        assert_eq!(folder.run(&format!("example {name}")).exits(0).stdout, folder.read(path));
    }
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let folder = Folder::new();
    let coloured = |script: &str| {
        let script = format!("unset NO_COLOR CLICOLOR CLICOLOR_FORCE; export TERM=xterm; {script}");
        folder.shell(&script).says("collective-mismatch").stdout.contains("\x1b[1m")
    };
    let check = format!("rankcheck check {SET_SIZE}");
    assert!(coloured(&format!("script -qc '{check}' /dev/null")));
    assert!(!coloured(&format!("NO_COLOR=1 script -qc '{check}' /dev/null")));
    assert!(!coloured(&check));
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_status() {
    let folder = Folder::new();
    for (words, status) in [("calls --markdown", 0), (&format!("check {SET_SIZE}"), 1)] {
        let (_, writer) = std::io::pipe().unwrap();
        assert_eq!(Ran::of(folder.command(words).stdout(writer)).exits(status).stderr, "");
    }
}

#[test]
fn every_command_has_an_example_and_a_completion() {
    let folder = Folder::new();
    let completions = folder.run("completions bash").exits(0).stdout;
    for command in rankcheck::commands::definition().get_subcommands() {
        let name = command.get_name();
        let help = folder.run(&format!("{name} --help")).exits(0).stdout;
        let (_, example) = help.split_once("Example").unwrap_or_else(|| panic!("{help}"));
        assert!(example.contains(&format!("rankcheck {name}")), "{help}");
        assert!(completions.contains(&format!("rankcheck,{name})")), "{name}");
    }
}
