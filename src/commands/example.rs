//! `rankcheck example`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use include_dir::{Dir, File, include_dir};
use itertools::Itertools;
use rankcheck_model::profile::suggestion;

use crate::reference::columns;
use crate::{Status, output};

pub(super) static SCENARIOS: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

/// List, print or write the scenarios that come with rankcheck
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rankcheck example starter > mine.rhai\n  \
    rankcheck example --out examples")]
pub struct Args {
    /// The example to print
    name: Option<String>,
    /// Take the libraries' old bugs, the field reports and the benchmarks too, each in its folder
    #[arg(long, conflicts_with = "name")]
    all: bool,
    /// Write it to this folder, or those that are listed if none is named
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

struct Example {
    name: &'static str,
    path: &'static Path,
    text: &'static str,
}

impl Example {
    /// The starter, then the reports, without their folder.
    fn first() -> Vec<Self> {
        let reports = SCENARIOS.get_dir("reports").into_iter().flat_map(Dir::files);
        let flat = |file: &'static File| Self::new(file, file.path().file_name()?.as_ref());
        SCENARIOS.files().chain(reports).filter_map(flat).collect()
    }

    fn below(folder: &'static Dir) -> Vec<Self> {
        let own = folder.files().filter_map(|file| Self::new(file, file.path()));
        own.chain(folder.dirs().flat_map(Self::below)).collect()
    }

    fn new(file: &'static File, path: &'static Path) -> Option<Self> {
        Some(Self {
            name: path.to_str()?.strip_suffix(".rhai")?,
            path,
            text: file.contents_utf8()?,
        })
    }

    /// The first sentence of its opening comment.
    fn summary(&self) -> String {
        let comment = self.text.lines().map_while(|line| line.strip_prefix("// ")).join(" ");
        comment.split_inclusive(". ").next().unwrap_or_default().trim_end().into()
    }
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let mut examples = if self.all { Example::below(&SCENARIOS) } else { Example::first() };
        if let Some(name) = &self.name {
            examples.extend(Example::below(&SCENARIOS));
            let name = name.strip_suffix(".rhai").unwrap_or(name);
            let index =
                examples.iter().position(|example| example.name == name).with_context(|| {
                    let near = suggestion(name, examples.iter().map(|example| example.name));
                    format!("no example is named `{name}`{near}")
                })?;
            examples = vec![examples.swap_remove(index)];
        }
        match (&self.out, self.name) {
            (Some(folder), _) => write(folder, &examples)?,
            (None, Some(_)) => output::print(examples[0].text.trim_end())?,
            (None, None) => output::print(columns(examples.iter().map(|e| (e.name, e.summary()))))?,
        }
        Ok(Status::Clean)
    }
}

/// An example that the user has changed is theirs, and stops the command before it writes.
fn write(folder: &Path, examples: &[Example]) -> Result<()> {
    for example in examples {
        output::ensure_replaceable(&folder.join(example.path), |text| text == example.text)?;
    }
    examples.iter().try_for_each(|example| {
        let path = folder.join(example.path);
        output::write_atomically(&path, example.text)?;
        output::print(path.display())
    })
}
