//! `reproduce`: in the model, from recordings, and against a real stack.

use rankcheck_model::Profile;
use rankcheck_properties::generate::{self, Edit, Options};
use rayon::prelude::*;
use serde_json::Value;

use crate::support::{Folder, mpi_lock, source};

/// Shrinks `script`, and gives what `--json` prints and the statements of `repro.rhai`.
fn shrunk(script: &str) -> (Value, String) {
    let folder = Folder::new();
    let written = folder.write("app.rhai", script).run("reproduce app.rhai --out bug --json");
    let written = written.exits(0).json();
    let again = folder.run("check bug/repro.rhai --json").exits(1).json();
    assert_eq!(again["findings"][0]["kind"], written["kind"]);
    (written, folder.read("bug/repro.rhai"))
}

fn size(written: &Value) -> [u64; 2] {
    ["ranks", "calls"].map(|field| written[field].as_u64().unwrap())
}

#[test]
fn a_fault_among_64_ranks_and_100_000_calls_comes_down_to_three_calls() {
    let folder = Folder::new();
    let script = r#"
        ranks(64);
        let file = H5Fcreate("secret.h5");
        for step in 0..8 {
            let field = H5Dcreate(file, `pressure${step}`, #{ dims: [196, size] });
            for row in 0..196 { H5Dwrite(field, #{ start: [row, rank], count: [1, 1] }); }
            if step == 7 && rank == 42 { H5Fflush(file); }
            H5Dclose(field);
        }
        H5Fclose(file);"#;
    let ran = folder.write("app.rhai", script).run("reproduce app.rhai --out bug --json");
    let written = ran.exits(0).says("shrinking: ").json();
    assert!(written["original"]["all_calls"].as_u64().unwrap() > 100_000);
    assert_eq!(size(&written), [2, 3]);
}

#[test]
fn a_deadlock_keeps_the_partners_of_its_calls_and_its_race() {
    let (written, scenario) = shrunk(
        "ranks(5);
        MPI_Barrier();
        if rank == 0 { MPI_Recv(MPI_ANY_SOURCE); MPI_Recv(3); } else if rank % 2 == 1 { MPI_Send(0); }",
    );
    assert_eq!(size(&written), [3, 2]);
    assert!(scenario.contains("MPI_ANY_SOURCE"), "{scenario}");

    let (_, scenario) = shrunk(
        r#"ranks(2);
        let file = H5Fcreate("out.h5");
        if rank == 0 { MPI_Recv(1); }
        H5Fclose(file);
        if rank == 1 { MPI_Send(0); }"#,
    );
    assert!(scenario.contains("MPI_Send") && scenario.contains("H5Fclose"), "{scenario}");
}

#[test]
fn a_race_is_not_swapped_for_another_on_its_line() {
    let (_, scenario) = shrunk(
        r#"let file = MPI_File_open("out.bin");
        if rank == 1 { MPI_File_write_at(file, #{ bytes: 16 }); }
        MPI_Barrier();
        MPI_File_write_at_all(file, #{ offset: 8 + 8 * rank, bytes: 8 });
        MPI_File_close(file);"#,
    );
    for kept in ["MPI_File_write_at(", "MPI_Barrier(", "MPI_File_write_at_all("] {
        assert!(scenario.contains(kept), "{scenario}");
    }
    let again = Folder::new().write("repro.rhai", &scenario).run("check repro.rhai --json").json();
    assert_eq!(again["findings"].as_array().unwrap().len(), 1, "{scenario}");
}

#[test]
fn the_reproducer_of_a_race_says_what_it_saw() {
    for (fault, fails, words) in [
        ("trailer", true, "holds"),
        ("dataset", true, "of data holds"),
        ("unsynced", false, "bytes that it read came from the racing write"),
    ] {
        let folder = Folder::new();
        folder.write("app.rhai", std::fs::read(source("tests/replay/faults.rhai")).unwrap());
        folder.run(&format!("reproduce app.rhai --set fault={fault} --out .")).exits(0);
        let report = folder.read("report.md");
        let build = report.lines().find(|line| line.ends_with("repro.c -o repro")).unwrap();
        let build = build.replacen(' ', ".mpich -Wall -Wextra -Werror ", 1);
        folder.shell(&build).exits(0);
        let (job, _lock) = ("mpiexec.mpich -n 2 ./repro", mpi_lock());
        assert_eq!(folder.shell(&format!("{job} alone")).says(words).status != Some(0), fails);
        let again = folder.run(&format!("run --json -- {job} recorded")).exits(1).json();
        assert_eq!(again["findings"][0]["kind"], "data-race", "{fault}");
    }
}

#[test]
fn thresholds_survive() {
    let folder = Folder::new();
    folder.run("reproduce scenarios/reports/lustre_tag_overflow.rhai --out bug").exits(0);
    folder.run("check bug/repro.rhai").exits(1).says("MPI_TAG_UB");
    folder.run("check bug/repro.rhai --profile tag_ub=2147483647").exits(0);
}

#[test]
fn names_are_replaced_unless_they_are_asked_for() {
    let folder = Folder::new();
    let shows_name = |options: &str| {
        folder
            .run(&format!("reproduce scenarios/reports/set_size.rhai --out bug {options}"))
            .exits(0);
        ["repro.c", "repro.rhai", "report.md", "counterexample.json"]
            .map(|file| folder.read(&format!("bug/{file}")))
            .iter()
            .any(|text| text.contains("description") || text.contains("epsilon"))
    };
    assert!(shows_name("--keep-names"));
    assert!(!shows_name(""));
}

#[test]
fn a_clean_program_and_a_foreign_file_are_refused() {
    let (folder, report) = (Folder::new(), "reproduce scenarios/reports/set_size.rhai --out bug");
    folder.run(&format!("{report} --set fixed=true")).exits(2).says("nothing to reproduce");
    folder.write("bug/repro.c", "/* mine */").run(report).exits(2).says("repro.c");
    assert_eq!(folder.read("bug/repro.c"), "/* mine */");
}

#[test]
fn a_program_that_cannot_shrink_is_not_said_to() {
    let folder = Folder::new();
    folder.write("app.rhai", "ranks(1); MPI_Abort();");
    folder.run("reproduce app.rhai --out bug").exits(0).says("no shorter than the input: 1 rank");
}

#[test]
fn generated_faults_keep_their_kind_as_scenarios() {
    let edits = [Edit::Skip, Edit::Argument, Edit::Independent, Edit::Overlap];
    let options = Options::for_model(Profile::default());
    (0..24).into_par_iter().for_each(|case| {
        let program = generate::sample(&generate::edited_by(&options, &edits), 1, case).program;
        let folder = Folder::new();
        folder.write("program.json", serde_json::to_string(&program).unwrap());
        let before = folder.run("check program.json --json").exits(1).json();
        let after = folder.run("reproduce program.json --out bug --json").exits(0).json();
        assert_eq!(after["kind"], before["findings"][0]["kind"], "case {case}");
    });
}

#[test]
fn reproducers_of_recordings_fail_alone_and_are_found_again() {
    let _lock = mpi_lock();
    let (script, cases) = (
        source("scripts/measure-reproduce"),
        "notes_on_rank0_before_field.c dataset_name_per_rank.c",
    );
    let command = format!("RANKCHECK=$(command -v rankcheck) '{}' {cases}", script.display());
    let ran = Folder::new().shell(&command).exits(0);
    assert_eq!(ran.stdout.matches("| the same | mpich |").count(), 2, "{}", ran.stdout);
}

#[test]
fn a_real_stack_shrinks_its_own_crash() {
    let (folder, _lock) = (Folder::new(), mpi_lock());
    let script = r#"
        ranks(2);
        let file = MPI_File_open("out.bin");
        MPI_Barrier();
        MPI_Wait(MPI_File_iwrite_at_all(file, #{ offset: 4 * rank }));
        MPI_File_close(file);"#;
    folder.write("app.rhai", script).run("check app.rhai").exits(0);
    let ran = folder.run("reproduce app.rhai --out bug --stack openmpi-romio --json");
    let written = ran.exits(0).json();
    assert_eq!(written["observed"]["outcome"], "crash");
    assert!(!folder.read("bug/repro.rhai").contains("MPI_Barrier"));
    assert!(folder.read("bug/report.md").contains("Confirmed on HDF5"));
}
