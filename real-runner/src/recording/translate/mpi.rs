//! MPI's communicators, and the way to each other kind of MPI call.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rankcheck_model::RankId;
use rankcheck_model::call::{Call, Datatype, Handle, Pattern, Timing, args};
use rustc_hash::FxHashMap;

use super::draft::INVALID;
use super::requests::{Pending, Persistent, Requests};
use super::wildcards::Wildcards;
use super::windows::Windows;
use super::{NOT_MODELLED, Outcome, Stop, Translator, collectives};
use crate::recording::format::{Class, Key, NULL, SELF, WORLD};
use crate::recording::log::Logged;
use crate::recording::traffic::is_collective;

#[derive(Clone)]
pub(super) struct Comm {
    pub handle: Handle,
    /// The ranks in `MPI_COMM_WORLD`.
    pub members: Arc<[u32]>,
    /// This rank's place among them.
    pub me: usize,
    /// Of an intercommunicator, which stands as one of both groups: the places of the other group.
    pub remote: Option<Range<usize>>,
}

impl Comm {
    fn new(handle: Handle, members: Arc<[u32]>, rank: RankId) -> Self {
        let me = members.iter().position(|&member| member == rank.0).unwrap_or(0);
        Self { handle, members, me, remote: None }
    }

    /// The place of the member that a call names as `rank`. A wildcard stays one.
    pub fn peer(&self, rank: i64) -> i64 {
        let first = self.remote.as_ref().filter(|_| rank >= 0).map_or(0, |remote| remote.start);
        rank.saturating_add(first as i64)
    }
}

pub(super) struct State<'a> {
    pub comms: FxHashMap<i64, Comm>,
    pub files: FxHashMap<i64, super::mpiio::File>,
    /// The steps that stand for an `MPI_File_get_size` which no write has followed, by file.
    pub sizes: FxHashMap<Handle, Vec<Range<usize>>>,
    pub requests: Requests<'a>,
    pub wildcards: Wildcards,
    /// The steps that stand for an `MPI_Mprobe` whose message has not been received.
    pub probed: VecDeque<usize>,
    pub windows: Windows<'a>,
    pub finalized: bool,
}

impl State<'_> {
    pub fn new(rank: RankId, world: Arc<[u32]>) -> Self {
        let world = Comm { handle: Handle::WORLD, members: world, me: rank.index(), remote: None };
        let own = Comm::new(Handle::SELF, [rank.0].into(), rank);
        let comms = [(WORLD, world), (SELF, own)].into_iter().collect();
        let (files, sizes, requests, wildcards, probed, windows, finalized) = Default::default();
        Self { comms, files, sizes, requests, wildcards, probed, windows, finalized }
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
        known.map_or_else(|| unknown(call, Comm::new(INVALID, [].into(), RankId(0))), Ok)
    }

    /// Takes note of the communicator that `call` made from `old`.
    pub(super) fn add_comm(&mut self, call: Logged, old: Comm, handle: Handle) {
        let Some(made) = call.results().get(Key::Made).filter(|&made| made != NULL) else { return };
        let members: Arc<[u32]> =
            call.results().list(Key::Members).map(|rank| rank as u32).collect();
        let comm = match members.iter().position(|&member| member == self.draft.rank.0) {
            Some(me) => Comm { handle, members, me, remote: None },
            None => Comm { handle, ..old },
        };
        self.mpi.comms.insert(made, comm);
    }

    fn make_comm(&mut self, call: Logged<'a>) -> Outcome {
        let old = self.comm(call)?;
        let (comm, members) = (old.handle, call.results().list(Key::Members));
        let split = |color, key| Call::MPI_Comm_split(args::Split { comm, color, key });
        let modelled = match call.family() {
            _ if old.remote.is_some()
                && !call.name().contains("dup")
                && !call.name().ends_with("merge") =>
            {
                return Err(Stop("splits an intercommunicator, which is not modelled"));
            }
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
        Ok(())
    }

    /// Makes a communicator of these ranks of the world, which alone take part.
    pub(super) fn join(&mut self, call: Logged, members: &[u32]) -> Outcome<Handle> {
        let members = args::Members { comm: Handle::WORLD, members: members.into() };
        self.draft.push(call, Call::MPI_Comm_create_group(members))
    }

    fn make_intercomm(&mut self, call: Logged) -> Outcome {
        let made = call
            .results()
            .get(Key::Made)
            .ok_or(Stop("did not return, so its other group is not known"))?;
        let local = self.comm(call)?.members;
        let remote: Vec<_> = call.results().list(Key::Remote).map(|rank| rank as u32).collect();
        let (members, first) = match local.first() < remote.first() {
            true => ([&local[..], &remote].concat(), local.len()),
            false => ([&remote[..], &local].concat(), 0),
        };
        let both = Comm::new(self.join(call, &members)?, members.into(), self.draft.rank);
        self.mpi.comms.insert(made, Comm { remote: Some(first..first + remote.len()), ..both });
        Ok(())
    }

    /// A persistent collective has a communicator of its own, since ranks may start several in any order.
    fn prepare_collective(&mut self, call: Logged<'a>) -> Outcome {
        let name = call.family().trim_start_matches("MPI_").trim_end_matches("_init");
        let row = Call::from_name(&format!("MPI_I{}", name.to_lowercase()), serde_json::json!({}));
        let Ok(Call::Collective(form, _)) = row else { return Err(NOT_MODELLED) };
        let mut comm = self.comm(call)?;
        comm.handle =
            self.draft.push(call, Call::MPI_Comm_dup(args::Comm { comm: comm.handle }))?;
        self.mpi.requests.add_persistent(
            call,
            Persistent::Collective(collectives::call(call.entry, form, &comm)),
        );
        Ok(())
    }

    fn collective(&mut self, call: Logged<'a>, form: (Pattern, Timing)) -> Outcome {
        let modelled = collectives::call(call.entry, form, &self.comm(call)?);
        let handle = Some(self.draft.push(call, modelled)?);
        let may_end_early = !matches!(form.0, Pattern::Barrier | Pattern::Allreduce);
        let duplication = (call.family() == "MPI_Comm_idup").then_some(call.index);
        self.mpi
            .requests
            .add(call, Pending { handle, may_end_early, duplication, ..Pending::default() });
        Ok(())
    }

    pub(super) fn mpi(&mut self, call: Logged<'a>, row: Option<Call>) -> Outcome {
        let family = call.family();
        match (family, row) {
            ("MPI_Init" | "MPI_Error_class", _) => {}
            _ if family.starts_with("MPI_Win_") => self.on_window(call)?,
            ("MPI_Intercomm_create", _) => self.make_intercomm(call)?,
            // The communicator is made when the request completes.
            ("MPI_Comm_idup", _) => {
                self.collective(call, (Pattern::Barrier, Timing::Nonblocking))?
            }
            _ if family.ends_with("_init") && is_collective(call) => {
                self.prepare_collective(call)?
            }
            (
                "MPI_Comm_dup" | "MPI_Comm_split" | "MPI_Comm_create" | "MPI_Comm_create_group",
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
