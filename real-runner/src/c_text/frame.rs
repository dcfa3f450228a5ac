//! What stands around the calls: headers, the helpers that they use, and `main`.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{CText, comment};
use crate::rank_program::HELPERS;

/// The headers that declare what the lowering calls, besides MPI and HDF5.
const HEADERS: [(&str, &[&str]); 5] = [
    ("errno.h", &["EIO", "ENOSYS", "ENOLCK"]),
    ("fcntl.h", &["open"]),
    ("sys/file.h", &["flock"]),
    ("sys/stat.h", &["DEFFILEMODE"]),
    (
        "unistd.h",
        &["read", "pread", "write", "pwrite", "close", "lseek", "ftruncate", "fsync", "unlink"],
    ),
];

const CHECKS: [(&str, &str); 2] = [
    ("OK", "#define OK(call) do { if ((call) < 0) FAIL(#call); } while (0)"),
    ("MPI", "#define MPI(call) do { if ((call) != MPI_SUCCESS) FAIL(#call); } while (0)"),
];
const FAIL: &str = r#"#define FAIL(call) fprintf(stderr, "rank %d: failed: %s\n", rank, call), MPI_Abort(MPI_COMM_WORLD, 1)"#;

/// The identifiers of `code`, apart from those in its strings.
fn words(code: &str) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let outside = code.split_inclusive('"').filter(move |part| {
        let escaped =
            part.trim_end_matches('"').chars().rev().take_while(|&c| c == '\\').count() % 2 == 1;
        let was = quoted;
        quoted ^= !escaped;
        !was
    });
    outside.flat_map(|part| part.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'))
}

/// The sections of `helpers.c` and `checks.c` that `used` needs. What they use themselves is added to it.
fn helpers(used: &mut BTreeSet<&str>) -> Vec<&'static str> {
    let sections = [HELPERS, include_str!("checks.c")]
        .into_iter()
        .flat_map(|file| file.split("\n//: ").skip(1))
        .filter_map(|section| section.split_once('\n'))
        .collect_vec();
    let mut needed = Vec::new();
    // A section uses only those before it.
    for (names, code) in sections.into_iter().rev() {
        if names.split(' ').any(|name| used.contains(name)) {
            used.extend(
                words(code).filter(|word| !HEADERS.iter().any(|(_, names)| names.contains(word))),
            );
            needed.insert(0, code);
        }
    }
    needed
}

/// The whole file, with `body` as the calls of `main`.
pub fn around(body: &str, declarations: &[String], title: &str, size: u32) -> CText {
    let code = body.lines().map(|line| {
        line.rsplit_once("/* ").filter(|_| line.ends_with("*/")).map_or(line, |(code, _)| code)
    });
    let mut used: BTreeSet<_> = code.flat_map(words).collect();
    let helpers = helpers(&mut used);
    let hdf5 = used.iter().any(|word| word.starts_with("H5"));
    let (includes, helpers): (Vec<_>, Vec<_>) = helpers
        .iter()
        .flat_map(|code| code.trim_end().lines().chain([""]))
        .partition(|line| line.starts_with("#include"));
    let headers = HEADERS.iter().filter(|(_, names)| names.iter().any(|name| used.contains(name)));
    let headers = headers
        .map(|(header, _)| *header)
        .chain(["mpi.h", "stdio.h"])
        .chain(hdf5.then_some("hdf5.h"));
    let includes = headers
        .map(|header| format!("#include <{header}>"))
        .chain(includes.into_iter().map(String::from));
    let checks =
        CHECKS.iter().filter(|(name, _)| used.contains(name)).map(|(_, line)| *line).collect_vec();
    // A static HDF5 would be hidden from `rankcheck run`.
    let compiler = if hdf5 { "h5pcc -shlib" } else { "mpicc" };
    let libraries = if used.contains("dlsym") { " -ldl" } else { "" };
    let build = format!("{compiler} repro.c -o repro{libraries}");

    let usage = format!("{build} && mpiexec -n {size} ./repro OUTPUT_FILE");
    let mut lines = vec![comment(title), comment(&usage)];
    if ["asprintf", "dlsym", "F_OFD_SETLK"].iter().any(|word| used.contains(word)) {
        lines.push("#define _GNU_SOURCE 1".into());
    }
    lines.extend(includes.sorted().dedup());
    lines.push(String::new());
    lines.extend((!checks.is_empty()).then_some(FAIL).into_iter().chain(checks).map(String::from));
    lines.push("int rank, size;".into());
    lines.extend(declarations.iter().cloned());
    lines.push(String::new());
    lines.extend(helpers.into_iter().map(String::from));
    lines.push(format!(
        r#"int main(int argc, char **argv)
{{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 2 || size != {size})
        return fputs("usage: mpiexec -n {size} ./repro OUTPUT_FILE\n", stderr), MPI_Finalize(), 2;

{body}    return 0;
}}
"#
    ));
    CText { source: lines.join("\n"), build }
}
