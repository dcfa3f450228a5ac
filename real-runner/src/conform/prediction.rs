//! What the model says of a program: every way in which it can end, and the steps on the way.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use rankcheck_model::call::{Call, Direction, Layer, Name, Pointer, Timing};
use rankcheck_model::engine::{
    Divergence, Event, Happening, Judge, Place, Post, Run, Search, Tier,
};
use rankcheck_model::fs::{Extent, Label};
use rankcheck_model::profile::{Driver, Fork, MpiIo};
use rankcheck_model::program::Step;
use rankcheck_model::report::{Kind, Outcome, RankState, SystemCallName};

use super::operation::Operation;
use super::pattern::{Pattern, is_single};

/// ROMIO's functions whose results outlive a program, when several share a launch.
const ONCE: [&str; 2] = ["ADIOI_process_system_hints", "ADIOI_cb_gather_name_array"];

/// How much of what lies beneath a call is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Depth {
    /// HDF5's collective calls of MPI and MPI-IO, and the serial driver's lock.
    Hdf5,
    /// ROMIO's collectives, messages and system calls.
    Romio,
    /// OMPIO's system calls on the program's files. No preload sees its traffic.
    Ompio,
}

/// What the model allows beneath one call.
pub(super) struct Expected {
    depth: Depth,
    /// The access is at the shared pointer, so that the schedule decides where its data lies.
    pub unplaced: bool,
    /// One for each run that differs.
    pub patterns: Vec<Pattern>,
}

/// One way in which the program can end.
#[derive(PartialEq)]
pub(super) struct End {
    pub outcome: Outcome,
    /// The files that are not HDF5's.
    pub files: BTreeMap<Name, Vec<Extent>>,
}

/// All that the model says of one program.
#[derive(Default)]
pub struct Prediction {
    pub(super) calls: BTreeMap<Place, Expected>,
    pub(super) ends: Vec<End>,
    /// If the program has a data race: what its writes put in each file.
    pub(super) rivals: BTreeMap<Name, Vec<Extent>>,
    /// The files that only HDF5 can read.
    pub(super) hdf5_files: BTreeSet<Name>,
    /// The files that the program opens with MPI-IO.
    pub(super) mpi_files: BTreeSet<Name>,
    /// In some run calls meet that do not match, after which anything may happen.
    pub(super) undefined: bool,
    /// Whether some write goes where the schedule puts it.
    pub(super) appends: bool,
    /// Whether the program also truncates, or writes at places of its own choice with MPI-IO.
    pub(super) overwrites: bool,
    /// Whether it needs a launch of its own: it can leave a message, a collective call or a damaged
    /// heap behind, or it can tell what the programs before it have left.
    pub untidy: bool,
    /// Whether the model finds a fault.
    pub faulty: bool,
    /// Why the search does not cover every schedule.
    pub gaps: Vec<String>,
}

fn is_unplaced(call: &Call) -> bool {
    matches!(call, Call::Access(form, _) if form.pointer == Pointer::Shared && !form.collective)
}

/// A size is asked for in several ways, and no preload sees what `aio` does.
fn is_visible(name: SystemCallName, stack: &[&str]) -> bool {
    let aio = stack.last().is_some_and(|frame| frame.starts_with("aio_"));
    name != SystemCallName::Size && !aio
}

impl Expected {
    /// `None` if no library runs beneath the call, or if it runs where no preload sees it.
    fn new(run: &Run, place: Place) -> Option<Self> {
        let call = run.step(place).map(|step| &*step.call);
        let depth = match call.map(|call| (call, call.spec().layer)) {
            None | Some((Call::MPI_Finalize(_), _) | (_, Layer::Hdf5)) => Depth::Hdf5,
            Some((Call::Access(form, _), _)) if form.timing == Timing::Nonblocking => return None,
            Some((_, Layer::MpiIo)) if run.profile().mpiio == MpiIo::Romio => Depth::Romio,
            Some((Call::Access(form, _), _)) if form.timing == Timing::Split => return None,
            Some((_, Layer::MpiIo)) => Depth::Ompio,
            Some(_) => return None,
        };
        let unplaced = call.is_some_and(is_unplaced);
        Some(Self { depth, unplaced, patterns: Vec::new() })
    }

    pub fn is_of_hdf5(&self) -> bool {
        self.depth == Depth::Hdf5
    }

