//! Datatypes, and digests of values: of their meaning, so without padding or pointers.

use std::hash::Hasher;

use super::ids::{Kind, OPEN, is, is_valid};
use super::spaces::{self, ALL, BLOCK};
use crate::call::Call;
use crate::digest::{Digest, SMALL_DATASET, SMALL_WRITE, digest};
use crate::foreign::Word;
use crate::format::{Class, Key};

// `H5T_class_t`.
const INTEGER: i32 = 0;
const FLOAT: i32 = 1;
const STRING: i32 = 3;
const COMPOUND: i32 = 6;
const REFERENCE: i32 = 7;
const SEQUENCE: i32 = 9;
const ARRAY: i32 = 10;

fn size_of(datatype: Word) -> usize {
    ask!(H5Tget_size(datatype)).0
}

pub fn element(datatype: Word) -> i64 {
    let class = match ask!(H5Tget_class(datatype)).int() {
        INTEGER => Class::Integer,
        FLOAT => Class::Real,
        _ => Class::Other,
    };
    size_of(datatype) as i64 * 8 + class as i64
}

/// The datatype of a new dataset or attribute, or one that is being stored.
pub fn datatype(call: &mut Call) {
    let datatype = call.take();
    if is(Kind::Datatype, datatype) {
        call.fields.int(Key::Element, element(datatype));
        // A stored type is encoded with its address, and a copy of it is not.
        let copy = ask!(H5Tcopy(datatype));
        let mut size = answer!(H5Tencode(copy, 0) -> usize);
        let mut bytes = vec![0u8; size];
        ask!(H5Tencode(copy, &mut bytes[..], &mut size));
        ask!(H5Tclose(copy));
        call.fields.int(Key::Properties, digest(&bytes));
    }
}

/// Where the meaning of one element lies in memory.
struct Layout {
    size: usize,
    content: Content,
}

enum Content {
    /// So many of the first bytes.
    Bytes(usize),
    /// A string in place, which ends at a zero.
    Terminated,
    /// A pointer to a string.
    Text,
    Members(Vec<(usize, Layout)>),
    Array(Box<Layout>),
    /// An `hvl_t`.
    Sequence(Box<Layout>),
}

impl Layout {
    fn of(datatype: Word) -> Self {
        const NULL_TERMINATED: i32 = 0;
        let size = size_of(datatype);
        let of_part = |part: Word| {
            let layout = Self::of(part);
            ask!(H5Tclose(part));
            layout
        };
        let content = match ask!(H5Tget_class(datatype)).int() {
            FLOAT if size > 8 => {
                Content::Bytes(ask!(H5Tget_precision(datatype)).0.div_ceil(8).min(size))
            }
            STRING if ask!(H5Tis_variable_str(datatype)).int() > 0 => Content::Text,
            STRING if ask!(H5Tget_strpad(datatype)).int() == NULL_TERMINATED => Content::Terminated,
            COMPOUND => {
                let member = |index: i32| {
                    let offset = ask!(H5Tget_member_offset(datatype, index)).0;
                    (offset, of_part(ask!(H5Tget_member_type(datatype, index))))
                };
                Content::Members((0..ask!(H5Tget_nmembers(datatype)).int()).map(member).collect())
            }
            // An `H5R_ref_t` holds pointers; the older references are addresses in the file.
            REFERENCE if size > 12 => Content::Bytes(0),
            SEQUENCE => Content::Sequence(Box::new(of_part(ask!(H5Tget_super(datatype))))),
            ARRAY => Content::Array(Box::new(of_part(ask!(H5Tget_super(datatype))))),
            _ => Content::Bytes(size),
        };
        Self { size, content }
    }

    /// Feeds `digest` the elements that fill `bytes`.
    fn feed(&self, digest: &mut Digest, bytes: &[u8]) {
        if matches!(self.content, Content::Bytes(length) if length == self.size) {
            return digest.write(bytes);
        }
        for element in bytes.chunks_exact(self.size.max(1)) {
            let place = Word(element.as_ptr() as usize);
            match &self.content {
                Content::Bytes(length) => digest.write(&element[..*length]),
                Content::Terminated => {
                    digest.write(element.split(|&b| b == 0).next().unwrap_or_default())
                }
                Content::Text => digest.write(place.read::<Word>().unwrap_or_default().text()),
                Content::Members(members) => {
                    for (offset, member) in members {
                        member.feed(
                            digest,
                            element.get(*offset..offset + member.size).unwrap_or_default(),
                        );
                    }
                }
                Content::Array(item) => item.feed(digest, element),
                Content::Sequence(item) => {
                    let [length, items] = place.read::<[Word; 2]>().unwrap_or_default();
                    item.feed(digest, items.array(length.0 * item.size));
                }
            }
        }
    }

