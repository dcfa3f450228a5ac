//! The application's requests, and the calls that complete them.

use itertools::Itertools;

use crate::call::{ANY, Call, Handle, HandleKind, Layer, Timing};
use crate::engine::{IoResult, Map, Rank};
use crate::mpi::api::{Comms, Started};
use crate::mpi::{Comm, RunEnd};
use crate::mpiio::api::Files;
use crate::profile::FileSystem;
use crate::program::{Reply, Step};

/// Equal wildcard receives whose results nobody looks at, with at most file work between them.
#[derive(Clone, Hash)]
struct Run {
    comm: Comm,
    tag: i32,
    /// `None` if nonblocking ones are not completed together.
    end: Option<RunEnd>,
    /// The call after the last of them.
    after: u32,
}

#[derive(Clone, Default, Hash)]
pub(super) struct Requests {
    active: Map<Handle, Started>,
    run: Option<Run>,
}

/// Whether a call usually needs no other rank. The engine notices if it does after all.
fn is_file_work(call: &Call) -> bool {
    match call {
        Call::Access(form, _) => !form.collective && form.timing == Timing::Blocking,
        Call::Transfer(_, a) => !a.collective,
        Call::H5Dopen(_) | Call::H5Dclose(_) | Call::MPI_File_seek(_) => true,
        _ => call.spec().layer == Layer::Posix,
    }
}

impl Requests {
    pub fn handles(&self) -> impl Iterator<Item = (Handle, HandleKind)> {
        self.active
            .iter()
            .filter(|(_, started)| started.file.is_some())
            .map(|(&handle, _)| (handle, HandleKind::Request))
    }

    pub fn insert(&mut self, handle: Handle, started: Started) -> Reply {
        self.active.insert_mut(handle, started);
        Reply::default()
    }

    /// If the first of `rest` is part of a run of wildcard receives: the call that ends the run.
    pub fn wildcard_run(&mut self, rank: &Rank, comms: &Comms, rest: &[Step]) -> Option<RunEnd> {
        let (Call::MPI_Recv(a) | Call::MPI_Irecv(a)) = &*rest[0].call else { return None };
        if a.source != ANY || a.status {
            return None;
        }
        let now = rank.place().step;
        if self.run.as_ref().is_none_or(|run| run.after <= now) {
            let member = |step: &Step| step.call == rest[0].call;
            // A write that stays in a client's cache shows no conflict, so it would not mark the run.
            let may_be_loose = matches!(*rest[0].call, Call::MPI_Recv(_))
                && rank.profile().filesystem != FileSystem::Nfs;
            let stretch = rest
                .iter()
                .take_while(|step| member(step) || (may_be_loose && is_file_work(&step.call)));
            let (run, next) = rest.split_at(stretch.positions(member).last()? + 1);
            let after = now + run.len() as u32;
            let last = match (&*run[0].call, next.first().map(|step| &*step.call)) {
                (Call::MPI_Recv(_), _) => Some(after - 1),
                (_, Some(Call::MPI_Waitall(all))) => {
                    let awaited = all.requests.iter().sorted().collect_vec();
                    run.iter()
                        .all(|step| awaited.binary_search(&&step.out).is_ok())
                        .then_some(after)
                }
                _ => None,
            };
            let end = last.map(|step| RunEnd { step, loose: !run.iter().all(member) });
            self.run = Some(Run { comm: comms.get(rank, a.comm).ok()?, tag: a.tag, end, after });
        }
        self.run.as_ref()?.end
    }

    pub fn end_run(&mut self, rank: &Rank) {
        if let Some(run) =
            self.run.take_if(|run| run.end.is_some_and(|end| end.step == rank.place().step))
        {
            rank.end_run(&run.comm, run.tag);
        }
    }

    /// Waits for `handle`. One that is not active counts as `MPI_REQUEST_NULL`.
    async fn wait(&mut self, rank: &Rank, handle: Handle, files: &mut Files) -> IoResult<Reply> {
        let Some(started) = self.active.get(&handle).cloned() else { return Ok(Reply::default()) };
        self.active.remove_mut(&handle);
        let message = rank.wait_for(started.request).await;
        match started.file {
            Some(file) => Box::pin(files.complete(rank, file, handle, &message.value)).await,
            None => started.reply(rank, &message),
        }
    }

    pub async fn complete(
        &mut self,
        rank: &Rank,
        call: &Call,
        files: &mut Files,
    ) -> IoResult<Reply> {
        let number = |value| Reply { value, ..Reply::default() };
        match call {
            Call::MPI_Wait(a) => self.wait(rank, a.request, files).await,
            Call::MPI_Waitall(a) => {
                let mut result = Ok(Reply::default());
                for &handle in &a.requests {
                    let waited = self.wait(rank, handle, files).await;
                    result = result.and(waited.map(|_| Reply::default()));
                }
                self.end_run(rank);
                result
            }
            Call::MPI_Waitany(a) => {
                let active =
                    a.requests.iter().enumerate().filter_map(|(index, handle)| {
                        Some((index, self.active.get(handle)?.request))
                    });
                let (indices, requests): (Vec<_>, Vec<_>) = active.unzip();
                if requests.is_empty() {
                    return Ok(number(-1));
                }
                let index = indices[rank.wait_any(requests.into()).await];
                self.wait(rank, a.requests[index], files).await.map(|_| number(index as i64))
            }
            Call::MPI_Test(a) => match self.active.get(&a.request) {
                Some(started) if !rank.test(started.request).await => Ok(number(0)),
                _ => self.wait(rank, a.request, files).await.map(|_| number(1)),
            },
            Call::MPI_Request_free(a) => {
                self.active.remove_mut(&a.request);
                Ok(Reply::default())
            }
            _ => unreachable!("not a completion call"),
        }
    }
}
