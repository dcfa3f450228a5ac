//! Evaluates a script's arguments and makes its calls.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};

use hdf5_metno_sys::h5e::{H5E_DEFAULT, H5E_WALK_UPWARD, H5E_error2_t, H5Ewalk2};
use mpi::ffi;

use crate::functions::{self, Word};
use crate::log::refuse;
use crate::script::{
    Answer, Arg, Buffers, Event, Failure, MAX_BUFFER, Op, Run, Variable, byte_of, file_name,
};

/// Room for a variable of any type, `MPI_Status` included.
type Cell = Box<[Word; 8]>;

/// A rank's variables and buffers.
#[derive(Default)]
pub struct Machine {
    variables: HashMap<Variable, Cell>,
    messages: HashMap<u32, Vec<u8>>,
    /// What the present block's arguments point to: data, and all else.
    data: Vec<Vec<u8>>,
    temporaries: Vec<Vec<u8>>,
}

unsafe extern "C" {
    fn constant(name: *const c_char, value: *mut Word) -> c_int;
}

fn size_of_type(ctype: &str) -> usize {
    match ctype {
        "int" => size_of::<c_int>(),
        "MPI_Request" => size_of::<ffi::MPI_Request>(),
        "MPI_Datatype" => size_of::<ffi::MPI_Datatype>(),
        _ => size_of::<Word>(),
    }
}

/// The signed integer that the first `size` bytes hold.
fn integer(bytes: &[u8], size: usize) -> Word {
    let bytes = &bytes[..size.min(bytes.len()).min(8)];
    let sign = bytes.last().map_or(0, |&top| Word::from(top.cast_signed() >> 7));
    bytes.iter().rev().fold(sign, |value, &byte| value << 8 | Word::from(byte))
}

fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_else(|_| refuse("a name holds a zero byte"))
}

/// A buffer whose address is real even if it is empty.
fn buffer(byte: u8, bytes: u64) -> Vec<u8> {
    if bytes > MAX_BUFFER {
        refuse(format_args!("a call moves {bytes} bytes; the limit is {MAX_BUFFER}"));
    }
    crate::watch::allow_for(bytes);
    let mut buffer = vec![byte; bytes as usize + 8];
    buffer.truncate(bytes as usize);
    buffer
}

fn lend(owner: &mut Vec<Vec<u8>>, mut bytes: Vec<u8>) -> Word {
    let address = bytes.as_mut_ptr() as Word;
    owner.push(bytes);
    address
}

impl Machine {
    /// Makes a call, and returns its result or the library's complaint.
    pub fn perform(&mut self, op: &Op) -> Result<Word, String> {
        let words: Vec<_> = op.args.iter().map(|arg| self.evaluate(arg)).collect();
        // SAFETY: rankcheck writes scripts from the functions' declarations, and sizes each buffer.
        let result = unsafe { functions::call(&op.function, &words) };
        let errno = std::io::Error::last_os_error();
        let result =
            result.unwrap_or_else(|| refuse(format_args!("this stack has no {}", op.function)));
        if let Some(variable) = &op.result {
            self.cell(variable)[0] = result;
        }
        match op.failure {
            Failure::Mpi if result != 0 => Err(mpi_complaint(result as c_int)),
            Failure::Hdf5 if result < 0 => Err(hdf5_complaint()),
            Failure::Posix if result < 0 => Err(errno.to_string()),
            _ => Ok(result),
        }
    }

    /// Ends a block, and returns what it read.
    pub fn settle(&mut self, buffers: Buffers) -> Vec<Run> {
        let held = (std::mem::take(&mut self.data), std::mem::take(&mut self.temporaries));
        match buffers {
            Buffers::Free => {}
            Buffers::Keep => std::mem::forget(held),
            Buffers::Report => {
                let runs = held.0.iter().flat_map(|data| data.chunk_by(|a, b| a == b));
                return runs.map(|run| (run[0], run.len() as u64)).collect();
            }
        }
        Vec::new()
    }

