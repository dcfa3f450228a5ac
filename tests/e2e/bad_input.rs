//! Mistakes, runaway scripts, damaged files and a failing disk end in a cause, and spoil nothing.

use std::fs;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::{Folder, Ran, mpi_lock};

/// Checks `file` with 4 GiB of address space.
fn capped(folder: &Folder, file: &str) -> Ran {
    folder.shell(&format!("ulimit -v {}; rankcheck check {file}", 4 << 20))
}

fn refused(script: &str) -> Ran {
    capped(Folder::new().write("a.rhai", script), "a.rhai --max-memory 1GiB").exits(2)
}

#[test]
fn a_mistake_gets_its_place_and_a_suggestion() {
    for (script, place, hint) in [
        ("\nH5Fcreat(\"a\");", "2:1", "did you mean `H5Fcreate`"),
        ("MPI_Send(1, #{ tga: 1 });", "1:1", "there are: dest, tag"),
        ("MPI_Allreduce(#{ op: \"summ\" });", "1:1", "did you mean `sum`"),
        ("let file = 1; MPI_File_close(fiel);", "1:30", "`file`"),
        ("profile(\"lustr\");", "1:1", "did you mean `lustre`"),
        ("MPI_Send(\"one\");", "1:1", "expected an integer"),
        ("MPI_Barrier(); ranks(3);", "1:16", "before the first call"),
        ("MPI_Send(1 / rank);", "1:12", "on rank 0"),
        ("if rank == 0 { MPI_Barrier();", "1:", "}"),
        ("MPI_Barrier();\u{a0}MPI_Barrier();", "1:15", "u{a0}"),
        ("open('a.dat');", "1:6", "double quotes"),
        ("# a comment", "1:1", "starts with `//`"),
    ] {
        refused(script).says(&format!("a.rhai:{place}")).says(hint);
    }
}

#[test]
fn a_mistyped_option_is_named() {
    let folder = Folder::new();
    for (options, cause) in [
        ("--rank 3", "--ranks"),
        ("--ranks 0", "from 1 to"),
        ("--ranks 99999999999", "from 1 to"),
        ("--ranks 8..2", "ends before it starts"),
        ("--set row=3", "did you mean `rows`"),
        ("--set rows=many", "takes an integer"),
        ("--profile hdf5-1.9", "did you mean"),
        ("--profile stripe_size=0", "stripe_size"),
    ] {
        folder.run(&format!("check scenarios/starter.rhai {options}")).exits(2).says(cause);
    }
    folder.run("check absent.rhai").exits(2).says("absent.rhai");
}

#[test]
fn an_endless_loop_is_ended() {
    refused("let i = 0;\nwhile i < 3 { let next = i + 1; }").says("does not end").says("a.rhai:2:");
    refused("MPI_Barrier();\nloop { MPI_Barrier(); }").says("no `break`").says("a.rhai:2:8");
    let ends = "ranks(1); let i = 0; loop { MPI_Barrier(); i += 1; if i > 66000 { break; } }";
    Folder::new().write("a.rhai", ends).run("check a.rhai").exits(0);
}

#[test]
fn the_wrong_command_points_to_the_right_one() {
    let folder = Folder::new();
    folder.write("app.c", "int main() {}").run("check app.c").exits(2).says("rankcheck run");
    folder.run("check /bin/sh").exits(2).says("rankcheck run");
    folder.run("check scenarios").exits(2).says("rankcheck test");
    folder.run("compare").exits(2).says("--before <NAME>|--after <NAME>");
    let _lock = mpi_lock();
    folder.run("run -- mpiexec.mpich -n 2 ./absent").exits(2).says("the job did not start");
}

#[test]
fn a_mistyped_hint_is_remarked_on_and_changes_no_verdict() {
    let notes = |hints: &str| {
        let script =
            format!("\nMPI_File_close(MPI_File_open(\"a\", #{{ hints: #{{ {hints} }} }}));");
        Folder::new().write("a.rhai", script).run("check a.rhai --json").exits(0).json()["notes"]
            .take()
    };
    let typo = "a.rhai:2: the libraries ignore the hint `cb_node`; did you mean `cb_nodes`?";
    assert_eq!(notes("cb_node: 2"), json!([typo]));
    assert!(notes("cb_write: \"enable\"").to_string().contains("`romio_cb_write`"));
    assert!(notes("romio_ds_write: \"disabled\"").to_string().contains("takes enable, disable"));
    assert_eq!(notes("cb_nodes: 2, romio_cb_read: \"enable\", nc_header_align_size: 1"), json!([]));
}

