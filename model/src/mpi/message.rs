//! Sends and receives.

use super::matching::{Receive, Sent};
use super::request::{Completion, Pending};
use super::{Comm, Request};
use crate::call::{ANY, Datatype, SendMode};
use crate::engine::clock::Known;
use crate::engine::{Dependence, Happening, IoResult, Rank, Tier, Value};
use crate::report::Owner;

/// A message, or the result of any other request.
#[derive(Clone, Default, Hash)]
pub struct Message {
    /// The sender's rank in the communicator.
    pub source: u32,
    /// The tag.
    pub tag: i32,
    /// The size in bytes.
    pub bytes: u64,
    /// The type that it was sent as.
    pub datatype: Datatype,
    /// The content.
    pub value: Value,
}

impl Message {
    /// A message of `bytes` bytes that holds `value`.
    pub fn new(tag: i32, bytes: u64, value: Value) -> Self {
        Self { source: 0, tag, bytes, datatype: Datatype::Byte, value }
    }
}

/// How a run of wildcard receives ends.
#[derive(Clone, Copy, Hash)]
pub(crate) struct RunEnd {
    /// The call that completes the last of them.
    pub step: u32,
    /// Whether other calls lie between them.
    pub loose: bool,
}

impl Comm {
    fn receive(&self, source: i32, tag: i32) -> Receive {
        Receive {
            channel: (self.id, self.context),
            source,
            tag,
            probe: false,
            held: source == ANY,
            run: None,
        }
    }
}

impl Rank {
    fn check_envelope(&self, comm: &Comm, peer: Option<i64>, tag: Option<i32>) -> IoResult<()> {
        let (size, tag_ub) = (comm.size(), self.profile().tag_ub);
        let owner =
            if comm.tier == Tier::Application { Owner::Application } else { Owner::MpiLibrary };
        if let Some(peer) = peer.filter(|peer| !(0..size.into()).contains(peer)) {
            return Err(self
                .error(format!("invalid rank {peer}: the communicator has {size} ranks"))
                .owner(owner));
        }
        match tag.filter(|tag| !(0..=tag_ub).contains(tag)) {
            Some(tag) => {
                Err(self.error(format!("invalid tag {tag}: MPI_TAG_UB is {tag_ub}")).owner(owner))
            }
            None => Ok(()),
        }
    }

    /// `MPI_Isend`, `MPI_Issend` or `MPI_Ibsend`.
    pub async fn isend(
        &self,
        comm: &Comm,
        dest: u32,
        mode: SendMode,
        message: Message,
    ) -> IoResult<Request> {
        self.check_envelope(comm, Some(dest.into()), Some(message.tag))?;
        self.turn().await;
        let (to, channel, tag, bytes) =
            (comm.members[dest as usize], (comm.id, comm.context), message.tag, message.bytes);
        self.trace(|| Happening::Send { to, tag, bytes });
        let (request, overflows) = self.effect(|world, task| {
            let (known, waiter) = (
                world.communicate(task),
                world.new_request(task, Pending::Send { to, tag, bytes, mode }),
            );
            if mode == SendMode::Buffered {
                world.complete(waiter, Completion::default());
            }
            world.counts.messages += 1;
            let message = Message { source: comm.rank(), ..message };
            world.deliver(
                to,
                channel,
                Sent { message, known, waiter, synchronous: mode == SendMode::Synchronous },
            );
            let unasked = mode == SendMode::Buffered && comm.tier != Tier::Application;
            (
                waiter.request,
                unasked
                    && world[to.into()].mailbox.backlog_exceeds(
                        channel,
                        comm.rank(),
                        self.profile().message_queue,
                    ),
            )
        });
        if overflows {
            let error = self.error(format!(
                "{to} runs out of memory: more than {} messages from this rank wait there",
                self.profile().message_queue
            ));
            return self
                .crash(
                    error
                        .owner(Owner::MpiLibrary)
                        .help("update the MPI library to one whose senders wait for the receiver, as MPI_Issend does"),
                )
                .await;
        }
        Ok(request)
    }

