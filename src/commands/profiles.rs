//! `rankcheck profiles`.

use anyhow::Result;
use rankcheck_model::Profile;

use crate::options::FormatOptions;
use crate::reference::profiles;
use crate::{Status, output};

/// List what `--profile` takes, or show what some names add up to
#[derive(clap::Args)]
#[command(after_help = "Example:\n  rankcheck profiles hdf5-1.10 lustre stripe_count=8")]
pub struct Args {
    /// Profiles, variants and KEY=VALUE settings, applied in turn
    names: Vec<String>,
    /// Print the whole reference as Markdown
    #[arg(long, conflicts_with_all = ["names", "json"])]
    markdown: bool,
    #[command(flatten)]
    format: FormatOptions,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        if self.markdown {
            output::print(profiles::page())?;
        } else if self.names.is_empty() {
            self.format.print(&profiles::names(), profiles::list)?;
        } else {
            let profile = Profile::named(&self.names)?;
            self.format.print(&profile, || profiles::describe(&profile))?;
        }
        Ok(Status::Clean)
    }
}
