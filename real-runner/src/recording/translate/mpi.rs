//! MPI's communicators, and the way to each other kind of MPI call.

use std::collections::VecDeque;
use std::sync::Arc;

use rankcheck_model::RankId;
use rankcheck_model::call::{Call, Datatype, Handle, Pattern, Timing, args};
use rustc_hash::FxHashMap;

use super::draft::INVALID;
use super::requests::{Pending, Requests};
use super::wildcards::Wildcards;
use super::{Outcome, Stop, Translator, collectives};
use crate::recording::format::{Class, Key, NULL, SELF, WORLD};
use crate::recording::log::Logged;

#[derive(Clone)]
pub(super) struct Comm {
    pub handle: Handle,
    /// The ranks in `MPI_COMM_WORLD`.
    pub members: Arc<[u32]>,
    /// This rank's place among them.
    pub me: usize,
}

pub(super) struct State<'a> {
    pub comms: FxHashMap<i64, Comm>,
    /// Each file, and whether an HDF5 that is linked into the application opened it.
    pub files: FxHashMap<i64, (Handle, bool)>,
    pub requests: Requests<'a>,
    pub wildcards: Wildcards,
    /// The steps that stand for an `MPI_Mprobe` whose message has not been received.
    pub probed: VecDeque<usize>,
    /// The exclusive lock on a window that the rank holds, and the step that followed it.
    window_lock: Option<(Logged<'a>, usize)>,
    pub finalized: bool,
}

impl State<'_> {
    pub fn new(rank: RankId, world: Arc<[u32]>) -> Self {
        let world = Comm { handle: Handle::WORLD, members: world, me: rank.index() };
        let own = Comm { handle: Handle::SELF, members: [rank.0].into(), me: 0 };
        let comms = [(WORLD, world), (SELF, own)].into_iter().collect();
        let (files, requests, wildcards, probed, window_lock, finalized) = Default::default();
        Self { comms, files, requests, wildcards, probed, window_lock, finalized }
    }
}

/// The datatype of an element as the recorder stores it. `mixed` stands for several types.
pub(super) fn datatype(element: i64, mixed: Datatype) -> Datatype {
    match (Class::numbered(element & 7), element >> 3) {
        (Some(Class::Byte), _) => Datatype::Byte,
        (Some(Class::Char | Class::Integer), 1) => Datatype::Char,
        (Some(Class::Integer), 2) => Datatype::Short,
        (Some(Class::Integer), 4) => Datatype::Int,
        (Some(Class::Integer), 8) => Datatype::Long,
        (Some(Class::Real), 4) => Datatype::Float,
        (Some(Class::Real), 8) => Datatype::Double,
        (_, size @ 1..) => Datatype::Opaque(size as u64),
        _ => mixed,
    }
}

/// A handle that the log does not show being made: bad if the library refused it too.
pub(super) fn unknown<T>(call: Logged, invalid: T) -> Outcome<T> {
    if call.succeeded() {
        Err(Stop("uses a handle from a call that is not modelled"))
    } else {
        Ok(invalid)
    }
}

