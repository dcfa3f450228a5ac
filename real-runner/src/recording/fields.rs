//! The fields of one record. Damaged bytes read as fewer fields.

use std::borrow::Cow;
use std::iter::from_fn;

use serde_json::{Map, Value};

use super::format::{Key, shape};

/// Takes a varint from the front of `bytes`.
#[inline]
pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

fn numbers(mut bytes: &[u8]) -> impl Iterator<Item = i64> + Clone {
    from_fn(move || varint(&mut bytes).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)))
}

/// What a record says about a call's arguments or results.
#[derive(Clone, Copy, Default)]
pub struct Fields<'a>(pub(super) &'a [u8]);

impl<'a> Fields<'a> {
    /// Takes the first field: its tag and its value's bytes.
    #[inline]
    fn take(&mut self) -> Option<(u64, &'a [u8])> {
        let tag = varint(&mut self.0)?;
        let length = match tag & 3 {
            shape::INT => self.0.iter().position(|&byte| byte < 0x80)? + 1,
            _ => varint(&mut self.0)? as usize,
        };
        Some((tag, self.0.split_off(..length)?))
    }

    fn values(mut self, key: Key) -> impl Iterator<Item = &'a [u8]> {
        from_fn(move || self.take()).filter(move |(tag, _)| tag >> 2 == key as u64).map(|f| f.1)
    }

    /// Whether there is such a field.
    pub fn has(self, key: Key) -> bool {
        self.values(key).next().is_some()
    }

    /// A number.
    pub fn get(self, key: Key) -> Option<i64> {
        self.list(key).next()
    }

    /// A number; 0 if there is none.
    pub fn int(self, key: Key) -> i64 {
        self.get(key).unwrap_or(0)
    }

    /// A size; 0 if there is none, or it is negative.
    pub fn size(self, key: Key) -> u64 {
        self.int(key).max(0) as u64
    }

    /// A switch.
    pub fn flag(self, key: Key) -> bool {
        self.int(key) != 0
    }

    /// A list of numbers; empty if there is none.
    pub fn list(self, key: Key) -> impl Iterator<Item = i64> + Clone + use<'a> {
        numbers(self.values(key).next().unwrap_or_default())
    }

    /// The numbers of all fields with this key.
    pub fn ints(self, key: Key) -> impl Iterator<Item = i64> + use<'a> {
        self.values(key).flat_map(numbers)
    }

    /// A text; empty if there is none. Bytes that are not UTF-8 are escaped, so names stay distinct.
    pub fn text(self, key: Key) -> Cow<'a, str> {
        self.texts(key).next().unwrap_or_default()
    }

    /// The texts of all fields with this key.
    pub fn texts(self, key: Key) -> impl Iterator<Item = Cow<'a, str>> {
        self.values(key).map(text)
    }

    /// What follows each field with this key, up to the next.
    pub(super) fn parts(mut self, key: Key) -> Vec<Self> {
        let (all, mut starts) = (self.0, Vec::new());
        while let (start, Some((tag, _))) = (all.len() - self.0.len(), self.take()) {
            starts.extend((tag >> 2 == key as u64).then_some(start));
        }
        let ends = starts.iter().skip(1).copied().chain([all.len()]);
        starts.iter().zip(ends).map(|(&start, end)| Self(&all[start..end])).collect()
    }

    /// The arguments or results by name. A key that repeats gets a `'` each time.
    pub fn to_json(mut self) -> Map<String, Value> {
        let mut map = Map::new();
        while let Some((tag, bytes)) = self.take() {
            let mut name = match Key::numbered((tag >> 2) as i64) {
                None | Some(Key::Function | Key::Site | Key::Origin | Key::Variable) => continue,
                Some(key) => format!("{key:?}"),
            };
            while map.contains_key(&name) {
                name.push('\'');
            }
            let value = match tag & 3 {
                shape::INT => numbers(bytes).next().into(),
                shape::TEXT => text(bytes).into(),
                _ => numbers(bytes).collect(),
            };
            map.insert(name, value);
        }
        map
    }
}

fn text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string().into(), Cow::Borrowed)
}
