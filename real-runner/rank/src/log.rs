//! The rank's log, and the ways in which a rank that is dying still gets a word in.

use std::ffi::{CStr, c_char, c_int};
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use mpi::ffi;

use crate::machine::mpi_complaint;
use crate::script::{Event, Meeting};

const FATAL: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];
/// How long a failed rank lets the others go on, so that they too reach their place.
const LINGER: Duration = Duration::from_millis(300);

static LOG: AtomicI32 = AtomicI32::new(libc::STDERR_FILENO);
static ENDING: AtomicBool = AtomicBool::new(false);
static FINISHED: AtomicBool = AtomicBool::new(false);
static MEETINGS: Mutex<Vec<Meeting>> = Mutex::new(Vec::new());
static LIBRARY_HANDLERS: OnceLock<[libc::sigaction; FATAL.len()]> = OnceLock::new();

/// Logs to the file `name` from now on.
pub fn open(name: &str) {
    let file = File::options().append(true).create_new(true).open(name);
    let file = file.unwrap_or_else(|error| refuse(format_args!("cannot create {name}: {error}")));
    let old = LOG.swap(file.into_raw_fd(), SeqCst);
    if old != libc::STDERR_FILENO {
        // SAFETY: this module opened it, and nothing else holds it.
        unsafe { libc::close(old) };
    }
}

/// Writes past the hooks of `helpers.c` and of any preloaded recorder.
fn append(line: &[u8]) {
    // SAFETY: the pointer and the length are a slice's.
    unsafe { libc::syscall(libc::SYS_write, LOG.load(SeqCst), line.as_ptr(), line.len()) };
}

/// Logs an event.
pub fn note(event: &Event) {
    append((serde_json::to_string(event).expect("an event is plain data") + "\n").as_bytes());
}

/// Now, as events state it.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Ends the job, since the script cannot be followed.
pub fn refuse(why: impl Display) -> ! {
    note(&Event::Refused(why.to_string()));
    exit(2)
}

/// From now on an exit is no failure.
pub fn finished() {
    FINISHED.store(true, SeqCst);
}

/// Ends the job after a failure.
pub fn abort(complaint: String) -> ! {
    eprintln!("{complaint}");
    note(&Event::Aborted(complaint));
    std::thread::sleep(LINGER);
    exit(1)
}

/// Skips the exit handlers: HDF5's would close files collectively. The launcher ends the other ranks.
fn exit(status: c_int) -> ! {
    ENDING.store(true, SeqCst);
    // SAFETY: it takes no pointer.
    unsafe { libc::_exit(status) }
}

/// Called by `runtime.c` from `MPI_Abort`.
#[unsafe(no_mangle)]
extern "C" fn library_aborts() {
    if !ENDING.swap(true, SeqCst) {
        note(&Event::Aborted("MPI_Abort was called".into()));
    }
}

/// Called by `runtime.c` from each outermost blocking collective call.
#[unsafe(no_mangle)]
unsafe extern "C" fn note_meeting(call: *const c_char, members: u64, size: u32, argument: i64) {
    // SAFETY: it is given a string literal.
    let call = unsafe { CStr::from_ptr(call) }.to_string_lossy().into();
    MEETINGS.lock().expect("a panic aborts").push(Meeting { members, size, call, argument });
}

/// The collective calls made since this was last asked.
pub fn take_meetings() -> Vec<Meeting> {
    std::mem::take(&mut MEETINGS.lock().expect("a panic aborts"))
}

/// Makes fatal MPI errors show in the log. They still end the job.
pub fn catch_mpi_errors() {
    extern "C" fn fatal(_: *mut ffi::MPI_Comm, code: *mut c_int) {
        // SAFETY: MPI passes a valid pointer.
        abort(mpi_complaint(unsafe { *code }));
    }
    // SAFETY: MPI is initialised. A handler may ignore the variable arguments, which stable Rust cannot declare.
    unsafe {
        let fatal =
            std::mem::transmute::<*const (), ffi::MPI_Comm_errhandler_function>(fatal as *const ());
        let mut handler = std::mem::zeroed();
        ffi::MPI_Comm_create_errhandler(fatal, &mut handler);
        ffi::MPI_Comm_set_errhandler(ffi::RSMPI_COMM_WORLD, handler);
        ffi::MPI_Comm_set_errhandler(ffi::RSMPI_COMM_SELF, handler);
    }
}

/// Makes a library's `exit` and fatal signals show in the log. The signals then go to the
/// library's handlers, which print a stack.
pub fn catch_endings() {
    extern "C" fn exiting() {
        if !FINISHED.load(SeqCst) && !ENDING.swap(true, SeqCst) {
            note(&Event::Aborted("a library called exit".into()));
        }
    }
    // SAFETY: the handler lives as long as the process.
    unsafe { libc::atexit(exiting) };
    extern "C" fn signalled(signal: c_int) {
        // The heap may be what broke, so nothing here allocates.
        let mut line = [b' '; 32];
        _ = write!(&mut line[..], "{{\"Signalled\":{signal}}}");
        line[31] = b'\n';
        if !ENDING.swap(true, SeqCst) {
            append(&line);
        }
        for (fatal, handler) in FATAL.iter().zip(LIBRARY_HANDLERS.get().into_iter().flatten()) {
            // SAFETY: it puts back what `sigaction` gave.
            unsafe { libc::sigaction(*fatal, handler, std::ptr::null_mut()) };
        }
        // SAFETY: it takes no pointer.
        unsafe { libc::raise(signal) };
    }
    // SAFETY: zero is a valid `sigaction`, and the handler is async-signal-safe.
    LIBRARY_HANDLERS.get_or_init(|| {
        FATAL.map(|signal| unsafe {
            let (mut ours, mut theirs): (libc::sigaction, _) = std::mem::zeroed();
            ours.sa_sigaction = signalled as *const () as usize;
            libc::sigaction(signal, &ours, &mut theirs);
            theirs
        })
    });
}