#[test]
fn runaway_data_is_ended() {
    // The call keeps the limit on time from coming first on a slow machine.
    refused("let s = \"x\"; loop { s += s; MPI_Barrier(); }").says("memory");
    refused("let s = \"\"; s.pad(1 << 40, 'x');").says("`pad`");
    refused("let s = \"\"; s.pad(1 << 20, 'x'); s.replace(\"x\", s);").says("`replace`");
}

#[test]
fn memory_that_the_system_refuses_is_a_cause_and_no_crash() {
    let folder = Folder::new();
    folder.write("a.rhai", "let s = \"x\"; loop { s += s; }");
    let ran = folder.shell("ulimit -v 600000; RAYON_NUM_THREADS=1 rankcheck check a.rhai");
    ran.exits(3).says("memory allocation of");
}

#[test]
fn deep_nesting_and_absurd_sizes_are_refused() {
    refused(&format!("{}1{}", "(".repeat(100_000), ")".repeat(100_000))).says("nesting");
    refused("fn f(x) { f(x) } f(1);").says("deeper");
    refused("ranks(4000000000);").says("from 1 to");
    refused("pwrite(open(\"f\"), #{ bytes: 1 << 62 });").says("2^58");
    refused("").says("empty");
}

#[test]
fn a_scenario_cannot_touch_the_machine() {
    let folder = Folder::new();
    folder.write("other.rhai", "let x = 1;").write("kept", "mine");
    for script in ["import \"other\" as other;", "eval(\"1\");", "timestamp();"] {
        folder.write("a.rhai", script).run("check a.rhai").exits(2);
    }
    let script = r#"ranks(1); existing_file("kept"); sleep(1000); unlink("kept");
                    pwrite(open("made", #{ create: true }));"#;
    folder.write("a.rhai", script).run("check a.rhai").exits(0);
    assert!(folder.read("kept") == "mine" && !folder.path("made").exists());
}

#[test]
fn cut_foreign_and_damaged_json_is_refused() {
    let folder = Folder::new();
    folder.run("check scenarios/reports/set_size.rhai --out found").exits(1);
    let whole = folder.read("found/counterexample.json");
    let edited = |pointer: &str, value: Value| {
        let mut stored: Value = serde_json::from_str(&whole).unwrap();
        *stored.pointer_mut(pointer).unwrap() = value;
        stored.to_string()
    };
    for (text, cause) in [
        (whole[..whole.len() / 2].into(), "not a whole JSON object"),
        ("[".repeat(100_000), "not a whole JSON object"),
        (r#"{"name": "a package"}"#.into(), "neither a program nor a counterexample"),
        (folder.read("found/report.json"), "it is a report"),
        ("\u{89}HDF\0\0".into(), "not a text file"),
        (edited("/version", json!(2)), "format 2 is not known"),
        (edited("/program/version", json!(2)), "format 2 is not known"),
        (edited("/program/ranks", json!([0, 9])), "that it lacks"),
        (edited("/program/ranks", json!([])), "from 1 to"),
        (edited("/program/calls/0", json!({ "system": {} })), "system"),
        (edited("/profile/stripe_size", json!(0)), "stripe_size"),
    ] {
        capped(folder.write("bad.json", text), "bad.json").exits(2).says("bad.json").says(cause);
    }
}

#[test]
fn files_saved_on_windows_read_alike() {
    let folder = Folder::new();
    let text = folder.read("scenarios/reports/set_size.rhai").replace("description", "größe");
    let expected = folder.write("a.rhai", &text).run("check a.rhai --out found").exits(1).stdout;
    let encodings = |text: &str| {
        let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        [text.encode_utf16().flat_map(u16::to_le_bytes).collect(), text.into_bytes()]
    };
    for bytes in encodings(&text) {
        assert_eq!(folder.write("a.rhai", bytes).run("check a.rhai --out found").stdout, expected);
    }
    for bytes in encodings(&folder.read("found/counterexample.json")) {
        assert_eq!(folder.write("b.json", bytes).run("check b.json --out found").stdout, expected);
    }
}

#[test]
fn a_legacy_encoding_is_refused_only_where_it_could_merge_two_names() {
    let folder = Folder::new();
    folder.write("a.rhai", b"MPI_Barrier(); // caf\xe9").run("check a.rhai").exits(0);
    let ran = folder.write("a.rhai", b"open(\"caf\xe9\");").run("check a.rhai");
    ran.exits(2).says("a.rhai:1:6").says("not valid UTF-8");
}

#[test]
fn names_stay_text_in_the_terminal_junit_sarif_and_dot() {
    let folder = Folder::new();
    folder.write(
        "a b#.rhai",
        r#"profile("nfs-lock-held"); fcntl(open("\x1b[2J]]><b>\"{0}[x](y)%n&数据", #{ create: true }), "write");"#,
    );
    let ran = folder.run("check 'a b#.rhai' --junit j.xml --sarif s.json --dot g.dot").exits(1);
    assert!(ran.says(r"\u{1b}[2J]]><b>").stdout.contains("%n&数据"));
    let parse =
        "import xml.etree.ElementTree as t; print(t.parse('j.xml').find('.//failure').text)";
    folder.shell(&format!("python3 -c \"{parse}\"")).exits(0).says("]]><b>\"{0}");
    assert!(folder.read("g.dot").contains(r#"\\u{1b}[2J]]><b>\"{0}[x](y)%n&amp;数据"#));
    let sarif: Value = serde_json::from_str(&folder.read("s.json")).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "a%20b%23.rhai"
    );
    folder.write("b.rhai", r#"open("{0}[x](y)");"#).run("check b.rhai --sarif s.json").exits(1);
    assert!(folder.read("s.json").contains(r"{{0}}\\[x\\](y)"));
}

#[test]
fn a_file_of_the_users_is_never_replaced() {
    let folder = Folder::new();
    folder.write("mine", "notes").write("out/report.json", "{}").write("io/starter.rhai", "edited");
    for option in
        ["--html mine", "--dot mine", "--junit mine", "--sarif mine", "--out mine", "--out out"]
    {
        folder.run(&format!("check scenarios/starter.rhai {option}")).exits(2);
    }
    folder.run("example --out io").exits(2);
    let kept = ["mine", "out/report.json", "io/starter.rhai"].map(|name| folder.read(name));
    assert_eq!(kept, ["notes", "{}", "edited"]);
    for _ in 0..2 {
        folder
            .run("check scenarios/starter.rhai --html a --dot b --junit c --sarif d --out e")
            .exits(0);
    }
}

fn listing(folder: &Folder, name: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path(name)).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into()).sorted().collect()
}

/// A limit on the size of files stands in for the full disk: a write fails part of the way.
#[test]
fn a_full_disk_leaves_no_half_written_result() {
    let folder = Folder::new();
    for option in ["--out out", "--html out/page.html", "--junit out/junit.xml"] {
        let check = format!("rankcheck check scenarios/reports/set_size.rhai {option}");
        folder
            .shell(&format!("trap '' XFSZ; ulimit -f 1; {check}"))
            .exits(2)
            .says("cannot write out/");
        assert_eq!(listing(&folder, "out"), [""; 0]);
    }
    folder
        .shell("rankcheck check scenarios/starter.rhai > /dev/full")
        .exits(2)
        .says("No space left");
}

#[test]
fn an_interrupted_check_leaves_the_earlier_result_whole() {
    let folder = Folder::new();
    folder.run("check scenarios/reports/set_size.rhai --out out").exits(1);
    let before = folder.read("out/report.json");
    folder.write("a.rhai", "loop {}");
    folder
        .shell("timeout --preserve-status -s INT 0.3 rankcheck check a.rhai --out out")
        .exits(130);
    assert_eq!(listing(&folder, "out"), ["counterexample.json", "report.json"]);
    assert_eq!(folder.read("out/report.json"), before);
}

#[test]
fn a_report_quotes_no_file_but_source_code() {
    let folder = Folder::new();
    folder.write("a.rhai", "if rank == 0 { MPI_Barrier(); }").write("id_rsa", "a private key");
    folder.run("check a.rhai --out found").exits(1).says("{ MPI_Barrier(); }");
    let stored = folder.read("found/counterexample.json");
    folder.write("foreign.json", stored.replace("a.rhai", "id_rsa"));
    let ran = folder.run("check foreign.json --html page.html").exits(1).says("id_rsa");
    assert!(![ran.stdout, folder.read("page.html")].concat().contains("a private key"));
}
