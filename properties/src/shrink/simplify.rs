//! Calls with fewer options and smaller sizes, found through the call table.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::izip;
use rankcheck_model::Program;
use rankcheck_model::call::{Call, Dims, Handle, Role, UNLIMITED, args};
use rankcheck_model::program::{OnError, Step};
use rustc_hash::FxHashMap;
use serde_json::{Map, Value};

use super::structure::Position;

/// The arguments that say how much. Halving leaves at least 1 of them.
const AMOUNTS: [&str; 14] = [
    "dims",
    "maxdims",
    "chunk",
    "count",
    "stride",
    "block",
    "bytes",
    "size",
    "len",
    "extent",
    "sendcount",
    "recvcount",
    "sendcounts",
    "recvcounts",
];
/// The arguments that say where.
const OFFSETS: [&str; 4] = ["start", "offset", "disp", "blocks"];

/// So many blocks or chunks cost nothing to check.
const FEW_PIECES: u64 = 256;

/// One way to make calls simpler.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Simplification {
    /// The rank ends the job if the call fails.
    Abort,
    /// An option takes its default.
    Default(String),
    /// One hint or flag of an option goes.
    Without(String, String),
    /// All sizes and offsets are halved.
    HalveAll,
    /// One argument's numbers are halved.
    Halve(String),
}

/// The options that mean nothing without `option`.
fn dependents(option: &str) -> &'static [&'static str] {
    match option {
        "count" => &["start", "stride", "block", "slabs"],
        "dims" => &["maxdims", "chunk", "filter"],
        "chunk" => &["maxdims", "filter"],
        "blocks" => &["extent"],
        _ => &[],
    }
}

fn is_size(name: &str) -> bool {
    AMOUNTS.contains(&name) || OFFSETS.contains(&name)
}

/// Halves the numbers of the arguments that `wanted` picks, however deep they lie.
fn halve(name: &str, value: &mut Value, wanted: &impl Fn(&str) -> bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| halve(name, item, wanted)),
        Value::Object(map) => map.iter_mut().for_each(|(name, value)| halve(name, value, wanted)),
        _ => {
            if let Some(number) =
                value.as_u64().filter(|&number| wanted(name) && number != UNLIMITED)
            {
                *value =
                    if AMOUNTS.contains(&name) { number.div_ceil(2) } else { number / 2 }.into();
            }
        }
    }
}

impl Simplification {
    /// Those that may change the steps at `positions`.
    pub fn all(program: &Program, positions: &[Position]) -> BTreeSet<Self> {
        let mut all = BTreeSet::from([Self::Abort, Self::HalveAll]);
        for call in positions.iter().map(|&(rank, index)| &program.ranks[rank].steps[index].call) {
            let optional = |name: &str| {
                call.spec().parameters.iter().any(|p| p.name == name && p.role != Role::Required)
            };
            // `shape` is no choice of the program's: it describes a dataset that the job finds.
            for (name, value) in call.arguments().into_iter().filter(|(name, _)| name != "shape") {
                let parts: Vec<&str> = match (name.as_str(), &value) {
                    ("hints", Value::Object(hints)) => hints.keys().map(String::as_str).collect(),
                    ("mode", Value::Array(flags)) => {
                        flags.iter().filter_map(Value::as_str).collect()
                    }
                    _ => Vec::new(),
                };
                all.extend(parts.into_iter().map(|part| Self::Without(name.clone(), part.into())));
                all.extend(is_size(&name).then(|| Self::Halve(name.clone())));
                all.extend(optional(&name).then_some(Self::Default(name)));
            }
        }
        all
    }

    fn change(&self, arguments: &mut Map<String, Value>) {
        let mut halve_each = |wanted: &dyn Fn(&str) -> bool| {
            arguments.iter_mut().for_each(|(name, value)| halve(name, value, &wanted));
        };
        match self {
            Self::Abort => {}
            Self::HalveAll => halve_each(&is_size),
            Self::Halve(option) => halve_each(&|name| name == option),
            Self::Default(option) if arguments.contains_key(option) => {
                arguments.retain(|name, _| {
                    name != option && !dependents(option).contains(&name.as_str())
                });
            }
            Self::Default(_) => {}
            Self::Without(option, part) => match arguments.get_mut(option) {
                Some(Value::Object(hints)) => _ = hints.remove(part),
                Some(Value::Array(flags)) => flags.retain(|flag| flag != part),
                _ => {}
            },
        }
    }

    fn step(&self, step: &Step) -> Option<Step> {
        let mut arguments = step.call.arguments();
        self.change(&mut arguments);
        let call = Call::from_name(step.call.name(), Value::Object(arguments)).ok()?;
        call.validate().ok()?;
        let aborts = *self == Self::Abort && step.on_error != OnError::Expected;
        let on_error = if aborts { OnError::Abort } else { step.on_error };
        Some(Step { call: call.into(), on_error, ..step.clone() })
    }

