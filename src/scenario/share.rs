//! Stores equal calls, places and texts once.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};

use rankcheck_model::call::Call;
use rankcheck_model::program::{End, InvalidProgram, Site, Text};
use rhai::Position;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// The calls that one thread made lately, by their hash. A miss only costs a second copy.
pub(super) struct Calls(Vec<Option<Arc<Call>>>);

impl Default for Calls {
    fn default() -> Self {
        Self(vec![None; Self::SLOTS])
    }
}

impl Calls {
    const SLOTS: usize = 1 << 14;

    /// `call` as a shared value, if it is valid, and its hash.
    pub fn share(&mut self, call: Call) -> Result<(Arc<Call>, u64), InvalidProgram> {
        let hash = FxBuildHasher.hash_one(&call);
        let shared = match &mut self.0[hash as usize % Self::SLOTS] {
            Some(known) if **known == call => known,
            slot => {
                call.validate()?;
                slot.insert(Arc::new(call))
            }
        };
        Ok((shared.clone(), hash))
    }
}

/// The places of one script.
#[derive(Default)]
pub(super) struct Sites(FxHashMap<Position, Arc<Site>>);

impl Sites {
    pub fn share(&mut self, file: &str, position: Position) -> Arc<Site> {
        let site = self.0.entry(position).or_insert_with(|| {
            let (line, column) = line_and_column(position);
            Arc::new(Site { file: file.into(), line, column, ..Site::default() })
        });
        site.clone()
    }
}

/// Rhai stops counting at 65,535, so that number stands for no known line or column.
pub(super) fn line_and_column(position: Position) -> (Option<u32>, Option<u32>) {
    let known = |number: Option<usize>| number.map(|n| n as u32).filter(|&n| n < u16::MAX.into());
    let line = known(position.line());
    (line, line.and(known(position.position())))
}

/// The texts of one program, by a digest of their steps.
#[derive(Default)]
pub(super) struct Texts(Mutex<FxHashMap<u64, Arc<Text>>>);

impl Texts {
    /// A text that branches is never shared: what follows depends on the rank.
    pub fn share(&self, text: Text, digest: u64) -> Arc<Text> {
        let text = Arc::new(text);
        if !matches!(text.end, End::Finish) {
            return text;
        }
        let mut texts = self.0.lock().expect("no holder of this lock panics");
        let known = texts.entry(digest).or_insert_with(|| text.clone()).clone();
        drop(texts);
        if Arc::ptr_eq(&known, &text) || known.steps == text.steps { known } else { text }
    }
}
