//! Datasets: their storage, their selections and their transfers.

use rankcheck_model::call::{Call, Datatype, Dims, Direction, Fill, UNLIMITED, args};
use rankcheck_model::profile::{Driver, Version};

use super::Session;
use super::objects::Object;
use crate::generate::dice::Dice;
use crate::generate::layout::{self, Layout};

/// The elements of a dataset that is never written, and leaves gigabytes between the metadata.
const HUGE: u64 = 3 << 29;

pub(super) struct Dataset {
    shape: args::Dataset,
    written: bool,
    /// The last transfer, if no barrier has followed it.
    unfenced: Option<Direction>,
}

/// Each member's share of a dataset.
fn selections(dice: &Dice, members: usize, dims: &Dims) -> Vec<args::Transfer> {
    let axis = dice.below(dims.len());
    let along = |value: u64, others: Dims| {
        others
            .into_iter()
            .enumerate()
            .map(|(at, other)| if at == axis { value } else { other })
            .collect()
    };
    let all = |value| Dims::from_elem(value, dims.len());
    let slab = |(start, count): (u64, u64)| args::Slab {
        start: along(start, all(0)),
        count: along(count, dims.clone()),
        ..Default::default()
    };
    let (length, step) = (dims[axis], members as u64);
    let shares: Vec<Vec<args::Slab>> = match dice.below(4) {
        0 => {
            let cyclic = |first: u64| {
                let count = length.saturating_sub(first).div_ceil(step);
                vec![args::Slab { stride: along(step, all(1)), ..slab((first, count)) }]
            };
            (0..step).map(cyclic).collect()
        }
        1 => {
            let mut layout = Layout::new(dice, members);
            layout.separate();
            let inside = |cells: Vec<u64>| cells.into_iter().filter(|&cell| cell < length);
            let slabs = |cells| inside(cells).map(|cell| slab((cell, 1))).collect();
            layout.cells.into_iter().map(slabs).collect()
        }
        _ => layout::slices(dice, members, length).into_iter().map(|run| vec![slab(run)]).collect(),
    };
    let transfer = |slabs: Vec<args::Slab>| {
        let mut slabs = slabs.into_iter().filter(|slab| !slab.count.contains(&0));
        match slabs.next() {
            Some(args::Slab { start, count, stride, block }) => args::Transfer {
                start,
                count,
                stride,
                block,
                slabs: slabs.collect(),
                ..Default::default()
            },
            None if dice.one_in(2) => args::Transfer { none: true, ..Default::default() },
            None => args::Transfer { count: all(0), ..Default::default() },
        }
    };
    shares.into_iter().map(transfer).collect()
}

impl Session<'_, '_> {
    /// Orders the transfers so far before those that follow.
    pub(super) fn fence(&mut self) {
        let datasets = self.objects.iter_mut().filter_map(|object| object.dataset.as_mut());
        datasets.for_each(|dataset| dataset.unfenced = None);
        self.script.barrier();
    }

    fn dataset(&mut self, object: usize) -> &mut Dataset {
        self.objects[object].dataset.as_mut().expect("the object is a dataset")
    }

    fn create_shaped(&mut self, dice: &Dice, shape: args::Dataset) -> usize {
        self.create(dice, "data", |args::Named { loc, name, intermediate, .. }| {
            Call::H5Dcreate(args::Dataset { loc, name, intermediate, ..shape })
        })
    }

    pub(super) fn create_dataset(&mut self, dice: &Dice) -> usize {
        if self.script.options.large && dice.one_in(8) {
            self.create_shaped(
                dice,
                args::Dataset { dims: Dims::from_slice(&[HUGE]), ..Default::default() },
            );
        }
        let mut shape = args::Dataset::default();
        shape.dims.push(dice.within(1..=2 * self.script.size() as u64 + 1));
        shape.dims.extend(dice.pick([None, Some(3), Some(8), Some(160)]));
        shape.datatype = dice.pick([Datatype::Int, Datatype::Int, Datatype::Double]);
        shape.fill = dice.pick([Fill::Default, Fill::Default, Fill::Never, Fill::Value]);
        if dice.one_in(2) {
            let chunk = |&dim: &u64| dim.div_ceil(dice.within(1..=3));
            shape.chunk = shape.dims.iter().map(chunk).collect();
            shape.filter = self.since(Version(1, 10, 2)) && dice.one_in(3);
            shape.alloc_early = shape.filter && dice.one_in(6);
            if dice.one_in(2) {
                shape.maxdims = shape.dims.clone();
                shape.maxdims[0] = UNLIMITED;
            }
        } else {
            shape.compact = shape.dims.iter().product::<u64>() < 64 && dice.one_in(6);
        }
        let object = self.create_shaped(dice, shape.clone());
        self.objects[object].dataset = Some(Dataset { shape, written: false, unfenced: None });
        object
    }

