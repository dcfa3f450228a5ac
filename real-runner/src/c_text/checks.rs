//! The lines by which a reproducer tells of a fault that no call returns: lost data, or a race.

use itertools::izip;
use rankcheck_model::report::{Finding, Kind};
use rankcheck_model::{Program, RankId};

use crate::content::Intent;
use crate::lower::Lowering;
use crate::objects::Object;
use crate::runner::RankTrace;
use crate::script::{Arg, Block, Failure, Op};
use crate::steering::{Place, racing};

const MOST_CHECKS: usize = 4096;

/// The ranks' blocks, to which checks are added.
pub struct Checks<'a> {
    pub program: &'a Program,
    pub lowering: &'a Lowering,
    pub ranks: &'a mut [Vec<Block>],
}

fn op(function: &str, args: Vec<Arg>) -> Op {
    Op { function: function.into(), args, result: None, failure: Failure::Never, comment: None }
}

impl Checks<'_> {
    /// Makes ranks end by looking for the harm that `finding` does.
    pub fn add(mut self, finding: &Finding) {
        if !matches!(finding.kind, Kind::WrongData | Kind::DataRace) {
            return;
        }
        let traces = izip!(0.., &self.program.ranks, &*self.ranks)
            .map(|(rank, text, blocks)| RankTrace::foreseen(RankId(rank), &text.steps, blocks));
        let traces: Vec<_> = traces.collect();
        let intent = Intent::of(&traces, &self.program.files);
        let Some(pair) = racing(finding) else { return self.read_back(&intent) };
        let written = |(rank, step): Place| {
            traces.get(rank.index())?.calls.get(step as usize)?.wrote.first().copied()
        };
        if let Some((object, offset)) = intent.overlap(pair) {
            let writers = pair.into_iter().filter_map(|place| Some((place.0, written(place)?)));
            writers.for_each(|(rank, byte)| self.expect(rank, object, offset, byte));
        } else if written(pair[1]).and_then(|byte| self.tell_read(pair[0], byte)).is_none() {
            let text =
                "the job ended; `rankcheck run` shows its race, which this program cannot see";
            self.append(RankId(0), op("puts", vec![Arg::Text(text.into())]));
        }
    }

    fn append(&mut self, rank: RankId, op: Op) {
        self.ranks[rank.index()].push(Block { ops: vec![op], ..Block::default() });
    }

    fn path(&self, file: &rankcheck_model::call::Name) -> Arg {
        Arg::Path { prefix: String::new(), number: self.lowering.file_number(file) }
    }

    /// Each rank reads back what it wrote to plain files.
    fn read_back(&mut self, intent: &Intent) {
        for (file, range, byte, rank) in intent.certain().into_iter().take(MOST_CHECKS) {
            let length = range.end - range.start;
            let args =
                vec![self.path(file), range.start.into(), length.into(), u32::from(byte).into()];
            self.append(rank, op("expect_bytes", args));
        }
    }

    /// `rank` fails unless `object` holds its `byte` at `offset`.
    fn expect(&mut self, rank: RankId, object: &Object, offset: u64, byte: u8) {
        let (path, offset, byte) = (self.path(&object.file), offset.into(), u32::from(byte).into());
        let check = match object.path.as_str() {
            "" => op("expect_bytes", vec![path, offset, Arg::Int(1), byte]),
            name => op("expect_in_dataset", vec![path, Arg::Text(name.into()), offset, byte]),
        };
        self.append(rank, check);
    }

    /// If the call at this place is a read, its rank says how many bytes were the `written` one.
    fn tell_read(&mut self, (rank, step): Place, written: u8) -> Option<()> {
        let block = self.ranks.get_mut(rank.index())?.iter_mut().find(|b| b.step == Some(step))?;
        let (buffer, args) =
            block.ops.get_mut(block.principal)?.args.iter_mut().find_map(|arg| match arg {
                Arg::Data { mark: 0, count, size } => {
                    let args = vec![Arg::clone(count), (*size).into()];
                    Some((arg, args))
                }
                _ => None,
            })?;
        *buffer = Arg::Constant("watched".into());
        block.ops.insert(block.principal, op("watch_read", args));
        block.principal += 1;
        self.append(rank, op("tell_read", vec![u32::from(written).into()]));
        Some(())
    }
}
