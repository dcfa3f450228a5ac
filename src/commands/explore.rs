//! `rankcheck explore`.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::options::{CheckOptions, ScenarioOptions};
use crate::{Status, input, output};

/// Step through a program's schedules in a browser, with Stateright's Explorer
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rankcheck explore set_size.rhai --plain")]
pub struct Args {
    /// A scenario, a recording, a stored program or counterexample, or the folder of an `--out`
    file: PathBuf,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Offer every step as a choice, not only those whose order can matter
    #[arg(long)]
    plain: bool,
    #[command(flatten)]
    scenario: ScenarioOptions,
    #[command(flatten)]
    check: CheckOptions,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let input = input::load(&self.file, &self.scenario)?;
        let mut checker = self.check.checker(input.profile, input.faults)?;
        checker.plain = self.plain;
        let port = self.port.unwrap_or(0);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on port {port}"))?;
        let address = listener.local_addr()?;
        // The Explorer would serve the files of a `ui` folder in the working one in place of its own.
        std::env::set_current_dir("/")?;
        checker.search(&input.program)?.explore(&checker.judge(), address, || {
            // The Explorer binds the port itself; it was held for it until now.
            drop(listener);
            _ = output::print(format!("Open http://{address}/ and end this with Ctrl-C."));
        });
        Ok(Status::Clean)
    }
}
