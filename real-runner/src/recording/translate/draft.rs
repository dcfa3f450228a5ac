//! A rank's text while it is being written, and what all ranks' texts share.

use std::hash::BuildHasher;
use std::sync::Arc;

use indexmap::IndexSet;
use rankcheck_model::RankId;
use rankcheck_model::call::{Call, Handle, args};
use rankcheck_model::program::{End, OnError, Site, Step, Text};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::external::ExternalLinks;
use super::files::Files;
use super::{Outcome, Stop, failure};
use crate::recording::format::Key;
use crate::recording::log::{Log, Logged};
use crate::recording::{Recording, short_place};

/// A handle that no call has made.
pub(super) const INVALID: Handle = Handle(u32::MAX);

pub(super) struct Shared {
    pub world: Arc<[u32]>,
    pub files: Files,
    pub external_links: ExternalLinks,
    pub gaps: IndexSet<String>,
    pub notes: IndexSet<String>,
    calls: FxHashSet<Arc<Call>>,
    sites: FxHashSet<Arc<Site>>,
    texts: FxHashMap<u64, Arc<Text>>,
}

impl Shared {
    pub fn new(recording: &Recording) -> Self {
        let (external_links, gaps, notes, calls, sites, texts) = Default::default();
        let world = (0..recording.size).collect();
        Self {
            world,
            files: Files::of(recording),
            external_links,
            gaps,
            notes,
            calls,
            sites,
            texts,
        }
    }
}

fn intern<T: Eq + std::hash::Hash>(known: &mut FxHashSet<Arc<T>>, value: T) -> Arc<T> {
    known.get(&value).cloned().unwrap_or_else(|| {
        let value = Arc::new(value);
        known.insert(value.clone());
        value
    })
}

pub(super) struct Draft<'a, 'b> {
    pub recording: &'a Recording,
    pub shared: &'b mut Shared,
    pub rank: RankId,
    pub log: &'a Log,
    /// The first call that failed and was not meant to.
    pub failure: Option<u32>,
    steps: Vec<Step>,
    sources: Vec<u32>,
    withdrawn: FxHashSet<usize>,
    next: Handle,
    /// By the numbers of the site and the function, and the name in the call table.
    sites: FxHashMap<(i64, usize, *const u8), Arc<Site>>,
    noted: FxHashSet<(i64, *const u8)>,
}

impl<'a, 'b> Draft<'a, 'b> {
    pub fn new(
        recording: &'a Recording,
        shared: &'b mut Shared,
        rank: RankId,
        log: &'a Log,
    ) -> Self {
        let (failure, steps, sources, withdrawn, sites, noted) = Default::default();
        let next = Handle::FIRST;
        Self {
            recording,
            shared,
            rank,
            log,
            failure,
            steps,
            sources,
            withdrawn,
            next,
            sites,
            noted,
        }
    }

    fn site(&mut self, call: Logged, modelled: &'static str) -> Arc<Site> {
        let key = (call.entry.int(Key::Site), call.function, modelled.as_ptr());
        let site = self.sites.entry(key).or_insert_with(|| {
            // `H5Dcreate2` and `pwrite64` are only other names.
            let stem = call.name().trim_end_matches(|c: char| c.is_ascii_digit());
            let api = (stem != modelled && !stem.starts_with("__")).then(|| call.name().into());
            let site = self.recording.site(self.rank, call).cloned().unwrap_or_default();
            intern(&mut self.shared.sites, Site { api, ..site })
        });
        site.clone()
    }

    pub fn place(&self, call: Logged) -> String {
        short_place(self.recording.site(self.rank, call).unwrap_or(&Site::default()))
    }

    /// Says once for its site that `call` limits the verdict's reach.
    pub fn note(&mut self, call: Logged, limit: &'static str) {
        if self.noted.insert((call.entry.int(Key::Site), limit.as_ptr())) {
            let note = format!("{} at {} {limit}", call.name(), self.place(call));
            self.shared.notes.insert(note);
        }
    }

    /// Adds `modelled` for `call`, and returns the handle that it makes.
    pub fn push(&mut self, call: Logged, modelled: Call) -> Outcome<Handle> {
        let on_error = failure::reaction(self, call);
        self.push_with(call, modelled, None, on_error)
    }

    /// The same, with a name for the handle and a reaction to errors of the caller's choice.
    pub fn push_with(
        &mut self,
        call: Logged,
        modelled: Call,
        out: Option<Handle>,
        on_error: OnError,
    ) -> Outcome<Handle> {
        modelled.validate().map_err(|_| Stop("has arguments past the model's limits"))?;
        let spec = modelled.spec();
        let out = out.unwrap_or_else(|| match spec.makes() {
            Some(_) => {
                self.next.0 += 1;
                Handle(self.next.0 - 1)
            }
            None => Handle::default(),
        });
        let (site, modelled) =
            (self.site(call, spec.name), intern(&mut self.shared.calls, modelled));
        self.steps.push(Step { call: modelled, site, out, on_error });
        self.sources.push(call.index);
        Ok(out)
    }

    /// The index that the next step will have.
    pub fn position(&self) -> usize {
        self.steps.len()
    }

    /// The handle and the arguments of `step`, if it opens an HDF5 file.
    pub fn opening(&self, step: usize) -> Option<(Handle, &args::FileAccess)> {
        let step = self.steps.get(step)?;
        match &*step.call {
            Call::H5Fcreate(access) | Call::H5Fopen(access) => Some((step.out, access)),
            _ => None,
        }
    }

    /// The logged call that `step` stands for.
    pub fn source(&self, step: usize) -> Logged<'a> {
        self.log.call(self.sources[step])
    }

    /// Changes the arguments of an earlier step.
    pub fn amend(&mut self, step: usize, change: impl FnOnce(&mut Call)) {
        let mut call = Call::clone(&self.steps[step].call);
        change(&mut call);
        if call.validate().is_ok() {
            self.steps[step].call = intern(&mut self.shared.calls, call);
        }
    }

    /// Takes an earlier step back.
    pub fn withdraw(&mut self, step: usize) {
        self.withdrawn.insert(step);
    }

    /// The text, shared with an earlier rank that has the same, and the source of each step.
    pub fn finish(mut self, end: End) -> (Arc<Text>, Vec<u32>) {
        let kept = || (0..).map(|step| !self.withdrawn.contains(&step));
        let (mut steps, mut sources) = (kept(), kept());
        self.steps.retain(|_| steps.next() == Some(true));
        self.sources.retain(|_| sources.next() == Some(true));

        let reason =
            |end: &End| if let End::Unknown(reason) = end { Some(reason.clone()) } else { None };
        let identity = |step: &Step| {
            (Arc::as_ptr(&step.call), Arc::as_ptr(&step.site), step.out, step.on_error)
        };
        let hash = self
            .steps
            .iter()
            .fold(0, |hash: u64, step| FxBuildHasher.hash_one((hash, identity(step))));
        let text = Arc::new(Text { steps: self.steps, end });
        let earlier = self.shared.texts.entry(hash).or_insert_with(|| text.clone());
        let same = reason(&earlier.end) == reason(&text.end)
            && earlier.steps.iter().map(identity).eq(text.steps.iter().map(identity));
        (if same { earlier.clone() } else { text }, self.sources)
    }
}
