//! The arguments of collective operations. MPI is asked only about those that count on this
//! rank: the others may hold anything.

use super::abi::abi;
use super::datatypes::{self, RECEIVED, SENT, count, summary};
use super::world::place_in;
use crate::call::Call;
use crate::foreign::Word;
use crate::format::Key;

pub fn root(call: &mut Call) {
    call.int(Key::Root);
}

/// Two buffers, a count, a datatype and an operator.
pub fn reduction(call: &mut Call) {
    call.take();
    datatypes::data(call);
    let operator = abi().operator(call.take());
    call.fields.int(Key::Operator, operator);
}

/// Whether this rank is the root, which `distance` arguments from here precedes the communicator.
fn is_root(call: &Call, distance: usize) -> bool {
    let (root, comm) = (call.words[call.at + distance], call.words[call.at + distance + 1]);
    place_in(comm).is_some_and(|(rank, _)| rank == root.int())
}

fn same_for_all(call: &mut Call, keys: [Key; 2], counts: bool) {
    let [buffer, items, datatype] = call.take_all();
    if counts && buffer != abi().in_place {
        datatypes::describe(call, keys, count(call, items), datatype);
    }
}

/// Logs a byte count for each rank of `comm`.
fn each(call: &mut Call, key: Key, comm: Word, counts: Word, size: impl Fn(&Call, usize) -> i64) {
    let ranks = place_in(comm).map_or(0, |(_, size)| size);
    let counts: Vec<i64> = if call.large_counts {
        counts.array(ranks).to_vec()
    } else {
        counts.array::<i32>(ranks).iter().map(|&count| count.into()).collect()
    };
    let bytes =
        |(rank, &count): (usize, &i64)| if count == 0 { 0 } else { count * size(call, rank) };
    let bytes: Vec<i64> = counts.iter().enumerate().map(bytes).collect();
    call.fields.list(key, bytes);
}

fn each_of_type(call: &mut Call, key: Key, comm: Word, counts: Word, datatype: Word) {
    let summary = summary(call, datatype);
    each(call, key, comm, counts, |_, _| summary.size);
    let element = if key == Key::SentEach { Key::Element } else { Key::RoomElement };
    call.fields.nonzero(element, summary.element);
}

/// A buffer, counts, displacements and a datatype; the communicator is argument `comm`.
fn varying(call: &mut Call, key: Key, comm: usize, counts: bool) {
    let [buffer, items, _, datatype] = call.take_all();
    if counts && buffer != abi().in_place {
        each_of_type(call, key, call.words[comm], items, datatype);
    }
}

pub fn gather(call: &mut Call) {
    same_for_all(call, SENT, true);
    same_for_all(call, RECEIVED, is_root(call, 3));
}

pub fn gatherv(call: &mut Call) {
    same_for_all(call, SENT, true);
    varying(call, Key::ReceivedEach, 8, is_root(call, 4));
}

pub fn scatter(call: &mut Call) {
    same_for_all(call, SENT, is_root(call, 6));
    same_for_all(call, RECEIVED, true);
}

pub fn scatterv(call: &mut Call) {
    varying(call, Key::SentEach, 8, is_root(call, 7));
    same_for_all(call, RECEIVED, true);
}

/// `MPI_Allgather` and `MPI_Alltoall`.
pub fn exchange(call: &mut Call) {
    same_for_all(call, SENT, true);
    same_for_all(call, RECEIVED, true);
}

pub fn allgatherv(call: &mut Call) {
    same_for_all(call, SENT, true);
    varying(call, Key::ReceivedEach, 7, true);
}

pub fn alltoallv(call: &mut Call) {
    varying(call, Key::SentEach, 8, true);
    varying(call, Key::ReceivedEach, 8, true);
}

pub fn alltoallw(call: &mut Call) {
    for key in [Key::SentEach, Key::ReceivedEach] {
        let [buffer, counts, _, types] = call.take_all();
        if buffer != abi().in_place {
            let size = |call: &Call, rank| summary(call, abi().handle_at(types, rank)).size;
            each(call, key, call.words[8], counts, size);
        }
    }
}

pub fn reduce_scatter(call: &mut Call) {
    let [_, _, counts, datatype, operator] = call.take_all();
    each_of_type(call, Key::ReceivedEach, call.words[5], counts, datatype);
    call.fields.int(Key::Operator, abi().operator(operator));
}