    pub fn compares(&self, operation: &Operation) -> bool {
        use SystemCallName::{ReadLock, WriteLock};
        match (self.depth, operation) {
            _ if self.unplaced && operation.touches_data() => false,
            (Depth::Hdf5, Operation::System { name, .. }) => matches!(name, ReadLock | WriteLock),
            (Depth::Hdf5, _) => {
                matches!(operation, Operation::File(_) | Operation::Collective { .. })
            }
            (Depth::Romio, _) => *operation != Operation::Waitall(0),
            (Depth::Ompio, _) => matches!(operation, Operation::System { pointer: false, .. }),
        }
    }

    /// OMPIO repeats a read that ends early, at the end of the file.
    pub fn repeats(&self, before: &Operation, next: &Operation) -> bool {
        let reads = matches!(next, Operation::System { name: SystemCallName::Read, .. });
        self.depth == Depth::Ompio && reads && before == next
    }

    fn add(&mut self, events: &[&Event]) {
        let (mut pattern, mut last, mut guessing) = (Pattern::default(), None, None);
        for Event { stack, what, .. } in events {
            // A single choice stands for the rest of its function.
            let again = *what == Happening::Enter && Some(stack.len()) == guessing;
            guessing = guessing.filter(|&depth| stack.len() >= depth && !again);
            let files = stack.iter().filter(|frame| frame.starts_with("MPI_File_")).count();
            let entered = usize::from(*what == Happening::Enter);
            // All steps of a threshold sync point are guesses.
            let guessed = guessing.is_some() || stack.contains(&"H5AC__run_sync_point");
            if guessed || (self.is_of_hdf5() && files > entered) {
                continue;
            }
            let operation = match *what {
                Happening::Enter if self.is_of_hdf5() => {
                    stack.last().and_then(|it| Operation::file(it))
                }
                Happening::Collective { name, root, guess: false } if name != "Finalize" => {
                    last = Some(Operation::Collective { name: name.into(), root });
                    last.clone()
                }
                Happening::Repeat(times) => {
                    (0..times).flat_map(|_| last.clone()).for_each(|last| pattern.push(last));
                    None
                }
                Happening::Send { to, tag, bytes } => Some(Operation::Send { to, tag, bytes }),
                Happening::Receive { from, tag } => {
                    from.map(|from| Operation::Receive { from, tag })
                }
                Happening::Waitall(requests) => Some(Operation::Waitall(requests)),
                Happening::System(ref call) if is_visible(call.name, stack) => {
                    let (name, offset, length) = (call.name, call.offset, call.length);
                    Some(Operation::System {
                        name,
                        pointer: call.path.contains(".shfp."),
                        offset,
                        length,
                    })
                }
                Happening::Open(choice) => {
                    pattern.open(choice);
                    guessing = is_single(choice).then_some(stack.len());
                    None
                }
                _ => None,
            };
            let once = stack.iter().any(|frame| ONCE.contains(frame));
            operation
                .into_iter()
                .for_each(|it| if once { pattern.push_once(it) } else { pattern.push(it) });
        }
        pattern.retain(|operation| self.compares(operation));
        pattern.dedup(|a, b| self.repeats(a, b));
        if !self.patterns.contains(&pattern) {
            self.patterns.push(pattern);
        }
    }
}

/// Whether a mismatch of `post` has no defined outcome: it reaches MPI as it is, or it parts the
/// ranks' HDF5 metadata, whose layout then decides between a hang, an error and silence.
fn is_undefined(run: &Run, divergence: &Divergence, post: &Post) -> bool {
    let leaves_open = |step: &Step| match step.call.spec().layer {
        Layer::Mpi => true,
        // The reductions beneath two different calls have different types.
        Layer::MpiIo => divergence.is_of_calls(),
        Layer::Hdf5 => !matches!(*step.call, Call::Transfer(..) | Call::Transfers(..)),
        _ => false,
    };
    post.tier != Tier::Application || run.step(post.place).is_some_and(leaves_open)
}

