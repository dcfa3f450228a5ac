//! `rankcheck replay`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rankcheck_model::profile::MpiIo;
use rankcheck_model::report::Outcome;
use rankcheck_real_runner::process::interrupted;
use rankcheck_real_runner::{Replay, Stack, rank_program};
use serde::{Deserialize, Serialize};

use crate::options::{CheckOptions, FormatOptions, ScenarioOptions};
use crate::replay::{self, SiteOptions, StackOptions};
use crate::view::ViewOptions;
use crate::{Status, input, output, progress, render};

/// In a `--batch` or `--out` folder.
const RESULT: &str = "replay.json";
const SCRIPT: &str = "job.sh";
const SCRIPT_MARK: &str = "# Written by `rankcheck replay --batch`.";

/// Run a counterexample or a program on real MPI and HDF5
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rankcheck replay set_size.rhai --stack all\n  \
    rankcheck replay found/ --dir /scratch/me --launcher 'srun -N 2'")]
pub struct Args {
    /// A scenario, a counterexample, the folder of `--out` or `reproduce`, or that of `--batch`
    file: PathBuf,
    #[command(flatten)]
    stacks: StackOptions,
    #[command(flatten)]
    site: SiteOptions,
    /// Write DIR/job.sh for a batch system in place of running; `rankcheck replay DIR` shows its result
    #[arg(long, value_name = "DIR", conflicts_with = "out")]
    batch: Option<PathBuf>,
    /// Keep the result in DIR/replay.json
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    scenario: ScenarioOptions,
    #[command(flatten)]
    check: CheckOptions,
    #[command(flatten)]
    format: FormatOptions,
    #[command(flatten)]
    view: ViewOptions,
}

/// What `--json` prints. With several stacks the first fields are those of the most telling one.
#[derive(Serialize, Deserialize)]
struct Printed {
    #[serde(flatten)]
    first: Replay,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    matrix: Vec<Replay>,
}

fn parse(json: &str) -> Result<Printed> {
    let printed: Printed = serde_json::from_str(json)?;
    let version = printed.first.version;
    ensure!(version == Replay::VERSION, "replay format {version} is not known to this release");
    Ok(printed)
}

impl Args {
    pub fn run(self) -> Result<Status> {
        if input::read_text(&self.file.join(SCRIPT)).is_ok_and(|text| text.contains(SCRIPT_MARK)) {
            ensure!(
                !self.view.is_wanted(),
                "give `--html` and `--dot` with `--batch`: the job writes them"
            );
            let result = self.file.join(RESULT);
            ensure!(
                result.exists(),
                "the job has left no result yet; submit {}, or read its log",
                self.file.join(SCRIPT).display()
            );
            let printed = parse(&input::read_text(&result)?);
            return self
                .show(&printed.with_context(|| format!("cannot load {}", result.display()))?);
        }
        if let Some(folder) = self.out.as_ref().or(self.batch.as_ref()) {
            output::ensure_replaceable(&folder.join(RESULT), |text| parse(text).is_ok())?;
        }
        self.view.ensure_writable()?;
        let input = replay::completed(input::load(&self.file, &self.scenario)?);
        let checker = self.check.checker(input.profile.clone(), input.faults)?;
        let stacks = self.stacks.find()?;
        if let Some(folder) = &self.batch {
            return self.write_batch(folder, &stacks, input.program.size());
        }
        let known = replay::known_fault(&input, &checker)?;
        let run = |stack: Stack| {
            let failed = format!("cannot replay on the stack `{}`", stack.name);
            let runner = self.site.runner(stack).context(failed.clone())?;
            replay::replay(&runner, &input, &checker, known.as_ref()).context(failed)
        };
        // Open MPI carries ROMIO too, which a fault that was found under ROMIO may need.
        let on = |stack: Stack| {
            let needs_romio = known.is_some() && checker.profile.mpiio == MpiIo::Romio;
            let (other, first) = (stack.with_romio().filter(|_| needs_romio), run(stack)?);
            let second = other.filter(|_| !first.confirmed).and_then(|other| run(other).ok());
            let Some(mut second) = second.filter(|second| second.confirmed) else {
                return Ok(first);
            };
            second.notes.push(
                "the fault does not show under OMPIO, so Open MPI's ROMIO was selected".into(),
            );
            Ok::<_, anyhow::Error>(second)
        };
        // One stack that is out of order does not cost the rest of the matrix.
        let (all, mut errors): (Vec<_>, Vec<_>) =
            stacks.into_iter().take_while(|_| !interrupted()).map(on).partition_result();
        if all.is_empty()
            && let Some(error) = errors.pop()
        {
            return Err(error);
        }
        errors.iter().for_each(|error| anstream::eprintln!("{}", render::error(error)));
        let telling =
            all.iter().min_by_key(|replay| (!replay.confirmed, replay.outcome == Outcome::Pass));
        let first = telling.context("there is no stack; see `rankcheck doctor`")?.clone();
        if self.view.is_wanted() {
            let report = progress::check(checker.clone(), &input.program)?;
            self.view.write(&report, &input.program, &all)?;
        }
        let printed = Printed { first, matrix: if all.len() > 1 { all } else { Vec::new() } };
        if let Some(folder) = &self.out {
            output::write_json(&folder.join(RESULT), &printed)?;
        }
        let status = self.show(&printed)?;
        Ok(if errors.is_empty() { status } else { Status::BadInput })
    }

