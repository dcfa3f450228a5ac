//! The C library's file and lock calls.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::call::{Call, flags, offset, returns_nothing, size, skip};
use crate::digest::{SMALL_WRITE, digest};
use crate::foreign::Word;
use crate::format::Key;
use crate::{log, paths, streams};

macro_rules! posix {
    ($name:ident, $family:ident, $manner:ident, $arguments:expr) => {
        export!(stringify!($name), $family, Posix, $manner, $arguments);
    };
}

table! { posix, Plain;
    open | open64 | __open_2 | __open64_2 (opened, flags);
    openat | openat64: open(opened_at, flags);
    creat | creat64: open(opened, creation);
    fopen | fopen64: open(opened, stream_mode);
    fclose: close(closed_stream);
    fflush | fseek | fseeko | fseeko64 | fsetpos | fsetpos64 (streams::flushed);
    rewind: fflush(streams::flushed, returns_nothing);
    fread(streams::read::<0>);
    __fread_chk: fread(streams::read::<1>);
    close(closed);
    dup2 | dup3: close(skip, closed);
    unlink | remove (removed);
    rename(removed, new_name);
    truncate | truncate64 (removed, size);
}

table! { posix, MovesData;
    read | __read_chk (positioned, skip, length);
    pread | pread64 | __pread_chk | __pread64_chk: read(descriptor, skip, length, offset);
    readv: read(positioned, vectors);
    preadv | preadv64: read(descriptor, vectors, offset);
    write(positioned, written);
    pwrite | pwrite64: write(descriptor, written, offset);
    writev: write(positioned, vectors);
    pwritev | pwritev64: write(descriptor, vectors, offset);
    ftruncate | ftruncate64 (descriptor, size);
    fsync | fdatasync (descriptor);
}

table! { posix, OnFile;
    fcntl | fcntl64 (range_lock);
    lockf | lockf64: fcntl(section_lock);
    flock(descriptor, file_lock);
    ioctl: llapi_group_lock(lustre_request);
}

const UNSEEN: u8 = 0;
const IGNORED: u8 = 1;
const LOGGED: u8 = 2;
/// An ordinary file whose opening was not logged.
const FOUND: u8 = 3;

const SEEK_CUR: i32 = 1;

/// What each descriptor is. Signal handlers write to pipes, so this takes no lock.
fn state(descriptor: i32) -> Option<&'static AtomicU8> {
    static STATES: [AtomicU8; 1 << 20] = [const { AtomicU8::new(UNSEEN) }; 1 << 20];
    STATES.get(usize::try_from(descriptor).ok().filter(|&descriptor| descriptor > 2)?)
}

fn can_matter(path: &Path) -> bool {
    !["/proc", "/sys"].iter().any(|system| path.starts_with(system))
        && (!path.starts_with("/dev") || path.starts_with("/dev/shm"))
        && !path.iter().any(|part| part == "__pycache__")
}

pub fn path_of(descriptor: i32) -> PathBuf {
    fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap_or_default()
}

pub fn is_file(descriptor: i32) -> bool {
    let Some(state) = state(descriptor) else { return false };
    if state.load(Relaxed) == UNSEEN {
        let seekable = ask!(lseek(descriptor, 0, SEEK_CUR)).long() >= 0;
        let ordinary = |path: PathBuf| can_matter(&path) && path.is_file();
        state.store(
            if seekable && ordinary(path_of(descriptor)) { FOUND } else { IGNORED },
            Relaxed,
        );
    }
    state.load(Relaxed) != IGNORED
}

fn describe_descriptor(call: &mut Call, descriptor: i32) {
    const F_GETFL: i32 = 3;
    call.fields.int(Key::File, descriptor);
    if state(descriptor).is_some_and(|state| state.swap(LOGGED, Relaxed) == FOUND) {
        call.fields.int(Key::Adopted, true);
        call.fields.int(Key::Flags, ask!(fcntl(descriptor, F_GETFL)).int());
        paths::describe(call, b"", &path_of(descriptor));
    }
}