impl<'a> Translator<'a, '_> {
    /// The communicator that `call` names.
    pub(super) fn comm(&self, call: Logged) -> Outcome<Comm> {
        let known = self.mpi.comms.get(&call.entry.int(Key::Comm)).cloned();
        known.map_or_else(|| unknown(call, Comm { handle: INVALID, members: [].into(), me: 0 }), Ok)
    }

    /// Takes note of the communicator that `call` made from `old`.
    pub(super) fn add_comm(&mut self, call: Logged, old: Comm, handle: Handle) {
        let Some(made) = call.results().get(Key::Made).filter(|&made| made != NULL) else { return };
        let members: Arc<[u32]> =
            call.results().list(Key::Members).map(|rank| rank as u32).collect();
        let comm = match members.iter().position(|&member| member == self.draft.rank.0) {
            Some(me) => Comm { handle, members, me },
            None => Comm { handle, ..old },
        };
        self.mpi.comms.insert(made, comm);
    }

    fn make_comm(&mut self, call: Logged<'a>) -> Outcome {
        let old = self.comm(call)?;
        let (comm, members) = (old.handle, call.results().list(Key::Members));
        let split = |color, key| Call::MPI_Comm_split(args::Split { comm, color, key });
        let modelled = match call.family() {
            "MPI_Comm_split" => {
                split(call.entry.int(Key::Color).max(-1), call.entry.int(Key::Order))
            }
            // Its members name the new communicator after the first of them.
            "MPI_Comm_create" => {
                let me = members.clone().position(|member| member == i64::from(self.draft.rank.0));
                split(members.clone().next().unwrap_or(-1), me.unwrap_or(0) as i64)
            }
            "MPI_Comm_create_group" => {
                let members = call.entry.list(Key::Members).map(|rank| rank as u32).collect();
                Call::MPI_Comm_create_group(args::Members { comm, members })
            }
            _ => Call::MPI_Comm_dup(args::Comm { comm }),
        };
        let handle = self.draft.push(call, modelled)?;
        self.add_comm(call, old, handle);
        self.mpi.requests.add(call, Pending::default());
        Ok(())
    }

    fn collective(&mut self, call: Logged<'a>, form: (Pattern, Timing)) -> Outcome {
        let arguments = collectives::arguments(call.entry, form.0, &self.comm(call)?);
        let handle = Some(self.draft.push(call, Call::Collective(form, arguments))?);
        let may_end_early = !matches!(form.0, Pattern::Barrier | Pattern::Allreduce);
        self.mpi.requests.add(call, Pending { handle, may_end_early, ..Pending::default() });
        Ok(())
    }

    /// Locks on windows are not modelled, which only matters if one is held over another call.
    fn window_lock(&mut self, call: Logged<'a>) {
        const EXCLUSIVE: [i64; 2] = [234, 1];
        let exclusive = EXCLUSIVE.contains(&call.entry.int(Key::Flags));
        let now = self.draft.position();
        if let Some((lock, since)) =
            std::mem::replace(&mut self.mpi.window_lock, exclusive.then_some((call, now)))
            && since != now
        {
            let place = self.draft.place(lock);
            let gap =
                format!("MPI_Win_lock at {place} is held over other calls, which is not modelled");
            self.draft.shared.gaps.insert(gap);
        }
    }

    pub(super) fn mpi(&mut self, call: Logged<'a>, row: Option<Call>) -> Outcome {
        let family = call.family();
        match (family, row) {
            ("MPI_Init" | "MPI_Error_class", _) => {}
            ("MPI_Win_lock" | "MPI_Win_unlock", _) => self.window_lock(call),
            (
                "MPI_Comm_dup"
                | "MPI_Comm_idup"
                | "MPI_Comm_split"
                | "MPI_Comm_create"
                | "MPI_Comm_create_group",
                _,
            ) => self.make_comm(call)?,
            ("MPI_Comm_free", _) => {
                let comm = self.comm(call)?.handle;
                self.draft.push(call, Call::MPI_Comm_free(args::Comm { comm }))?;
                if call.succeeded() {
                    self.mpi.comms.remove(&call.entry.int(Key::Comm));
                }
            }
            // With no counts, it must match on all ranks and orders nothing.
            ("neighbors", _) => self.collective(call, (Pattern::Alltoall, Timing::Blocking))?,
            ("ineighbors", _) => self.collective(call, (Pattern::Alltoall, Timing::Nonblocking))?,
            (_, Some(Call::Collective(form, _))) => self.collective(call, form)?,
            (_, Some(row @ (Call::MPI_Finalize(_) | Call::MPI_Abort(_)))) => {
                self.mpi.finalized |= family == "MPI_Finalize" && call.succeeded();
                self.draft.push(call, row)?;
            }
            (_, Some(row)) if family.starts_with("MPI_File_") => self.mpiio(call, row)?,
            _ if call.entry.has(Key::Requests) => self.on_requests(call)?,
            _ => self.message(call)?,
        }
        Ok(())
    }
}
