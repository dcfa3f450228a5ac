//! This process's log: a file that is mapped into memory, so that it outlives a `SIGKILL`.

use std::fs::{self, File};
use std::mem::ManuallyDrop;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, Once, PoisonError};

use crate::foreign::{Word, text_in};
use crate::format::{INNER_SWITCH, Key, MAGIC, Record, VERSION, header, shape};
use crate::modules::Module;

/// The fields of one record.
#[derive(Default)]
pub struct Fields(Vec<u8>);

fn varint(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

impl Fields {
    fn tag(&mut self, key: Key, shape: u64) {
        self.0.reserve(64);
        varint(&mut self.0, (key as u64) << 2 | shape);
    }

    pub fn int(&mut self, key: Key, value: impl Into<i64>) {
        self.tag(key, shape::INT);
        varint(&mut self.0, zigzag(value.into()));
    }

    /// Leaves out a 0, which the reader takes a missing number for.
    pub fn nonzero(&mut self, key: Key, value: impl Into<i64>) {
        let value = value.into();
        if value != 0 {
            self.int(key, value);
        }
    }

    pub fn text(&mut self, key: Key, text: impl AsRef<[u8]>) {
        self.tag(key, shape::TEXT);
        varint(&mut self.0, text.as_ref().len() as u64);
        self.0.extend_from_slice(text.as_ref());
    }

    pub fn list(&mut self, key: Key, values: impl IntoIterator<Item = i64>) {
        self.tag(key, shape::LIST);
        let start = self.0.len();
        values.into_iter().for_each(|value| varint(&mut self.0, zigzag(value)));
        let length = self.0.len() - start;
        varint(&mut self.0, length as u64);
        let prefix = self.0.len() - start - length;
        self.0[start..].rotate_right(prefix);
    }
}

/// A multiple of every page size, and the size of the first window.
const GRAIN: usize = 64 << 10;
const LARGEST_WINDOW: usize = 4 << 20;

/// A mapped part of the file.
struct Window {
    memory: Word,
    start: usize,
    length: usize,
}

impl Window {
    /// Allocates the blocks first: a full disk must end the log, not the job.
    fn map(file: &File, start: usize, length: usize) -> Option<Self> {
        const READ_WRITE: i32 = 3;
        const MAP_SHARED: i32 = 1;
        const RLIMIT_FSIZE: i32 = 1;
        let [largest_file, _] = answer!(getrlimit(RLIMIT_FSIZE) -> [usize; 2]);
        let descriptor = file.as_raw_fd();
        if start + length > largest_file
            || ask!(posix_fallocate(descriptor, start, length)).int() != 0
        {
            return None;
        }
        let memory = ask!(mmap(0, length, READ_WRITE, MAP_SHARED, descriptor, start));
        (memory.long() != -1).then(|| Self { memory, start, length })
    }

    fn put(&mut self, offset: usize, bytes: &[u8]) {
        assert!(offset >= self.start && offset + bytes.len() <= self.start + self.length);
        let place = (self.memory.0 + offset - self.start) as *mut u8;
        // SAFETY: the range lies in the mapping, which only this process writes.
        unsafe { place.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        ask!(munmap(self.memory, self.length));
    }
}

/// It keeps no descriptor, so the application's descriptors are numbered as without it.
struct Log {
    path: PathBuf,
    window: Window,
    length: usize,
    prefix: Vec<u8>,
}

impl Log {
    fn create(path: PathBuf) -> Option<Self> {
        let file = File::create_new(&path).ok()?;
        let mut header = ManuallyDrop::new(Window::map(&file, 0, GRAIN)?);
        HEADER.store(header.memory.0, Ordering::Release);
        header_word(header::VERSION).store(VERSION, Ordering::Release);
        header.put(0, &MAGIC);
        INNER_CALLS.store(path.with_file_name(INNER_SWITCH).exists(), Ordering::Relaxed);
        let window = Window::map(&file, 0, GRAIN)?;
        Some(Self { path, window, length: header::BYTES, prefix: Vec::new() })
    }

    fn append(&mut self, record: Record, fields: &Fields) -> Option<()> {
        self.prefix.clear();
        varint(&mut self.prefix, (fields.0.len() as u64) << 3 | record as u64);
        let end = self.length + self.prefix.len() + fields.0.len();
        if end > self.window.start + self.window.length {
            let start = self.length / GRAIN * GRAIN;
            let length = (end - start).max(start.min(LARGEST_WINDOW)).next_multiple_of(GRAIN);
            let file = File::options().read(true).write(true).open(&self.path).ok()?;
            self.window = Window::map(&file, start, length)?;
        }
        self.window.put(self.length, &self.prefix);
        self.window.put(self.length + self.prefix.len(), &fields.0);
        self.length = end;
        header_word(header::LENGTH).store(end as u64, Ordering::Release);
        Some(())
    }
}

static LOG: Mutex<Option<Log>> = Mutex::new(None);
/// The process whose log is open, or 0.
static WRITER: AtomicU32 = AtomicU32::new(0);

/// Where the header is mapped, for the rest of the process's life.
static HEADER: AtomicUsize = AtomicUsize::new(0);
static INNER_CALLS: AtomicBool = AtomicBool::new(false);

fn header_word(index: usize) -> &'static AtomicU64 {
    &Word(HEADER.load(Ordering::Acquire)).array(header::BYTES / 8)[index]
}

/// Whether the calls beneath MPI's are logged too.
pub fn has_inner_calls() -> bool {
    INNER_CALLS.load(Ordering::Relaxed)
}

/// Runs after the application's exit handlers and HDF5's. Closing the file sends it to an NFS server.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn finish() {
        if is_of_this_process() {
            fact("exited", true);
            with_log(|log| {
                WRITER.store(0, Ordering::Relaxed);
                _ = File::options().write(true).open(&log.path).ok()?.set_len(log.length as u64);
                None
            });
        }
    }
    finish
};

