//! Sends, receives and probes.

use rankcheck_model::call::{Call, Datatype, SendMode, Timing, args};

use super::collectives::common_type;
use super::mpi::{Comm, datatype};
use super::requests::{Pending, Persistent};
use super::{NOT_MODELLED, Outcome, Translator};
use crate::recording::format::{Key, NOBODY};
use crate::recording::log::Logged;
use crate::recording::traffic::is_idle_poll;
use crate::recording::{Ending, Fields};

/// The room of a receive whose buffer is not known yet.
const ANY_SIZE: u64 = i32::MAX as u64;

/// The count and the type of the data that the two `keys` describe.
fn data(fields: Fields, [bytes, element]: [Key; 2]) -> (u64, Datatype) {
    let datatype = datatype(fields.int(element), Datatype::Packed);
    (fields.size(bytes) / datatype.size(), datatype)
}

/// The rank under `key`, unless it is `MPI_PROC_NULL`.
fn peer(fields: Fields, key: Key) -> Option<i64> {
    fields.get(key).filter(|&rank| rank != NOBODY)
}

fn receive(fields: Fields, comm: &Comm, source: i64) -> args::Recv {
    let (count, datatype) = match [Key::Room, Key::Bytes].map(|key| fields.has(key)) {
        [true, _] => data(fields, [Key::Room, Key::RoomElement]),
        [_, true] => data(fields, [Key::Bytes, Key::Element]),
        _ => (ANY_SIZE, Datatype::Packed),
    };
    let (source, tag) = (source as i32, fields.int(Key::SourceTag) as i32);
    args::Recv { source, tag, comm: comm.handle, count, datatype, status: false }
}

fn send_mode(family: &str) -> SendMode {
    match family.trim_end_matches("_init") {
        "MPI_Ssend" | "MPI_Issend" => SendMode::Synchronous,
        "MPI_Bsend" | "MPI_Ibsend" => SendMode::Buffered,
        _ => SendMode::Standard,
    }
}

impl<'a> Translator<'a, '_> {
    /// Whether `call` is a poll that the rank was still repeating when the job had stalled.
    pub(super) fn polls_for_ever(&self, call: Logged) -> bool {
        self.draft.recording.ending() == Ending::Stalled
            && crate::recording::traffic::waiting_call(self.draft.log)
                .is_some_and(|last| last.index == call.index)
    }

    /// Adds the transfer that `given` describes, at the site of `call`.
    pub(super) fn transfer(
        &mut self,
        call: Logged,
        given: Logged,
        timing: Timing,
    ) -> Outcome<Pending> {
        let (fields, family, comm) = (given.entry, given.family(), self.comm(given)?);
        let (dest, source) =
            [Key::Dest, Key::Source].map(|key| Some(comm.peer(peer(fields, key)?))).into();
        let (step, tag, mode) =
            (self.draft.position(), fields.int(Key::Tag) as i32, send_mode(family));
        let modelled = match (dest, source.map(|source| receive(fields, &comm, source))) {
            (None, None) => return Ok(Pending::default()),
            (Some(dest), None) => {
                let (count, datatype) = data(fields, [Key::Bytes, Key::Element]);
                let send = args::Send {
                    dest: dest as u32,
                    tag,
                    comm: comm.handle,
                    count,
                    datatype,
                    value: 0,
                };
                Call::Send((mode, timing), send)
            }
            (None, Some(receive)) if matches!(family, "MPI_Probe" | "MPI_Iprobe") => {
                Call::MPI_Probe(args::Recv { count: 1, datatype: Datatype::default(), ..receive })
            }
            (None, Some(receive)) if timing == Timing::Blocking => Call::MPI_Recv(receive),
            (None, Some(receive)) => Call::MPI_Irecv(receive),
            (Some(dest), Some(receive)) => {
                let datatype = common_type(fields);
                Call::MPI_Sendrecv(args::Sendrecv {
                    dest: dest as u32,
                    source: receive.source,
                    sendtag: tag,
                    recvtag: receive.tag,
                    comm: comm.handle,
                    sendcount: fields.size(Key::Bytes) / datatype.size(),
                    recvcount: receive.count * receive.datatype.size() / datatype.size(),
                    datatype,
                    ..args::Sendrecv::default()
                })
            }
        };
        let handle = Some(self.draft.push(call, modelled)?);
        let wildcard =
            self.mpi.wildcards.see(step, &comm, dest, source, fields.int(Key::SourceTag));
        let may_end_early = source.is_none() && mode == SendMode::Standard;
        Ok(Pending { handle, step, wildcard, may_end_early, ..Pending::default() })
    }

    /// A matched probe takes its message, so it is the receive. `call` supplies the buffer.
    fn receive_probed(&mut self, call: Logged<'a>) {
        let (count, datatype) = data(call.entry, [Key::Room, Key::RoomElement]);
        // Messages of several probes may be received in any order, and keep room for any size.
        let alone = self.mpi.probed.len() == 1;
        if let Some(step) = self.mpi.probed.drain(..).next().filter(|_| alone) {
            self.draft.amend(step, |receive| {
                if let Call::MPI_Recv(a) = receive {
                    (a.count, a.datatype) = (count, datatype);
                }
            });
        }
        self.mpi.requests.add(call, Pending::default());
    }

    pub(super) fn message(&mut self, call: Logged<'a>) -> Outcome {
        let family = call.family();
        if family == "MPI_Mrecv" {
            self.receive_probed(call);
        } else if !call.entry.has(Key::Dest) && !call.entry.has(Key::Source) {
            return Err(NOT_MODELLED);
        } else if family.ends_with("_init") {
            self.mpi.requests.add_persistent(call, Persistent::Message(call));
        } else if !is_idle_poll(call) || self.polls_for_ever(call) {
            let starts = family.starts_with("MPI_I") && !family.ends_with("probe");
            let pending = self.transfer(
                call,
                call,
                if starts { Timing::Nonblocking } else { Timing::Blocking },
            )?;
            if let [_, source, tag] = call.results().list(Key::Completed).collect::<Vec<_>>()[..] {
                self.mpi.wildcards.matched(
                    pending.wildcard,
                    call,
                    source,
                    tag,
                    self.draft.position(),
                );
            }
            if matches!(family, "MPI_Mprobe" | "MPI_Improbe") && pending.handle.is_some() {
                self.mpi.probed.push_back(pending.step);
            }
            self.mpi.requests.add(call, pending);
        }
        Ok(())
    }
}
