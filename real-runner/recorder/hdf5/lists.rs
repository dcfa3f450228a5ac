//! Property lists. `H5Pget_fapl_mpio` and `H5Fget_access_plist` communicate, and are never asked.

use std::ffi::CStr;
use std::sync::atomic::Ordering;

use super::ids::{READS_COLLECTIVELY, is_valid};
use crate::call::Call;
use crate::digest::{Shared, digest};
use crate::foreign::Word;
use crate::format::Key;
use crate::modules;

/// One of HDF5's predefined identifiers. They change when the library is closed and opened.
fn predefined(variable: &'static str) -> Word {
    static PLACES: Shared<&str, Word> = Shared::new();
    let place = PLACES.remember(variable, || modules::variable(variable).unwrap_or_default());
    place.read().unwrap_or_default()
}

/// Whether `list` is a property list of `class`, and not `H5P_DEFAULT`.
fn is_a(list: Word, class: &'static str) -> bool {
    let class = predefined(class);
    let kind = |id: Word| ask!(H5Iget_type(id)).int();
    // A list's type is numbered just after that of a class.
    is_valid(list) && kind(list) == kind(class) + 1 && ask!(H5Pisa_class(list, class)).int() > 0
}

fn encoded(list: Word) -> i64 {
    let encode = |buffer: Word, size: &mut usize| {
        if ask!(H5Pencode2(list, buffer, &mut *size, 0)).int() < 0 {
            ask!(H5Pencode(list, buffer, size));
        }
    };
    let mut size = 0;
    encode(Word::NULL, &mut size);
    let mut bytes = vec![0u8; size];
    encode(Word::from(&mut bytes[..]), &mut size);
    digest(&bytes)
}

/// Takes a list and logs a digest of how it differs from the default. Returns it unless it is
/// `H5P_DEFAULT` or no list of `class`.
fn properties(call: &mut Call, class: &'static str, default: &'static str) -> Option<Word> {
    static DEFAULTS: Shared<&str, i64> = Shared::new();
    let list = Some(call.take()).filter(|&list| is_a(list, class))?;
    let default = DEFAULTS.remember(default, || encoded(predefined(default)));
    call.fields.nonzero(Key::Properties, encoded(list) ^ default);
    Some(list)
}

pub fn file_creation(call: &mut Call) {
    properties(call, "H5P_CLS_FILE_CREATE_ID_g", "H5P_LST_FILE_CREATE_ID_g");
}

pub fn group_creation(call: &mut Call) {
    properties(call, "H5P_CLS_GROUP_CREATE_ID_g", "H5P_LST_GROUP_CREATE_ID_g");
}

pub fn dataset_creation(call: &mut Call) {
    let list = properties(call, "H5P_CLS_DATASET_CREATE_ID_g", "H5P_LST_DATASET_CREATE_ID_g");
    if let Some(list) = list {
        describe_storage(call, list);
    }
}

pub fn describe_storage(call: &mut Call, list: Word) {
    const CHUNKED: i32 = 2;
    const ALLOC_TIME_EARLY: i32 = 1;
    const FILL_TIME_NEVER: i32 = 1;
    const FILL_VALUE_USER_DEFINED: i32 = 2;
    let layout = ask!(H5Pget_layout(list)).int();
    call.fields.int(Key::Layout, layout);
    if layout == CHUNKED {
        let mut chunk = [0i64; 32];
        let rank = ask!(H5Pget_chunk(list, 32, &mut chunk)).int();
        call.fields.list(Key::Chunk, chunk.into_iter().take(rank.max(0) as usize));
    }
    call.fields.nonzero(Key::Filtered, ask!(H5Pget_nfilters(list)).int() > 0);
    let early = answer!(H5Pget_alloc_time(list) -> i32) == ALLOC_TIME_EARLY;
    call.fields.nonzero(Key::AllocEarly, early);
    if answer!(H5Pget_fill_time(list) -> i32) == FILL_TIME_NEVER {
        call.fields.int(Key::Fill, 1);
    } else if answer!(H5Pfill_value_defined(list) -> i32) == FILL_VALUE_USER_DEFINED {
        call.fields.int(Key::Fill, 2);
    }
}

