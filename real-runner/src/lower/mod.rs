//! The one lowering of the call table to C calls. The rank program makes them; `repro.c` prints them.

/// A list of [`Arg`]. An integer is itself, a `&str` a macro's name, and a variable its value.
macro_rules! args {
    ($($arg:expr),* $(,)?) => { vec![$(crate::script::Arg::from($arg)),*] };
}

mod datasets;
mod existing;
mod hdf5;
mod mpi;
mod mpiio;
mod ops;
mod posix;
mod steer;
mod variables;

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use itertools::Itertools;
use rankcheck_model::call::{Call, Handle, Layer, Name, args};
use rankcheck_model::profile::Driver;
use rankcheck_model::program::{End, OnError, Step, Text};
use rankcheck_model::{Program, RankId};
use rustc_hash::FxHashMap;

pub use self::existing::{EXISTING_BYTE, EXISTING_BYTES};
use self::variables::Variables;
use crate::objects::{Object, Objects};
use crate::script::{Arg, Block, MAX_BUFFER, Reaction, Script};
use crate::steering::Steering;

/// With a step's index after it, the name that marks its start.
pub const STEP_MARK: &str = "start-of-step-";

/// What the lowerings of all ranks of a program share.
pub struct Lowering {
    program: Program,
    steering: Steering,
    /// The program's paths. A real file's name holds only the index, so no path leads outside.
    files: RefCell<IndexSet<Name>>,
    /// What the datasets look like that some rank creates, or that exist.
    shapes: FxHashMap<Object, args::Dataset>,
    /// The calls that make the files which exist before the job.
    setup: Vec<Step>,
}

/// Lowers one rank's texts, one after the other.
pub struct Cursor {
    shared: Rc<Lowering>,
    rank: RankId,
    /// The index of the next step; `None` while setting up.
    step: Option<u32>,
    writes: i64,
    variables: Variables,
    objects: Objects,
    hdf5: hdf5::State,
    steer: steer::State,
    finalized: bool,
    block: Block,
}

impl Lowering {
    /// Prepares to lower `program`.
    pub fn new(program: &Program, steering: &Steering) -> Rc<Self> {
        let (shapes, setup) = existing::survey(program);
        let (program, steering) = (program.clone(), steering.clone());
        Rc::new(Self { program, steering, files: RefCell::default(), shapes, setup })
    }

    /// The number of the real file that stands for `path`.
    pub fn file_number(&self, path: &str) -> u32 {
        self.files.borrow_mut().insert_full(path.into()).0 as u32
    }

    /// The paths seen so far, in the order of their numbers.
    pub fn files(&self) -> Vec<Name> {
        self.files.borrow().iter().cloned().collect()
    }

    /// Lowers the set-up and the first text of `rank`.
    pub fn start(self: &Rc<Self>, rank: RankId) -> Result<(Cursor, Script)> {
        let mut cursor = Cursor::new(self, rank, Some(0));
        let mut script = cursor.lower(self.program.text(rank))?;
        let mut setup = Vec::new();
        if rank == RankId(0) {
            setup = Cursor::new(self, rank, None).blocks(&Text::new(self.setup.clone()))?;
        }
        setup.extend(cursor.prelude());
        script.blocks.splice(..0, setup);
        Ok((cursor, script))
    }
}

impl Cursor {
    fn new(shared: &Rc<Lowering>, rank: RankId, step: Option<u32>) -> Self {
        let (variables, objects, hdf5, steer, block) = Default::default();
        let shared = shared.clone();
        Self {
            shared,
            rank,
            step,
            writes: 0,
            variables,
            objects,
            hdf5,
            steer,
            finalized: false,
            block,
        }
    }

    /// Lowers the text that follows those before. An unknown end is completed with closes.
    pub fn lower(&mut self, text: &Text) -> Result<Script> {
        let continues = matches!(text.end, End::Branch(_));
        let mut blocks = self.blocks(text)?;
        if let End::Unknown(_) = text.end {
            let open = self.variables.closes(|_| true);
            blocks.extend(self.closing(open, OnError::Continue)?);
        } else if !continues {
            blocks.extend(self.closing(Vec::new(), OnError::Abort)?);
        }
        Ok(Script { blocks, continues })
    }