fn descriptor(call: &mut Call) {
    let descriptor = call.take().int();
    describe_descriptor(call, descriptor);
}

/// A descriptor with its position, which makes seeks and shared positions needless to follow.
fn positioned(call: &mut Call) {
    descriptor(call);
    call.fields.int(Key::Offset, ask!(lseek(call.words[0], 0, SEEK_CUR)).long());
}

fn describe_opening(call: &mut Call, path: &Path) {
    let path = paths::target(path);
    call.ignored = !can_matter(&path) || path.metadata().is_ok_and(|file| !file.is_file());
    paths::describe(call, b"", &path);
    call.then(Word::NULL, |call, _| {
        let stream = call.returns_pointer;
        let descriptor = if stream { ask!(fileno(call.result)) } else { call.result }.int();
        call.fields.int(Key::Made, descriptor);
        if stream && !call.ignored && call.by_user() {
            streams::watch(call.result, descriptor);
        }
        if let Some(state) = state(descriptor) {
            state.store(if call.ignored { IGNORED } else { LOGGED }, Relaxed);
        }
    });
}

fn opened(call: &mut Call) {
    let path = call.take().text();
    describe_opening(call, paths::from_c(path));
}

fn opened_at(call: &mut Call) {
    let [folder, path] = call.take_all();
    describe_opening(call, &path_of(folder.int()).join(paths::from_c(path.text())));
}

const O_WRONLY: i32 = 0o1;
const O_RDWR: i32 = 0o2;
const O_CREAT: i32 = 0o100;
const O_EXCL: i32 = 0o200;
const O_TRUNC: i32 = 0o1000;
const O_APPEND: i32 = 0o2000;

fn creation(call: &mut Call) {
    call.fields.int(Key::Flags, O_WRONLY | O_CREAT | O_TRUNC);
}

fn stream_mode(call: &mut Call) {
    call.returns_pointer = true;
    let letters = call.take().text().iter().take_while(|&&letter| letter != b',');
    let flags = letters.fold(0, |flags, letter| match letter {
        b'w' => flags | O_WRONLY | O_CREAT | O_TRUNC,
        b'a' => flags | O_WRONLY | O_CREAT | O_APPEND,
        b'+' => flags & !O_WRONLY | O_RDWR,
        b'x' => flags | O_EXCL,
        _ => flags,
    });
    call.fields.int(Key::Flags, flags);
}

fn describe_closing(call: &mut Call, descriptor: i32) {
    // A child of `vfork` shares this memory, but closes descriptors of its own.
    let ours = log::is_of_this_process();
    call.ignored = !(ours && state(descriptor).is_some_and(|s| s.swap(UNSEEN, Relaxed) == LOGGED));
    call.fields.int(Key::File, descriptor);
}

fn closed(call: &mut Call) {
    let descriptor = call.take().int();
    describe_closing(call, descriptor);
}

fn closed_stream(call: &mut Call) {
    let stream = call.take();
    streams::close(call, stream);
    describe_closing(call, if stream == Word::NULL { -1 } else { ask!(fileno(stream)).int() });
}

fn removed(call: &mut Call) {
    let path = paths::entry(paths::from_c(call.take().text()));
    call.ignored = !can_matter(&path);
    paths::describe(call, b"", &path);
}

fn new_name(call: &mut Call) {
    let path = paths::entry(paths::from_c(call.take().text()));
    call.fields.text(Key::To, path.as_os_str().as_bytes());
}

fn length(call: &mut Call) {
    call.returns_long = true;
    call.long(Key::Bytes);
}

fn written(call: &mut Call) {
    let (buffer, bytes) = (call.take(), call.words[call.at].0);
    length(call);
    if call.by_user() && bytes <= SMALL_WRITE {
        call.fields.int(Key::Digest, digest(buffer.array(bytes)));
    }
}