pub fn link_creation(call: &mut Call) {
    let list = call.take();
    if is_a(list, "H5P_CLS_LINK_CREATE_ID_g") {
        call.fields
            .nonzero(Key::Intermediate, answer!(H5Pget_create_intermediate_group(list) -> u32));
    }
}

fn describe_reads(call: &mut Call, list: Word) {
    let collective = answer!(H5Pget_all_coll_metadata_ops(list) -> u8) != 0;
    call.fields.nonzero(Key::CollectiveReads, collective);
    READS_COLLECTIVELY.fetch_or(collective, Ordering::Relaxed);
}

/// The access list of a link, group, dataset, datatype or attribute.
pub fn access(call: &mut Call) {
    let list = call.take();
    if is_a(list, "H5P_CLS_LINK_ACCESS_ID_g") {
        describe_reads(call, list);
    }
}

/// `H5AC_cache_config_t`, version 1.
#[derive(Clone, Copy)]
#[repr(C)]
struct CacheConfig {
    version: i32,
    tracing: [u8; 1028],
    evictions_enabled: u8,
    set_initial_size: u8,
    initial_size: i64,
    resizing: [u64; 19],
    dirty_bytes_threshold: i64,
    write_strategy: i32,
}

fn describe_cache(call: &mut Call, config: &CacheConfig) {
    let threshold = if config.evictions_enabled != 0 { config.dirty_bytes_threshold } else { 0 };
    call.fields.list(Key::Cache, [config.initial_size, threshold, config.write_strategy.into()]);
}

pub fn cache_config(call: &mut Call) {
    if let Some(config) = call.take().read() {
        describe_cache(call, &config);
    }
}

pub fn file_access(call: &mut Call) {
    const DEFAULT: &str = "H5P_LST_FILE_ACCESS_ID_g";
    let Some(list) = properties(call, "H5P_CLS_FILE_ACCESS_ID_g", DEFAULT) else { return };
    call.fields.int(Key::List, list.long());
    call.fields.nonzero(
        Key::OtherDriver,
        ask!(H5Pget_driver(list)) != ask!(H5Pget_driver(predefined(DEFAULT))),
    );
    describe_reads(call, list);
    call.fields.nonzero(Key::CollectiveWrites, answer!(H5Pget_coll_metadata_write(list) -> u8));
    call.fields.nonzero(Key::CloseDegree, answer!(H5Pget_fclose_degree(list) -> i32));
    let mut locking = 1u8;
    ask!(H5Pget_file_locking(list, &mut locking, &mut 0u8));
    call.fields.nonzero(Key::Unlocked, locking == 0);
    // Twice the room, in case a later release makes the struct longer.
    let mut room = [0u64; size_of::<CacheConfig>() / 4];
    room[0] = 1;
    if ask!(H5Pget_mdc_config(list, &mut room)).int() >= 0
        && let Some(config) = Word::from(&mut room).read()
    {
        describe_cache(call, &config);
    }
}

pub fn transfer(call: &mut Call) {
    const CHUNK_MULTI_IO: i32 = 2;
    let list = call.take();
    if !is_a(list, "H5P_CLS_DATASET_XFER_ID_g") || answer!(H5Pget_dxpl_mpio(list) -> i32) == 0 {
        return;
    }
    // These two have setters but no getters.
    let setting = |name: &CStr| {
        if ask!(H5Pexist(list, name)).int() > 0 { answer!(H5Pget(list, name) -> i32) } else { 0 }
    };
    call.fields.int(Key::Collective, true);
    call.fields.nonzero(Key::MultiChunk, setting(c"mpio_chunk_opt_hard") == CHUNK_MULTI_IO);
    call.fields.nonzero(Key::Individual, setting(c"mpio_collective_opt"));
}
