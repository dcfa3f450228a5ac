//! What a rank's log shows beneath each step of each program of a batch.

use std::collections::BTreeMap;
use std::path::Path;

use rankcheck_model::RankId;
use rankcheck_model::report::SystemCallName;
use rustc_hash::{FxHashMap, FxHashSet};

use super::operation::Operation;
use crate::lower::STEP_MARK;
use crate::recording::{Api, Key, Log, Logged};
use crate::script::file_name;

/// The recorder's number for `MPI_COMM_SELF`.
const SELF: i64 = 1;

/// What the logs of a batch show.
#[derive(Default)]
pub(crate) struct Recorded {
    /// By program, rank and step.
    pub steps: BTreeMap<(usize, RankId, u32), Vec<Operation>>,
    /// The programs that began in a process which had opened an MPI file.
    pub warm: FxHashSet<usize>,
}

struct Reader {
    /// The members of each communicator that does not have all ranks in their order.
    members: FxHashMap<i64, Vec<RankId>>,
    /// The communicators on which ROMIO opens the shared pointer's file, alone.
    private: FxHashSet<i64>,
    /// For each descriptor of a program's file: whether that is the shared pointer's.
    descriptors: FxHashMap<i64, bool>,
    /// What is left of a read that reached the end of the file. Libraries then ask for it, on NFS under a lock.
    unread: Option<(u64, u64)>,
    /// The last `MPI_File_open` that has made its communicator.
    opening: Option<u32>,
    /// The releases that earlier calls have left to come. OMPIO unlocks after a nonblocking access in whichever call makes progress.
    owed: Vec<Operation>,
}

/// The program and the step that `call` marks the start of.
fn mark(call: Logged) -> Option<(usize, u32)> {
    let path = (call.family() == "open").then(|| call.entry.text(Key::Path))?;
    let (folder, step) = path.rsplit_once(STEP_MARK)?;
    Some((Path::new(folder).file_name()?.to_str()?.parse().ok()?, step.parse().ok()?))
}

/// Whether the path of `call` is a shared pointer's file; `None` if it is a library's other business.
fn is_pointer(call: Logged) -> Option<bool> {
    let path = call.entry.text(Key::Path);
    let name = Path::new(&*path).file_name()?.to_str()?;
    let number = name.rsplit_once('.').map_or(Some(0), |(_, number)| number.parse().ok());
    let pointer = name.contains(".shfp.");
    (pointer || name == file_name(number?)).then_some(pointer)
}

/// The releases of the ranges that `steps` lock and do not unlock.
fn unreleased(steps: &[Operation]) -> impl Iterator<Item = Operation> {
    use SystemCallName::{ReadLock, Unlock, WriteLock};
    steps.iter().enumerate().filter_map(|(at, step)| match *step {
        Operation::System { name: ReadLock | WriteLock, pointer, offset, length: length @ 1.. } => {
            Some(Operation::System { name: Unlock, pointer, offset, length })
                .filter(|release| !steps[at..].contains(release))
        }
        _ => None,
    })
}

impl Reader {
    fn follow_communicators(&mut self, call: Logged, top: Logged) {
        let (old, Some(new)) = (call.entry.int(Key::Comm), call.results().get(Key::Made)) else {
            return;
        };
        let listed = call.results().list(Key::Members).map(|member| RankId(member as u32));
        let members = match call.family() {
            "MPI_Comm_dup" => self.members.get(&old).cloned(),
            "MPI_Comm_split" | "MPI_Comm_create_group" => Some(listed.collect()),
            _ => return,
        };
        _ = (self.members.remove(&new), self.private.remove(&new));
        self.members.extend(members.map(|members| (new, members)));
        // The first duplicate in an open is the file's own.
        let own =
            top.family() == "MPI_File_open" && self.opening.replace(top.index) != Some(top.index);
        if old == SELF && top.api() == Api::Mpi && call.index != top.index && !own {
            self.private.insert(new);
        }
    }

