//! MPI datatypes: a summary for data, and the whole construction for a file type.

use super::abi::{Kind, abi};
use crate::call::Call;
use crate::digest::{SMALL_WRITE, Shared, digest};
use crate::foreign::{Word, text_in};
use crate::format::{Class, Key};

/// Combiners, counted from `MPI_COMBINER_NAMED`.
const SUBARRAY: i32 = 12;
const DARRAY: i32 = 13;
const FORTRAN_KINDS: std::ops::RangeInclusive<i32> = 14..=16;

/// How a datatype was made.
struct Construction {
    handle: Word,
    combiner: i32,
    /// The constructor's integer arguments, in its order.
    numbers: Vec<i64>,
    parts: Vec<Construction>,
}

fn size_of(datatype: Word) -> i64 {
    answer!(PMPI_Type_size_x(datatype) -> i64)
}

fn extent_of(datatype: Word) -> i64 {
    answer!(PMPI_Type_get_extent_x(datatype, &mut 0i64) -> i64)
}

impl Construction {
    fn of(handle: Word) -> Self {
        let [mut ints, mut addresses, mut counts, mut types] = [0usize; 4];
        let mut combiner = 0;
        // A type that was made with large counts refuses the older question.
        let large = ask!(PMPI_Type_get_envelope_c(
            handle,
            &mut ints,
            &mut addresses,
            &mut counts,
            &mut types,
            &mut combiner
        ))
        .int()
            == 0;
        if !large {
            ask!(PMPI_Type_get_envelope(
                handle,
                &mut ints,
                &mut addresses,
                &mut types,
                &mut combiner
            ));
        }
        let combiner = combiner - abi().named;
        if combiner == 0 {
            return Self { handle, combiner, numbers: Vec::new(), parts: Vec::new() };
        }
        let (mut i, mut a, mut c) = (vec![0i32; ints], vec![0i64; addresses], vec![0i64; counts]);
        let mut parts = vec![0usize; types];
        let parts = Word::from(&mut parts[..]);
        if large {
            ask!(PMPI_Type_get_contents_c(
                handle,
                ints,
                addresses,
                counts,
                types,
                &mut i[..],
                &mut a[..],
                &mut c[..],
                parts
            ));
        } else {
            ask!(PMPI_Type_get_contents(
                handle,
                ints,
                addresses,
                types,
                &mut i[..],
                &mut a[..],
                parts
            ));
        }
        let mut numbers: Vec<i64> = i.into_iter().map(i64::from).chain(a).collect();
        let at = match combiner {
            SUBARRAY => 1,
            DARRAY => 3,
            _ => numbers.len(),
        };
        numbers.splice(at..at, c);
        let parts = (0..types).map(|index| Self::of(abi().handle_at(parts, index))).collect();
        Self { handle, combiner, numbers, parts }
    }

    fn write(&self, out: &mut Vec<i64>) {
        let (numbers, parts) = (self.numbers.len() as i64, self.parts.len() as i64);
        out.extend([
            self.combiner.into(),
            size_of(self.handle),
            extent_of(self.handle),
            numbers,
            parts,
        ]);
        out.extend(&self.numbers);
        self.parts.iter().for_each(|part| part.write(out));
    }

    /// The one basic type that this is made of.
    fn element(&self) -> i64 {
        const MIXED: i64 = Class::Mixed as i64;
        if self.combiner == 0 {
            let mut name = [0u8; 256];
            ask!(PMPI_Type_get_name(self.handle, &mut name, &mut 0));
            return match class_named(&text_in(&name)) {
                Class::Mixed => MIXED,
                class => size_of(self.handle) * 8 + class as i64,
            };
        }
        let filled = self.parts.iter().filter(|part| size_of(part.handle) > 0);
        let elements = filled.map(Self::element);
        elements.reduce(|a, b| if a == b { a } else { MIXED }).unwrap_or(MIXED)
    }
}

/// Gives back the handles that `MPI_Type_get_contents` made.
impl Drop for Construction {
    fn drop(&mut self) {
        for part in &mut self.parts {
            if part.combiner != 0 && !FORTRAN_KINDS.contains(&part.combiner) {
                ask!(PMPI_Type_free(&mut part.handle));
            }
        }
    }
}