    fn blocks(&mut self, text: &Text) -> Result<Vec<Block>> {
        self.variables.plan(text);
        let block = |at| {
            let block = self.lower_step(&text.steps[at..])?;
            self.variables.leave(at, &text.steps[at]);
            Ok(block)
        };
        let mut blocks: Vec<_> = (0..text.steps.len()).map(block).collect::<Result<_>>()?;
        self.delay_writes(text, &mut blocks);
        Ok(blocks)
    }

    /// The blocks of `calls`, then `MPI_Finalize`.
    fn closing(&mut self, calls: Vec<Call>, on_error: OnError) -> Result<Vec<Block>> {
        let calls = calls.into_iter().chain([Call::MPI_Finalize(args::Nothing {})]);
        let steps = calls.map(|call| Step { on_error, ..Step::new(call, Handle::default()) });
        let steps = steps.filter(|_| !self.finalized).collect_vec();
        (0..steps.len()).map(|at| self.lower_step(&steps[at..])).collect()
    }

    /// Lowers the first of the `rest` of a text.
    fn lower_step(&mut self, rest: &[Step]) -> Result<Block> {
        let step = &rest[0];
        let reaction = match step.on_error {
            OnError::Abort => Reaction::Abort,
            OnError::Continue | OnError::Expected => Reaction::Continue,
            OnError::Retry => Reaction::Retry,
            OnError::Cleanup => Reaction::Leave(self.cleanup(step)?),
        };
        self.block =
            Block { step: self.step, call: step.call.name().into(), reaction, ..Block::default() };
        let object = self.objects.follow(step);
        self.steer_before(step);
        let lowered = match step.call.spec().layer {
            Layer::Mpi => self.mpi(step),
            Layer::MpiIo => self.mpiio(step),
            Layer::Posix => self.posix(step),
            Layer::Hdf5 => self.hdf5(rest, object),
        };
        lowered.with_context(|| format!("cannot replay {} of {}", step.name(), self.rank))?;
        self.steer_after();
        self.step = self.step.map(|index| index + 1);
        Ok(std::mem::take(&mut self.block))
    }

    /// What the rank does if `step` fails: it closes its files, and finalizes.
    fn cleanup(&mut self, step: &Step) -> Result<Vec<Block>> {
        let open = self
            .variables
            .closes(|call| !matches!(call, Call::MPI_Comm_free(_)) && *call != *step.call);
        let before = (self.step, self.finalized, std::mem::replace(&mut self.steer.paused, true));
        self.step = self.step.map(|index| index + 1);
        let blocks = self.closing(open, OnError::Continue);
        (self.step, self.finalized, self.steer.paused) = before;
        blocks
    }

    /// The real file for a path of POSIX.
    fn plain_path(&self, path: &str) -> Arg {
        Arg::Path { prefix: String::new(), number: self.shared.file_number(path) }
    }

    /// The real file for a path that MPI-IO gets.
    fn library_path(&self, path: &str) -> Arg {
        let steering = &self.shared.steering;
        let (driver, path) = Driver::of_prefix(path);
        let prefix = match driver {
            _ if steering.ignores_prefixes => String::new(),
            None => steering.prefix.into(),
            Some(driver) => format!("{driver}:"),
        };
        Arg::Path { prefix, number: self.shared.file_number(path) }
    }

    /// What a write fills its buffer with: its own byte, or one that is unlike its neighbours'.
    fn mark(&mut self, value: Option<u8>, digest: Option<u64>) -> i64 {
        let own = value.map(i64::from).or(digest.map(|digest| (digest % 255) as i64 + 1));
        own.unwrap_or_else(|| {
            self.writes += 1;
            (self.writes - 1) * i64::from(self.shared.program.size()) + i64::from(self.rank.0) + 1
        })
    }
}

/// Refuses a buffer that is too large to be real.
fn within_limit(bytes: u64) -> Result<u64> {
    ensure!(
        bytes <= MAX_BUFFER,
        "it moves {bytes} bytes, and a replayed call moves at most {} MiB",
        MAX_BUFFER >> 20
    );
    Ok(bytes)
}

/// A buffer of `bytes` bytes for a file.
fn data(mark: i64, bytes: u64) -> Result<Arg> {
    Ok(Arg::Data { mark, count: Box::new(within_limit(bytes)?.into()), size: 1 })
}