    /// `program` with the steps at `positions` simplified; `None` if that changes nothing or is invalid.
    pub fn apply(&self, program: &Program, positions: &[Position]) -> Option<Program> {
        let (mut simpler, mut changed) = (program.clone(), false);
        for &(rank, index) in positions {
            let old = &program.ranks[rank].steps[index];
            let new = self.step(old)?;
            // Halving must not take a number below its default, or the two would undo each other.
            if new != *old && !falls_below_default(old, &new) {
                Arc::make_mut(&mut simpler.ranks[rank]).steps[index] = new;
                changed = true;
            }
        }
        let is_sound = || misfits(&simpler) <= misfits(program);
        let is_no_finer = || pieces(&simpler) <= pieces(program).max(FEW_PIECES);
        (changed && is_sound() && is_no_finer()).then_some(simpler)
    }
}

/// About how many blocks the largest access has, or chunks the largest dataset. Smaller blocks for
/// the same bytes make a program no simpler, and each check of it slower.
fn pieces(program: &Program) -> u64 {
    let of_rank = |steps: &[Step]| {
        let mut blocks = FxHashMap::<Handle, Option<u64>>::default();
        let of_step = |step: &Step| match &*step.call {
            Call::MPI_File_set_view(a) => {
                let lengths = a.blocks.iter().flatten().map(|block| block.1);
                blocks.insert(a.file, lengths.max());
                None
            }
            Call::Access(_, a) => a.bytes.checked_div((*blocks.get(&a.file)?)?),
            Call::H5Dcreate(a) => {
                let chunks = izip!(&a.dims, &a.chunk).map(|(dim, chunk)| dim / chunk.max(&1));
                chunks.reduce(u64::saturating_mul)
            }
            _ => None,
        };
        steps.iter().filter_map(of_step).max()
    };
    program.ranks.iter().filter_map(|text| of_rank(&text.steps)).max().unwrap_or(0)
}

fn falls_below_default(old: &Step, new: &Step) -> bool {
    let old = old.call.arguments();
    new.call.arguments().keys().any(|name| !old.contains_key(name))
}

/// Whether a hyperslab lies inside `dims`.
fn fits(dims: &Dims, [start, count, stride, block]: [&Dims; 4]) -> bool {
    let at = |numbers: &Dims, axis: usize, default| numbers.get(axis).copied().unwrap_or(default);
    let inside = |(axis, &dim, &count): (usize, &u64, &u64)| {
        let last = (count - 1).saturating_mul(at(stride, axis, 1));
        last.saturating_add(at(start, axis, 0) + at(block, axis, 1)) <= dim
    };
    count.is_empty()
        || count.len() == dims.len() && (count.contains(&0) || izip!(0.., dims, count).all(inside))
}

/// How many selections lie outside their datasets. The search stops at the fault, so it would not
/// notice one that comes later.
fn misfits(program: &Program) -> usize {
    let of_rank = |steps: &[Step]| {
        let (mut names, mut extents) =
            (FxHashMap::<Handle, &str>::default(), FxHashMap::<&str, &Dims>::default());
        let mut misfits = 0;
        for step in steps {
            let (name, dims, parts): (_, _, &[args::Transfer]) = match &*step.call {
                Call::H5Dcreate(a) => (Some(&*a.name), Some(&a.dims), &[]),
                Call::H5Dopen(a) | Call::H5Oopen(a) => {
                    (Some(&*a.name), a.shape.as_ref().map(|shape| &shape.dims), &[])
                }
                Call::H5Dset_extent(a) => (names.get(&a.dataset).copied(), Some(&a.dims), &[]),
                Call::Transfer(_, a) => (None, None, std::slice::from_ref(a)),
                Call::Transfers(_, a) => (None, None, &a.parts),
                _ => continue,
            };
            let name = name.and_then(|path| path.rsplit('/').next());
            names.extend(name.map(|name| (step.out, name)));
            extents.extend(name.zip(dims));
            for a in parts {
                let Some(dims) = names.get(&a.dataset).and_then(|name| extents.get(name)) else {
                    continue;
                };
                let slabs = a.slabs.iter().map(|s| [&s.start, &s.count, &s.stride, &s.block]);
                misfits += slabs
                    .chain([[&a.start, &a.count, &a.stride, &a.block]])
                    .filter(|&slab| !fits(dims, slab))
                    .count();
            }
        }
        misfits
    };
    program.ranks.iter().map(|text| of_rank(&text.steps)).sum()
}