fn class_named(name: &str) -> Class {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    match name.strip_prefix("MPI_") {
        None | Some("PACKED" | "FLOAT_INT" | "DOUBLE_INT" | "LONG_INT" | "SHORT_INT") => {
            Class::Mixed
        }
        Some("BYTE") => Class::Byte,
        _ if has(&["MPI_2", "LONG_DOUBLE_INT"]) => Class::Mixed,
        _ if has(&["COMPLEX"]) => Class::Other,
        _ if has(&["FLOAT", "DOUBLE", "REAL"]) => Class::Real,
        _ if has(&["CHAR"]) => Class::Char,
        _ => Class::Integer,
    }
}

#[derive(Clone, Copy, Default)]
pub struct Summary {
    pub size: i64,
    pub element: i64,
    /// Its bytes follow each other from the start of the buffer.
    dense: bool,
}

static SUMMARIES: Shared<Word, Summary> = Shared::new();
static COMMITTED: Shared<Word, ()> = Shared::new();

/// Of a library's types, which are many and short-lived, only the size is read.
pub fn summary(call: &Call, datatype: Word) -> Summary {
    if !abi().is_valid(Kind::Datatype, datatype) {
        return Summary::default();
    }
    if !call.by_user() {
        return Summary { size: size_of(datatype), ..Summary::default() };
    }
    SUMMARIES.remember(abi().handle(datatype), || {
        let (size, mut start) = (size_of(datatype), 0i64);
        let span = answer!(PMPI_Type_get_true_extent_x(datatype, &mut start) -> i64);
        let dense = start == 0 && span == size && extent_of(datatype) == size;
        Summary { size, element: Construction::of(datatype).element(), dense }
    })
}

pub fn committed(call: &mut Call) {
    call.ignored = true;
    if call.by_user() {
        COMMITTED.lock().insert(abi().handle_at(call.take(), 0), ());
    }
}

/// The handle may come back as another type.
pub fn freed_type(call: &mut Call) {
    call.ignored = true;
    let datatype = abi().handle_at(call.take(), 0);
    SUMMARIES.lock().remove(&datatype);
    COMMITTED.lock().remove(&datatype);
}

pub fn count(call: &Call, word: Word) -> i64 {
    if call.large_counts { word.long() } else { word.int().into() }
}

/// Logs the bytes and the element of `count` items of `datatype`, and returns the bytes.
pub fn describe(call: &mut Call, keys: [Key; 2], count: i64, datatype: Word) -> i64 {
    let Summary { size, element, .. } = summary(call, datatype);
    let bytes = count.saturating_mul(size);
    call.fields.int(keys[0], bytes);
    call.fields.nonzero(keys[1], element);
    bytes
}

pub const SENT: [Key; 2] = [Key::Bytes, Key::Element];
pub const RECEIVED: [Key; 2] = [Key::Room, Key::RoomElement];

/// A buffer, a count and a datatype.
pub fn data(call: &mut Call) {
    let [_, items, datatype] = call.take_all();
    describe(call, SENT, count(call, items), datatype);
}

/// The same, to receive into.
pub fn room(call: &mut Call) {
    let [_, items, datatype] = call.take_all();
    describe(call, RECEIVED, count(call, items), datatype);
}

/// The same, to write to a file.
pub fn written(call: &mut Call) {
    let [buffer, items, datatype] = call.take_all();
    let bytes = describe(call, SENT, count(call, items), datatype) as usize;
    if !call.by_user() || !(1..=SMALL_WRITE).contains(&bytes) {
        return;
    }
    if summary(call, datatype).dense {
        call.fields.int(Key::Digest, digest(buffer.array(bytes)));
    } else if COMMITTED.lock().contains_key(&abi().handle(datatype)) {
        let mut packed = vec![0u8; bytes];
        ask!(PMPI_Pack(buffer, items, datatype, &mut packed[..], bytes, &mut 0, abi().own));
        call.fields.int(Key::Digest, digest(&packed));
    }
}

/// A view's elementary type and file type.
pub fn view_types(call: &mut Call) {
    let [elementary, file_type] = call.take_all();
    describe(call, SENT, 1, elementary);
    if call.by_user() && abi().is_valid(Kind::Datatype, file_type) {
        let mut numbers = Vec::new();
        Construction::of(file_type).write(&mut numbers);
        call.fields.list(Key::FileType, numbers);
    }
}
