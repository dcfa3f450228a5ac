//! Which wildcard receives keep the match that they had in the real run.
//!
//! In a work queue another matching is no run of that program. A match is held if the receiver
//! may have acted on it: it took the status, or it later addressed the rank that was matched.

use rankcheck_model::call::{Call, Handle};
use rustc_hash::{FxHashMap, FxHashSet};

use super::draft::Draft;
use super::mpi::Comm;
use crate::recording::format::{ANY, Key};
use crate::recording::log::Logged;

const HELD: &str = "was checked with the senders that it matched in the recorded run";

struct Wildcard {
    step: usize,
    comm: Comm,
    tag: i64,
    found: Option<Match>,
}

struct Match {
    source: i64,
    tag: i64,
    took_status: bool,
    /// The first step at which the rank knows of it.
    known: usize,
}

#[derive(Default)]
pub(super) struct Wildcards {
    all: Vec<Wildcard>,
    /// For each rank of the world, the last step that names it.
    addressed: FxHashMap<u32, usize>,
}

impl Wildcards {
    /// Takes note of a send or a receive, and returns its number if its source is a wildcard.
    pub fn see(
        &mut self,
        step: usize,
        comm: &Comm,
        dest: Option<i64>,
        source: Option<i64>,
        tag: i64,
    ) -> Option<usize> {
        let named =
            dest.into_iter().chain(source).filter_map(|rank| comm.members.get(rank as usize));
        self.addressed.extend(named.map(|&rank| (rank, step)));
        (source == Some(ANY)).then(|| {
            self.all.push(Wildcard { step, comm: comm.clone(), tag, found: None });
            self.all.len() - 1
        })
    }

    /// `call` found that `wildcard` matched this message.
    pub fn matched(
        &mut self,
        wildcard: Option<usize>,
        call: Logged,
        source: i64,
        tag: i64,
        known: usize,
    ) {
        if let Some(wildcard) = wildcard.filter(|_| source >= 0) {
            let (took_status, source) =
                (call.entry.flag(Key::Status), self.all[wildcard].comm.peer(source));
            self.all[wildcard].found = Some(Match { source, tag, took_status, known });
        }
    }

    /// Writes the held matches into their steps.
    pub fn hold(&self, draft: &mut Draft) {
        // A free receive must not take the message that a later, held one needs.
        let mut reserved = FxHashSet::<(Handle, i64)>::default();
        for Wildcard { step, comm, tag: wanted, found } in self.all.iter().rev() {
            let Some(Match { source, tag, took_status, known }) = *found else { continue };
            let last = comm.members.get(source as usize).and_then(|rank| self.addressed.get(rank));
            if took_status
                || last.is_some_and(|&last| last >= known)
                || reserved.contains(&(comm.handle, *wanted))
            {
                reserved.extend([(comm.handle, tag), (comm.handle, ANY)]);
                draft.note(draft.source(*step), HELD);
                draft.amend(*step, |call| match call {
                    Call::MPI_Recv(a) | Call::MPI_Irecv(a) | Call::MPI_Probe(a) => {
                        (a.source, a.tag) = (source as i32, tag as i32);
                    }
                    Call::MPI_Sendrecv(a) => (a.source, a.recvtag) = (source as i32, tag as i32),
                    _ => {}
                });
            }
        }
    }
}
