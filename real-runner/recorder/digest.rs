//! A quick 64-bit hash that is the same in every process, and maps that use it.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Writes of more bytes get no digest.
pub const SMALL_WRITE: usize = 64 << 10;
/// The same for a write of a whole dataset, which all ranks are more likely to repeat.
pub const SMALL_DATASET: usize = 64 << 20;

#[derive(Default)]
pub struct Digest(u64);

impl Hasher for Digest {
    fn write(&mut self, bytes: &[u8]) {
        // Four lanes keep the multiplier busy.
        let (blocks, bytes) = bytes.as_chunks::<32>();
        if !blocks.is_empty() {
            let mut lanes = [1, 2, 3, 4].map(Self);
            for block in blocks {
                for (lane, word) in lanes.iter_mut().zip(block.as_chunks().0) {
                    lane.write_u64(u64::from_le_bytes(*word));
                }
            }
            lanes.iter().for_each(|lane| self.write_u64(lane.0));
        }
        let (words, rest) = bytes.as_chunks();
        words.iter().for_each(|word| self.write_u64(u64::from_le_bytes(*word)));
        let mut last = [0; 8];
        last[..rest.len()].copy_from_slice(rest);
        last[7] = rest.len() as u8;
        self.write_u64(u64::from_le_bytes(last));
    }

    /// One to one in `word`, so inputs that differ in one word never collide.
    fn write_u64(&mut self, word: u64) {
        let mixed = (self.0 ^ word).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.0 = mixed ^ (mixed >> 29);
    }

    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

pub fn digest(bytes: &[u8]) -> i64 {
    let mut digest = Digest::default();
    digest.write(bytes);
    digest.finish() as i64
}

type Map<K, V> = HashMap<K, V, BuildHasherDefault<Digest>>;

/// A map that all threads share. Its lock is never held across a call into a library.
pub struct Shared<K, V>(Mutex<Map<K, V>>);

impl<K: std::hash::Hash + Eq, V: Copy> Shared<K, V> {
    pub const fn new() -> Self {
        Self(Mutex::new(HashMap::with_hasher(BuildHasherDefault::new())))
    }

    pub fn lock(&self) -> MutexGuard<'_, Map<K, V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The value for `key`, which `make` gives the first time.
    pub fn remember(&self, key: K, make: impl FnOnce() -> V) -> V {
        let known = self.lock().get(&key).copied();
        known.unwrap_or_else(|| {
            let value = make();
            self.lock().insert(key, value);
            value
        })
    }
}
