//! `rankcheck calls`.

use anyhow::Result;

use crate::reference::calls;
use crate::{Status, output};

/// List the calls that a scenario can make, or describe one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rankcheck calls H5Dwrite")]
pub struct Args {
    /// The call to describe
    name: Option<String>,
    /// Print the whole reference as Markdown
    #[arg(long, conflicts_with = "name")]
    markdown: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        output::print(match self.name {
            Some(name) => calls::describe(&name)?,
            None if self.markdown => calls::page(),
            None => calls::list(),
        })?;
        Ok(Status::Clean)
    }
}
