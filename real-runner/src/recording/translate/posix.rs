//! The application's own file and lock calls.

use rankcheck_model::call::{Call, Direction, Handle, LockKind, Pointer, args};
use rankcheck_model::program::OnError;
use rustc_hash::FxHashMap;

use super::{Outcome, Translator};
use crate::recording::format::Key;
use crate::recording::log::Logged;

pub(super) const O_ACCMODE: i64 = 0o3;
pub(super) const O_CREAT: i64 = 0o100;
pub(super) const O_EXCL: i64 = 0o200;
const O_TRUNC: i64 = 0o1000;
const O_APPEND: i64 = 0o2000;

const TRIED_LOCK: &str = "tries a lock and got it; it was checked as one that waits";

#[derive(Clone, Copy)]
pub(super) struct Descriptor {
    file: Handle,
    appends: bool,
    /// A library uses its file too. Elsewhere stdio serves logs, whose order nobody relies on.
    checks_streams: bool,
}

/// The open descriptors that matter.
pub(super) type Descriptors = FxHashMap<i64, Descriptor>;

impl Descriptor {
    fn access(self, direction: Direction, offset: i64, bytes: u64, digest: Option<u64>) -> Call {
        let (pointer, offset) = match self.appends && direction == Direction::Write {
            true => (Pointer::Individual, 0),
            false => (Pointer::Explicit, offset),
        };
        Call::PosixAccess(
            (direction, pointer),
            args::Access { file: self.file, offset, bytes, value: None, digest },
        )
    }
}

impl Translator<'_, '_> {
    fn open(&mut self, call: Logged, descriptor: Option<i64>, flags: i64) -> Outcome {
        let (path, has) = (call.entry.text(Key::Path), |flag| flags & flag != 0);
        self.descriptors.remove(&descriptor.unwrap_or(-1));
        // An open that failed changed nothing.
        if call.failed() && !call.entry.flag(Key::Adopted)
            || !self.draft.shared.files.matters(&path)
        {
            return Ok(());
        }
        let checks_streams = self.draft.shared.files.is_watched(&path);
        let retries = has(O_EXCL) && self.draft.shared.files.is_lock_file(&path);
        let open = Call::open(args::Open {
            path: path.into(),
            write: has(O_ACCMODE),
            create: has(O_CREAT),
            exclusive: has(O_EXCL) && has(O_CREAT),
            truncate: has(O_TRUNC),
            append: has(O_APPEND),
        });
        let on_error = if retries { OnError::Retry } else { OnError::Abort };
        let file = self.draft.push_with(call, open, None, on_error)?;
        let opened = Descriptor { file, appends: has(O_APPEND), checks_streams };
        self.descriptors.extend(descriptor.map(|descriptor| (descriptor, opened)));
        Ok(())
    }

    fn on_path(&mut self, call: Logged) -> Outcome {
        let path = call.entry.text(Key::Path);
        // Of several ranks that delete one file, the last may come too late.
        if !self.draft.shared.files.matters(&path) || (call.failed() && call.family() != "unlink") {
            return Ok(());
        }
        let (path, draft) = (path.into(), &mut self.draft);
        match call.family() {
            "unlink" => draft.push(call, Call::unlink(args::Path { path })),
            "rename" => draft.push(
                call,
                Call::rename(args::Rename { path, to: call.entry.text(Key::To).into() }),
            ),
            _ => {
                let file =
                    draft.push(call, Call::open(args::Open { path, ..args::Open::default() }))?;
                draft.push(
                    call,
                    Call::ftruncate(args::Size { file, size: call.entry.int(Key::Bytes) }),
                )?;
                draft.push(call, Call::close(args::File { file }))
            }
        }
        .map(drop)
    }

    pub(super) fn posix(&mut self, call: Logged, row: Option<Call>) -> Outcome {
        let (fields, descriptor) = (call.entry, call.entry.int(Key::File));
        match call.family() {
            "open" => {
                return self.open(call, call.results().get(Key::Made), fields.int(Key::Flags));
            }
            "unlink" | "rename" | "truncate" => return self.on_path(call),
            _ if fields.flag(Key::Adopted) => {
                self.open(call, Some(descriptor), fields.int(Key::Flags) & (O_ACCMODE | O_APPEND))?;
            }
            _ => {}
        }
        let Some(&known @ Descriptor { file, .. }) = self.descriptors.get(&descriptor) else {
            return Ok(());
        };
        let streamed = match call.family() {
            "fread" => Some((Direction::Read, call.results().size(Key::Bytes))),
            "fflush" | "close" => Some((Direction::Write, fields.size(Key::Bytes))),
            _ => None,
        };
        if let Some((direction, bytes @ 1..)) =
            streamed.filter(|_| known.checks_streams && !call.failed())
        {
            self.draft.push(call, known.access(direction, fields.int(Key::Offset), bytes, None))?;
        }
        let lock = match fields.int(Key::Lock) {
            0 => LockKind::Read,
            1 => LockKind::Write,
            _ => LockKind::Unlock,
        };
        if fields.has(Key::Lock)
            && lock != LockKind::Unlock
            && !fields.flag(Key::Waits)
            && call.succeeded()
        {
            self.draft.note(call, TRIED_LOCK);
        }
        let modelled = match row {
            Some(Call::close(_)) => {
                self.descriptors.remove(&descriptor);
                Call::close(args::File { file })
            }
            _ if call.failed() => return Ok(()),
            Some(Call::PosixAccess((direction, _), _)) => {
                let asked = fields.size(Key::Bytes);
                let bytes = call.exit.map_or(asked, |results| results.size(Key::Result));
                let digest =
                    fields.get(Key::Digest).filter(|_| bytes == asked).map(|digest| digest as u64);
                known.access(direction, fields.int(Key::Offset), bytes, digest)
            }
            Some(Call::ftruncate(_)) => {
                Call::ftruncate(args::Size { file, size: fields.int(Key::Bytes) })
            }
            Some(Call::fsync(_)) => Call::fsync(args::File { file }),
            Some(Call::fcntl(_)) => {
                let (start, len) = (fields.size(Key::Offset), fields.size(Key::Bytes));
                // A length near the largest offset means all that follows.
                let len = if len > rankcheck_model::program::MAX_OFFSET { 0 } else { len };
                Call::fcntl(args::RangeLock { file, lock, start, len, wait: true })
            }
            Some(Call::flock(_)) => Call::flock(args::FileLock { file, lock, wait: true }),
            Some(Call::llapi_group_lock(_)) => Call::llapi_group_lock(args::GroupLock {
                file,
                group: fields.int(Key::Flags) as u32,
            }),
            _ => return Ok(()),
        };
        self.draft.push(call, modelled).map(drop)
    }
}
