//! The one wrapper: it decides whose call this is, logs the entry, calls on, and logs the return.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use crate::call::{Call, Describe};
use crate::digest::Shared;
use crate::foreign::{Symbol, Word, Words, errno, set_errno};
use crate::format::{Api, Key, Origin, Record, header};
use crate::log::{self, Fields};
use crate::modules::{self, Module, Owner};
use crate::site::{self, Frame};
use crate::{hdf5, mpi, posix};

/// How a call is logged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// On entry and on return.
    Plain,
    /// The same; and it may run the application's callbacks, whose calls are the user's.
    CallsBack,
    /// On return, when it is known whether the call matters. Of the tests and probes in a row that
    /// find nothing, only the first.
    OnReturn,
    /// As `Plain`, if the first argument is the descriptor of an ordinary file.
    OnFile,
    /// The same; but a library's calls are only counted, unless inner calls are asked for.
    MovesData,
}

/// One wrapped function.
pub struct Row {
    pub name: &'static str,
    /// The name by which the reader knows its arguments.
    pub family: &'static str,
    pub api: Api,
    pub manner: Manner,
    pub arguments: &'static [Describe],
    pub library: Symbol,
    pub number: OnceLock<i64>,
}

/// Exports the wrapper `$name`.
macro_rules! export {
    ($name:expr, $family:ident, $api:ident, $manner:ident, $arguments:expr) => {
        const _: () = {
            use $crate::foreign::{Symbol, Word as W};
            use $crate::intercept::{Manner, Row, intercept, return_address};
            static ROW: Row = Row {
                name: $name,
                family: stringify!($family),
                api: $crate::format::Api::$api,
                manner: Manner::$manner,
                arguments: $arguments,
                library: Symbol::new($name),
                number: std::sync::OnceLock::new(),
            };
            #[unsafe(export_name = $name)]
            extern "C-unwind" fn wrapper(
                a: W,
                b: W,
                c: W,
                d: W,
                e: W,
                f: W,
                g: W,
                h: W,
                i: W,
                j: W,
                k: W,
                l: W,
            ) -> W {
                intercept(&ROW, return_address(), &[a, b, c, d, e, f, g, h, i, j, k, l])
            }
        };
    };
}

/// Declares rows: `functions: family(what describes each argument);`. Functions that name no
/// family are their own.
macro_rules! table {
    ($export:ident, $manner:ident; $( $($name:ident)|+ $(: $family:ident)? ($($argument:expr),*); )*) => {
        $( table!(@row $export, $manner, [$($name)+], [$($family)? $($name)+], &[$($argument),*]); )*
    };
    (@row $export:ident, $manner:ident, [$($name:ident)+], [$family:ident $($rest:ident)*], $arguments:expr) => {
        $( $export!($name, $family, $manner, $arguments); )+
    };
}

/// Where the function that this is inlined into returns to. `build.rs` forces frame pointers.
#[inline(always)]
pub fn return_address() -> Word {
    let address;
    // SAFETY: both ABIs keep the return address one word above the frame pointer.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mov {}, [rbp + 8]", out(reg) address, options(readonly));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("ldr {}, [x29, #8]", out(reg) address, options(readonly));
    }
    Word(address)
}

/// A loop that polls again within this time does nothing else.
const SPIN: Duration = Duration::from_micros(1);

/// What a thread is in the middle of.
#[derive(Clone, Copy)]
enum Inside {
    Application,
    /// The recorder's own questions, which pass straight through the wrappers.
    Recorder,
    Call(&'static Row),
}

struct Thread {
    inside: Cell<Inside>,
    number: Cell<Option<i64>>,
    /// When its last logged call returned, if that was a poll that found nothing.
    polled: Cell<Option<Instant>>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread { inside: Cell::new(Inside::Application), number: Cell::new(None), polled: Cell::new(None) }
    };
}

/// Puts a thread back where it was, also when a C++ exception passes through.
struct Restore<'a>(&'a Thread, Inside);

impl Drop for Restore<'_> {
    fn drop(&mut self) {
        self.0.inside.set(self.1);
    }
}

/// What is known of one call instruction.
#[derive(Clone, Copy)]
struct Caller {
    frame: Frame,
    function: Word,
    /// Whether the recorder understands the library that the call goes to.
    understood: bool,
}

impl Row {
    fn function(&self) -> Word {
        self.library.address().unwrap_or_else(|| {
            eprintln!("rankcheck: {} was called, but no loaded library defines it", self.name);
            std::process::abort()
        })
    }

    /// Python's extensions may each bring an HDF5 of their own; each must reach its own.
    fn caller(&'static self, address: Word) -> Caller {
        static CALLERS: Shared<(Word, usize), Caller> = Shared::new();
        CALLERS.remember((address, std::ptr::from_ref(self) as usize), || {
            let private = || Module::containing(address)?.symbol(self.name);
            let function = modules::next(self.name).or_else(private);
            let function = function.unwrap_or_else(|| self.function());
            let understood = match self.api {
                Api::Hdf5 => hdf5::understands(function),
                Api::Mpi => mpi::is_understood(),
                Api::Posix => true,
            };
            Caller { frame: Frame::at(address), function, understood }
        })
    }

