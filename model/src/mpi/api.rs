//! The application's own MPI calls.

use std::sync::Arc;

use super::collective::{Needs, Part};
use super::{Comm, Message, Request, RunEnd};
use crate::call::{Call, Datatype, Handle, Pattern, SendMode, Timing, args};
use crate::engine::{IoResult, Map, Rank, Tier, Value};
use crate::program::{Reply, Step};
use crate::report::Kind;

/// An operation of the application's that has not been waited for.
#[derive(Clone, Hash)]
pub(crate) struct Started {
    pub request: Request,
    /// Of a receive: how many elements of which type it has room for.
    pub room: Option<(u64, Datatype)>,
    /// Of a file access: the file.
    pub file: Option<Handle>,
}

/// How a call that did not fail ends.
pub(crate) enum Outcome {
    Done(Reply),
    Started(Started),
}

impl Started {
    fn new(request: Request, room: Option<(u64, Datatype)>) -> Self {
        Self { request, room, file: None }
    }

    /// The status of the completed operation.
    pub fn reply(&self, rank: &Rank, message: &Message) -> IoResult<Reply> {
        let Message { source, tag, bytes, datatype: sent, .. } = *message;
        let mismatch = |what: String| {
            Err(rank
                .error(what)
                .kind(Kind::ArgumentMismatch)
                .help("give the send and the receive the same type, and the receive room for all"))
        };
        match self.room {
            Some((count, datatype)) if bytes > count * datatype.size() => mismatch(format!(
                "message truncated: {bytes} bytes arrive from rank {source}, with room for {}",
                count * datatype.size()
            )),
            Some((_, datatype)) if bytes > 0 && !sent.matches(datatype) => mismatch(format!(
                "a message of {sent:?} from rank {source} is received as {datatype:?}"
            )),
            _ => {
                Ok(Reply { failed: false, value: message.value.int(), source: source as i32, tag })
            }
        }
    }

    async fn finish(self, rank: &Rank, timing: Timing) -> IoResult<Outcome> {
        if timing == Timing::Nonblocking {
            return Ok(Outcome::Started(self));
        }
        self.reply(rank, &rank.wait_for(self.request).await).map(Outcome::Done)
    }
}

/// A rank's communicators.
#[derive(Clone, Hash)]
pub(crate) struct Comms {
    world: Comm,
    made: Map<Handle, Comm>,
}

/// Whose data a member's result depends on.
fn needs(pattern: Pattern, a: &args::Collective, me: u32) -> Needs {
    use Pattern::*;
    let with_data = || {
        Needs::Members(Arc::new(
            (0..)
                .zip(&a.recvcounts)
                .filter(|(_, count)| **count > 0)
                .map(|(member, _)| member)
                .collect(),
        ))
    };
    let uneven =
        matches!(pattern, Gatherv | Allgatherv | Alltoallv | Alltoallw) && !a.recvcounts.is_empty();
    match pattern {
        Barrier => Needs::All,
        Gather | Gatherv | Reduce if me != a.root => Needs::Nobody,
        _ if uneven && a.recvcounts.contains(&0) => with_data(),
        _ if uneven => Needs::All,
        Reduce_scatter if a.recvcounts.get(me as usize).is_some_and(|&count| count > 0) => {
            Needs::All
        }
        Reduce_scatter if !a.recvcounts.is_empty() => Needs::Nobody,
        _ if a.count == 0 => Needs::Nobody,
        Bcast | Scatter | Scatterv => Needs::Root(a.root),
        Scan | Exscan => Needs::Below(me),
        _ => Needs::All,
    }
}

impl Comms {
    pub fn new(world: Comm) -> Self {
        Self { world, made: Map::default() }
    }

    pub fn get(&self, rank: &Rank, handle: Handle) -> IoResult<Comm> {
        match handle {
            Handle::WORLD => Ok(self.world.clone()),
            Handle::SELF if !self.made.contains_key(&handle) => Ok(Comm::own(rank.id())),
            _ => self.made.get(&handle).cloned().ok_or_else(|| {
                rank.error("invalid communicator: it is null, freed, or another kind of handle")
            }),
        }
    }

    /// Keeps the attributes that a library has put on the communicator of `handle`.
    pub fn update(&mut self, handle: Handle, comm: Comm) {
        if handle == Handle::WORLD { self.world = comm } else { self.insert(handle, comm) }
    }

    pub fn insert(&mut self, handle: Handle, comm: Comm) {
        self.made.insert_mut(handle, comm);
    }

    /// Tells the other members of every communicator that no more calls come. Returns the world.
    pub fn leave_all(&self, rank: &Rank) -> Comm {
        self.made.values().chain([&self.world]).for_each(|comm| rank.leave(comm));
        self.world.clone()
    }

