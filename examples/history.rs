//! Rewrites `results/history.md`: `cargo run --example history`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use itertools::Itertools;
use rankcheck::model::report::{Report, Verdict};
use rankcheck::scenario::{Scenario, Settings};
use rankcheck::{input, output};

/// The folders of `scenarios/` that hold faults with their repairs, and their headings.
pub const FOLDERS: [(&str, &str); 4] = [
    ("reports", "The five reports"),
    ("variants", "Bugs that the libraries have fixed"),
    ("hazards", "Hazards of today's libraries"),
    ("field", "Field reports"),
];

/// A path in the repository.
pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// Checks `scenario` or its repair, at `ranks` or at its own count.
pub fn check(scenario: &Scenario, ranks: Option<u32>, fixed: bool) -> Result<Report> {
    let parameters = [("fixed".into(), fixed.to_string())].into();
    let instance = scenario.instantiate(&Settings { ranks, parameters, ..Settings::default() })?;
    Ok(instance.checker().check(&instance.program)?)
}

/// One scenario, checked as it is and with `fixed=true`.
pub struct Row {
    /// The scenario's file.
    pub file: PathBuf,
    /// The report on it as it is.
    pub old: Report,
    /// The report on its repair.
    pub fixed: Report,
    milliseconds: f64,
}

impl Row {
    /// The rows of one of [`FOLDERS`].
    pub fn all(folder: &str) -> Result<Vec<Self>> {
        let files = input::scenario_files(&[path("scenarios").join(folder)])?;
        files.into_iter().map(Self::new).collect()
    }

    fn new(file: PathBuf) -> Result<Self> {
        let began = Instant::now();
        let scenario = input::scenario(&file)?;
        let (old, fixed) = (check(&scenario, None, false)?, check(&scenario, None, true)?);
        Ok(Self { file, old, fixed, milliseconds: began.elapsed().as_secs_f64() * 1e3 })
    }

    /// The cells that do not depend on the machine or on the search's reductions.
    pub fn outcome(&self) -> String {
        let found = match self.old.findings.first() {
            Some(first) => format!("{} | {} | `{}`", first.kind, first.owner, first.sites[0].call),
            None => format!("**{}** | | ", self.old.verdict),
        };
        let name = self.file.file_stem().unwrap_or_default().display();
        format!("| `{name}` | {} | {found} | {} |", self.old.ranks, self.fixed.verdict)
    }
}

fn main() -> Result<()> {
    let cpus = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let cpu = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cpu = cpu.map_or(std::env::consts::ARCH, |(_, name)| name);
    let build = if cfg!(debug_assertions) { "debug" } else { "release" };

    let (mut summary, mut tables) = (String::new(), String::new());
    for (folder, heading) in FOLDERS {
        // The quickest of several runs is the least disturbed.
        let runs: Vec<_> = (0..5).map(|_| Row::all(folder)).try_collect()?;
        let rows = &runs[0];
        let found = rows.iter().filter(|row| row.old.verdict == Verdict::Fault).count();
        let clean = rows.iter().filter(|row| row.fixed.verdict == Verdict::Clean).count();
        writeln!(
            summary,
            "| {heading} | `scenarios/{folder}` | {} | {found} | {clean} |",
            rows.len()
        )?;
        writeln!(tables, "## {heading}\n")?;
        writeln!(
            tables,
            "| Scenario | Ranks | Found | Owner | Guilty call | Fix | States | ms | The finding's title |"
        )?;
        writeln!(tables, "{}|", "|---".repeat(9))?;
        for (index, row) in rows.iter().enumerate() {
            let time = runs.iter().map(|run| run[index].milliseconds).fold(f64::MAX, f64::min);
            let states = format!("{}, {}", row.old.states, row.fixed.states);
            let title = row.old.findings.first().map_or("", |first| &first.title);
            writeln!(tables, "{} {states} | {time:.1} | {title} |", row.outcome())?;
        }
        writeln!(tables)?;
    }

    let page = path("results/history.md");
    let old = input::read_text(&page)?;
    let limits = &old[old.find("## Limits").context("the page has lost its limits")?..];
    let text = format!(
        "# History as a test\n\n\
        Each scenario is checked as it is, and again with `--set fixed=true`. All of it is the model's\n\
        word: nothing on this page ran on a real library. `cargo run --example history` rewrites the\n\
        tables. *States* are those of the two searches. *ms* covers both and the reading of the\n\
        scenario: the least of five runs of a {build} build on {cpu}.\n\n\
        | Set | Folder | Scenarios | Found | Fix clean |\n|---|---|---|---|---|\n{summary}\n\
        {tables}{limits}"
    );
    output::write_atomically(&page, text)
}
