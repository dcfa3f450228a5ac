//! One rank's process: walks its text, and hands each call to its layer.

mod dispatch;
mod requests;

use std::future::Future;
use std::hash::{Hash, Hasher};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;

use crate::call::{Call, Handle, HandleKind, args};
use crate::engine::task::{Leg, Resumable, Wait};
use crate::engine::{Error, Rank, digest};
use crate::mpi::Comm;
use crate::program::{End, OnError, Reply, Step, Text};
use crate::report::RankState;
use crate::{fs, hdf5, mpi, mpiio};

/// A rank between two API calls.
#[derive(Clone)]
pub(crate) struct Process {
    text: Arc<Text>,
    /// The number of the text's first call.
    first_step: u32,
    step: u32,
    reply: Reply,
    /// Stands for the branches taken.
    path: u64,
    retrying: bool,
    finalized: bool,
    comms: mpi::api::Comms,
    requests: requests::Requests,
    files: mpiio::api::Files,
    descriptors: fs::api::Descriptors,
    hdf5: hdf5::Library,
}

impl Hash for Process {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let branches_next = self.step - self.first_step == self.text.steps.len() as u32;
        (self.step, branches_next.then_some(self.reply), self.path, self.retrying).hash(hasher);
        (&self.comms, &self.requests, &self.files, &self.descriptors, &self.hdf5).hash(hasher);
    }
}

impl Resumable for Process {
    fn resume(&self, rank: Rc<Rank>) -> Pin<Box<dyn Future<Output = ()>>> {
        let mut process = self.clone();
        Box::pin(async move { process.run(&rank).await })
    }
}

impl Process {
    pub fn new(text: Arc<Text>, world: Comm) -> Self {
        let (reply, requests, files, descriptors, hdf5) = Default::default();
        let comms = mpi::api::Comms::new(world);
        Self {
            text,
            first_step: 0,
            step: 0,
            reply,
            path: 0,
            retrying: false,
            finalized: false,
            comms,
            requests,
            files,
            descriptors,
            hdf5,
        }
    }

    async fn run(&mut self, rank: &Rank) {
        loop {
            rank.begin_step(self.step, || self.clone()).await;
            let text = self.text.clone();
            let steps = &text.steps[(self.step - self.first_step) as usize..];
            let Some(step) = steps.first() else {
                Box::pin(self.end_of_text(rank, &text.end)).await;
                continue;
            };
            if std::mem::take(&mut self.retrying) {
                rank.need_every_branch().await;
                rank.wait(Wait::Retry).await;
            }
            match self.call(rank, step, steps).await {
                Ok(reply) => (self.reply, self.step) = (reply, self.step + 1),
                Err(error) => self.react(rank, step, error).await,
            }
        }
    }

    async fn react(&mut self, rank: &Rank, step: &Step, error: Error) {
        if step.on_error == OnError::Retry {
            self.retrying = true;
            return;
        }
        rank.fail(error, false);
        (self.reply, self.step) = (Reply { failed: true, ..Reply::default() }, self.step + 1);
        match step.on_error {
            OnError::Abort => rank.end(RankState::Aborted).await,
            OnError::Cleanup => {
                let open = self
                    .requests
                    .handles()
                    .chain(self.files.handles())
                    .chain(self.descriptors.handles())
                    .chain(self.hdf5.handles());
                let close = |(handle, kind): (Handle, HandleKind)| Step {
                    site: step.site.clone(),
                    on_error: OnError::Continue,
                    ..Step::new(Call::closing(kind, handle), handle)
                };
                let closes = open
                    .sorted_by_key(|(handle, _)| std::cmp::Reverse(*handle))
                    .map(close)
                    .collect();
                self.go_to(rank, Arc::new(Text::new(closes)), None);
            }
            OnError::Continue | OnError::Expected | OnError::Retry => {}
        }
    }

    async fn end_of_text(&mut self, rank: &Rank, end: &End) {
        match end {
            End::Unknown(reason) => rank.give_up(reason.clone()).await,
            End::Branch(branch) => match branch.arm(self.reply) {
                Ok(arm) => {
                    // Replies that share an arm share their future.
                    let identity = Arc::as_ptr(&arm) as usize;
                    self.go_to(rank, arm, Some(identity));
                }
                Err(reason) => rank.give_up(reason).await,
            },
            End::Finish if self.finalized => {
                self.hdf5.shut_down(rank).await;
                self.descriptors.close_all(rank).await;
                rank.end(RankState::Finished).await
            }
            End::Finish => {
                let finalize = Step::new(Call::MPI_Finalize(args::Nothing {}), Handle::default());
                self.go_to(rank, Arc::new(Text::new(vec![finalize])), None);
            }
        }
    }

    /// Goes on in the `arm` of a branch, or without one in a text of the model's own.
    fn go_to(&mut self, rank: &Rank, text: Arc<Text>, arm: Option<usize>) {
        let leg = Leg { first_step: self.step, text: text.clone(), implied: arm.is_none() };
        rank.effect(|world, task| world[task].legs.push_front_mut(leg));
        (self.text, self.first_step, self.path) =
            (text, self.step, digest((self.path, self.step, arm)));
    }
}