    fn show(&self, printed: &Printed) -> Result<Status> {
        let Printed { first, matrix } = printed;
        if matrix.is_empty() {
            first.output.lines().for_each(|line| {
                anstream::eprintln!("{}", render::tame(&line.replace('\t', "    ")))
            });
            self.format.print(printed, || render::replay::one(first))?;
            return Ok(replay::status(std::slice::from_ref(first)));
        }
        let rows = matrix.iter().map(|replay| (replay.stack.as_str(), replay));
        self.format.print(printed, || render::replay::matrix("stack", rows))?;
        Ok(replay::status(matrix))
    }

    /// The script runs this command again, on the compute nodes. The rank program is built here,
    /// since those often lack a compiler.
    fn write_batch(&self, folder: &Path, stacks: &[Stack], ranks: u32) -> Result<Status> {
        let (script, result) = (folder.join(SCRIPT), folder.join(RESULT));
        output::ensure_replaceable(&script, |text| text.contains(SCRIPT_MARK))?;
        stacks.iter().try_for_each(|stack| rank_program::get(stack).map(drop))?;
        let mut words = vec![std::env::current_exe()?.display().to_string()];
        for word in std::env::args().skip(1) {
            match word.strip_prefix("--batch") {
                Some(rest) if rest.is_empty() || rest.starts_with('=') => {
                    words.push(format!("--out{rest}"))
                }
                _ => words.push(word),
            }
        }
        words.extend(self.site.launcher.is_none().then(|| "--launcher=srun".into()));
        let here = std::env::current_dir()?;
        let text = format!(
            "#!/bin/sh\n#SBATCH --job-name=rankcheck --ntasks={ranks} --time=30\n{SCRIPT_MARK} Add what your site needs.\ncd {} || exit 2\nexec {}\n",
            shlex::try_quote(&here.to_string_lossy())?,
            shlex::try_join(words.iter().map(String::as_str))?,
        );
        if result.exists() {
            std::fs::remove_file(result)?;
        }
        output::write_atomically(&script, text)?;
        let advice = || {
            format!(
                "Submit it with `sbatch {}`, then run `rankcheck replay {}`.",
                script.display(),
                folder.display()
            )
        };
        self.format.print(&serde_json::json!({ "script": script }), advice)?;
        Ok(Status::Clean)
    }
}
