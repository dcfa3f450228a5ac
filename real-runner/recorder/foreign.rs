//! The edge to C: machine words, and functions that are found by name at run time.

use std::ffi::CStr;
use std::sync::OnceLock;

/// An argument or a result: an integer or a pointer. Of a C `int`, only the low half is defined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Word(pub usize);

/// As many words as the longest wrapped call takes.
pub type Words = [Word; 12];

impl Word {
    pub const NULL: Self = Self(0);

    pub fn int(self) -> i32 {
        self.0 as i32
    }

    pub fn long(self) -> i64 {
        self.0 as i64
    }

    /// The array that this points to; empty for a null pointer.
    pub fn array<'a, T>(self, length: usize) -> &'a [T] {
        if self == Self::NULL || !self.0.is_multiple_of(align_of::<T>()) {
            return &[];
        }
        // SAFETY: the call's row says that the library itself reads or writes these elements.
        unsafe { std::slice::from_raw_parts(self.0 as *const T, length) }
    }

    /// The value that this points to.
    pub fn read<T: Copy>(self) -> Option<T> {
        // SAFETY: as for `array`.
        (self != Self::NULL).then(|| unsafe { (self.0 as *const T).read_unaligned() })
    }

    /// The C string that this points to; empty for a null pointer.
    pub fn text<'a>(self) -> &'a [u8] {
        if self == Self::NULL {
            return &[];
        }
        // SAFETY: the call's row says that this is a C string.
        unsafe { CStr::from_ptr(self.0 as *const _) }.to_bytes()
    }

    /// Calls the function at this address.
    #[inline(always)]
    pub fn call(self, [a, b, c, d, e, f, g, h, i, j, k, l]: Words) -> Word {
        type W = Word;
        type Function = extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W) -> W;
        // SAFETY: the address came from `dlsym`. On the supported targets a function of integers
        // and pointers, variadic or not, ignores further arguments, which its caller removes.
        let function = unsafe { std::mem::transmute::<usize, Function>(self.0) };
        function(a, b, c, d, e, f, g, h, i, j, k, l)
    }
}

macro_rules! words_from {
    ($($type:ty),*) => { $( impl From<$type> for Word {
        fn from(value: $type) -> Self {
            Self(value as usize)
        }
    } )* };
}
words_from!(i32, i64, usize);

impl<T: ?Sized> From<&mut T> for Word {
    fn from(place: &mut T) -> Self {
        Self(std::ptr::from_mut(place).cast::<u8>() as usize)
    }
}

impl From<&CStr> for Word {
    fn from(text: &CStr) -> Self {
        Self(text.as_ptr() as usize)
    }
}

/// A function of a library that the process has loaded.
pub struct Symbol {
    name: &'static str,
    address: OnceLock<Option<Word>>,
}

impl Symbol {
    pub const fn new(name: &'static str) -> Self {
        Self { name, address: OnceLock::new() }
    }

    pub fn address(&self) -> Option<Word> {
        self.address.get().copied().unwrap_or_else(|| {
            // Looked up outside the cell: the loader has a lock of its own.
            let found = crate::modules::function(self.name);
            *self.address.get_or_init(|| found)
        })
    }

    /// Returns -1 if this release of the library lacks the function.
    #[inline]
    pub fn call<const N: usize>(&self, arguments: [Word; N]) -> Word {
        let mut words = Words::default();
        words[..N].copy_from_slice(&arguments);
        self.address().map_or(Word::from(-1), |function| function.call(words))
    }
}

/// Calls a C function by name: `ask!(H5Tget_size(id))`.
macro_rules! ask {
    ($name:ident($($argument:expr),*)) => {{
        static SYMBOL: $crate::foreign::Symbol = $crate::foreign::Symbol::new(stringify!($name));
        SYMBOL.call([$($crate::foreign::Word::from($argument)),*])
    }};
}

/// Calls a C function whose last argument receives the answer: `answer!(PMPI_Comm_size(comm) -> i32)`.
macro_rules! answer {
    ($name:ident($($argument:expr),*) -> $type:ty) => {{
        let mut answer = <$type>::default();
        ask!($name($($argument,)* &mut answer));
        answer
    }};
}

/// The text that C left in `buffer`.
pub fn text_in(buffer: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(buffer).unwrap_or_default();
    text.to_string_lossy().into_owned()
}

unsafe extern "C" {
    safe fn __errno_location() -> *mut i32;
}

pub fn errno() -> i32 {
    // SAFETY: the C library gives each thread a valid location.
    unsafe { *__errno_location() }
}

pub fn set_errno(value: i32) {
    // SAFETY: as for `errno`.
    unsafe { *__errno_location() = value }
}
