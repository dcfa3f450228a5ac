//! Every example of `README.md` and `docs/`. A page's blocks run in order, in a folder of its own
//! that holds `scenarios/` and `tests/`. What is done with a block follows from its opening line:
//!
//! - `LANGUAGE file=NAME`: it is written to that file, before any command runs.
//! - `console`: each `$ ` line runs, all in one shell, and must print the lines below it, where
//!   `...` stands for any text. Without such lines it must exit with 0.
//! - `rhai`: it must be a scenario that runs.
//! - `sh` and `yaml`, for what needs a cluster or a CI service: each `rankcheck` command must parse.

use std::fs;
use std::path::PathBuf;

use clap::error::ErrorKind;
use itertools::Itertools;
use rankcheck::scenario::{Scenario, Settings};

use crate::support::{Folder, mpi_lock, source};

/// Ends a command's output in the shell's.
const SEPARATOR: char = '\x1e';
/// The commands that start MPI jobs.
const REAL: [&str; 7] = ["run", "record", "replay", "reproduce", "conform", "doctor", "lustre"];

/// Each fenced block's opening words and text.
fn blocks(page: &str) -> Vec<(&str, String)> {
    let (mut lines, mut blocks) = (page.lines(), Vec::new());
    while let Some(opening) = lines.find_map(|line| line.strip_prefix("```")) {
        let body = lines.by_ref().take_while(|line| *line != "```");
        blocks.push((opening, body.map(|line| format!("{line}\n")).collect()));
    }
    blocks
}

/// The commands of a `console` block, each with what it prints.
fn session(block: &str) -> Vec<(String, String)> {
    let block = format!("\n{}", block.replace("\\\n", ""));
    let steps = block.split("\n$ ").skip(1).map(|step| step.split_once('\n').unwrap_or((step, "")));
    steps.map(|(command, output)| (command.into(), output.into())).collect()
}

/// Whether `text` is `pattern`, where `...` stands for any text. Spacing does not count.
fn matches(pattern: &str, text: &str) -> bool {
    let [pattern, text] = [pattern, text].map(|text| text.split_whitespace().join(" "));
    let parts = pattern.split("...").map(str::trim).collect_vec();
    let [first, middle @ .., last] = parts.as_slice() else { return pattern == text };
    let after = |rest, part| str::split_once(rest, part).map(|(_, rest)| rest);
    let rest = text.strip_prefix(first);
    let rest = rest.and_then(|rest| middle.iter().copied().try_fold(rest, after));
    rest.is_some_and(|rest| rest.ends_with(last))
}

/// What is wrong with the `rankcheck` commands of a block that cannot be run here.
fn misspelt(block: &str) -> Vec<String> {
    let block = block.replace("\\\n", "");
    let complaint = |line: &str| {
        let words = shlex::split(line)?.into_iter().skip_while(|word| word != "rankcheck");
        let words = words.take_while(|word| !["|", ">", "&&", "||"].contains(&word.as_str()));
        let words = words.collect_vec();
        let error = rankcheck::commands::definition().try_get_matches_from(&words).err()?;
        // A value may be the shell's to fill in.
        let excused = [ErrorKind::ValueValidation, ErrorKind::DisplayHelp].contains(&error.kind());
        (words.len() > 1 && !excused && !line.contains("cargo "))
            .then(|| format!("{line}\n{error}"))
    };
    block.lines().filter_map(complaint).collect()
}

/// What is wrong with the examples of `page`.
fn faults(page: &str) -> Vec<String> {
    let (folder, mut steps, mut faults) = (Folder::new(), Vec::new(), Vec::new());
    std::os::unix::fs::symlink(source("tests"), folder.path("tests")).unwrap();
    for (opening, block) in blocks(page) {
        match (opening, opening.split_once(" file=")) {
            (_, Some((_, name))) => _ = folder.write(name, block),
            ("console", _) => steps.extend(session(&block)),
            ("sh" | "yaml", _) => faults.extend(misspelt(&block)),
            ("rhai", _) => {
                let scenario = Scenario::new("example.rhai", &block);
                let instance = scenario.and_then(|script| script.instantiate(&Settings::default()));
                faults.extend(instance.err().map(|error| format!("{block}{error}")));
            }
            _ => {}
        }
    }
    let is_real = |(command, _): &(String, String)| {
        command.contains("mpiexec")
            || REAL.iter().any(|name| command.contains(&format!("rankcheck {name}")))
    };
    let _lock = steps.iter().any(is_real).then(mpi_lock);
    let mark = format!("status=$?; printf '{SEPARATOR}%d{SEPARATOR}' $status; (exit $status)");
    let script = steps.iter().map(|(command, _)| format!("{command}\n{mark}\n")).join("");
    let printed = folder.shell(&format!("exec 2>&1\n{script}")).stdout;
    let mut results = printed.split(SEPARATOR).tuples();
    for (command, expected) in steps {
        let (output, status) = results.next().unwrap_or(("the shell has ended", ""));
        let right =
            if expected.trim().is_empty() { status == "0" } else { matches(&expected, output) };
        if !right {
            faults.push(format!("$ {command}\nexits with {status} and prints:\n{output}"));
        }
    }
    faults
}

/// `PAGE=scenarios cargo test --test e2e docs` runs one page.
#[test]
fn every_example_does_what_its_page_says() {
    let only = std::env::var("PAGE").unwrap_or_default();
    let pages = fs::read_dir(source("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.chain([source("README.md")]).filter(|path| path.is_file());
    let wanted = |path: &PathBuf| path.to_string_lossy().ends_with(&format!("{only}.md"));
    let pages = pages.filter(wanted).sorted().collect_vec();
    assert!(!pages.is_empty(), "no page is named {only}");
    let faults = pages.iter().flat_map(|path| {
        let faults = faults(&fs::read_to_string(path).unwrap());
        faults.into_iter().map(|fault| format!("---- {} ----\n{fault}", path.display()))
    });
    let faults = faults.collect_vec();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn each_kind_of_wrong_example_is_noticed() {
    let count = |block: &str| faults(&format!("```{block}\n```\n")).len();
    assert_eq!(count("console\n$ echo a b c; false\na\n...\nc\n$ echo $?\n1"), 0);
    assert_eq!(count("console\n$ echo a b c\na ... b\n$ echo a b\na\n$ false"), 3);
    assert_eq!(count("sh\nsrun rankcheck check a.rhai --rnaks 2\nrankcheck check a.rhai"), 1);
    assert_eq!(count("rhai\nMPI_Barier();"), 1);
}

#[test]
fn the_generated_pages_are_current() {
    for name in ["calls", "profiles"] {
        let page = fs::read_to_string(source(&format!("docs/{name}.md"))).unwrap();
        let made = Folder::new().run(&format!("{name} --markdown")).exits(0).stdout;
        assert!(page == made, "run `rankcheck {name} --markdown > docs/{name}.md`");
    }
}
