//! The binaries that the process has loaded: whose they are, and the symbols in them.

use std::ffi::{CStr, CString, OsStr, c_char};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::foreign::Word;

/// Whose code a binary holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    User,
    /// A layer that calls on the user's behalf. Its frames are passed over.
    Wrapper,
    /// The Python interpreter or one of its extensions.
    Python,
    Hdf5,
    /// MPI, or a library beneath it.
    Mpi,
}

/// Owners by the start of a file's name, the first match winning.
#[rustfmt::skip]
const OWNERS: &[(Owner, &[&str])] = &[
    (Owner::Python, &["python", "libpython"]),
    (Owner::Wrapper, &[
        "librankcheck", "libnetcdf", "libpnetcdf", "libgfortran", "libifcore", "libstdc++", "libc++",
        "libmpi_mpifh", "libmpi_usempi", "libmpi_cxx", "libmpifort", "libmpicxx", "libmpichfort",
        "libmpichcxx", "libboost_mpi", "libdarshan",
    ]),
    (Owner::Hdf5, &["libhdf5"]),
    (Owner::Mpi, &[
        "libmpi.", "libmpi_", "libmpich", "mca_", "libmca_", "libopen-", "libpmi", "libucp.", "libucs.",
        "libuct.", "libfabric", "libhwloc", "libevent",
    ]),
];

/// What marks HDF5's own wrappers, as in `libhdf5_openmpi_fortran.so`.
const HDF5_WRAPPERS: [&str; 5] = ["_hl", "hl_", "fortran", "f90cstub", "_cpp"];

pub struct Module {
    /// As the loader knows it; empty for the executable.
    name: CString,
    /// What was added to the addresses in its file.
    pub bias: usize,
    segments: Vec<Range<usize>>,
}

#[repr(C)]
struct LoadedObject {
    bias: usize,
    name: *const c_char,
    headers: Word,
    header_count: u16,
}

#[repr(C)]
struct ProgramHeader {
    kind: u32,
    flags: u32,
    offset: usize,
    address: usize,
    physical_address: usize,
    file_size: usize,
    memory_size: usize,
    alignment: usize,
}

const PT_LOAD: u32 = 1;
const RTLD_DEFAULT: Word = Word(0);
const RTLD_NEXT: Word = Word(usize::MAX);
const RTLD_LAZY_NOLOAD: i32 = 1 | 4;

type Visitor = extern "C" fn(&LoadedObject, usize, &mut Vec<Module>) -> i32;

#[allow(improper_ctypes)]
unsafe extern "C" {
    safe fn dl_iterate_phdr(visit: Visitor, modules: &mut Vec<Module>) -> i32;
    safe fn dlopen(name: Word, flags: i32) -> Word;
    safe fn dlsym(handle: Word, name: Word) -> Word;
    safe fn dlclose(handle: Word) -> i32;
    safe fn dlerror() -> Word;
}

fn loaded() -> Vec<Module> {
    extern "C" fn visit(object: &LoadedObject, _: usize, modules: &mut Vec<Module>) -> i32 {
        let headers = object.headers.array::<ProgramHeader>(object.header_count.into());
        let segments = headers.iter().filter(|header| header.kind == PT_LOAD).map(|header| {
            let start = object.bias.wrapping_add(header.address);
            start..start + header.memory_size
        });
        // SAFETY: the loader names every object with a C string.
        let name = unsafe { CStr::from_ptr(object.name) }.to_owned();
        modules.push(Module { name, bias: object.bias, segments: segments.collect() });
        0
    }
    let mut modules = Vec::new();
    dl_iterate_phdr(visit, &mut modules);
    modules
}

fn lookup(handle: Word, name: &str) -> Option<Word> {
    let address = dlsym(handle, CString::new(name).ok()?.as_c_str().into());
    if address == Word::NULL {
        // The application must not find our failure in its next `dlerror`.
        dlerror();
    }
    (address != Word::NULL).then_some(address)
}

impl Module {
    pub fn containing(address: Word) -> Option<Self> {
        loaded().into_iter().find(|module| module.contains(address))
    }

    /// The recorder itself.
    pub fn own() -> Option<Self> {
        Self::containing(Word(loaded as *const () as usize))
    }

    pub fn contains(&self, address: Word) -> bool {
        self.segments.iter().any(|segment| segment.contains(&address.0))
    }

    pub fn path(&self) -> PathBuf {
        if self.name.is_empty() {
            return std::env::current_exe().unwrap_or_default();
        }
        std::path::absolute(OsStr::from_bytes(self.name.as_bytes())).unwrap_or_default()
    }

    pub fn owner(&self) -> Owner {
        let path = self.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.contains(".cpython-") || name.contains(".abi3.") {
            return Owner::Python;
        }
        let listed = OWNERS.iter().find(|(_, starts)| starts.iter().any(|s| name.starts_with(s)));
        match listed {
            Some((Owner::Hdf5, _)) if HDF5_WRAPPERS.iter().any(|mark| name.contains(mark)) => {
                Owner::Wrapper
            }
            Some((owner, _)) => *owner,
            None => Owner::User,
        }
    }

    /// A symbol of this library or of one that it needs.
    pub fn symbol(&self, name: &str) -> Option<Word> {
        if self.name.is_empty() || self.contains(Word(loaded as *const () as usize)) {
            return None;
        }
        let handle = dlopen(self.name.as_c_str().into(), RTLD_LAZY_NOLOAD);
        if handle == Word::NULL {
            return None;
        }
        let address = lookup(handle, name);
        dlclose(handle);
        address
    }
}

/// The function that would be called if the recorder were not there.
pub fn next(name: &str) -> Option<Word> {
    lookup(RTLD_NEXT, name)
}

/// A symbol of a library that was loaded privately, as Python loads its extensions.
fn private(name: &str) -> Option<Word> {
    loaded().iter().find_map(|module| module.symbol(name))
}

/// A function, wherever it is, but never the recorder's wrapper of it.
pub fn function(name: &str) -> Option<Word> {
    let unwrapped = || variable(name).filter(|&at| Module::own().is_some_and(|m| !m.contains(at)));
    next(name).or_else(unwrapped).or_else(|| private(name))
}

/// A variable. The executable's copy of it, if there is one, is the one in use.
pub fn variable(name: &str) -> Option<Word> {
    lookup(RTLD_DEFAULT, name).or_else(|| private(name))
}
