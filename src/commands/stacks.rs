//! `rankcheck stacks`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::{PossibleValue, PossibleValuesParser};
use itertools::Itertools;
use rankcheck_real_runner::stack::{self, CATALOG, Location, Stack};
use rayon::prelude::*;
use serde_json::json;

use crate::options::{FormatOptions, assignment};
use crate::{Status, output};

/// List, register and install real MPI and HDF5 libraries
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
#[command(after_help = "Example:\n  rankcheck stacks add site --h5pcc /opt/hdf5/bin/h5pcc")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    format: FormatOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each stack's libraries (the default)
    List(FormatOptions),
    /// Give an installation a name
    Add {
        /// The name for `--stack`
        name: String,
        /// HDF5's compiler wrapper [default: the one on the PATH]
        #[arg(long, value_name = "PATH")]
        h5pcc: Option<PathBuf>,
        /// MPI's launcher [default: the one on the PATH]
        #[arg(long, value_name = "PATH")]
        mpiexec: Option<PathBuf>,
        /// Set a variable for builds and jobs; can be repeated
        #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
        env: Vec<(String, String)>,
    },
    /// Forget a registered stack
    Remove {
        /// Its name
        name: String,
    },
    /// Install stacks in your cache folder, with micromamba and pip, and register them
    Setup {
        /// Which ones [default: all]
        #[arg(value_parser = installable())]
        names: Vec<String>,
    },
    /// Print shell settings for running your own jobs on a stack, with $MPIEXEC, $MPICC and $H5PCC
    Env {
        /// Its name
        name: String,
    },
}

fn installable() -> PossibleValuesParser {
    CATALOG.iter().map(|package| PossibleValue::new(package.name).help(package.description)).into()
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let show = |stack: Stack| output::print(format!("{}: {stack}", stack.name));
        match self.action.unwrap_or(Action::List(self.format)) {
            Action::List(format) => list(format)?,
            Action::Add { name, h5pcc, mpiexec, env } => {
                let location = Location { h5pcc, mpiexec, env: env.into_iter().collect() };
                show(stack::register(&name, &location)?)?;
            }
            Action::Remove { name } => stack::unregister(&name)?,
            Action::Setup { names } => {
                let wanted = |name| names.is_empty() || names.iter().any(|given| given == name);
                for package in CATALOG.iter().filter(|package| wanted(package.name)) {
                    show(
                        package
                            .install()
                            .with_context(|| format!("cannot set up {}", package.name))?,
                    )?;
                }
            }
            Action::Env { name } => {
                let stack = Stack::find(Some(&name))?;
                let mut launcher = stack.local_launcher()?;
                let mpiexec = launcher.get_program().to_owned();
                launcher
                    .env("MPIEXEC", mpiexec)
                    .env("MPICC", stack.mpicc)
                    .env("H5PCC", stack.h5pcc);
                output::print(stack::exports(&launcher)?.trim_end())?;
            }
        }
        Ok(Status::Clean)
    }
}

fn list(format: FormatOptions) -> Result<()> {
    let names = [vec![Stack::DEFAULT.into()], stack::names()?].concat();
    let found: Vec<_> = names.par_iter().map(|name| (name, Stack::find(Some(name)))).collect();
    let rows = found.iter().map(|(name, stack)| match stack {
        Ok(stack) => json!({ "name": name, "stack": stack, "profile": stack.profile() }),
        Err(error) => json!({ "name": name, "error": format!("{error:#}") }),
    });
    let width = names.iter().map(String::len).max().unwrap_or(0);
    let mut lines = found.iter().map(|(name, stack)| match stack {
        Ok(stack) => format!("{name:width$}  {stack}"),
        Err(error) => format!("{name:width$}  unusable: {}", error.root_cause()),
    });
    format.print(&json!({ "stacks": rows.collect_vec() }), || lines.join("\n"))
}
