//! Communicators, collectives, messages and requests.

use anyhow::Result;
use itertools::Itertools;
use rankcheck_model::call::HandleKind::{Comm, Request};
use rankcheck_model::call::{
    ANY, Call, Datatype, Handle, Operator, Pattern, SendMode, Timing, args,
};
use rankcheck_model::program::Step;

use super::ops::{address, array};
use super::{Cursor, within_limit};
use crate::script::{Answer, Arg, Buffers, Variable};
use crate::steering::Nudge;

/// An MPI type for elements: its macro, its size, and how many of it make one element.
#[derive(Clone, Copy)]
struct Element(&'static str, u64, u64);

impl Element {
    fn of(datatype: Datatype) -> Self {
        let name = match datatype {
            Datatype::Opaque(size) => return Self("MPI_BYTE", 1, size),
            Datatype::Byte => "MPI_BYTE",
            Datatype::Char => "MPI_CHAR",
            Datatype::Short => "MPI_SHORT",
            Datatype::Int => "MPI_INT",
            Datatype::Long => "MPI_LONG",
            Datatype::Float => "MPI_FLOAT",
            Datatype::Double => "MPI_DOUBLE",
            Datatype::Packed => "MPI_PACKED",
        };
        Self(name, datatype.size(), 1)
    }

    /// The nearest type that MPI defines the operator for, and that can hold a `value`.
    fn reduced(a: &args::Collective) -> Self {
        let arithmetic =
            matches!(a.op, Operator::Sum | Operator::Prod | Operator::Max | Operator::Min);
        match a.datatype {
            _ if matches!(a.op, Operator::Maxloc | Operator::Minloc) => Self("MPI_2INT", 8, 1),
            Datatype::Float if !arithmetic || a.value.is_some() => Self::of(Datatype::Int),
            Datatype::Double if !arithmetic || a.value.is_some() => Self::of(Datatype::Long),
            Datatype::Byte | Datatype::Char | Datatype::Packed | Datatype::Opaque(_) => {
                Self("MPI_UNSIGNED_CHAR", 1, a.datatype.size())
            }
            datatype => Self::of(datatype),
        }
    }

    fn bytes(self, count: u64) -> Result<u64> {
        within_limit(count.saturating_mul(self.1 * self.2))
    }

    /// The count and the type, as MPI takes them.
    fn signature(self, count: u64) -> Vec<Arg> {
        args![count * self.2, self.0]
    }
}

/// A buffer is named for the handle that its step makes, or else is one of these.
const SENT: u32 = 0;
const RECEIVED: u32 = 1;

fn wildcard(number: i32, name: &'static str) -> Arg {
    // Other negative numbers are special in some libraries, and invalid in the model.
    if number == ANY {
        name.into()
    } else if number < 0 {
        (-99).into()
    } else {
        number.into()
    }
}

fn message(name: u32, value: i64, element: Element, count: u64) -> Result<Vec<Arg>> {
    let buffer = Arg::Message { name, value, bytes: element.bytes(count)? };
    Ok([vec![buffer], element.signature(count)].concat())
}

impl Cursor {
    pub(super) fn comm(&self, handle: Handle) -> Arg {
        self.variables.value(handle, Comm)
    }

    /// The address for the request that `step` starts. The library keeps using the buffers.
    pub(super) fn request(&mut self, step: &Step) -> Arg {
        self.block.buffers = Buffers::Keep;
        address(&self.variables.make(step))
    }

    /// The address for a reply that the call leaves in a variable.
    pub(super) fn answer_in(&mut self, ctype: &str, name: &str) -> Arg {
        let variable = Variable::new(ctype, name);
        self.block.answer = Some(Answer::Variable(variable.clone()));
        address(&variable)
    }

    fn status(&mut self, wanted: bool, name: u32) -> Arg {
        if !wanted {
            return "MPI_STATUS_IGNORE".into();
        }
        self.block.answer = Some(Answer::Message { name, size: 4 });
        address(&Variable::status())
    }

    fn source(&self, source: i32) -> (Arg, Option<String>) {
        match self.nudge(|nudge| if let Nudge::Match(rank) = nudge { Some(*rank) } else { None }) {
            Some(rank) if source == ANY => {
                (rank.into(), Some("Steering: MPI_ANY_SOURCE may match this sender.".into()))
            }
            _ => (wildcard(source, "MPI_ANY_SOURCE"), None),
        }
    }

    /// The mode that steering gives a standard send, and why.
    fn steered_mode(&self) -> Option<(SendMode, String)> {
        self.nudge(|nudge| match nudge {
            Nudge::Unbuffered => Some((
                SendMode::Synchronous,
                "Steering: a standard send need not be buffered.".into(),
            )),
            Nudge::Buffered => {
                Some((SendMode::Buffered, "Steering: a standard send may be buffered.".into()))
            }
            _ => None,
        })
    }

    fn send(
        &mut self,
        (mode, timing): (SendMode, Timing),
        a: &args::Send,
        request: Option<Arg>,
    ) -> Result<()> {
        let (mode, comment) =
            self.steered_mode().map_or((mode, None), |(mode, why)| (mode, Some(why)));
        let element = Element::of(a.datatype);
        if mode == SendMode::Buffered {
            self.steer.buffered += element.bytes(a.count)? + 1024;
        }
        let buffer = message(SENT, a.value, element, a.count)?;
        let arguments =
            [buffer, args![a.dest, a.tag, self.comm(a.comm)], request.into_iter().collect()];
        // The buffer of a send under way must not be replaced by the next one's.
        let mut arguments = arguments.concat();
        if let (Arg::Message { name, .. }, Timing::Nonblocking) = (&mut arguments[0], timing) {
            *name = u32::MAX - self.step.unwrap_or(0);
        }
        self.own(Call::Send((mode, timing), a.clone()).name(), arguments).comment = comment;
        Ok(())
    }

    fn receive(&mut self, function: &str, a: &args::Recv, name: u32, last: Arg) -> Result<()> {
        let (source, comment) = self.source(a.source);
        let mut arguments = args![source, wildcard(a.tag, "MPI_ANY_TAG"), self.comm(a.comm), last];
        if function != "MPI_Probe" {
            arguments.splice(..0, message(name, 0, Element::of(a.datatype), a.count)?);
        }
        self.own(function, arguments).comment = comment;
        Ok(())
    }

    fn sendrecv(&mut self, a: &args::Sendrecv) -> Result<()> {
        let &args::Sendrecv { dest, source, comm, datatype, value, status, .. } = a;
        let (send, receive) = a.halves();
        let status = self.status(status, RECEIVED);
        if self.steered_mode().is_some() {
            let sending = address(&Variable::new("MPI_Request", "sending"));
            self.send((SendMode::Standard, Timing::Nonblocking), &send, Some(sending.clone()))?;
            self.receive("MPI_Recv", &receive, RECEIVED, status)?;
            self.op("MPI_Wait", args![sending, "MPI_STATUS_IGNORE"]);
            return Ok(());
        }
        let (element, (source, comment)) = (Element::of(datatype), self.source(source));
        let arguments = [
            message(SENT, value, element, a.sendcount)?,
            args![dest, a.sendtag],
            message(RECEIVED, 0, element, a.recvcount)?,
            args![source, wildcard(a.recvtag, "MPI_ANY_TAG"), self.comm(comm), status],
        ];
        self.own("MPI_Sendrecv", arguments.concat()).comment = comment;
        Ok(())
    }

    fn collective(
        &mut self,
        step: &Step,
        (pattern, timing): (Pattern, Timing),
        a: &args::Collective,
    ) -> Result<()> {
        use Pattern::*;
        let reduces = matches!(
            pattern,
            Reduce | Allreduce | Reduce_scatter | Reduce_scatter_block | Scan | Exscan
        );
        let element = if reduces { Element::reduced(a) } else { Element::of(a.datatype) };
        // The communicator is no larger than the world, so that is what all buffers are sized for.
        let size = self.shared.program.size() as usize;
        let counts = |given: &[u64]| {
            let each = std::iter::repeat(if given.is_empty() { a.count } else { 0 });
            given.iter().copied().chain(each).take(size).collect_vec()
        };
        let (sent, received) = (counts(&a.sendcounts), counts(&a.recvcounts));
        let total =
            |counts: &[u64]| counts.iter().fold(0_u64, |sum, count| sum.saturating_add(*count));
        let spread = !matches!(pattern, Barrier | Bcast | Reduce | Allreduce | Scan | Exscan);
        let room = if spread {
            total(&sent).max(total(&received)).max(total(&counts(&[])))
        } else {
            a.count
        };
        let bytes = element.bytes(room)?;
        let own = if timing == Timing::Nonblocking {
            [step.out.0, u32::MAX - self.step.unwrap_or(0)]
        } else {
            [SENT, RECEIVED]
        };
        let from = Arg::Message { name: own[0], value: a.value.unwrap_or(0), bytes };
        let to = Arg::Message { name: own[1], value: 0, bytes };
        let scaled = |counts: &[u64]| array("int", counts.iter().map(|count| count * element.2));
        let varying = |counts: &[u64]| {
            let unit = element.2 * if pattern == Alltoallw { element.1 } else { 1 };
            let starts = counts
                .iter()
                .scan(0, |next, count| Some(std::mem::replace(next, *next + count * unit)));
            let types = if pattern == Alltoallw {
                array("MPI_Datatype", vec![element.0; size])
            } else {
                element.0.into()
            };
            args![scaled(counts), array("int", starts), types]
        };
        let even = || element.signature(a.count);
        let own_operator = Variable::new("MPI_Op", "op");
        let operator = match a.op {
            Operator::Other => Arg::from(&own_operator),
            known => Arg::Constant(format!("MPI_{known:?}").to_uppercase()),
        };
        let mut arguments = match pattern {
            Barrier => Vec::new(),
            Bcast => [args![from], even()].concat(),
            Gather | Scatter | Allgather | Alltoall => {
                [args![from], even(), args![to], even()].concat()
            }
            Gatherv | Allgatherv => [args![from], even(), args![to], varying(&received)].concat(),
            Scatterv => [args![from], varying(&sent), args![to], even()].concat(),
            Alltoallv | Alltoallw => {
                [args![from], varying(&sent), args![to], varying(&received)].concat()
            }
            Reduce_scatter => args![from, to, scaled(&received), element.0, operator],
            _ => [args![from, to], even(), args![operator]].concat(),
        };
        if matches!(pattern, Bcast | Gather | Gatherv | Scatter | Scatterv | Reduce) {
            arguments.push(a.root.into());
        }
        arguments.push(self.comm(a.comm));
        if timing == Timing::Nonblocking {
            arguments.push(self.request(step));
        } else if a.value.is_some() {
            self.block.answer =
                Some(Answer::Message { name: own[usize::from(pattern != Bcast)], size: element.1 });
        }
        if reduces && a.op == Operator::Other {
            self.op("own_operator", args![address(&own_operator)]);
        }
        self.own(step.call.name(), arguments);
        Ok(())
    }

    /// `MPI_Waitany` and `MPI_Test`. With a steered answer they wait for that request, or for none.
    fn poll(&mut self, call: &Call, requests: &[Handle]) {
        let addresses =
            requests.iter().map(|&request| self.variables.address(request, Request)).collect_vec();
        let answer = self.nudge(|nudge| {
            if let Nudge::Answer(answer) = nudge { Some(*answer as usize) } else { None }
        });
        let is_test = matches!(call, Call::MPI_Test(_));
        match answer.map(|answer| addresses.get(answer ^ usize::from(is_test))) {
            Some(Some(request)) => {
                let why = format!("Steering: {} may find this request complete.", call.name());
                self.own("MPI_Wait", args![request, "MPI_STATUS_IGNORE"]).because(why);
            }
            Some(None) => {}
            None if is_test => {
                let flag = self.answer_in("int", "flag");
                self.own("MPI_Test", args![&addresses[0], flag, "MPI_STATUS_IGNORE"]);
            }
            None => {
                let index = self.answer_in("int", "which");
                self.own(
                    "wait_any",
                    args![requests.len(), array("MPI_Request *", addresses), index],
                );
            }
        }
    }

    pub(super) fn mpi(&mut self, step: &Step) -> Result<()> {
        let call = &*step.call;
        let arguments = match call {
            Call::Collective(form, a) => return self.collective(step, *form, a),
            Call::Send(form, a) => {
                let request = (form.1 == Timing::Nonblocking).then(|| self.request(step));
                return self.send(*form, a, request);
            }
            Call::MPI_Recv(a) | Call::MPI_Probe(a) => {
                let status = self.status(a.status, RECEIVED);
                return self.receive(call.name(), a, RECEIVED, status);
            }
            Call::MPI_Irecv(a) => {
                let request = self.request(step);
                return self.receive(call.name(), a, step.out.0, request);
            }
            Call::MPI_Sendrecv(a) => return self.sendrecv(a),
            Call::MPI_Waitany(args::Requests { requests }) => {
                self.poll(call, requests);
                return Ok(());
            }
            Call::MPI_Test(a) => {
                self.poll(call, &[a.request]);
                return Ok(());
            }
            Call::MPI_Comm_dup(a) => args![self.comm(a.comm), address(&self.variables.make(step))],
            Call::MPI_Comm_split(a) => {
                let color = if a.color < 0 {
                    "MPI_UNDEFINED".into()
                } else {
                    Arg::from(a.color % i64::from(i32::MAX))
                };
                args![self.comm(a.comm), color, a.key as i32, address(&self.variables.make(step))]
            }
            Call::MPI_Comm_create_group(a) => {
                let [all, some] = ["all", "some"].map(|name| Variable::new("MPI_Group", name));
                let (comm, made) = (self.comm(a.comm), self.variables.make(step));
                let members = array("int", a.members.iter().copied());
                self.op("MPI_Comm_group", args![comm.clone(), address(&all)]);
                self.op("MPI_Group_incl", args![&all, a.members.len(), members, address(&some)]);
                self.own(call.name(), args![comm, &some, 0, address(&made)]);
                self.op("MPI_Group_free", args![address(&some)]);
                self.op("MPI_Group_free", args![address(&all)]);
                return Ok(());
            }
            Call::MPI_Comm_free(a) => args![self.variables.address(a.comm, Comm)],
            Call::MPI_Wait(a) => args![
                self.variables.address(a.request, Request),
                self.status(a.status, a.request.0)
            ],
            Call::MPI_Waitall(a) => {
                let requests = a
                    .requests
                    .iter()
                    .unique()
                    .map(|&request| self.variables.value(request, Request))
                    .collect_vec();
                let count = requests.len();
                args![count, array("MPI_Request", requests), Arg::Statuses(count.max(1))]
            }
            Call::MPI_Request_free(a) => args![self.variables.address(a.request, Request)],
            Call::MPI_Finalize(_) => {
                self.finalized = true;
                Vec::new()
            }
            Call::MPI_Abort(_) => args!["MPI_COMM_WORLD", 1],
            _ => anyhow::bail!("it has no lowering"),
        };
        self.own(call.name(), arguments);
        Ok(())
    }
}
