//! stdio's streams, whose system calls a preloaded library cannot see.
//!
//! What a stream has been given counts as written by the call that flushes it: a flush, a seek or
//! the close. That covers `fprintf`, which cannot be wrapped.

use crate::call::Call;
use crate::digest::Shared;
use crate::foreign::Word;
use crate::format::Key;
use crate::{paths, posix};

#[derive(Clone, Copy)]
struct Stream {
    descriptor: i32,
    /// Its position after the last flush.
    flushed: i64,
    /// The process has named its file to MPI-IO or HDF5. Reads of other files are too many to log.
    logs_reads: bool,
}

static STREAMS: Shared<Word, Stream> = Shared::new();

fn position(stream: Word) -> i64 {
    ask!(ftello(stream)).long()
}

pub fn watch(stream: Word, descriptor: i32) {
    let logs_reads = paths::is_used_by_library(&posix::path_of(descriptor));
    let state = Stream { descriptor, flushed: position(stream), logs_reads };
    STREAMS.lock().insert(stream, state);
}

/// Logs what `stream` has been given since its last flush, if anything.
fn describe_output(call: &mut Call, stream: Word, state: Stream) -> bool {
    // A C++ stream has no buffer here, and writes to the descriptor itself.
    let writes = ask!(__fbufsize(stream)).0 > 0 && ask!(__fwriting(stream)).int() != 0;
    let bytes = if writes { position(stream) - state.flushed } else { 0 };
    if bytes > 0 {
        call.fields.int(Key::Offset, state.flushed);
        call.fields.int(Key::Bytes, bytes);
    }
    bytes > 0
}

pub fn close(call: &mut Call, stream: Word) {
    let state = STREAMS.lock().remove(&stream);
    state.inspect(|&state| _ = describe_output(call, stream, state));
}

/// The stream that the call flushes.
pub fn flushed(call: &mut Call) {
    let stream = call.take();
    let state = STREAMS.lock().get(&stream).copied();
    call.ignored = !state.is_some_and(|state| describe_output(call, stream, state));
    let Some(state) = state else { return };
    call.fields.int(Key::File, state.descriptor);
    call.then(stream, |_, stream| {
        let now = position(stream);
        STREAMS.lock().entry(stream).and_modify(|state| state.flushed = now);
    });
}

/// A buffer and `EXTRA` more arguments, an item's size, a count and a stream.
pub fn read<const EXTRA: usize>(call: &mut Call) {
    call.at += 1 + EXTRA;
    let [size, _, stream] = call.take_all();
    let state = STREAMS.lock().get(&stream).copied().filter(|state| state.logs_reads);
    (call.ignored, call.returns_long) = (state.is_none(), true);
    let Some(state) = state else { return };
    call.fields.int(Key::File, state.descriptor);
    call.fields.int(Key::Offset, position(stream));
    call.then(size, |call, size| call.fields.int(Key::Bytes, call.result.long() * size.long()));
}
