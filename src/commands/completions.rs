//! `rankcheck completions`.

use anyhow::Result;

use crate::{Status, output};

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(rankcheck completions bash)")]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::definition(), "rankcheck", &mut script);
        output::print(String::from_utf8(script)?.trim_end())?;
        Ok(Status::Clean)
    }
}
