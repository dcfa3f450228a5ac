//! An error that a modelled call returns.

use std::ops::Deref;
use std::sync::Arc;

use super::Place;
use crate::fs::Errno;
use crate::report::{Kind, Owner};

/// The result of a step that can fail.
pub type IoResult<T> = Result<T, Error>;

/// Why a call failed. Made by [`Rank::error`](super::Rank::error).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Error(Arc<Details>);

/// What an [`Error`] says.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Details {
    /// What went wrong.
    pub message: String,
    /// The library functions that it happened in, outermost first.
    pub stack: Vec<&'static str>,
    /// The kind of finding that it makes.
    pub kind: Kind,
    /// Whose fault it is.
    pub owner: Owner,
    /// What to change; empty if the message says it.
    pub help: &'static str,
    /// The error number, if a system call failed.
    pub errno: Option<Errno>,
    /// Whether it only passes on another rank's error.
    pub is_echo: bool,
    /// Whether what follows depends on what memory or the file happens to hold.
    pub is_undefined: bool,
    /// The earlier call that is to blame, and its part.
    pub cause: Option<(Place, &'static str)>,
}

impl Deref for Error {
    type Target = Details;
    fn deref(&self) -> &Details {
        &self.0
    }
}

impl Error {
    pub(crate) fn new(message: String, stack: Vec<&'static str>) -> Self {
        let (kind, owner) = (Kind::LibraryError, Owner::Application);
        Self(Arc::new(Details {
            message,
            stack,
            kind,
            owner,
            help: "",
            errno: None,
            is_echo: false,
            is_undefined: false,
            cause: None,
        }))
    }

    fn with(mut self, change: impl FnOnce(&mut Details)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// Says what to change.
    pub fn help(self, help: &'static str) -> Self {
        self.with(|details| details.help = help)
    }

    /// Says whose fault it is, if not the application's.
    pub fn owner(self, owner: Owner) -> Self {
        self.with(|details| details.owner = owner)
    }

    /// Says which kind of finding it makes, if not a library error.
    pub fn kind(self, kind: Kind) -> Self {
        self.with(|details| details.kind = kind)
    }

    pub(crate) fn with_errno(self, errno: Errno) -> Self {
        self.with(|details| details.errno = Some(errno))
    }

    /// Says that it only passes on another rank's error.
    pub fn echo(self) -> Self {
        self.with(|details| details.is_echo = true)
    }

    /// Says that what follows depends on what memory or the file happens to hold.
    pub fn undefined(self) -> Self {
        self.with(|details| details.is_undefined = true)
    }

    /// Blames an earlier call.
    pub fn cause(self, place: Place, part: &'static str) -> Self {
        self.with(|details| details.cause = Some((place, part)))
    }
}
