//! The command line. Each subcommand is a file with an `Args` that has a `run`.

mod calls;
mod check;
mod compare;
mod completions;
mod conform;
mod doctor;
mod example;
mod explore;
mod lustre;
mod merge;
mod profiles;
mod props;
mod record;
mod replay;
mod reproduce;
mod run;
mod show;
mod stacks;
mod sweep;
mod test;

use clap::{CommandFactory, Parser, Subcommand};

use crate::{Status, render};

/// Checks parallel HDF5 and MPI-IO programs on every schedule, and replays what it finds.
#[derive(Parser)]
#[command(name = "rankcheck", version, max_term_width = 100)]
#[command(after_help = "Exit status: 0 clean, 1 fault, 2 bad input or set-up, 3 inconclusive.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Args),
    Run(run::Args),
    Replay(replay::Args),
    Record(record::Args),
    Show(show::Args),
    Reproduce(reproduce::Args),
    Explore(explore::Args),
    Props(props::Args),
    Conform(conform::Args),
    Stacks(stacks::Args),
    Doctor(doctor::Args),
    Lustre(lustre::Args),
    Test(test::Args),
    Sweep(sweep::Args),
    Compare(compare::Args),
    Merge(merge::Args),
    Example(example::Args),
    Calls(calls::Args),
    Profiles(profiles::Args),
    Completions(completions::Args),
}

/// The commands and their options.
pub fn definition() -> clap::Command {
    Cli::command()
}

/// Runs the command that the process's arguments name.
pub fn main() -> Status {
    let result = match Cli::parse().command {
        Command::Check(args) => args.run(),
        Command::Run(args) => args.run(),
        Command::Replay(args) => args.run(),
        Command::Record(args) => args.run(),
        Command::Show(args) => args.run(),
        Command::Reproduce(args) => args.run(),
        Command::Explore(args) => args.run(),
        Command::Props(args) => args.run(),
        Command::Conform(args) => args.run(),
        Command::Stacks(args) => args.run(),
        Command::Doctor(args) => args.run(),
        Command::Lustre(args) => args.run(),
        Command::Test(args) => args.run(),
        Command::Sweep(args) => args.run(),
        Command::Compare(args) => args.run(),
        Command::Merge(args) => args.run(),
        Command::Example(args) => args.run(),
        Command::Calls(args) => args.run(),
        Command::Profiles(args) => args.run(),
        Command::Completions(args) => args.run(),
    };
    result.unwrap_or_else(|error| {
        anstream::eprintln!("{}", render::error(&error));
        Status::BadInput
    })
}