    pub(super) fn use_dataset(&mut self, dice: &Dice) {
        let object = match self.any_object(dice, |object| object.dataset.is_some()) {
            Some(object) => object,
            None if self.writable => self.create_dataset(dice),
            None => return,
        };
        let (writable, dataset) = (self.writable, self.identifier_of(dice, object));
        if writable && !self.dataset(object).shape.maxdims.is_empty() && dice.one_in(3) {
            self.fence();
            let args::Dataset { dims, filter, .. } = &mut self.dataset(object).shape;
            // The model does not follow the cutting of a compressed chunk.
            let least = if *filter { dims[0] } else { 1 };
            dims[0] = (dims[0] + dice.within(0..=5)).saturating_sub(2).max(least);
            let extent = args::Extent { dataset, dims: dims.clone() };
            self.script.all(Call::H5Dset_extent(extent));
            // Each rank may rewrite the chunks at a cut edge.
            self.fence();
        }
        self.transfer(dice, object);
        if dice.one_in(4) {
            self.close_object(object);
        }
    }

    /// Each member's part in one transfer of `object`, which is fenced from those before it.
    fn parts(&mut self, dice: &Dice, object: usize, direction: Direction) -> Vec<args::Transfer> {
        let (dataset, writes) = (self.identifier_of(dice, object), direction == Direction::Write);
        if self.dataset(object).unfenced.is_some_and(|last| writes || last == Direction::Write) {
            self.fence();
        }
        let (members, state) = (self.script.size(), self.dataset(object));
        (state.unfenced, state.written) = (Some(direction), state.written || writes);
        // Compact data is metadata, which all ranks must change alike.
        let parts = if state.shape.compact || dice.one_in(if writes { 10 } else { 3 }) {
            let value = writes.then(|| dice.within(1..=63) as u8);
            vec![args::Transfer { value, ..Default::default() }; members]
        } else {
            selections(dice, members, &state.shape.dims)
        };
        parts.into_iter().map(|part| args::Transfer { dataset, ..part }).collect()
    }

    pub(super) fn transfer(&mut self, dice: &Dice, object: usize) {
        let reads =
            (self.dataset(object).written || dice.one_in(8)) && (!self.writable || dice.one_in(2));
        if !reads && !self.writable {
            return;
        }
        let direction = if reads { Direction::Read } else { Direction::Write };
        let args::Dataset { filter, compact, chunk, .. } = self.dataset(object).shape.clone();
        // HDF5 refuses independent writes where the driver needs a sync after each.
        let only_collective = filter || self.script.options.profile.driver == Driver::Nfs;
        let collective = (only_collective && !reads) || !dice.one_in(3);
        let parts = self.parts(dice, object, direction);

        if self.since(Version(1, 14, 0)) && !filter && !compact && dice.one_in(5) {
            let plain = |other: &Object| {
                other
                    .dataset
                    .as_ref()
                    .is_some_and(|d| d.written && !d.shape.filter && !d.shape.compact)
            };
            let second = self.any_object(dice, plain).filter(|&other| other != object);
            let second = second.map(|other| self.parts(dice, other, direction));
            self.dataset(object).unfenced = Some(direction);
            let of = |member: usize| {
                [&parts].into_iter().chain(&second).map(|parts| parts[member].clone()).collect()
            };
            self.script.each(|member| {
                Call::Transfers(direction, args::Transfers { parts: of(member), collective })
            });
            self.script.last().collective = collective;
            return;
        }

        let tuned = |chances| collective && !filter && !compact && dice.one_in(chances);
        let (multi_chunk, individual_io) = (!chunk.is_empty() && tuned(5), tuned(10));
        let convert = !only_collective && parts[0].value.is_none() && dice.one_in(10);
        // A collective metadata read may come at the start of any transfer.
        let optional = !collective && !self.access.coll_metadata_read && dice.one_in(2);
        self.script.some(|member| {
            let part = args::Transfer {
                collective,
                multi_chunk,
                individual_io,
                convert,
                ..parts[member].clone()
            };
            (!optional || !(part.none || part.count.contains(&0)))
                .then_some(Call::Transfer(direction, part))
        });
        self.script.last().collective = collective;
        self.script.last().addressed_alike = !reads && parts[0].value.is_none() && !self.atomic;
    }
}