    fn digest(&self, bytes: &[u8]) -> i64 {
        let mut digest = Digest::default();
        self.feed(&mut digest, bytes);
        digest.finish() as i64
    }
}

/// The number of elements in a dataspace that was opened for the question.
fn elements_in(space: Word) -> usize {
    let elements = ask!(H5Sget_select_npoints(space)).long();
    ask!(H5Sclose(space));
    elements.max(0) as usize
}

/// An attribute, a memory type and a buffer.
pub fn attribute_value(call: &mut Call) {
    let [attribute, datatype, buffer] = call.take_all();
    call.fields.int(Key::Id, attribute.long());
    // Attributes are numbered 6 up to 1.10, and 7 since.
    let is_attribute = is_valid(attribute) && matches!(ask!(H5Iget_type(attribute)).int(), 6 | 7);
    if is_attribute && is(Kind::Datatype, datatype) {
        let layout = Layout::of(datatype);
        let bytes = elements_in(ask!(H5Aget_space(attribute))) * layout.size;
        call.fields.int(Key::Digest, layout.digest(buffer.array(bytes)));
    }
}

fn needs_converting(dataset: Word, datatype: Word) -> bool {
    let known = OPEN.lock().get(&dataset).copied().flatten();
    if let Some((_, converts)) = known.filter(|(last, _)| *last == datatype) {
        return converts;
    }
    let stored = ask!(H5Dget_type(dataset));
    let converts = ask!(H5Tequal(stored, datatype)).int() == 0;
    ask!(H5Tclose(stored));
    OPEN.lock().insert(dataset, Some((datatype, converts)));
    converts
}

fn digest_of_write([dataset, datatype, memory, file]: [Word; 4], buffer: Word) -> Option<i64> {
    const SELECTS_ALL: i32 = 3;
    let counted = if memory == ALL || memory == BLOCK { file } else { memory };
    let elements = match counted {
        ALL => elements_in(ask!(H5Dget_space(dataset))),
        space if is(Kind::Dataspace, space) => ask!(H5Sget_select_npoints(space)).0,
        _ => return None,
    };
    let bytes = elements.checked_mul(size_of(datatype))?;
    let whole = || {
        let all = || elements_in(ask!(H5Dget_space(dataset)));
        bytes <= SMALL_DATASET && elements == all()
    };
    if bytes == 0 || (bytes > SMALL_WRITE && !whole()) || buffer == Word::NULL {
        return None;
    }
    let layout = Layout::of(datatype);
    if counted == ALL || memory == BLOCK || ask!(H5Sget_select_type(counted)).int() == SELECTS_ALL {
        return Some(layout.digest(buffer.array(bytes)));
    }
    let mut gathered = vec![0u8; bytes];
    let valid = ask!(H5Sselect_valid(counted)).int() > 0
        && ask!(H5Dgather(counted, buffer, datatype, bytes, &mut gathered[..], 0, 0)).int() >= 0;
    valid.then(|| layout.digest(&gathered))
}

/// `part` is a dataset, a memory type, a memory space and a file space.
fn describe_transfer(call: &mut Call, part: [Word; 4], written: Option<Word>) {
    let [dataset, datatype, _, file] = part;
    call.fields.int(Key::Id, dataset.long());
    spaces::describe_selection(call, file);
    if is(Kind::Dataset, dataset) && is(Kind::Datatype, datatype) {
        call.fields.nonzero(Key::Convert, needs_converting(dataset, datatype));
        if let Some(digest) = written.and_then(|buffer| digest_of_write(part, buffer)) {
            call.fields.int(Key::Digest, digest);
        }
    }
}

/// The first four arguments of `H5Dread` or `H5Dwrite`.
pub fn one_dataset<const WRITES: bool>(call: &mut Call) {
    let part = call.take_all();
    describe_transfer(call, part, WRITES.then_some(call.words[call.at + 1]));
}

/// A count, and the same as four arrays.
pub fn many_datasets<const WRITES: bool>(call: &mut Call) {
    let (count, arrays) = (call.take().0, call.take_all::<4>());
    let buffers = call.words[call.at + 1];
    for index in 0..count {
        let item = |array: Word| array.array(count).get(index).copied().unwrap_or_default();
        describe_transfer(call, arrays.map(item), WRITES.then(|| item(buffers)));
    }
}
