//! The synchronisation of one-sided communication. A window stands as a communicator.

use rankcheck_model::call::{Call, SendMode, Timing, args};
use rustc_hash::FxHashMap;

use super::{Outcome, Translator};
use crate::recording::format::Key;
use crate::recording::log::Logged;

/// The tags of the messages that stand for `MPI_Win_post` and `MPI_Win_complete`.
const POSTED: i32 = 0;
const COMPLETE: i32 = 1;

#[derive(Default)]
pub(super) struct Windows<'a> {
    /// The exclusive lock that the rank holds, and the step that followed it.
    lock: Option<(Logged<'a>, usize)>,
    /// The call that began each epoch, by window and by whether this rank is the target.
    epochs: FxHashMap<(i64, bool), Logged<'a>>,
}

impl<'a> Translator<'a, '_> {
    /// Locks are not modelled, which only matters if one is held over another call.
    fn window_lock(&mut self, call: Logged<'a>) {
        const EXCLUSIVE: [i64; 2] = [234, 1];
        let now = self.draft.position();
        let held = EXCLUSIVE.contains(&call.entry.int(Key::Flags)).then_some((call, now));
        if let Some((lock, since)) = std::mem::replace(&mut self.mpi.windows.lock, held)
            && since != now
        {
            let place = self.draft.place(lock);
            let gap =
                format!("MPI_Win_lock at {place} is held over other calls, which is not modelled");
            self.draft.shared.gaps.insert(gap);
        }
    }

    pub(super) fn on_window(&mut self, call: Logged<'a>) -> Outcome {
        let (window, family) = (call.entry.int(Key::Window), call.family());
        let (awaited, sent) = match family {
            "MPI_Win_post" => (None, Some(POSTED)),
            "MPI_Win_start" => (None, None),
            "MPI_Win_complete" => (Some(POSTED), Some(COMPLETE)),
            "MPI_Win_wait" => (Some(COMPLETE), None),
            _ => {
                self.window_lock(call);
                return Ok(());
            }
        };
        let epoch = (window, matches!(family, "MPI_Win_post" | "MPI_Win_wait"));
        if call.entry.has(Key::Members) {
            self.mpi.windows.epochs.insert(epoch, call);
        }
        let (Some(began), Some(window)) =
            (self.mpi.windows.epochs.get(&epoch), self.mpi.comms.get(&window))
        else {
            return super::mpi::unknown(call, ());
        };
        let comm = window.handle;
        for member in began.entry.list(Key::Members) {
            let peer =
                window.members.iter().position(|&rank| i64::from(rank) == member).unwrap_or(0);
            if let Some(tag) = awaited {
                self.draft.push(
                    call,
                    Call::MPI_Recv(args::Recv {
                        source: peer as i32,
                        tag,
                        comm,
                        ..Default::default()
                    }),
                )?;
            }
            if let Some(tag) = sent {
                let send = args::Send { dest: peer as u32, tag, comm, ..Default::default() };
                self.draft.push(call, Call::Send((SendMode::Buffered, Timing::Blocking), send))?;
            }
        }
        Ok(())
    }
}
