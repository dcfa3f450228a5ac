//! A call in progress, as the functions that describe its arguments see it.

use crate::foreign::{Word, Words};
use crate::format::{Api, Key, Origin};
use crate::log::Fields;

/// Takes the next arguments of a call and writes fields for them.
pub type Describe = fn(&mut Call);

/// Writes fields once the call has succeeded. It is given a word that was kept for it.
pub type Sequel = fn(&mut Call, Word);

pub struct Call {
    /// The arguments, as the library will get them.
    pub words: Words,
    /// The index of the next argument to describe.
    pub at: usize,
    /// Counts are 64 bits wide, as in MPI's `_c` forms.
    pub large_counts: bool,
    pub origin: Origin,
    /// Those of the entry; in a sequel, those of the return.
    pub fields: Fields,
    /// The call cannot matter, and is not logged.
    pub ignored: bool,
    /// What it returned, in a sequel.
    pub result: Word,
    /// It returns 64 bits, not an `int`.
    pub returns_long: bool,
    /// It returns a pointer, null on failure.
    pub returns_pointer: bool,
    /// It returns nothing, and cannot fail.
    pub returns_nothing: bool,
    /// A test or a probe found nothing.
    pub found_nothing: bool,
    /// Memory that the library is given in place of an output that the caller ignores.
    pub spare: Vec<u64>,
    sequels: [Option<(Sequel, Word)>; 4],
}

impl Call {
    pub fn new(words: Words, origin: Origin) -> Self {
        Self {
            words,
            at: 0,
            large_counts: false,
            origin,
            fields: Fields::default(),
            ignored: false,
            result: Word::NULL,
            returns_long: false,
            returns_pointer: false,
            returns_nothing: false,
            found_nothing: false,
            spare: Vec::new(),
            sequels: [None; 4],
        }
    }

    /// The next argument.
    pub fn take(&mut self) -> Word {
        self.at += 1;
        self.words[self.at - 1]
    }

    /// The next `N` arguments.
    pub fn take_all<const N: usize>(&mut self) -> [Word; N] {
        std::array::from_fn(|_| self.take())
    }

    /// Whether the application made the call. A library's calls are described in less detail.
    pub fn by_user(&self) -> bool {
        self.origin == Origin::User
    }

    /// Logs the next argument, an `int`.
    pub fn int(&mut self, key: Key) {
        let value = self.take().int();
        self.fields.int(key, value);
    }

    /// Logs the next argument, a 64-bit integer.
    pub fn long(&mut self, key: Key) {
        let value = self.take().long();
        self.fields.int(key, value);
    }

    /// Logs the next argument, a C string.
    pub fn text(&mut self, key: Key) {
        let text = self.take().text();
        self.fields.text(key, text);
    }

    /// Has `sequel` run with `word` if the call succeeds.
    pub fn then(&mut self, word: Word, sequel: Sequel) {
        let free = self.sequels.iter_mut().find(|slot| slot.is_none());
        *free.expect("no row has more sequels") = Some((sequel, word));
    }

    /// Writes the fields of the return. After a failure nothing is asked of the library, whose
    /// error state the application may be about to read.
    pub fn conclude(&mut self, api: Api, result: Word, errno: i32) {
        let result = if self.returns_nothing { Word::NULL } else { result };
        self.result = result;
        let value = if self.returns_long { result.long() } else { result.int().into() };
        let failed = match api {
            _ if self.returns_pointer => result == Word::NULL,
            Api::Mpi => value != 0,
            Api::Hdf5 | Api::Posix => value < 0,
        };
        if !self.returns_pointer {
            self.fields.nonzero(Key::Result, value);
        }
        if failed {
            self.fields.int(Key::Failed, if api == Api::Posix { errno.max(1) } else { 1 });
            self.fields.nonzero(Key::Printed, api == Api::Hdf5 && crate::hdf5::prints_errors());
        } else {
            self.sequels.into_iter().flatten().for_each(|(sequel, word)| sequel(self, word));
        }
    }
}

/// An argument that does not matter.
pub fn skip(call: &mut Call) {
    call.take();
}

/// So many arguments that do not matter.
pub fn past<const N: usize>(call: &mut Call) {
    call.at += N;
}

/// Open flags, an access mode or a switch.
pub fn flags(call: &mut Call) {
    call.int(Key::Flags);
}

/// A position in a file.
pub fn offset(call: &mut Call) {
    call.long(Key::Offset);
}

/// A file's new size.
pub fn size(call: &mut Call) {
    call.long(Key::Bytes);
}

pub fn returns_nothing(call: &mut Call) {
    call.returns_nothing = true;
}
