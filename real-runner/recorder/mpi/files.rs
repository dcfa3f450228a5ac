//! MPI-IO's files and hints.

use std::sync::atomic::{AtomicU32, Ordering};

use super::abi::{Kind, abi};
use crate::call::Call;
use crate::foreign::{Word, text_in};
use crate::format::Key;
use crate::log;

fn hints(info: Word) -> impl Iterator<Item = (String, String)> {
    (0..answer!(PMPI_Info_get_nkeys(info) -> i32)).map(move |index| {
        let (mut key, mut value) = ([0u8; 257], [0u8; 1025]);
        ask!(PMPI_Info_get_nthkey(info, index, &mut key));
        ask!(PMPI_Info_get(info, &mut key, 255, &mut value, &mut 0));
        (text_in(&key), text_in(&value))
    })
}

pub fn info(call: &mut Call) {
    let info = call.take();
    if !call.by_user() || !super::is_understood() || abi().is_null(Kind::Info, info) {
        return;
    }
    if abi().is_valid(Kind::Info, info) {
        hints(info).for_each(|(key, value)| call.fields.text(Key::Hint, format!("{key}={value}")));
    } else {
        call.fields.int(Key::InvalidInfo, true);
    }
}

/// A file is a pointer in both ABIs.
pub fn file(call: &mut Call) {
    call.long(Key::File);
}

/// A pointer to the file that the call closes.
pub fn closed_file(call: &mut Call) {
    let file = call.take().read().unwrap_or(0i64);
    call.fields.int(Key::File, file);
}

/// Notes which MPI-IO and which driver serve `file`.
fn note_driver(file: Word) {
    let mut info = Word::NULL;
    if ask!(PMPI_File_get_info(file, &mut info)).int() != 0 {
        return;
    }
    let hints: Vec<_> = hints(info).collect();
    ask!(PMPI_Info_free(&mut info));
    let has = |wanted: &str| hints.iter().any(|(key, _)| key == wanted);
    log::fact("romio", has("romio_cb_read") && has("ind_rd_buffer_size") && has("cb_config_list"));
    for (key, value) in &hints {
        if ["romio_filesystem_type", "striping_unit", "striping_factor"].contains(&key.as_str()) {
            log::fact(key, value);
        }
    }
}

/// Where the call puts a file.
pub fn new_file(call: &mut Call) {
    let place = call.take();
    call.then(place, |call, place| {
        let file: Word = place.read().unwrap_or_default();
        call.fields.int(Key::Made, file.long());
        const MOST_FILES: u32 = 16;
        static NOTED: AtomicU32 = AtomicU32::new(0);
        if NOTED.fetch_add(1, Ordering::Relaxed) < MOST_FILES {
            note_driver(file);
        }
    });
}

/// The name of a view's data representation.
pub fn representation(call: &mut Call) {
    call.text(Key::Name);
}

/// Where the call puts the file's size.
pub fn found_size(call: &mut Call) {
    let place = call.take();
    call.then(place, |call, place| call.fields.int(Key::Bytes, place.read().unwrap_or(0i64)));
}
