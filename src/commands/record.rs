//! `rankcheck record`, and the options that it shares with `run`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use rankcheck_real_runner::recording::{Ending, Recorder, Recording};

use crate::{Status, options, render, stored};

/// The job, and how to record it.
#[derive(clap::Args)]
pub struct JobOptions {
    /// End the job after this long, in seconds or as in `10min` [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = options::duration)]
    timeout: Option<Duration>,
    /// Also log the MPI and system calls that MPI-IO makes, for `show --raw`
    #[arg(long)]
    inner_calls: bool,
    /// The command that starts the job
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn tell(news: &str) {
    anstream::eprintln!("rankcheck: {}", render::tame(news));
}

impl JobOptions {
    /// Runs the job, with its logs in `folder`. With `quiet`, it prints only to standard error.
    pub fn record(&self, folder: &Path, ends_stalls: bool, quiet: bool) -> Result<Recording> {
        let mut recorder = Recorder::new(folder, self.inner_calls)?;
        stored::clear(folder)?;
        (recorder.ends_stalls, recorder.limit) = (ends_stalls, self.timeout);
        let mut command = recorder.command(&self.command)?;
        if quiet {
            command.stdout(std::io::stderr());
        }
        let recording = recorder.record(&mut command, tell)?;
        match recording.ending() {
            Ending::Stalled => tell("the ranks waited for each other, so the job was ended"),
            Ending::TimedOut => tell("the job was ended at the time limit"),
            _ => {}
        }
        Ok(recording)
    }
}

/// Record a job's calls, to check them later
#[derive(clap::Args)]
#[command(after_help = "Exits with the job's own status; with 124 if it ended the job.\n\n\
                        Example:\n  rankcheck record --out job.rec -- srun -n 512 ./app input.dat")]
pub struct Args {
    /// The folder for the logs, which every node must see
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// End the job when its ranks wait for each other, as `run` does
    #[arg(long)]
    end_hangs: bool,
    #[command(flatten)]
    job: JobOptions,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        stored::ensure_savable(&self.out)?;
        let recording = self.job.record(&self.out, self.end_hangs, false)?;
        let (ranks, folder) = (recording.logs().count() as u64, self.out.display());
        tell(&format!("recorded {}; see `rankcheck check {folder}`", render::count(ranks, "rank")));
        std::process::exit(match recording.ending() {
            Ending::Exited(status) => status,
            Ending::Stalled | Ending::TimedOut => 124,
            Ending::Interrupted | Ending::Unknown => 130,
        })
    }
}
