//! One program in its folder: hands the ranks their scripts, and follows their logs.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use rankcheck_model::call::Call;
use rankcheck_model::program::{End, Reply, Text};
use rankcheck_model::{Program, RankId};

use super::trace::{Ending, RankTrace};
use crate::lower::{Cursor, Lowering};
use crate::script::{self, Event, Script};

/// A rank's way through its texts.
struct Walk {
    cursor: Cursor,
    text: Arc<Text>,
    parts: u32,
    /// How many bytes of its log have been read.
    logged: u64,
}

pub(super) struct Job {
    /// The name of its folder.
    pub number: usize,
    pub folder: PathBuf,
    pub program: Program,
    pub lowering: Rc<Lowering>,
    /// The number in the names of rank 0's script and log. It is above 0 for a reader of files,
    /// which shares the folder of the job that wrote them.
    pub first_rank: u32,
    pub traces: Vec<RankTrace>,
    /// The end of what the launch printed while this job ran.
    pub output: String,
    /// What the launcher's exit says, if the job was its last and it did not succeed.
    pub launcher_failure: Option<String>,
    walks: Vec<Walk>,
}

impl Job {
    pub fn new(
        parent: &Path,
        number: usize,
        program: &Program,
        lowering: Rc<Lowering>,
        first_rank: u32,
    ) -> Result<Self> {
        let folder = parent.join(number.to_string());
        fs::create_dir_all(&folder)?;
        let (traces, output, launcher_failure, walks) = Default::default();
        let mut job = Self {
            number,
            folder,
            program: program.clone(),
            lowering,
            first_rank,
            traces,
            output,
            launcher_failure,
            walks,
        };
        for (rank, text) in (0..).zip(&program.ranks) {
            let (cursor, script) = job.lowering.start(RankId(rank))?;
            job.walks.push(Walk { cursor, text: text.clone(), parts: 0, logged: 0 });
            job.traces.push(RankTrace::default());
            job.hand_over(rank, &script)?;
        }
        Ok(job)
    }

    /// Whether it needs a real `MPI_Finalize`, so that no program can follow it.
    pub fn ends_launch(&self) -> bool {
        let mut before_last =
            self.program.ranks.iter().flat_map(|text| text.steps.iter().rev().skip(1));
        before_last.any(|step| matches!(*step.call, Call::MPI_Finalize(_)))
    }

    /// The rank polls for the file, so it must appear whole.
    fn hand_over(&mut self, rank: u32, script: &Script) -> Result<()> {
        let walk = &mut self.walks[rank as usize];
        self.traces[rank as usize].give(&walk.text.steps, &script.blocks);
        let path = self.folder.join(script::script_name(self.first_rank + rank, walk.parts));
        walk.parts += 1;
        crate::write_atomically(&path, serde_json::to_vec(script)?)
    }

    /// Hands `rank` the text that follows `reply`.
    fn branch(&mut self, rank: u32, reply: Reply) -> Result<()> {
        let walk = &mut self.walks[rank as usize];
        let End::Branch(branch) = &walk.text.end else { return Ok(()) };
        walk.text = branch.arm(reply).map_err(|why| anyhow!(why))?;
        let script = walk.cursor.lower(&walk.text)?;
        self.hand_over(rank, &script)
    }

    /// The whole lines that `rank` has logged since the last look. The file is opened anew each
    /// time, which is what makes NFS show another node's writes.
    fn news(&mut self, rank: u32) -> Result<Vec<Event>> {
        let Ok(mut log) = File::open(self.folder.join(script::log_name(self.first_rank + rank)))
        else {
            return Ok(Vec::new());
        };
        let (logged, mut bytes) = (&mut self.walks[rank as usize].logged, Vec::new());
        log.seek(SeekFrom::Start(*logged))?;
        log.read_to_end(&mut bytes)?;
        let whole = &bytes[..memchr::memrchr(b'\n', &bytes).map_or(0, |last| last + 1)];
        *logged += whole.len() as u64;
        serde_json::Deserializer::from_slice(whole)
            .into_iter()
            .collect::<Result<_, _>>()
            .context("a rank's log is damaged")
    }

    /// Reads the logs, and answers the ranks that wait at a branch.
    pub fn poll(&mut self) -> Result<()> {
        for rank in 0..self.program.size() {
            for event in self.news(rank)? {
                if let Event::Replied { failed, value, source, tag } = event {
                    self.branch(rank, Reply { failed, value, source, tag })?;
                }
                self.traces[rank as usize].apply(event, self.program.size())?;
            }
        }
        Ok(())
    }

    /// The first rank that still makes progress, and its call, as the end of a sentence.
    pub fn busy(&self) -> Option<String> {
        let rank = self.traces.iter().position(|trace| trace.ending == Ending::Running)?;
        Some(format!(
            ", and rank {rank} is still at work in {}",
            self.traces[rank].calls.last()?.call
        ))
    }

    pub fn all(&self, holds: impl Fn(&Ending) -> bool) -> bool {
        self.traces.iter().all(|trace| holds(&trace.ending))
    }
}
