//! The C variable of each handle. A variable is used again once its handle is no longer mentioned,
//! so that the rounds of a loop read alike.

use std::collections::{BTreeMap, BTreeSet};

use rankcheck_model::call::{Call, Handle, HandleKind, Handles};
use rankcheck_model::program::{End, OnError, Step, Text};
use rustc_hash::FxHashMap;

use super::ops::{address, array};
use crate::script::{Arg, Variable};

/// The C type and the name of a kind's variables, and the value that is no handle.
fn spelling(kind: HandleKind) -> (&'static str, &'static str, Arg) {
    let id = |name| ("hid_t", name, Arg::Int(-1));
    match kind {
        HandleKind::Comm => ("MPI_Comm", "comm", "MPI_COMM_NULL".into()),
        HandleKind::Request => ("MPI_Request", "request", "MPI_REQUEST_NULL".into()),
        HandleKind::MpiFile => ("MPI_File", "fh", "MPI_FILE_NULL".into()),
        HandleKind::Descriptor => ("int", "fd", Arg::Int(-1)),
        HandleKind::AccessList => id("access_list"),
        HandleKind::File => id("file"),
        HandleKind::Group => id("group"),
        HandleKind::Dataset => id("dataset"),
        HandleKind::Attribute => id("attribute"),
        HandleKind::Datatype => id("datatype"),
        HandleKind::Object => id("object"),
    }
}

struct Held {
    kind: HandleKind,
    variable: Variable,
    /// How many closes it still needs.
    references: u32,
}

#[derive(Default)]
pub struct Variables {
    held: BTreeMap<Handle, Held>,
    /// For each name: how many slots there have been, and those that are free.
    slots: FxHashMap<&'static str, (u32, BTreeSet<u32>)>,
    /// The last step of the present text that mentions each handle. Empty if another text follows.
    last_use: FxHashMap<Handle, usize>,
    /// Whether handles that are never mentioned again may still have to be closed.
    keeps_open: bool,
}

fn mentioned(step: &Step) -> Vec<Handle> {
    let mut handles = Vec::from_iter(step.call.spec().makes().map(|_| step.out));
    step.call.each_handle(&mut |handle| handles.push(handle));
    handles
}

impl Variables {
    /// Looks ahead through `text`.
    pub fn plan(&mut self, text: &Text) {
        let cleans_up = text.steps.iter().any(|step| step.on_error == OnError::Cleanup);
        self.keeps_open = cleans_up || !matches!(text.end, End::Finish);
        self.last_use.clear();
        for (at, step) in
            text.steps.iter().enumerate().filter(|_| !matches!(text.end, End::Branch(_)))
        {
            self.last_use.extend(mentioned(step).into_iter().map(|handle| (handle, at)));
        }
    }

    /// The variable for the handle that `step` makes.
    pub fn make(&mut self, step: &Step) -> Variable {
        let kind = step.call.spec().makes().expect("the call makes a handle");
        if let Some(held) = self.held.get_mut(&step.out).filter(|held| held.kind == kind) {
            held.references += 1;
            return held.variable.clone();
        }
        let (ctype, name, _) = spelling(kind);
        let (used, free) = self.slots.entry(name).or_default();
        let slot = free.pop_first().unwrap_or(*used);
        *used = (slot + 1).max(*used);
        let variable = Variable { slot, ..Variable::new(ctype, name) };
        self.held.insert(step.out, Held { kind, variable: variable.clone(), references: 1 });
        variable
    }

    /// Notes that `step`, number `at` of the text, is done.
    pub fn leave(&mut self, at: usize, step: &Step) {
        step.call.each_handle(&mut |handle| match self.held.get_mut(&handle) {
            Some(held) if step.call.spec().drops() => {
                held.references = held.references.saturating_sub(1)
            }
            Some(held) if matches!(*step.call, Call::H5Iinc_ref(_)) => held.references += 1,
            _ => {}
        });
        for handle in mentioned(step) {
            let needed = |held: &Held| self.keeps_open && held.references > 0;
            if self.last_use.get(&handle) == Some(&at) && !self.held.get(&handle).is_none_or(needed)
            {
                let held = self.held.remove(&handle).expect("it was just seen");
                self.slots.entry(spelling(held.kind).1).or_default().1.insert(held.variable.slot);
            }
        }
    }

    /// The calls that close what is open, newest first.
    pub fn closes(&self, wanted: impl Fn(&Call) -> bool) -> Vec<Call> {
        let open = self.held.iter().rev().filter(|(_, held)| held.references > 0);
        open.map(|(&handle, held)| Call::closing(held.kind, handle)).filter(wanted).collect()
    }

    /// What `handle` is.
    pub fn kind(&self, handle: Handle) -> Option<HandleKind> {
        self.held.get(&handle).map(|held| held.kind)
    }

    /// A handle of another C type is none, and so is a closed one: its number may have been given
    /// to something else. HDF5 never gives a number twice, and is left to refuse it.
    fn variable(&self, handle: Handle, kind: HandleKind) -> Option<&Variable> {
        let ctype = spelling(kind).0;
        let held = self.held.get(&handle).filter(|held| held.variable.ctype == ctype)?;
        (held.references > 0 || ctype == "hid_t").then_some(&held.variable)
    }

    /// `handle`, as an argument where a `kind` is expected.
    pub fn value(&self, handle: Handle, kind: HandleKind) -> Arg {
        match (kind, handle) {
            (HandleKind::Comm, Handle::WORLD) => "MPI_COMM_WORLD".into(),
            (HandleKind::Comm, Handle::SELF) => "MPI_COMM_SELF".into(),
            _ => self.variable(handle, kind).map_or_else(|| spelling(kind).2, Arg::from),
        }
    }

    /// A pointer to `handle`.
    pub fn address(&self, handle: Handle, kind: HandleKind) -> Arg {
        let temporary = || array(spelling(kind).0, [self.value(handle, kind)]);
        self.variable(handle, kind).map_or_else(temporary, address)
    }
}