    fn number(&self) -> i64 {
        static NEXT: AtomicI64 = AtomicI64::new(0);
        *self.number.get_or_init(|| {
            let number = NEXT.fetch_add(1, Ordering::Relaxed);
            let mut fields = Fields::default();
            fields.int(Key::Function, number);
            fields.text(Key::Name, self.name);
            fields.text(Key::Family, self.family);
            fields.int(Key::Api, self.api as i64);
            log::append(Record::Function, &fields);
            number
        })
    }

    fn origin(&self, inside: Inside, owner: Owner) -> Origin {
        let outer = if let Inside::Call(outer) = inside { Some(outer) } else { None };
        let calls_back = outer.is_none_or(|outer| outer.manner == Manner::CallsBack);
        match (outer.map(|outer| outer.api), self.api, owner) {
            // A callback's tail call seems to come from the library.
            (Some(Api::Hdf5), Api::Hdf5, _) if calls_back => Origin::User,
            (None, Api::Mpi, Owner::Hdf5) => Origin::Stray,
            (_, _, Owner::Hdf5) => Origin::Hdf5,
            (Some(Api::Hdf5), ..) if !calls_back => Origin::Hdf5,
            (_, _, Owner::Mpi) | (Some(Api::Mpi), Api::Posix, _) => Origin::Mpi,
            _ if calls_back => Origin::User,
            _ => Origin::Mpi,
        }
    }
}

impl Thread {
    fn log(&self, record: Record, fields: &mut Fields) {
        static NEXT: AtomicI64 = AtomicI64::new(0);
        let number = self.number.get().unwrap_or_else(|| NEXT.fetch_add(1, Ordering::Relaxed));
        self.number.set(Some(number));
        fields.nonzero(Key::Thread, number);
        log::append(record, fields);
    }

    fn log_entry(&self, row: &Row, frame: Frame, origin: Origin, fields: &mut Fields) {
        fields.int(Key::Function, row.number());
        match origin {
            Origin::Hdf5 | Origin::Mpi => {}
            Origin::User | Origin::Stray => fields.int(Key::Site, site::of_user(frame)),
        }
        if frame.owner == Owner::Wrapper && row.family == "MPI_File_open" {
            fields.int(Key::Caller, frame.site);
        }
        fields.nonzero(Key::Origin, origin as i64);
        self.log(Record::Enter, fields);
    }

    fn record(&self, row: &'static Row, address: Word, words: &Words) -> Word {
        let mut saved_errno = errno();
        let outer = Restore(self, self.inside.replace(Inside::Recorder));
        let pass_on = |function: Word, words: Words, errno: i32| {
            self.inside.set(Inside::Call(row));
            set_errno(errno);
            function.call(words)
        };
        if matches!(row.manner, Manner::OnFile | Manner::MovesData)
            && !posix::is_file(words[0].int())
        {
            return pass_on(row.function(), *words, saved_errno);
        }
        let Caller { frame, function, understood } = row.caller(address);
        let origin = row.origin(outer.1, frame.owner);
        let wanted = match (row.api, origin) {
            (_, Origin::User) => true,
            (Api::Hdf5, _) => false,
            (Api::Mpi, _) => origin != Origin::Mpi || log::has_inner_calls(),
            (Api::Posix, _) => row.manner != Manner::MovesData || log::has_inner_calls(),
        };
        if !wanted && row.manner == Manner::MovesData {
            log::count(header::IO_BEGUN);
            let result = pass_on(function, *words, saved_errno);
            log::count(header::IO_ENDED);
            return result;
        }
        if !(wanted && understood && log::is_open()) {
            return pass_on(function, *words, saved_errno);
        }
        let after_work = self.polled.get().is_none_or(|polled| polled.elapsed() > SPIN);

        let mut call = Call::new(*words, origin);
        call.large_counts = row.name.ends_with("_c");
        // HDF5's `_async` forms begin with the caller's file, function and line.
        call.at = if row.name.ends_with("_async") { 3 } else { 0 };
        row.arguments.iter().for_each(|describe| describe(&mut call));
        let mut entry = std::mem::take(&mut call.fields);
        let began = !call.ignored;
        if began && row.manner != Manner::OnReturn {
            self.log_entry(row, frame, origin, &mut entry);
        }

        let result = pass_on(function, call.words, saved_errno);
        saved_errno = errno();
        self.inside.set(Inside::Recorder);

        call.conclude(row.api, result, saved_errno);
        if call.found_nothing {
            log::count(header::POLLS);
            if after_work {
                log::count(header::SLOW_POLLS);
            }
        }
        let polled = call.found_nothing.then(Instant::now);
        let logged = if row.manner == Manner::OnReturn { !call.ignored } else { began };
        if logged && self.polled.replace(polled).and(polled).is_none() {
            if row.manner == Manner::OnReturn {
                self.log_entry(row, frame, origin, &mut entry);
            }
            self.log(Record::Leave, &mut call.fields);
        }
        set_errno(saved_errno);
        result
    }
}

#[inline(never)]
pub fn intercept(row: &'static Row, address: Word, words: &Words) -> Word {
    THREAD.with(|thread| {
        let unwatched = row.api == Api::Posix && !log::is_open();
        if unwatched || matches!(thread.inside.get(), Inside::Recorder) {
            return row.function().call(*words);
        }
        thread.record(row, address, words)
    })
}
