//! The program's own file and lock calls.

use anyhow::Result;
use rankcheck_model::call::HandleKind::Descriptor;
use rankcheck_model::call::{Call, LockKind, Pointer, Whence};
use rankcheck_model::program::Step;

use super::Cursor;
use super::ops::flags;
use crate::script::{Answer, Arg};

impl Cursor {
    pub(super) fn posix(&mut self, step: &Step) -> Result<()> {
        let name = step.call.name();
        let fd = |this: &Self, handle| this.variables.value(handle, Descriptor);
        let (function, arguments) = match &*step.call {
            Call::open(a) => {
                let mode = flags([
                    (true, if a.write { "O_RDWR" } else { "O_RDONLY" }),
                    (a.create, "O_CREAT"),
                    (a.exclusive, "O_EXCL"),
                    (a.truncate, "O_TRUNC"),
                    (a.append, "O_APPEND"),
                ]);
                let (path, made) = (self.plain_path(&a.path), self.variables.make(step));
                self.own(name, args![path, mode, "DEFFILEMODE"]).giving(&made);
                return Ok(());
            }
            Call::PosixAccess((direction, pointer), a) => {
                let mut arguments =
                    args![fd(self, a.file), self.access_buffer(*direction, a)?, a.bytes];
                arguments.extend((*pointer == Pointer::Explicit).then(|| Arg::from(a.offset)));
                (name, arguments)
            }
            Call::close(a) | Call::fsync(a) => (name, args![fd(self, a.file)]),
            Call::lseek(a) => {
                let whence = match a.whence {
                    Whence::Set => "SEEK_SET",
                    Whence::Cur => "SEEK_CUR",
                    Whence::End => "SEEK_END",
                };
                (name, args![fd(self, a.file), a.offset, whence])
            }
            Call::ftruncate(a) => (name, args![fd(self, a.file), a.size]),
            Call::fcntl(a) => {
                let kind = match a.lock {
                    LockKind::Read => "F_RDLCK",
                    LockKind::Write => "F_WRLCK",
                    LockKind::Unlock => "F_UNLCK",
                };
                let command = if a.wait { "F_SETLKW" } else { "F_SETLK" };
                ("lock_range", args![fd(self, a.file), command, kind, a.start, a.len])
            }
            Call::flock(a) => {
                let kind = match a.lock {
                    LockKind::Read => "LOCK_SH",
                    LockKind::Write => "LOCK_EX",
                    LockKind::Unlock => "LOCK_UN",
                };
                (name, args![fd(self, a.file), flags([(true, kind), (!a.wait, "LOCK_NB")])])
            }
            Call::llapi_group_lock(a) => {
                // Lustre wants the group's id again to unlock.
                let held = std::mem::replace(&mut self.steer.lock_group, a.group);
                (
                    "lock_group",
                    args![
                        fd(self, a.file),
                        a.group != 0,
                        if a.group == 0 { held } else { a.group }
                    ],
                )
            }
            Call::access(a) => ("file_exists", args![self.plain_path(&a.path)]),
            Call::stat(a) => ("file_size", args![self.plain_path(&a.path)]),
            Call::unlink(a) => (name, args![self.plain_path(&a.path)]),
            Call::rename(a) => (name, args![self.plain_path(&a.path), self.plain_path(&a.to)]),
            _ => anyhow::bail!("it has no lowering"),
        };
        self.block.answer = step.call.returns().map(|_| Answer::Result);
        self.own(function, arguments);
        Ok(())
    }
}
