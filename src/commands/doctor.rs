//! `rankcheck doctor`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rankcheck_model::call::{Call, Direction, Handle, args};
use rankcheck_model::profile::{FileSystem, Locks};
use rankcheck_model::program::{Step, Text};
use rankcheck_model::report::Outcome;
use rankcheck_model::{Profile, Program};
use rankcheck_real_runner::mount::Mount;
use rankcheck_real_runner::process::output_of;
use rankcheck_real_runner::stack::{self, Stack};
use serde::Serialize;

use crate::options::FormatOptions;
use crate::reference::columns;
use crate::replay::SiteOptions;
use crate::{Status, render};

/// Say which MPI, HDF5, launcher and file system are found, what is missing, and the cure
///
/// It ends with a small real job. `rankcheck check` needs none of this.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rankcheck doctor --dir /scratch/me")]
pub struct Args {
    /// A stack of `rankcheck stacks` [default: what is on the PATH]
    #[arg(long, value_name = "NAME")]
    stack: Option<String>,
    #[command(flatten)]
    site: SiteOptions,
    #[command(flatten)]
    format: FormatOptions,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    /// What was found, or what is wrong.
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cure: Option<&'static str>,
}

fn check(name: &'static str, found: Result<String>, cure: &'static str) -> Check {
    let ok = found.is_ok();
    Check {
        name,
        ok,
        detail: found.unwrap_or_else(|error| format!("{error:#}")),
        cure: (!ok).then_some(cure),
    }
}

const LIBRARIES: &str = "on Debian, `apt install libhdf5-mpich-dev mpich`; on a cluster, load the MPI and parallel \
    HDF5 modules; without root, `rankcheck stacks setup hdf5-1.14` and `--stack hdf5-1.14`";
const LAUNCHER: &str = "put this MPI's mpiexec on the PATH, or give `--launcher srun`";
const CARGO: &str = "install Rust from https://rustup.rs, which needs no root; or use `rankcheck reproduce`, \
    whose C needs only h5pcc";
const FOLDER: &str = "give `--dir` a folder that you can write to, and that all nodes see";
const BUILD: &str = "the build needs libclang: on Debian, `apt install libclang-dev`; on a cluster, load an LLVM \
    module or `pip install libclang`, and set LIBCLANG_PATH to the folder of libclang.so";
const JOB: &str = "see whether this launcher starts any MPI program here; login nodes often need `--launcher srun`";

/// Two ranks write one dataset together.
fn small_job() -> Program {
    let (file, dataset, none) = (Handle::FIRST, Handle(Handle::FIRST.0 + 1), Handle::default());
    Program::new((0..2).map(|rank| {
        let (start, count) = ([rank][..].into(), [1][..].into());
        let write =
            args::Transfer { dataset, start, count, collective: true, ..Default::default() };
        let shape = args::Dataset {
            loc: file,
            name: "ranks".into(),
            dims: [2][..].into(),
            ..Default::default()
        };
        Text::new(vec![
            Step::new(
                Call::H5Fcreate(args::FileAccess {
                    path: "doctor.h5".into(),
                    ..Default::default()
                }),
                file,
            ),
            Step::new(Call::H5Dcreate(shape), dataset),
            Step::new(Call::Transfer(Direction::Write, write), none),
            Step::new(Call::H5Dclose(args::Id { id: dataset }), none),
            Step::new(Call::H5Fclose(args::Id { id: file }), none),
        ])
    }))
}

fn file_system(folder: &Path) -> Result<String> {
    let mount = Mount::of(folder)?;
    tempfile::tempfile_in(folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let risk = match mount.locks {
        Locks::NodeLocal => {
            "; its locks exclude only within a node, so data sieving can lose updates"
        }
        Locks::Unsupported => "; it has no locks, so ROMIO aborts at its first",
        _ => "",
    };
    let profile = match (mount.filesystem, mount.locks) {
        (FileSystem::Local, _) => "local",
        (FileSystem::Nfs, Locks::NodeLocal) => "nfs-nolock",
        (FileSystem::Nfs, _) => "nfs",
        (FileSystem::Lustre, Locks::NodeLocal) => "lustre-localflock",
        (FileSystem::Lustre, Locks::Unsupported) => "lustre-noflock",
        (FileSystem::Lustre, _) => "lustre",
    };
    Ok(format!("{} is on {mount}, which `--profile {profile}` models{risk}", folder.display()))
}

impl Args {
    fn launcher(&self, stack: &Stack) -> Result<String> {
        let command = stack.launch(&self.site.launcher.clone().unwrap_or_default(), 2)?;
        Ok([command.get_program()]
            .into_iter()
            .chain(command.get_args())
            .map(|word| word.display())
            .join(" "))
    }

    fn checks(&self) -> Vec<Check> {
        let folders = self.site.dirs_or_here();
        let mut checks = folders
            .iter()
            .map(|folder| check("file system", file_system(folder), FOLDER))
            .collect_vec();
        let stack = match Stack::find(self.stack.as_deref()) {
            Ok(stack) => stack,
            Err(error) => {
                return [check("MPI and HDF5", Err(error), LIBRARIES)]
                    .into_iter()
                    .chain(checks)
                    .collect();
            }
        };
        let libraries =
            check("MPI and HDF5", Ok(format!("{stack}, by {}", stack.h5pcc.display())), LIBRARIES);
        checks.splice(..0, [libraries, check("launcher", self.launcher(&stack), LAUNCHER)]);
        let ready = checks.iter().all(|check| check.ok);
        match self.site.runner(stack.clone()) {
            Ok(runner) if ready => {
                let job =
                    runner.replay_program(&small_job(), &Profile::default()).and_then(|job| {
                        ensure!(
                            job.outcome == Outcome::Pass,
                            "{}: {}",
                            job.outcome,
                            job.observed.summary
                        );
                        Ok("2 ranks wrote an HDF5 file together, and it reads back".into())
                    });
                checks.push(check("small job", job, JOB));
            }
            Err(error) if ready => {
                let has_cargo = output_of(stack.command("cargo").arg("--version")).is_ok();
                let cause = error.root_cause().to_string();
                checks.push(check(
                    "rank program",
                    Err(anyhow::anyhow!(cause)),
                    if has_cargo { BUILD } else { CARGO },
                ));
            }
            _ => {}
        }
        checks
    }

    pub fn run(self) -> Result<Status> {
        let (checks, stacks) = (self.checks(), stack::names()?);
        let ok = checks.iter().all(|check| check.ok);
        let rows = checks.iter().flat_map(|Check { name, ok, detail, cure }| {
            let state = if *ok { "ok" } else { "MISSING" };
            let detail = detail.lines().map(render::tame).join("\n");
            [(format!("{state:8}{name}"), detail)]
                .into_iter()
                .chain(cure.map(|cure| ("        cure".into(), cure.into())))
        });
        let named =
            (!stacks.is_empty()).then(|| ("        named stacks".into(), stacks.join(", ")));
        let text = || columns(rows.chain(named));
        self.format
            .print(&serde_json::json!({ "ok": ok, "checks": checks, "stacks": stacks }), text)?;
        Ok(if ok { Status::Clean } else { Status::BadInput })
    }
}
