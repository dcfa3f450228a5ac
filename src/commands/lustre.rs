//! `rankcheck lustre`.

use anyhow::{Context, Result};
use itertools::Itertools;
use rankcheck_model::profile::Locks;
use rankcheck_model::report::Outcome;
use rankcheck_properties::Checker;
use rankcheck_real_runner::Replay;
use rankcheck_real_runner::mount::Mount;
use serde::Serialize;

use super::example::SCENARIOS;
use crate::input::Input;
use crate::options::FormatOptions;
use crate::replay::{self, SiteOptions, StackOptions};
use crate::scenario::{Scenario, Settings};
use crate::{Status, render};

/// Run the Lustre suite: four known faults and their repairs, each predicted and then replayed
///
/// Give one `--dir` for each mount of one Lustre folder. Mounts with the same lock mode count as
/// separate nodes. On another file system, stand-ins are used, and the table says so.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rankcheck lustre --dir /lustre/me --launcher 'srun -N 2'")]
pub struct Args {
    #[command(flatten)]
    stacks: StackOptions,
    #[command(flatten)]
    site: SiteOptions,
    #[command(flatten)]
    format: FormatOptions,
}

/// The name, the scenario, its `locks` setting, and the lock mode that the fault needs.
const CASES: [(&str, &str, Option<&str>, Locks); 4] = [
    ("close report", "reports/lustre_close.rhai", None, Locks::Coherent),
    ("abort under noflock", "lustre/sieving.rhai", Some("unsupported"), Locks::Unsupported),
    ("lost updates under localflock", "lustre/sieving.rhai", Some("node-local"), Locks::NodeLocal),
    ("foreign flock", "lustre/sieving.rhai", Some("held"), Locks::Coherent),
];

#[derive(Serialize)]
struct Row {
    case: String,
    #[serde(flatten)]
    replay: Replay,
}

fn input(
    path: &str,
    parameters: impl IntoIterator<Item = (&'static str, &'static str)>,
) -> Result<Input> {
    let text = SCENARIOS.get_file(path).and_then(|file| file.contents_utf8());
    let parameters =
        parameters.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
    let scenario = Scenario::new(path, text.context("a scenario of the suite is missing")?)?;
    Ok(scenario.instantiate(&Settings { parameters, ..Settings::default() })?.into())
}

impl Args {
    /// The options once for each lock mode among the folders.
    fn sites(&self) -> Result<Vec<(Locks, SiteOptions)>> {
        let dirs = self.site.dirs_or_here();
        let modes: Vec<_> =
            dirs.iter().map(|dir| Mount::of(dir).map(|mount| mount.locks)).try_collect()?;
        let site = |&locks: &Locks| {
            let dirs = dirs
                .iter()
                .zip(&modes)
                .filter(|(_, own)| **own == locks)
                .map(|(dir, _)| dir.clone());
            (locks, SiteOptions { dirs: dirs.collect(), ..self.site.clone() })
        };
        Ok(modes.iter().unique().map(site).collect())
    }

    pub fn run(self) -> Result<Status> {
        let (sites, mut rows) = (self.sites()?, Vec::new());
        for stack in self.stacks.find()? {
            for (case, path, locks, needs) in CASES {
                let (_, site) = sites.iter().find(|(has, _)| *has == needs).unwrap_or(&sites[0]);
                let runner = site.runner(stack.clone())?;
                // The close report's repair is another library; here it gets a shorter file.
                let repair = if locks.is_some() { ("fixed", "true") } else { ("span_mib", "5000") };
                for (case, repair) in
                    [(case.to_owned(), None), (format!("{case}, repaired"), Some(repair))]
                {
                    let input =
                        input(path, locks.map(|locks| ("locks", locks)).into_iter().chain(repair))?;
                    let checker = Checker::new(input.profile.clone());
                    let known = replay::known_fault(&input, &checker)?;
                    let replay = replay::replay(&runner, &input, &checker, known.as_ref());
                    rows.push(Row {
                        replay: replay.with_context(|| format!("cannot run the case `{case}`"))?,
                        case,
                    });
                }
            }
        }
        let passes = |replay: &Replay| {
            replay
                .predicted
                .as_ref()
                .is_some_and(|p| [p.outcome, replay.outcome] == [Outcome::Pass; 2])
        };
        let disagreements =
            rows.iter().filter(|row| !row.replay.confirmed && !passes(&row.replay)).count();
        let text = || {
            let table = render::replay::matrix(
                "case",
                rows.iter().map(|row| (row.case.as_str(), &row.replay)),
            );
            let notes = rows
                .iter()
                .flat_map(|row| &row.replay.notes)
                .filter(|note| note.contains("cannot show"));
            let notes = notes.unique().map(|note| format!("Note: {note}.\n")).join("");
            format!(
                "{table}\n\n{notes}{} of {} runs went as predicted.",
                rows.len() - disagreements,
                rows.len()
            )
        };
        self.format
            .print(&serde_json::json!({ "disagreements": disagreements, "cases": rows }), text)?;
        Ok(if disagreements == 0 { Status::Clean } else { Status::Inconclusive })
    }
}
