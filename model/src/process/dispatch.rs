//! Which layer gives each call its meaning.

use super::Process;
use crate::call::{Call, Layer};
use crate::engine::{IoResult, Rank, Value};
use crate::mpi::api::Outcome;
use crate::mpiio::romio;
use crate::profile::Defect;
use crate::program::{End, OnError, Reply, Step};
use crate::report::RankState;

impl Process {
    /// Makes the call of `step`, the first of the `rest` of the text.
    pub(super) async fn call(
        &mut self,
        rank: &Rank,
        step: &Step,
        rest: &[Step],
    ) -> IoResult<Reply> {
        let call = &*step.call;
        let layer = call.spec().layer;
        if self.finalized
            && matches!(layer, Layer::Mpi | Layer::MpiIo)
            && !matches!(call, Call::MPI_Abort(_))
        {
            return Err(rank
                .error(format!("{} is called after MPI_Finalize", call.name()))
                .help("move the call before MPI_Finalize"));
        }
        let heeded = rest.len() == 1 && matches!(self.text.end, End::Branch(_));
        let outcome = match call {
            // With results that nobody looks at, these need not be ordered with each other.
            Call::access(_) | Call::stat(_) if !heeded && rank.setup.search.faults == 0 => {
                Outcome::Done(Reply::default())
            }
            Call::unlink(a) | Call::MPI_File_delete(a)
                if !heeded && step.on_error == OnError::Expected =>
            {
                let path = if layer == Layer::MpiIo {
                    romio::resolve_prefix(&a.path).0
                } else {
                    a.path.clone()
                };
                Box::pin(rank.discard(&path)).await;
                Outcome::Done(Reply::default())
            }
            Call::MPI_Wait(_)
            | Call::MPI_Waitall(_)
            | Call::MPI_Waitany(_)
            | Call::MPI_Test(_)
            | Call::MPI_Request_free(_) => {
                return self.requests.complete(rank, call, &mut self.files).await;
            }
            Call::MPI_Abort(_) => {
                rank.fail(
                    rank.error("the program aborts the job").help("see why it gets here"),
                    false,
                );
                return rank.end(RankState::Aborted).await;
            }
            Call::MPI_Finalize(_) => return Box::pin(self.finalize(rank)).await,
            _ => match layer {
                Layer::Mpi => {
                    let run = self.requests.wildcard_run(rank, &self.comms, rest);
                    let outcome = self.comms.call(rank, step, run).await;
                    self.requests.end_run(rank);
                    outcome?
                }
                Layer::Posix => Outcome::Done(Box::pin(self.descriptors.call(rank, step)).await?),
                Layer::MpiIo => Box::pin(self.files.call(rank, step, &mut self.comms)).await?,
                Layer::Hdf5 => Outcome::Done(
                    Box::pin(self.hdf5.call(rank, step, &mut self.comms, self.finalized)).await?,
                ),
            },
        };
        Ok(match outcome {
            Outcome::Done(reply) => reply,
            Outcome::Started(started) => self.requests.insert(step.out, started),
        })
    }

    /// `MPI_Finalize`. HDF5 shuts down inside it, from a callback on `MPI_COMM_SELF`.
    async fn finalize(&mut self, rank: &Rank) -> IoResult<Reply> {
        if !rank.has(Defect::Hdf5ShutdownAtExit) {
            self.hdf5.shut_down(rank).await;
        }
        self.files.abandon(rank);
        let world = self.comms.leave_all(rank);
        rank.share(&world, "Finalize", Value::None).await;
        self.finalized = true;
        self.hdf5.outlive_mpi(rank).await;
        Ok(Reply::default())
    }
}
