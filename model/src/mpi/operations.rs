//! The collective operations that protocols call.

use super::collective::{Needs, Part};
use super::{Comm, Gathered};
use crate::call::Operator;
use crate::engine::{Happening, Rank, Value};

/// Who sends what to whom, as `(to, from, amount)`, sorted.
struct Exchange(Vec<(u32, u32, u64)>);

impl Operator {
    pub(crate) fn apply(self, a: i64, b: i64) -> i64 {
        match self {
            Self::Sum | Self::Other => a.wrapping_add(b),
            Self::Prod => a.wrapping_mul(b),
            Self::Max | Self::Maxloc => a.max(b),
            Self::Min | Self::Minloc => a.min(b),
            Self::Land => i64::from(a != 0 && b != 0),
            Self::Lor => i64::from(a != 0 || b != 0),
            Self::Lxor => i64::from((a != 0) != (b != 0)),
            Self::Band => a & b,
            Self::Bor => a | b,
            Self::Bxor => a ^ b,
        }
    }

    /// The reduction of what an allreduce gathered.
    pub(crate) fn reduce(self, all: &Value) -> i64 {
        *Gathered::of(all).derive(|values| {
            values.iter().map(Value::int).reduce(|a, b| self.apply(a, b)).unwrap_or(0)
        })
    }
}

fn rooted(name: &'static str, root: u32, needs: Needs, value: Value) -> Part {
    Part { root: Some(root), ..Part::new(name, needs, value) }
}

impl Rank {
    /// `MPI_Barrier`.
    pub async fn barrier(&self, comm: &Comm) {
        self.collective(comm, "Barrier", Needs::All, Value::None).await;
    }

    /// `MPI_Bcast`: the root's value.
    pub fn bcast(&self, comm: &Comm, root: u32, value: Value) -> impl Future<Output = Value> {
        self.take_part(comm, rooted("Bcast", root, Needs::Root(root), value))
    }

    /// `MPI_Allreduce` of one integer.
    pub async fn allreduce(&self, comm: &Comm, operator: Operator, value: i64) -> i64 {
        operator.reduce(&self.collective(comm, "Allreduce", Needs::All, Value::Int(value)).await)
    }

    /// `MPI_Allgather`: read the result with [`Gathered::of`].
    pub fn allgather(&self, comm: &Comm, value: Value) -> impl Future<Output = Value> {
        self.share(comm, "Allgather", value)
    }

    /// The operation `name`, in which every member needs every other. It returns what an allgather would.
    pub fn share(
        &self,
        comm: &Comm,
        name: &'static str,
        value: Value,
    ) -> impl Future<Output = Value> {
        self.collective(comm, name, Needs::All, value)
    }

    /// `MPI_Gather` or `MPI_Gatherv`, as `name` says. The root gets what an allgather would.
    pub fn gather(
        &self,
        comm: &Comm,
        name: &'static str,
        root: u32,
        value: Value,
    ) -> impl Future<Output = Value> {
        self.take_part(
            comm,
            rooted(name, root, if comm.rank() == root { Needs::All } else { Needs::Nobody }, value),
        )
    }

    /// `MPI_Scatter` or `MPI_Scatterv`, as `name` says. Each member gets the root's whole value.
    pub fn scatter(
        &self,
        comm: &Comm,
        name: &'static str,
        root: u32,
        value: Value,
    ) -> impl Future<Output = Value> {
        self.take_part(comm, rooted(name, root, Needs::Root(root), value))
    }

    /// `MPI_Alltoall` of one number for each member, with the zeros left out: from `(to, number)`
    /// pairs to `(from, number)` pairs.
    pub async fn alltoall(&self, comm: &Comm, numbers: Vec<(u32, u64)>) -> Vec<(u32, u64)> {
        let mine = if numbers.is_empty() { Value::None } else { Value::new(numbers) };
        let all = self.share(comm, "Alltoall", mine).await;
        let exchange = Gathered::of(&all).derive(|values| {
            let sent = (0..).zip(values).flat_map(|(from, value)| {
                value.items::<(u32, u64)>().iter().map(move |&(to, number)| (to, from, number))
            });
            let mut sent: Vec<_> = sent.collect();
            sent.sort_by_key(|&(to, _, _)| to);
            Exchange(sent)
        });
        let first = exchange.0.partition_point(|&(to, _, _)| to < comm.rank());
        exchange.0[first..]
            .iter()
            .take_while(|(to, _, _)| *to == comm.rank())
            .map(|&(_, from, number)| (from, number))
            .collect()
    }

    /// The last collective is made `times` more, with no data. They change nothing, so they take no step.
    pub(crate) fn repeat_collective(&self, comm: &Comm, times: u64) {
        if times > 0 {
            self.trace(|| Happening::Repeat(times));
            self.effect(|world, _| {
                world.counts.collectives += if comm.rank() == 0 { times } else { 0 }
            });
        }
    }

    /// Counts rounds of two-phase I/O, once for the communicator.
    pub fn count_rounds(&self, comm: &Comm, rounds: u64) {
        self.effect(|world, _| world.counts.rounds += if comm.rank() == 0 { rounds } else { 0 });
    }

    /// A barrier that HDF5 makes here if the guess at its layout is right.
    pub(crate) async fn guessed_barrier(&self, comm: &Comm) {
        self.take_part(comm, Part { guess: true, ..Part::new("Barrier", Needs::All, Value::None) })
            .await;
    }

    /// Likewise, a broadcast from rank 0.
    pub(crate) fn guessed_bcast(&self, comm: &Comm, value: Value) -> impl Future<Output = Value> {
        self.take_part(comm, Part { guess: true, ..rooted("Bcast", 0, Needs::Root(0), value) })
    }
}
