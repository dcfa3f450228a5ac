//! Results on disk as they come: one file of JSON lines for each shard.
//!
//! The first line names the plan, and each other holds a case. A kill can cut only the last line,
//! whose case then counts as missing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Case, Judgement, Plan, Shard};
use crate::input::read_text;
use crate::output;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    plan: Plan,
}

/// Cases by their number in the plan.
type Cases = BTreeMap<usize, Case>;

/// One shard's file, open for more results.
pub struct Journal {
    file: Mutex<File>,
    settled: Cases,
}

impl Journal {
    /// Goes on from what an earlier run of this shard has settled, if there was one. Its results
    /// for other inputs or options are replaced.
    pub fn open(folder: &Path, plan: &Plan, shard: Shard) -> Result<Self> {
        let path = folder.join(format!("shard-{}.jsonl", shard.to_string().replace('/', "-of-")));
        let ours = |text: &str| text.lines().next().is_some_and(|first| header(first).is_ok());
        output::ensure_replaceable(&path, ours)?;
        let earlier = read(&path).ok().filter(|(earlier, _)| earlier == plan);
        let mut settled = earlier.map(|(_, cases)| cases).unwrap_or_default();
        settled.retain(|_, case| settles(case));
        let mut text = line(&Header { version: VERSION, plan: plan.clone() })?;
        for entry in &settled {
            text.push_str(&line(&entry)?);
        }
        output::write_atomically(&path, text)?;
        Ok(Self { file: Mutex::new(File::options().append(true).open(path)?), settled })
    }

    pub fn settled(&self, index: usize) -> Option<&Case> {
        self.settled.get(&index)
    }

    pub fn append(&self, index: usize, case: &Case) -> Result<()> {
        let line = line(&(index, case))?;
        let mut file = self.file.lock().expect("no holder of this lock panics");
        file.write_all(line.as_bytes()).context("cannot keep a result")
    }
}

/// Whether running the case again, perhaps with a larger budget, could tell nothing new.
fn settles(case: &Case) -> bool {
    matches!(case.judgement, Judgement::Passed | Judgement::Failed)
}

fn line(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)? + "\n")
}

fn header(line: &str) -> serde_json::Result<Header> {
    serde_json::from_str(line)
}

fn read(path: &Path) -> Result<(Plan, Cases)> {
    let text = read_text(path)?;
    let parse = || {
        let (first, rest) = text.trim_start().split_once('\n').unwrap_or((&text, ""));
        let Header { version, plan } = header(first)?;
        ensure!(version == VERSION, "results format {version} is not known to this release");
        let cases = serde_json::Deserializer::from_str(rest).into_iter();
        let whole = cases.take_while(|case| !case.as_ref().is_err_and(serde_json::Error::is_eof));
        let cases = whole.collect::<Result<Cases, _>>()?;
        ensure!(cases.keys().all(|&index| index < plan.cases), "a case is not in the plan");
        Ok((plan, cases))
    };
    parse().with_context(|| format!("{} holds no results of rankcheck", path.display()))
}

/// All shards' results in `folders` and the folders below them. They must be of one plan.
pub fn merge(folders: &[PathBuf]) -> Result<(Plan, Cases)> {
    let is_journal = |name: &str| name.starts_with("shard-") && name.ends_with(".jsonl");
    let mut paths = Vec::new();
    for folder in folders {
        paths.extend(crate::input::files_below(folder, is_journal)?);
    }
    let (first, others) = paths.split_first().context("no shard has left a result there")?;
    let (plan, mut cases) = read(first)?;
    for path in others {
        let (other, more) = read(path)?;
        let (first, path) = (first.display(), path.display());
        ensure!(
            other == plan,
            "{first} and {path} hold results for different inputs or options; run the older shard again, or remove its file"
        );
        for (index, case) in more {
            let weight = |case: &Case| (settles(case), case.judgement);
            if cases.get(&index).is_none_or(|known| weight(known) < weight(&case)) {
                cases.insert(index, case);
            }
        }
    }
    Ok((plan, cases))
}