/// Closes the log for good if `change` fails. The reader then finds it cut off.
fn with_log(change: impl FnOnce(&mut Log) -> Option<()>) {
    let mut log = LOG.lock().unwrap_or_else(PoisonError::into_inner);
    if log.as_mut().and_then(change).is_none() {
        WRITER.store(0, Ordering::Relaxed);
        *log = None;
    }
}

/// Whether calls are being logged. Launchers and shells load the recorder too, and never begin.
pub fn is_open() -> bool {
    WRITER.load(Ordering::Relaxed) != 0
}

pub fn is_of_this_process() -> bool {
    WRITER.load(Ordering::Relaxed) == std::process::id()
}

/// Begins the log, the first time that it is called.
pub fn begin() {
    extern "C" fn in_forked_child() {
        WRITER.store(0, Ordering::Relaxed);
    }
    unsafe extern "C" {
        safe fn pthread_atfork(prepare: Word, parent: Word, child: extern "C" fn()) -> i32;
    }
    static BEGUN: Once = Once::new();
    BEGUN.call_once(|| {
        let mut host = [0u8; 256];
        ask!(gethostname(&mut host, 255));
        let (host, process) = (text_in(&host), std::process::id());
        let path =
            Module::own().map(|own| own.path().with_file_name(format!("{host}-{process}.log")));
        let log = path.and_then(Log::create);
        WRITER.store(if log.is_some() { process } else { 0 }, Ordering::Relaxed);
        *LOG.lock().unwrap_or_else(PoisonError::into_inner) = log;
        pthread_atfork(Word::NULL, Word::NULL, in_forked_child);
        fact("host", host);
        fact("process", process);
    });
}

pub fn append(record: Record, fields: &Fields) {
    with_log(|log| log.append(record, fields));
}

pub fn fact(name: &str, value: impl ToString) {
    let mut fields = Fields::default();
    fields.text(Key::Name, name);
    fields.text(Key::Value, value.to_string());
    append(Record::Fact, &fields);
}

/// Notes the settings among `names` that the environment has.
pub fn settings(names: &[&str]) {
    for name in names {
        if let Ok(value) = std::env::var(name) {
            fact(name, value);
        }
    }
}

/// Adds one to a word of the header.
pub fn count(word: usize) {
    if is_open() {
        header_word(word).fetch_add(1, Ordering::Relaxed);
    }
}

/// Names the log after its rank, unless an earlier job has taken that name.
pub fn name_after(rank: i32) {
    with_log(|log| {
        let named = log.path.with_file_name(format!("rank-{rank}.log"));
        if !named.exists() && fs::rename(&log.path, &named).is_ok() {
            log.path = named;
        }
        Some(())
    });
}