    async fn start_receive(&self, comm: &Comm, receive: Receive) -> IoResult<Request> {
        let given = |value: i32| (value != ANY).then_some(value);
        self.check_envelope(comm, given(receive.source).map(i64::from), given(receive.tag))?;
        self.turn().await;
        self.trace(|| Happening::Receive {
            from: receive.source().map(|source| comm.members[source as usize]),
            tag: receive.tag,
        });
        Ok(self.effect(|world, task| {
            let (known, waiter) = (
                world.communicate(task),
                world.new_request(task, Pending::Receive(receive, comm.members.clone())),
            );
            world.post_receive(receive, waiter, known);
            waiter.request
        }))
    }

    /// `MPI_Irecv`. `source` and `tag` may be [`ANY`].
    pub fn irecv(
        &self,
        comm: &Comm,
        source: i32,
        tag: i32,
    ) -> impl Future<Output = IoResult<Request>> {
        self.start_receive(comm, comm.receive(source, tag))
    }

    /// A request that completes when `MPI_Probe` would return.
    pub(crate) fn iprobe(
        &self,
        comm: &Comm,
        source: i32,
        tag: i32,
    ) -> impl Future<Output = IoResult<Request>> {
        self.start_receive(comm, Receive { probe: true, ..comm.receive(source, tag) })
    }

    /// A wildcard receive in a run.
    pub(crate) async fn irecv_in_run(
        &self,
        comm: &Comm,
        tag: i32,
        end: RunEnd,
    ) -> IoResult<Request> {
        let (run, held) = self.point_at(end.step, Dependence::Wildcards, ());
        let (receive, loose) =
            (Receive { held, run: Some(run), ..comm.receive(ANY, tag) }, end.loose && !held);
        let earlier =
            loose.then(|| self.effect(|world, task| world[task].loose_run.take())).flatten();
        let request = self.start_receive(comm, receive).await?;
        if loose {
            self.effect(|world, task| {
                (world[task].loose_run, world.order_withheld) =
                    (earlier.or(Some((run, Known::default()))), true)
            });
        }
        Ok(request)
    }

    /// The current call ends a run of wildcard receives.
    pub(crate) fn end_run(&self, comm: &Comm, tag: i32) {
        if let (point, false) = self.point_at(self.place().step, Dependence::Wildcards, ()) {
            self.effect(|world, task| world.end_run(task, comm.receive(ANY, tag), point));
        }
    }

    /// `MPI_Send`, `MPI_Ssend` or `MPI_Bsend`.
    pub async fn send(
        &self,
        comm: &Comm,
        dest: u32,
        mode: SendMode,
        message: Message,
    ) -> IoResult<()> {
        let request = self.isend(comm, dest, mode, message).await?;
        self.wait_for(request).await;
        Ok(())
    }

    /// `MPI_Recv`.
    pub async fn recv(&self, comm: &Comm, source: i32, tag: i32) -> IoResult<Message> {
        let request = self.irecv(comm, source, tag).await?;
        Ok(self.wait_for(request).await)
    }

    /// `MPI_Waitall` on an array of what each `MPI_Isend` and `MPI_Irecv` left in its slot.
    /// A call that failed left its slot unset, and waiting for that is fatal.
    pub async fn waitall(&self, slots: Vec<IoResult<Request>>) -> Vec<Message> {
        let _frame = self.enter("MPI_Waitall");
        self.trace(|| Happening::Waitall(slots.len()));
        if let Some(cause) = slots.iter().find_map(|slot| slot.as_ref().err()) {
            let error = self.error(format!(
                "MPI_Waitall(count={}) is given a request that was never posted ({})",
                slots.len(),
                cause.message
            ));
            return self
                .abort(
                    error.owner(cause.owner).help(
                        "update the MPI library; or, if its tags grow with the rounds, make those fewer with a larger stripe or cb_buffer_size",
                    ),
                )
                .await;
        }
        let mut messages = Vec::with_capacity(slots.len());
        for request in slots.into_iter().flatten() {
            messages.push(self.wait_for(request).await);
        }
        messages
    }
}
