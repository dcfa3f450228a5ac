//! Start-up, shut-down and communicators.

use std::sync::atomic::{AtomicBool, Ordering};

use super::abi::{Kind, abi};
use crate::call::Call;
use crate::foreign::Word;
use crate::format::Key;
use crate::log;

static RUNNING: AtomicBool = AtomicBool::new(false);

/// Whether MPI may be asked questions.
pub fn is_running() -> bool {
    RUNNING.load(Ordering::Relaxed)
}

pub fn starts(call: &mut Call) {
    call.then(Word::NULL, |_, _| {
        if RUNNING.swap(true, Ordering::Relaxed) {
            return;
        }
        let world = abi().world;
        let rank = answer!(PMPI_Comm_rank(world) -> i32);
        log::fact("size", answer!(PMPI_Comm_size(world) -> i32));
        log::fact("rank", rank);
        log::name_after(rank);
        let (mut limit, mut found) = (Word::NULL, 0);
        ask!(PMPI_Comm_get_attr(world, abi().tag_ub, &mut limit, &mut found));
        if let Some(limit) = limit.read::<i32>() {
            log::fact("tag_ub", limit);
        }
        log::settings(&["ROMIO_HINTS", "OMPI_MCA_io"]);
    });
}

pub fn ends(call: &mut Call) {
    call.then(Word::NULL, |_, _| RUNNING.store(false, Ordering::Relaxed));
}

/// This rank's place in `comm` and its size, if it is an intracommunicator.
pub fn place_in(comm: Word) -> Option<(i32, usize)> {
    let within =
        abi().is_valid(Kind::Comm, comm) && answer!(PMPI_Comm_test_inter(comm) -> i32) == 0;
    within.then(|| {
        (answer!(PMPI_Comm_rank(comm) -> i32), answer!(PMPI_Comm_size(comm) -> i32) as usize)
    })
}

pub fn comm(call: &mut Call) {
    let comm = call.take();
    if super::is_understood() {
        call.fields.int(Key::Comm, abi().comm(comm));
    }
}

/// A pointer to the communicator or window that the call frees.
pub fn freed_comm(call: &mut Call) {
    let comm = abi().handle_at(call.take(), 0);
    call.fields.int(Key::Comm, abi().comm(comm));
}

/// Where the call puts a communicator or window with the members of the old one.
pub fn new_comm(call: &mut Call) {
    let place = call.take();
    if place != Word::NULL && super::is_understood() {
        call.then(place, |call, place| {
            call.fields.int(Key::Made, abi().comm(abi().handle_at(place, 0)))
        });
    }
}

/// Where the call puts a communicator with other members, or in another order.
pub fn new_subset(call: &mut Call) {
    let place = call.words[call.at];
    new_comm(call);
    call.then(place, |call, place| {
        let comm = abi().handle_at(place, 0);
        if place_in(comm).is_some() {
            let mut group = answer!(PMPI_Comm_group(comm) -> Word);
            describe_members(call, Key::Members, group, abi().world);
            ask!(PMPI_Group_free(&mut group));
        }
    });
}

/// Logs the members of `group` as ranks of `comm`.
fn describe_members(call: &mut Call, key: Key, group: Word, comm: Word) {
    let size = answer!(PMPI_Group_size(group) -> i32);
    let mut all = answer!(PMPI_Comm_group(comm) -> Word);
    let mut ranks: Vec<i32> = (0..size).collect();
    let mut members = ranks.clone();
    ask!(PMPI_Group_translate_ranks(group, size, &mut ranks[..], all, &mut members[..]));
    ask!(PMPI_Group_free(&mut all));
    call.fields.list(key, members.into_iter().map(i64::from));
}

/// A group within the communicator that is the first argument.
pub fn subgroup(call: &mut Call) {
    let (comm, group) = (call.words[0], call.take());
    if place_in(comm).is_some() {
        describe_members(call, Key::Members, group, comm);
    }
}

pub fn color_and_key(call: &mut Call) {
    call.int(Key::Color);
    call.int(Key::Order);
}

/// Where the call puts an intercommunicator.
pub fn new_bridge(call: &mut Call) {
    let place = call.words[call.at];
    new_comm(call);
    call.then(place, |call, place| {
        let mut group = answer!(PMPI_Comm_remote_group(abi().handle_at(place, 0)) -> Word);
        describe_members(call, Key::Remote, group, abi().world);
        ask!(PMPI_Group_free(&mut group));
    });
}

pub fn world_group(call: &mut Call) {
    let group = call.take();
    describe_members(call, Key::Members, group, abi().world);
}

pub fn window(call: &mut Call) {
    let window = abi().comm(call.take());
    call.fields.int(Key::Window, window);
}
