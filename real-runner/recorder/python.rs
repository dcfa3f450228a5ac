//! The Python line that a call was made for. Needs CPython 3.9 or later.

use crate::digest::Shared;
use crate::foreign::Word;
use crate::format::Key;
use crate::log::Fields;
use crate::site;

/// Packages that call on the user's behalf.
const WRAPPERS: [&str; 6] = ["h5py", "mpi4py", "netCDF4", "h5netcdf", "xarray", "numpy"];

/// `None` for a null pointer, or for a function that this Python lacks.
fn object(word: Word) -> Option<Word> {
    (word.long() > 0).then_some(word)
}

fn attribute(code: Word, name: &std::ffi::CStr) -> String {
    object(ask!(PyObject_GetAttrString(code, name))).map_or_else(String::new, |value| {
        let text = String::from_utf8_lossy(ask!(PyUnicode_AsUTF8(value)).text()).into_owned();
        ask!(Py_DecRef(value));
        text
    })
}

fn is_users(code: Word) -> bool {
    static CODE: Shared<Word, bool> = Shared::new();
    CODE.remember(code, || {
        // Kept alive, so that its address goes on naming it.
        ask!(Py_IncRef(code));
        let file = attribute(code, c"co_filename");
        match file.split_once("-packages/") {
            Some((_, inside)) => !WRAPPERS.contains(&inside.split('/').next().unwrap_or_default()),
            None => !file.starts_with("<frozen") && !file.contains("/lib/python3"),
        }
    })
}

fn site_in(frame: Word) -> Option<i64> {
    static SITES: Shared<(Word, i32), i64> = Shared::new();
    let code = object(ask!(PyFrame_GetCode(frame)))?;
    let site = is_users(code).then(|| {
        let line = ask!(PyFrame_GetLineNumber(frame)).int();
        SITES.remember((code, line), || {
            let mut fields = Fields::default();
            fields.text(Key::Path, attribute(code, c"co_filename"));
            fields.text(Key::Name, attribute(code, c"co_name"));
            fields.int(Key::Line, line);
            site::define(fields)
        })
    });
    ask!(Py_DecRef(code));
    site
}

fn innermost_site() -> Option<i64> {
    let mut frame = object(ask!(PyEval_GetFrame()))?;
    ask!(Py_IncRef(frame));
    loop {
        let site = site_in(frame);
        let outer = site.is_none().then(|| object(ask!(PyFrame_GetBack(frame)))).flatten();
        ask!(Py_DecRef(frame));
        match outer {
            Some(outer) => frame = outer,
            None => return site,
        }
    }
}

/// The number of the user's innermost line, if this thread is running Python.
pub fn site() -> Option<i64> {
    if ask!(Py_IsInitialized()).int() != 1 {
        return None;
    }
    object(ask!(PyGILState_GetThisThreadState()))?;
    let interpreter_lock = ask!(PyGILState_Ensure());
    // A collection could close HDF5 objects in the middle of this call.
    let was_collecting = ask!(PyGC_Disable()).int() == 1;
    let [mut kind, mut value, mut traceback] = [Word::NULL; 3];
    ask!(PyErr_Fetch(&mut kind, &mut value, &mut traceback));
    let site = innermost_site();
    ask!(PyErr_Restore(kind, value, traceback));
    if was_collecting {
        ask!(PyGC_Enable());
    }
    ask!(PyGILState_Release(interpreter_lock));
    site
}