fn vectors(call: &mut Call) {
    const IOV_MAX: i32 = 1024;
    let [vectors, count] = call.take_all();
    let vectors = vectors.array::<[i64; 2]>(count.int().clamp(0, IOV_MAX) as usize);
    call.returns_long = true;
    call.fields
        .int(Key::Bytes, vectors.iter().fold(0i64, |sum, [_, length]| sum.wrapping_add(*length)));
}

/// `length` bytes from `start`; a negative length reaches backwards.
fn describe_lock(call: &mut Call, kind: i32, waits: bool, start: i64, length: i64) {
    describe_descriptor(call, call.words[0].int());
    call.fields.int(Key::Lock, kind);
    call.fields.nonzero(Key::Waits, waits);
    call.fields.int(Key::Offset, start.wrapping_add(length.min(0)));
    call.fields.int(Key::Bytes, length.wrapping_abs());
}

fn range_lock(call: &mut Call) {
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Flock {
        kind: i16,
        whence: i16,
        start: i64,
        length: i64,
    }
    let [descriptor, command, lock] = call.take_all();
    // `F_SETLK` and `F_SETLKW`, and the same for open file descriptions.
    let sets = matches!(command.int(), 6 | 7 | 37 | 38);
    let Some(lock) = sets.then(|| lock.read::<Flock>()).flatten() else {
        call.ignored = true;
        return;
    };
    let base = match lock.whence.into() {
        0 => 0,
        SEEK_CUR => ask!(lseek(descriptor, 0, SEEK_CUR)).long(),
        _ => path_of(descriptor.int()).metadata().map_or(0, |file| file.len() as i64),
    };
    let waits = matches!(command.int(), 7 | 38);
    describe_lock(call, lock.kind.into(), waits, base.wrapping_add(lock.start), lock.length);
}

fn section_lock(call: &mut Call) {
    const F_ULOCK: i32 = 0;
    const F_LOCK: i32 = 1;
    const F_TEST: i32 = 3;
    let [descriptor, command, length] = call.take_all();
    call.ignored = command.int() == F_TEST;
    if !call.ignored {
        let kind = if command.int() == F_ULOCK { 2 } else { 1 };
        let start = ask!(lseek(descriptor, 0, SEEK_CUR)).long();
        describe_lock(call, kind, command.int() == F_LOCK, start, length.long());
    }
}

fn file_lock(call: &mut Call) {
    const LOCK_NB: i32 = 4;
    let operation = call.take().int();
    // `LOCK_SH` is 1, `LOCK_EX` 2 and `LOCK_UN` 8.
    call.fields.int(Key::Lock, (operation & !LOCK_NB).trailing_zeros().min(2));
    call.fields.nonzero(Key::Waits, operation & LOCK_NB == 0);
}

/// Notes the layout that Lustre reports in a `struct lov_user_md`.
fn note_layout(_: &mut Call, layout: Word) {
    if let Some([.., size, count]) = layout.read::<[u32; 8]>() {
        log::fact("lustre driver", true);
        log::fact("striping_unit", size);
        log::fact("striping_factor", count as u16);
    }
}

fn lustre_request(call: &mut Call) {
    const LL_IOC_LOV_GETSTRIPE: i32 = 0x4008_669b;
    const LL_IOC_GROUP_LOCK: i32 = 0x4008_669e;
    const LL_IOC_GROUP_UNLOCK: i32 = 0x4008_669f;
    let [descriptor, request, group] = call.take_all();
    if request.int() == LL_IOC_LOV_GETSTRIPE && !call.by_user() {
        call.then(group, note_layout);
    }
    call.ignored = !matches!(request.int(), LL_IOC_GROUP_LOCK | LL_IOC_GROUP_UNLOCK);
    if !call.ignored {
        describe_descriptor(call, descriptor.int());
        let locks = request.int() == LL_IOC_GROUP_LOCK;
        call.fields.nonzero(Key::Waits, locks);
        call.fields.int(Key::Flags, if locks { group.int() } else { 0 });
    }
}