    /// The reply of a block whose own call gave `result`.
    pub fn reply(&mut self, answer: Option<&Answer>, result: Option<Word>) -> Event {
        let value = match answer {
            None => 0,
            Some(Answer::Result) => result.unwrap_or(0),
            Some(Answer::Variable(variable)) => {
                integer(&self.cell(variable)[0].to_le_bytes(), size_of_type(&variable.ctype))
            }
            Some(Answer::Message { name, size }) => {
                self.messages.get(name).map_or(0, |message| integer(message, *size as usize))
            }
        };
        let status = std::mem::take(self.cell(&Variable::status()));
        // SAFETY: a cell is larger than a status, and is zero or was filled by MPI.
        let status = unsafe { status.as_ptr().cast::<ffi::MPI_Status>().read() };
        Event::Replied {
            failed: result.is_none(),
            value,
            source: status.MPI_SOURCE,
            tag: status.MPI_TAG,
        }
    }

    fn cell(&mut self, variable: &Variable) -> &mut Cell {
        self.variables.entry(variable.clone()).or_default()
    }

    fn evaluate(&mut self, arg: &Arg) -> Word {
        let bytes = match arg {
            Arg::Int(value) => return *value,
            Arg::Constant(names) => {
                return names.split(" | ").fold(0, |all, name| all | look_up(name));
            }
            Arg::Value(variable) => return self.cell(variable)[0],
            Arg::Address(variable) => return self.cell(variable).as_mut_ptr() as Word,
            Arg::Data { mark, count, size } => {
                let bytes = (self.evaluate(count).max(0) as u64).saturating_mul(*size);
                return lend(&mut self.data, buffer(byte_of(*mark), bytes));
            }
            Arg::Message { name, value, bytes } => {
                let mut message = buffer(0, *bytes);
                message.iter_mut().zip(value.to_le_bytes()).for_each(|(to, byte)| *to = byte);
                let address = message.as_mut_ptr() as Word;
                self.messages.insert(*name, message);
                return address;
            }
            Arg::Text(text) => c_string(text).into_bytes_with_nul(),
            Arg::Path { prefix, number } => {
                c_string(&(prefix.clone() + &file_name(*number))).into_bytes_with_nul()
            }
            Arg::Statuses(count) => buffer(0, (count * size_of::<ffi::MPI_Status>()) as u64),
            Arg::Array { ctype, items } => {
                let words = items.iter().map(|item| self.evaluate(item).to_le_bytes());
                words.flat_map(|bytes| bytes.into_iter().take(size_of_type(ctype))).collect()
            }
        };
        lend(&mut self.temporaries, bytes)
    }
}

fn look_up(name: &str) -> Word {
    let mut value = 0;
    // SAFETY: both pointers are valid for the call.
    if unsafe { constant(c_string(name).as_ptr(), &mut value) } == 0 {
        refuse(format_args!("the rank program lacks the constant {name}"));
    }
    value
}

/// MPI's text for an error code.
pub fn mpi_complaint(code: c_int) -> String {
    let (mut text, mut length) = ([0_u8; 8192], 0);
    // SAFETY: the buffer is larger than any library's MPI_MAX_ERROR_STRING.
    unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut length) };
    String::from_utf8_lossy(&text[..length as usize]).into_owned()
}

/// The innermost entries of HDF5's error stack.
fn hdf5_complaint() -> String {
    extern "C" fn collect(_: c_uint, entry: *const H5E_error2_t, lines: *mut c_void) -> c_int {
        // SAFETY: HDF5 passes a valid entry, and the pointer that it was given below.
        let (lines, text) =
            unsafe { (&mut *lines.cast::<Vec<String>>(), CStr::from_ptr((*entry).desc)) };
        lines.push(text.to_string_lossy().into_owned());
        0
    }
    let mut lines = Vec::<String>::new();
    // SAFETY: `lines` outlives the walk.
    unsafe { H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, Some(collect), (&raw mut lines).cast()) };
    lines.truncate(2);
    lines.reverse();
    lines.join(": ")
}
