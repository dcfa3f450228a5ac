//! Identifiers and names.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{lists, spaces, values};
use crate::call::Call;
use crate::digest::Shared;
use crate::foreign::{Word, text_in};
use crate::format::Key;

/// `H5I_type_t`, as far as all releases agree.
#[derive(Clone, Copy)]
pub enum Kind {
    Datatype = 3,
    Dataspace = 4,
    Dataset = 5,
}

pub fn is(kind: Kind, id: Word) -> bool {
    id.long() > 0 && ask!(H5Iget_type(id)).int() == kind as i32
}

pub fn is_valid(id: Word) -> bool {
    id.long() > 0 && ask!(H5Iis_valid(id)).int() > 0
}

/// The open identifiers that matter. A dataset's entry holds the last memory type that it was
/// used with, and whether that needs converting.
pub static OPEN: Shared<Word, Option<(Word, bool)>> = Shared::new();

/// Some file reads its metadata collectively, so a search through it could communicate.
pub static READS_COLLECTIVELY: AtomicBool = AtomicBool::new(false);

fn watch(id: Word) {
    OPEN.lock().entry(id).or_default();
}

pub fn id(call: &mut Call) {
    call.long(Key::Id);
}

pub fn to_id(call: &mut Call) {
    call.long(Key::ToId);
}

pub fn name(call: &mut Call) {
    call.text(Key::Name);
}

pub fn to(call: &mut Call) {
    call.text(Key::To);
}

pub fn object(call: &mut Call) {
    call.text(Key::Object);
}

/// An identifier of any type. Dataspaces, most datatypes and most lists do not matter.
pub fn watched(call: &mut Call) {
    call.ignored = !OPEN.lock().contains_key(&call.words[call.at]);
    id(call);
}

/// The identifier that the call gives up.
pub fn closed(call: &mut Call) {
    call.then(call.words[call.at], |call, id| {
        if !call.ignored && !is_valid(id) {
            OPEN.lock().remove(&id);
        }
    });
    id(call);
}

pub fn watched_closed(call: &mut Call) {
    call.ignored = !OPEN.lock().contains_key(&call.words[call.at]);
    closed(call);
}

/// An identifier that matters once the call has succeeded.
pub fn promoted(call: &mut Call) {
    let id = call.take();
    call.then(id, |call, id| {
        watch(id);
        call.fields.int(Key::Made, id.long());
    });
}

/// The call returns an identifier.
pub fn makes(call: &mut Call) {
    call.returns_long = true;
    call.then(Word::NULL, |call, _| {
        if !call.ignored {
            watch(call.result);
        }
    });
}

/// The call returns an object that may be a dataset, whose shape is then logged.
pub fn opens(call: &mut Call) {
    makes(call);
    call.then(Word::NULL, |call, _| {
        let dataset = call.result;
        if is(Kind::Dataset, dataset) {
            let (space, datatype) = (ask!(H5Dget_space(dataset)), ask!(H5Dget_type(dataset)));
            let creation = ask!(H5Dget_create_plist(dataset));
            spaces::describe_extent(call, space);
            call.fields.int(Key::Element, values::element(datatype));
            lists::describe_storage(call, creation);
            ask!(H5Pclose(creation));
            ask!(H5Tclose(datatype));
            ask!(H5Sclose(space));
        }
    });
}

const LONGEST_NAME: usize = 4096;

fn describe_path(call: &mut Call, _: Word) {
    let mut path = [0u8; LONGEST_NAME];
    ask!(H5Iget_name(call.result, &mut path, LONGEST_NAME));
    call.fields.text(Key::Name, text_in(&path));
}

/// The call opens a group's member by its index.
pub fn opens_indexed(call: &mut Call) {
    opens(call);
    call.then(Word::NULL, describe_path);
}

/// The call opens an object without naming it. HDF5 has to search the file for its path.
pub fn opens_unnamed(call: &mut Call) {
    opens(call);
    if !READS_COLLECTIVELY.load(Ordering::Relaxed) {
        call.then(Word::NULL, describe_path);
    }
}

/// An object's address, or the token that begins with it.
pub fn address(call: &mut Call) {
    call.long(Key::Value);
}

fn describe_reference(call: &mut Call, reference: Word) {
    call.fields.int(Key::Value, reference.read().unwrap_or(0i64));
}

/// The type of a reference, and the reference.
pub fn reference(call: &mut Call) {
    let [_, reference] = call.take_all();
    describe_reference(call, reference);
}

/// Where the call puts a reference.
pub fn new_reference(call: &mut Call) {
    let place = call.take();
    call.then(place, describe_reference);
}

/// The call opens an attribute by its index.
pub fn opens_attribute(call: &mut Call) {
    makes(call);
    call.then(Word::NULL, |call, _| {
        let mut name = [0u8; LONGEST_NAME];
        ask!(H5Aget_name(call.result, LONGEST_NAME, &mut name));
        call.fields.text(Key::Name, text_in(&name));
    });
}

/// An index, an order and a number, after a location and a path: logs the name that they pick.
pub fn indexed_name<const ATTRIBUTE: bool>(call: &mut Call) {
    let [id, path] = [2, 1].map(|back| call.words[call.at - back]);
    let ([index, order, number], mut name) = (call.take_all(), [0u8; LONGEST_NAME]);
    if READS_COLLECTIVELY.load(Ordering::Relaxed) || !is_valid(id) {
        return;
    }
    if ATTRIBUTE {
        ask!(H5Aget_name_by_idx(id, path, index, order, number, &mut name, LONGEST_NAME, 0));
    } else {
        ask!(H5Lget_name_by_idx(id, path, index, order, number, &mut name, LONGEST_NAME, 0));
    }
    call.fields.text(Key::Name, text_in(&name));
}

/// The call returns a datatype, which matters only if it is stored in the file.
pub fn opens_if_stored(call: &mut Call) {
    (call.returns_long, call.ignored) = (true, true);
    call.then(Word::NULL, |call, _| {
        if ask!(H5Tcommitted(call.result)).int() > 0 {
            call.ignored = false;
            watch(call.result);
        }
    });
}

/// An `H5R_ref_t`. Its file is known only from the identifier that the call returns.
pub fn referenced(call: &mut Call) {
    let reference = call.take();
    describe_reference(call, reference);
    call.then(Word::NULL, |call, _| {
        let file = ask!(H5Iget_file_id(call.result));
        call.fields.int(Key::Id, file.long());
        ask!(H5Idec_ref(file));
    });
}

/// The path of the object whose attribute the reference before this argument names.
pub fn referenced_object(call: &mut Call) {
    let (reference, mut path) = (call.words[call.at - 1], [0u8; LONGEST_NAME]);
    if !READS_COLLECTIVELY.load(Ordering::Relaxed) {
        ask!(H5Rget_obj_name(reference, 0, &mut path, LONGEST_NAME));
        call.fields.text(Key::Object, text_in(&path));
    }
}
