//! HDF5, from 1.10 on.
//!
//! A question that fails would print HDF5's error stack, so each identifier's type is checked
//! before anything else is asked about it.

mod ids;
mod lists;
mod spaces;
mod table;
mod values;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::call::Call;
use crate::foreign::Word;
use crate::log;
use crate::modules::{self, Module};

static PRINTS_ERRORS: AtomicBool = AtomicBool::new(true);

pub fn prints_errors() -> bool {
    PRINTS_ERRORS.load(Ordering::Relaxed)
}

/// The function that prints errors from now on. `H5E_BEGIN_TRY` sets none.
fn error_printer(call: &mut Call) {
    call.ignored = true;
    PRINTS_ERRORS.store(call.take() != Word::NULL, Ordering::Relaxed);
}

/// The HDF5 that the recorder's questions go to.
fn library() -> Option<Module> {
    log::begin();
    let [mut major, mut minor, mut release] = [0u32; 3];
    ask!(H5get_libversion(&mut major, &mut minor, &mut release));
    log::fact("hdf5", format!("{major}.{minor}.{release}"));
    log::settings(&[
        "H5_COLL_API_SANITY_CHECK",
        "HDF5_DO_MPI_FILE_SYNC",
        "HDF5_USE_FILE_LOCKING",
        "HDF5_VOL_CONNECTOR",
    ]);
    if (major, minor) < (1, 10) {
        log::fact("unsupported", "HDF5 is older than 1.10");
        return None;
    }
    Module::containing(modules::function("H5get_libversion")?)
}

/// Whether calls of `function` can be recorded.
pub fn understands(function: Word) -> bool {
    static LIBRARY: OnceLock<Option<Module>> = OnceLock::new();
    let Some(library) = LIBRARY.get_or_init(library) else { return false };
    // A tool that was preloaded after the recorder passes the call on.
    let other =
        Module::containing(function).is_some_and(|module| module.owner() == modules::Owner::Hdf5);
    let understood = library.contains(function) || !other;
    if !understood {
        log::fact("second hdf5", true);
    }
    understood
}
