//! Call sites: the first frame that is the user's, as a binary and an address in it.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicI64, Ordering};

use crate::digest::Shared;
use crate::foreign::Word;
use crate::format::{Key, Record};
use crate::log::{self, Fields};
use crate::modules::{Module, Owner};
use crate::python;

/// A return address.
#[derive(Clone, Copy)]
pub struct Frame {
    pub owner: Owner,
    pub site: i64,
}

/// Logs a new site and returns its number.
pub fn define(mut fields: Fields) -> i64 {
    static NEXT: AtomicI64 = AtomicI64::new(0);
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    fields.int(Key::Site, number);
    log::append(Record::Site, &fields);
    number
}

impl Frame {
    pub fn at(address: Word) -> Self {
        static FRAMES: Shared<Word, Frame> = Shared::new();
        FRAMES.remember(address, || {
            let module = Module::containing(address);
            let owner = module.as_ref().map_or(Owner::User, Module::owner);
            let mut fields = Fields::default();
            if let Some(module) = module {
                let path = module.path();
                fields.text(Key::Path, path.as_os_str().as_bytes());
                fields.int(Key::Offset, address.0.wrapping_sub(module.bias) as i64);
                if let Ok(file) = path.metadata() {
                    fields.int(Key::Time, file.mtime() * 1_000_000_000 + file.mtime_nsec());
                }
            }
            Self { owner, site: define(fields) }
        })
    }

    fn is_users(self) -> bool {
        matches!(self.owner, Owner::User | Owner::Python)
    }
}

type Visitor = extern "C" fn(Word, &mut Option<Frame>) -> i32;

#[allow(improper_ctypes, clashing_extern_declarations)]
unsafe extern "C" {
    safe fn _Unwind_Backtrace(visit: Visitor, found: &mut Option<Frame>) -> i32;
    safe fn _Unwind_GetIP(context: Word) -> Word;
}

fn unwind_to_user() -> Option<Frame> {
    #[allow(improper_ctypes_definitions)]
    extern "C" fn visit(context: Word, found: &mut Option<Frame>) -> i32 {
        const GO_ON: i32 = 0;
        const STOP: i32 = 4;
        *found = Some(Frame::at(_Unwind_GetIP(context))).filter(|frame| frame.is_users());
        if found.is_some() { STOP } else { GO_ON }
    }
    let mut found = None;
    _Unwind_Backtrace(visit, &mut found);
    found
}

/// The number of the user's site for a call from `caller`. Only a wrapper's call costs an unwind.
pub fn of_user(caller: Frame) -> i64 {
    let frame = if caller.is_users() { caller } else { unwind_to_user().unwrap_or(caller) };
    (frame.owner == Owner::Python).then(python::site).flatten().unwrap_or(frame.site)
}