    fn system(&mut self, call: Logged) -> Option<Operation> {
        use SystemCallName::*;
        let (entry, descriptor) = (call.entry, call.entry.int(Key::File));
        let (mut offset, mut length) = (entry.size(Key::Offset), entry.size(Key::Bytes));
        let mut pointer = self.descriptors.get(&descriptor).copied();
        let name = match call.family() {
            "open" => {
                pointer = is_pointer(call);
                if let Some(made) = call.results().get(Key::Made) {
                    self.descriptors.remove(&made);
                    self.descriptors.extend(pointer.map(|pointer| (made, pointer)));
                }
                Open
            }
            "unlink" => {
                pointer = is_pointer(call);
                Unlink
            }
            "close" => {
                self.descriptors.remove(&descriptor);
                Close
            }
            "read" if length > 0 => Read,
            "write" if length > 0 => Write,
            "fsync" => Sync,
            "ftruncate" => {
                (offset, length) = (length, 0);
                Truncate
            }
            "fcntl" | "flock" => {
                *[ReadLock, WriteLock, Unlock].get(entry.size(Key::Lock) as usize)?
            }
            _ => return None,
        };
        let pointer = pointer?;
        let operation = Operation::System { name, pointer, offset, length };
        let asks_again = name != Write && self.unread == Some((offset, length));
        let got = call.results().size(Key::Result);
        if name == Read && (1..length).contains(&got) {
            self.unread = Some((offset + got, length - got));
        } else if !asks_again && name != Unlock {
            self.unread = None;
        }
        (!asks_again).then_some(operation)
    }

    fn mpi(&self, call: Logged) -> Option<Operation> {
        let (entry, comm) = (call.entry, call.entry.get(Key::Comm));
        let made = call.results().get(Key::Made);
        if [comm, made].iter().flatten().any(|comm| self.private.contains(comm)) {
            return None;
        }
        let peer = |key| {
            let (member, members) = (entry.size(key), comm.and_then(|it| self.members.get(&it)));
            members.map_or(Some(RankId(member as u32)), |all| all.get(member as usize).copied())
        };
        Some(match call.family().strip_prefix("MPI_")? {
            name if name.starts_with("File_") => Operation::file(call.family())?,
            _ if entry.has(Key::Dest) => Operation::Send {
                to: peer(Key::Dest)?,
                tag: entry.int(Key::Tag) as i32,
                bytes: entry.size(Key::Bytes),
            },
            _ if entry.has(Key::Source) => Operation::Receive {
                from: peer(Key::Source).filter(|_| entry.int(Key::Source) >= 0)?,
                tag: entry.int(Key::SourceTag) as i32,
            },
            "Waitall" => Operation::Waitall(entry.list(Key::Requests).count()),
            "Comm_free" | "Abort" => return None,
            name => {
                let root = entry.get(Key::Root).map(|root| root as u32);
                comm.map(|_| Operation::Collective { name: name.into(), root })?
            }
        })
    }

    /// Beneath HDF5 only its own calls are of interest.
    fn operation(&mut self, call: Logged) -> Option<Operation> {
        let top = call.ancestry().last()?;
        self.follow_communicators(call, top);
        let operation = match call.api() {
            Api::Posix => self.system(call),
            Api::Mpi => {
                self.mpi(call).filter(|_| call.entry.get(Key::Dest).is_none_or(|to| to >= 0))
            }
            Api::Hdf5 => None,
        };
        let by_hdf5 = |outer: Logged| outer.api() == Api::Hdf5 || outer.family() == "MPI_Finalize";
        let wanted = match call.parent() {
            Some(parent) if by_hdf5(top) => by_hdf5(parent),
            parent => parent.is_some() && !matches!(operation, Some(Operation::File(_))),
        };
        operation.filter(|_| wanted)
    }
}

impl Recorded {
    /// Adds what `log` shows.
    pub fn read(&mut self, log: &Log) {
        let Some(rank) = log.fact("rank").and_then(|rank| rank.parse().ok()).map(RankId) else {
            return;
        };
        let (private, descriptors, unread, opening, owed) = Default::default();
        let members = FxHashMap::from_iter([(SELF, vec![rank])]);
        let (mut reader, mut present): (_, Option<&mut Vec<_>>) =
            (Reader { members, private, descriptors, unread, opening, owed }, None);
        let mut opened = false;
        for call in log.calls() {
            opened |= call.family() == "MPI_File_open";
            if let Some((program, step)) = mark(call) {
                self.warm.extend((opened && step == 0).then_some(program));
                reader.owed.extend(present.iter().flat_map(|steps| unreleased(steps)));
                if step == 0 {
                    reader.owed.clear();
                }
                present = Some(self.steps.entry((program, rank, step)).or_default());
                reader.unread = None;
            } else if let (Some(operation), Some(present)) = (reader.operation(call), &mut present)
            {
                let own = || unreleased(present).any(|release| release == operation);
                match reader.owed.iter().position(|owed| *owed == operation).filter(|_| !own()) {
                    Some(at) => _ = reader.owed.swap_remove(at),
                    None => present.push(operation),
                }
            }
        }
    }
}
