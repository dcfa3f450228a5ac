//! The access mode of `MPI_File_open`.

use crate::call::Amode;
use crate::engine::{IoResult, Rank};
use crate::fs::OpenFlags;

/// A set of [`Amode`] flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Mode(pub u16);

impl Mode {
    pub fn new(flags: &[Amode]) -> Self {
        Self(flags.iter().fold(0, |bits, &flag| bits | 1 << flag as u16))
    }

    pub fn has(self, flag: Amode) -> bool {
        self.0 & 1 << flag as u16 != 0
    }

    /// The local checks of MPI 4.1, section 15.2.1.
    pub fn check(self, rank: &Rank) -> IoResult<()> {
        use Amode::*;
        if [Rdonly, Rdwr, Wronly].iter().filter(|&&flag| self.has(flag)).count() != 1 {
            Err(rank.error("invalid access mode: it needs exactly one of rdonly, rdwr and wronly"))
        } else if (self.has(Rdonly) && (self.has(Create) || self.has(Excl)))
            || (self.has(Rdwr) && self.has(Sequential))
        {
            Err(rank.error("invalid access mode: rdonly excludes create and excl, and rdwr excludes sequential"))
        } else {
            Ok(())
        }
    }

    /// For the system call of a rank that does not create the file.
    pub fn opening(self) -> OpenFlags {
        OpenFlags { write: !self.has(Amode::Rdonly), ..OpenFlags::default() }
    }

    /// For the system call of the rank that does.
    pub fn creating(self) -> OpenFlags {
        OpenFlags {
            create: self.has(Amode::Create),
            exclusive: self.has(Amode::Excl),
            ..self.opening()
        }
    }
}