    /// `run` is the call that ends the run of wildcard receives that this call is part of.
    pub async fn call(
        &mut self,
        rank: &Rank,
        step: &Step,
        run: Option<RunEnd>,
    ) -> IoResult<Outcome> {
        let message = |tag, count: u64, datatype: Datatype, value| Message {
            datatype,
            ..Message::new(tag, count * datatype.size(), Value::Int(value))
        };
        match &*step.call {
            Call::Collective(form, a) => self.collective(rank, &step.call, *form, a).await,
            Call::Send((mode, timing), a) => {
                let request = rank
                    .isend(
                        &self.get(rank, a.comm)?,
                        a.dest,
                        *mode,
                        message(a.tag, a.count, a.datatype, a.value),
                    )
                    .await?;
                Started::new(request, None).finish(rank, *timing).await
            }
            call @ (Call::MPI_Recv(a) | Call::MPI_Irecv(a)) => {
                let comm = self.get(rank, a.comm)?;
                let request = match run {
                    Some(end) => rank.irecv_in_run(&comm, a.tag, end).await?,
                    None => rank.irecv(&comm, a.source, a.tag).await?,
                };
                let timing = if matches!(call, Call::MPI_Recv(_)) {
                    Timing::Blocking
                } else {
                    Timing::Nonblocking
                };
                Started::new(request, Some((a.count, a.datatype))).finish(rank, timing).await
            }
            Call::MPI_Probe(a) => {
                Started::new(rank.iprobe(&self.get(rank, a.comm)?, a.source, a.tag).await?, None)
                    .finish(rank, Timing::Blocking)
                    .await
            }
            Call::MPI_Sendrecv(a) => {
                let comm = self.get(rank, a.comm)?;
                let receive = rank.irecv(&comm, a.source, a.recvtag).await?;
                rank.send(
                    &comm,
                    a.dest,
                    SendMode::Standard,
                    message(a.sendtag, a.sendcount, a.datatype, a.value),
                )
                .await?;
                Started::new(receive, Some((a.recvcount, a.datatype)))
                    .finish(rank, Timing::Blocking)
                    .await
            }
            _ => Box::pin(self.manage(rank, step)).await.map(|()| Outcome::Done(Reply::default())),
        }
    }

    async fn collective(
        &self,
        rank: &Rank,
        call: &Arc<Call>,
        (pattern, timing): (Pattern, Timing),
        a: &args::Collective,
    ) -> IoResult<Outcome> {
        let comm = self.get(rank, a.comm)?;
        if a.root >= comm.size() {
            return Err(rank.error(format!(
                "invalid root {}: the communicator has {} ranks",
                a.root,
                comm.size()
            )));
        }
        if [&a.sendcounts, &a.recvcounts]
            .iter()
            .any(|counts| !counts.is_empty() && counts.len() != comm.members.len())
        {
            return Err(rank.error(format!(
                "`sendcounts` and `recvcounts` need one count for each of the {} ranks",
                comm.size()
            )));
        }
        // The operation itself is the meeting.
        let _ = rank.announce(&comm, Tier::Application, call.name(), (a.root, a.op));
        let part = Part::new(
            pattern.into(),
            needs(pattern, a, comm.rank()),
            a.value.map_or(Value::None, Value::Int),
        );
        let part = Part {
            root: Some(a.root),
            blocking: timing == Timing::Blocking,
            call: Some(call.clone()),
            ..part
        };
        let request = rank.start_collective(&comm, part).await;
        if timing == Timing::Nonblocking {
            return Ok(Outcome::Started(Started::new(request, None)));
        }
        let result = rank.wait_for(request).await.value;
        let value = if pattern == Pattern::Allreduce && a.value.is_some() {
            a.op.reduce(&result)
        } else {
            result.int()
        };
        Ok(Outcome::Done(Reply { value, ..Reply::default() }))
    }

    async fn manage(&mut self, rank: &Rank, step: &Step) -> IoResult<()> {
        let made = match &*step.call {
            Call::MPI_Comm_dup(a) => {
                let comm = self.get(rank, a.comm)?;
                let _ = rank.announce(&comm, Tier::Application, step.call.name(), ());
                Some(rank.comm_dup(&comm, Tier::Application).await)
            }
            Call::MPI_Comm_split(a) => {
                let comm = self.get(rank, a.comm)?;
                let _ = rank.announce(&comm, Tier::Application, step.call.name(), ());
                rank.comm_split(&comm, a.color, a.key).await
            }
            Call::MPI_Comm_create_group(a) if a.members.is_empty() => None,
            Call::MPI_Comm_create_group(a) => {
                let mut group = self.get(rank, a.comm)?.subgroup(&a.members).ok_or_else(|| {
                    rank.error(
                        "the group must be distinct ranks of the communicator, this one among them",
                    )
                })?;
                // Open MPI copies the attributes, as for a duplicate.
                group.host_names.take_if(|_| rank.profile().fork != crate::profile::Fork::OpenMpi);
                let _ = rank.announce(&group, Tier::Application, step.call.name(), ());
                Some(rank.comm_dup(&group, Tier::Application).await)
            }
            Call::MPI_Comm_free(a) => {
                let comm = self.get(rank, a.comm)?;
                if !self.made.remove_mut(&a.comm) {
                    return Err(rank.error("a predefined communicator cannot be freed"));
                }
                rank.leave(&comm);
                rank.comm_free(&comm);
                None
            }
            _ => unreachable!("the process makes the other MPI calls"),
        };
        made.into_iter().for_each(|comm| self.insert(step.out, comm));
        Ok(())
    }
}