impl Prediction {
    /// Runs `search` to its end. `judge` says what is wrong with each run.
    pub fn new(search: Search, judge: Judge) -> Self {
        let steps = search.program.ranks.iter().flat_map(|text| &text.steps);
        let appends = steps.clone().any(|step| match &*step.call {
            Call::open(a) => a.append,
            call => is_unplaced(call),
        });
        let overwrites = steps.clone().any(|step| match *step.call {
            Call::Access(form, _) => {
                form.direction == Direction::Write && form.pointer != Pointer::Shared
            }
            _ => matches!(*step.call, Call::MPI_File_set_size(_) | Call::ftruncate(_)),
        });
        let mpi_files = steps.clone().filter_map(|step| match &*step.call {
            Call::MPI_File_open(a) => Some(a.path.clone()),
            _ => None,
        });
        // Open MPI hands ROMIO's attribute of the world on to a group's communicator.
        let inherits = search.profile.fork == Fork::OpenMpi
            && steps.clone().any(|step| matches!(*step.call, Call::MPI_Comm_create_group(_)));
        let shared = Arc::new(Mutex::new(Self {
            untidy: inherits,
            mpi_files: mpi_files.collect(),
            overwrites,
            appends,
            ..Self::default()
        }));
        let prediction = shared.clone();
        let collect: Judge = Arc::new(move |run| {
            let findings = judge(run);
            let symptom = findings.first().and_then(|finding| finding.symptom.as_ref());
            let prediction = &mut prediction.lock().expect("a judge panicked");
            prediction.faulty |= !findings.is_empty();
            if findings.iter().any(|finding| finding.kind == Kind::DataRace) {
                prediction.add_rivals(run);
            }
            prediction.add(run, symptom.map_or(Outcome::Pass, |symptom| symptom.outcome));
            Vec::new()
        });
        let gaps = Search { trace: true, every_content: true, ..search }.run(&collect).gaps;
        Self { gaps, ..std::mem::take(&mut shared.lock().expect("a judge panicked")) }
    }

    /// A race inside one collective write is decided by the order in which messages arrive, which the search does not vary.
    fn add_rivals(&mut self, run: &Run) {
        for write in run.history.accesses.iter().filter(|access| access.writes()) {
            let rivals = self.rivals.entry(run.path(write.file()).clone()).or_default();
            let new = write.extents.iter().filter(|extent| !rivals.contains(extent));
            rivals.extend(new.cloned().collect_vec());
        }
    }

    fn add(&mut self, run: &Run, outcome: Outcome) {
        self.undefined |= run.divergences.iter().any(|divergence| {
            divergence.posts.iter().any(|post| is_undefined(run, divergence, post))
        });
        // The model only guesses how many entries a sync point writes, which decides how this defect ends.
        let within = |event: &Event, frame| event.stack.contains(&frame);
        self.undefined |= run
            .trace
            .iter()
            .any(|it| within(it, "H5AC__run_sync_point") && within(it, "H5FD__mpio_write"));
        // The model enters this function only to free a compressed chunk's space twice.
        self.undefined |= run.trace.iter().any(|it| within(it, "H5D__chunk_file_alloc"));
        self.undefined |= run.failures.iter().any(|failure| failure.error.is_undefined);
        self.untidy |= self.undefined
            || !run.divergences.is_empty()
            || !matches!(outcome, Outcome::Pass | Outcome::Corrupt | Outcome::Crash);
        // The real run names the NFS driver by a prefix, so ROMIO does not ask for the file system's type.
        let asked = |event: &&Event| {
            run.profile().driver != Driver::Nfs || !event.stack.contains(&"ADIO_ResolveFileType")
        };
        let mut events = run.trace.iter().filter(asked).into_group_map_by(|event| event.place);
        for end in run.last_ends() {
            let rank = end.place.rank;
            let mut horizon = end.place.step + u32::from(end.state == RankState::Finished);
            if let Some(first) = run.divergences.first() {
                let own = first.posts.iter().find(|post| post.place.rank == rank);
                horizon = horizon.min(own.map_or(0, |post| post.place.step));
            }
            // A scenario's calls after a branch are known only now.
            let steps = (0..=end.place.step).filter_map(|step| run.step(Place { rank, step }));
            self.hdf5_files.extend(steps.filter_map(|step| match &*step.call {
                Call::H5Fcreate(a) | Call::H5Fopen(a) => Some(a.path.clone()),
                _ => None,
            }));
            for place in (0..horizon).map(|step| Place { rank, step }) {
                if let Some(new) = Expected::new(run, place) {
                    self.calls
                        .entry(place)
                        .or_insert(new)
                        .add(&events.remove(&place).unwrap_or_default());
                }
            }
        }
        let plain = run.files().filter(|(path, ..)| !self.hdf5_files.contains(*path));
        let files = plain.map(|(path, file, size)| (path.clone(), run.content(file, 0..size)));
        // The shared pointer's hidden file holds a record.
        let is_record = |extent: &Extent| matches!(extent.label, Label::Record(_));
        let files = files.filter(|(_, content)| !content.iter().any(is_record)).collect();
        let end = End { outcome, files };
        if !self.ends.contains(&end) {
            self.ends.push(end);
        }
    }
}
