//! A Program as JSON: tables of calls, sites and texts, so that what ranks share is stored once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Branch, End, ExistingFile, OnError, Program, Reply, Site, Step, Text};
use crate::call::{Call, Handle, Name};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    calls: Vec<Arc<Call>>,
    sites: Vec<Arc<Site>>,
    /// A text comes after the arms of its branch.
    texts: Vec<StoredText>,
    /// Each rank's index into `texts`.
    ranks: Vec<usize>,
    files: Vec<ExistingFile>,
    gaps: Vec<String>,
    notes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredText {
    /// Index of the call, index of the site, handle made, reaction to an error.
    steps: Vec<(usize, usize, Handle, OnError)>,
    end: StoredEnd,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredEnd {
    Finish,
    Unknown(Name),
    Branch { only_failure: bool, arms: Vec<(Reply, usize)> },
}

#[derive(Default)]
struct Writer {
    stored: Vec<StoredText>,
    calls: IndexSet<Arc<Call>, FxBuildHasher>,
    sites: IndexSet<Arc<Site>, FxBuildHasher>,
    texts: FxHashMap<*const Text, usize>,
}

impl Writer {
    fn text(&mut self, text: &Arc<Text>) -> usize {
        if let Some(&index) = self.texts.get(&Arc::as_ptr(text)) {
            return index;
        }
        let end = match &text.end {
            End::Finish => StoredEnd::Finish,
            End::Unknown(reason) => StoredEnd::Unknown(reason.clone()),
            End::Branch(branch) => {
                let arms = branch.arms.lock().expect("a continuation panicked");
                let arms = arms.iter().map(|(reply, arm)| (*reply, self.text(arm))).collect();
                StoredEnd::Branch { only_failure: branch.only_failure, arms }
            }
        };
        let steps = text.steps.iter().map(|step| {
            let call = self.calls.insert_full(step.call.clone()).0;
            (call, self.sites.insert_full(step.site.clone()).0, step.out, step.on_error)
        });
        let steps = steps.collect();
        self.texts.insert(Arc::as_ptr(text), self.stored.len());
        self.stored.push(StoredText { steps, end });
        self.stored.len() - 1
    }
}

impl Serialize for Program {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut writer = Writer::default();
        let ranks = self.ranks.iter().map(|text| writer.text(text)).collect();
        let Self { files, gaps, notes, .. } = self.clone();
        let (calls, sites) = (Vec::from_iter(writer.calls), Vec::from_iter(writer.sites));
        Stored { version: VERSION, calls, sites, texts: writer.stored, ranks, files, gaps, notes }
            .serialize(serializer)
    }
}

impl Stored {
    /// `None` if an index points nowhere.
    fn program(self) -> Option<Program> {
        let mut texts: Vec<Arc<Text>> = Vec::new();
        for StoredText { steps, end } in self.texts {
            let steps = steps.into_iter().map(|(call, site, out, on_error)| {
                Some(Step {
                    call: self.calls.get(call)?.clone(),
                    site: self.sites.get(site)?.clone(),
                    out,
                    on_error,
                })
            });
            let end = match end {
                StoredEnd::Finish => End::Finish,
                StoredEnd::Unknown(reason) => End::Unknown(reason),
                StoredEnd::Branch { only_failure, arms } => {
                    let arms =
                        arms.into_iter().map(|(reply, arm)| Some((reply, texts.get(arm)?.clone())));
                    let arms = Mutex::new(arms.collect::<Option<BTreeMap<_, _>>>()?);
                    End::Branch(Arc::new(Branch { only_failure, arms, continuation: None }))
                }
            };
            texts.push(Arc::new(Text { steps: steps.collect::<Option<_>>()?, end }));
        }
        let ranks =
            self.ranks.iter().map(|&text| texts.get(text).cloned()).collect::<Option<_>>()?;
        Some(Program { ranks, files: self.files, gaps: self.gaps, notes: self.notes })
    }
}

impl<'de> Deserialize<'de> for Program {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = Stored::deserialize(deserializer)?;
        if stored.version != VERSION {
            let found = stored.version;
            return Err(D::Error::custom(format_args!(
                "program format {found} is not known; this release reads {VERSION}"
            )));
        }
        stored.calls.iter().try_for_each(|call| call.validate()).map_err(D::Error::custom)?;
        let program = stored.program().ok_or_else(|| {
            D::Error::custom("the program refers to a call, site or text that it lacks")
        })?;
        program.validate().map_err(D::Error::custom)?;
        Ok(program)
    }
}
