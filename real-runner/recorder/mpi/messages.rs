//! Peers, requests and statuses.
//!
//! The reader needs to know which message each receive took, so a status that the caller
//! ignores is received into memory of the recorder's.

use super::abi::abi;
use crate::call::Call;
use crate::foreign::Word;
use crate::format::Key;

const UNDEFINED: i32 = -32766;

fn peer(call: &mut Call, rank: Key, tag: Key) {
    let peer = abi().peer(call.take().int());
    call.fields.int(rank, peer);
    call.int(tag);
}

/// A receiver and a tag.
pub fn dest(call: &mut Call) {
    peer(call, Key::Dest, Key::Tag);
}

/// A sender and a tag.
pub fn source(call: &mut Call) {
    peer(call, Key::Source, Key::SourceTag);
}

/// The variable is logged too, because libraries give all sends that ended at once one handle.
fn describe_requests(call: &mut Call, array: Word, count: usize) {
    let requests = (0..count).map(|index| abi().request(abi().handle_at(array, index)));
    call.fields.list(Key::Requests, requests);
    if call.by_user() {
        call.fields.list(Key::Variable, [array.long() & 0xfff_ffff, abi().handle_size() as i64]);
    }
}

/// Where the call puts a request.
pub fn new_request(call: &mut Call) {
    let place = call.take();
    call.then(place, |call, place| describe_requests(call, place, 1));
}

/// A pointer to a request.
pub fn request(call: &mut Call) {
    let place = call.take();
    describe_requests(call, place, 1);
}

/// A request itself.
pub fn request_value(call: &mut Call) {
    let request = abi().request(abi().handle(call.take()));
    call.fields.list(Key::Requests, [request]);
}

/// A count and an array of requests.
pub fn requests(call: &mut Call) {
    let [count, array] = call.take_all();
    describe_requests(call, array, count.int().max(0) as usize);
}

/// Where a test or a probe says whether it found anything.
pub fn flag(call: &mut Call) {
    let place = call.take();
    call.then(place, |call, place| call.found_nothing = place.read() == Some(0i32));
}

/// Takes the argument for `count` statuses, and returns where they will be.
fn statuses(call: &mut Call, count: i32) -> Word {
    let ignored = call.take() == abi().status_ignore;
    call.fields.nonzero(Key::Status, !ignored);
    if ignored {
        call.spare = vec![0; 3 * count.max(1) as usize];
        call.words[call.at - 1] = Word::from(&mut call.spare[..]);
    }
    call.words[call.at - 1]
}

/// Logs that the requests at `indices` completed, with one status each.
fn completed(call: &mut Call, statuses: Word, indices: impl Iterator<Item = i32>) {
    if !call.found_nothing {
        let entries = indices.enumerate().flat_map(|(position, index)| {
            let [source, tag] = abi().status(statuses, position);
            [index.into(), source, tag]
        });
        call.fields.list(Key::Completed, entries);
    }
}

/// The status of one message or request.
pub fn status(call: &mut Call) {
    let place = statuses(call, 1);
    call.then(place, |call, place| completed(call, place, 0..1));
}

/// The statuses of `MPI_Waitall` and `MPI_Testall`.
pub fn all_statuses(call: &mut Call) {
    let place = statuses(call, call.words[0].int());
    call.then(place, |call, place| completed(call, place, 0..call.words[0].int()));
}

/// The status of `MPI_Waitany` and `MPI_Testany`, whose third argument gets the index.
pub fn any_status(call: &mut Call) {
    let place = statuses(call, 1);
    call.then(place, |call, place| {
        let index = call.words[2].read().filter(|&index| index != UNDEFINED);
        completed(call, place, index.into_iter());
    });
}

/// The count, indices and statuses of `MPI_Waitsome` and `MPI_Testsome`.
pub fn some_statuses(call: &mut Call) {
    call.at += 2;
    let place = statuses(call, call.words[0].int());
    call.then(place, |call, place| {
        let count = call.words[2].read().unwrap_or(0i32);
        call.found_nothing = count == 0;
        completed(call, place, call.words[3].array(count.max(0) as usize).iter().copied());
    });
}
