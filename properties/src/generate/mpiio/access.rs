//! Views, reads and writes, and the ledger that says where they need a fence.

use itertools::{Itertools, iproduct};
use rankcheck_model::call::{AccessForm, Amode, Call, Direction, Pointer, Timing, Whence, args};
use rankcheck_model::profile::Driver;

use super::{Session, hints};
use crate::generate::dice::Dice;
use crate::generate::layout::{self, Layout};
use crate::generate::mpi;

/// How far apart the tiles of a sparse view are, in bytes.
const FAR: u64 = 6 << 30;

/// The accesses since the last fence.
#[derive(Default)]
pub(super) struct Ledger {
    /// The size of the file once they are complete.
    pub size: u64,
    /// The size that every rank is sure to see.
    settled_size: u64,
    touches: Vec<Touch>,
}

struct Touch {
    /// `None` if it is not ordered with any member's later calls.
    member: Option<usize>,
    /// `None` for the whole file.
    cell: Option<u64>,
    writes: bool,
}

impl Ledger {
    /// Forgets the accesses, and says whether there was any.
    pub fn settle(&mut self) -> bool {
        self.settled_size = self.size;
        !std::mem::take(&mut self.touches).is_empty()
    }

    pub fn touch_everything(&mut self) {
        self.touches.push(Touch { member: None, cell: None, writes: true });
    }

    pub fn read_size(&mut self) {
        self.touches.push(Touch { member: None, cell: None, writes: false });
    }

    fn conflicts(&self, new: &Touch) -> bool {
        let past_the_end = !new.writes && new.cell >= Some(self.settled_size);
        past_the_end
            || self.touches.iter().any(|old| {
                let ordered = old.member.is_some() && old.member == new.member;
                !ordered
                    && (old.writes || new.writes)
                    && old.cell.is_none_or(|_| old.cell == new.cell)
            })
    }
}

/// The members' views.
pub(super) struct Views {
    /// In bytes.
    pub etype: u64,
    disp: u64,
    /// `None` where all have one contiguous view.
    layout: Option<Layout>,
    /// A member whose view is contiguous, and starts at the only cell that it uses.
    contiguous: Option<usize>,
    /// Each member's file pointer.
    positions: Vec<u64>,
}

impl Views {
    pub fn plain(members: usize, disp: u64, etype: u64) -> Self {
        Self { etype, disp, layout: None, contiguous: None, positions: vec![0; members] }
    }

    pub fn is_plain(&self) -> bool {
        self.layout.is_none()
    }

    /// The cell of the file at `position` of `member`'s view.
    fn cell(&self, member: usize, position: u64) -> u64 {
        self.disp
            + self.layout.as_ref().map_or(position, |layout| {
                let (cells, owned) = (&layout.cells[member], layout.cells[member].len() as u64);
                position / owned * layout.length + cells[(position % owned) as usize]
            })
    }
}

impl Session<'_, '_> {
    pub(super) fn set_view(&mut self, dice: &Dice) {
        self.wait();
        let (members, options, cell) = (self.script.size(), self.script.options, self.cell);
        let mut views = Views::plain(members, dice.pick([0, 0, 1, 5]), dice.pick([1, cell.min(8)]));
        if !dice.one_in(5) {
            let mut layout = Layout::new(dice, members);
            if !options.hazards && options.profile.driver == Driver::Lustre {
                layout.separate();
            }
            // A sieving window would lie across a hundred thousand stripes.
            if options.large && dice.one_in(6) && !self.finely_striped {
                layout.length = FAR / cell;
            }
            if !options.hazards
                && layout.cells.iter().any(|cells| cells.len() as u64 == layout.length)
            {
                // The view of a member that owns the whole row would be contiguous.
                layout.length += 1;
            }
            let owners = (0..members).filter(|&member| !layout.cells[member].is_empty());
            views.contiguous = dice.any(owners).filter(|_| options.hazards && dice.one_in(4));
            views.layout = Some(layout);
        }
        // A sieving write reaches beyond its own cells, and the new views may lie across them.
        if !options.hazards && self.ledger.touches.iter().any(|touch| touch.writes) {
            self.fence();
        }
        if self.shared_in_use {
            self.take_shared_pointer();
        }
        let hints =
            if dice.one_in(6) { hints::later_hints(dice, self.unit()) } else { Default::default() };
        let (disp, empty_type) = ((views.disp * cell) as i64, dice.one_in(2));
        let view =
            args::View { file: self.file, disp, etype: views.etype, hints, ..Default::default() };
        self.script.each(|member| {
            let mut view = view.clone();
            match &views.layout {
                Some(_) if views.contiguous == Some(member) => {
                    view.disp = (views.cell(member, 0) * cell) as i64;
                }
                Some(Layout { cells, .. }) if cells[member].is_empty() => {
                    view.blocks = empty_type.then(Vec::new);
                }
                Some(Layout { cells, length }) => {
                    view.blocks = Some(cells[member].iter().map(|at| (at * cell, cell)).collect());
                    view.extent = length * cell;
                }
                None => {}
            }
            Call::MPI_File_set_view(view)
        });
        (self.views, self.shared) = (views, 0);
    }

    /// Where each member's access starts in its view, and how many cells it has.
    fn runs(&self, dice: &Dice, pointer: Pointer) -> Vec<(u64, u64)> {
        let members = self.script.size();
        match &self.views.layout {
            Some(layout) => {
                let most = if self.script.options.hazards { 6 } else { 2 };
                let (tile, tiles, whole) =
                    (dice.pick([0, 0, 1]), dice.pick([1, 1, 1, 2, 2, most]), dice.one_in(2));
                let run = |(member, cells): (usize, &Vec<u64>)| match cells.len() as u64 {
                    _ if self.views.contiguous == Some(member) => (0, 1),
                    owned if whole => (tile * owned, tiles * owned),
                    owned => (tile * owned, dice.within(0..=tiles * owned)),
                };
                layout.cells.iter().enumerate().map(run).collect()
            }
            None if pointer == Pointer::Shared => {
                let next = |position: &mut u64, _| {
                    let count = dice.pick([0, 1, 1, 2]);
                    Some((std::mem::replace(position, *position + count), count))
                };
                (0..members).scan(self.shared, next).collect()
            }
            None => {
                let (first, length) = (dice.pick([0, 0, 3]), dice.within(1..=2 * members as u64));
                let slices = layout::slices(dice, members, length).into_iter();
                slices.map(|(start, count)| (first + start, count)).collect()
            }
        }
    }

    pub(super) fn access(&mut self, dice: &Dice) {
        let pointers = [Pointer::Explicit, Pointer::Individual, Pointer::Shared];
        let timings = [Timing::Blocking, Timing::Blocking, Timing::Nonblocking, Timing::Split];
        let forms =
            iproduct!(pointers, [false, true], timings).map(|(pointer, collective, timing)| {
                AccessForm { direction: Direction::Write, pointer, collective, timing }
            });
        let mut form = dice.pick(forms.filter(|&form| {
            Call::Access(form, Default::default()).row().is_some()
                && (form.pointer != Pointer::Shared || self.views.is_plain())
        }));
        let runs = self.runs(dice, form.pointer);
        let cells = runs.iter().enumerate().flat_map(|(member, &(start, count))| {
            (start..start + count).map(move |position| (member, position))
        });
        let cells = cells.map(|(member, at)| (member, self.views.cell(member, at))).collect_vec();
        let end = cells.iter().map(|(_, cell)| cell + 1).max().unwrap_or(0);

        let readable = end <= self.ledger.size && !self.mode.contains(&Amode::Wronly);
        let writes = !self.mode.contains(&Amode::Rdonly) && (!readable || dice.one_in(3));
        if !writes && !readable {
            return;
        }
        form.direction = if writes { Direction::Write } else { Direction::Read };
        let lingers =
            form.timing == Timing::Nonblocking && self.script.options.hazards && dice.one_in(2);
        let delegated = form.collective && self.script.options.spares_ompio();
        let unordered = lingers || delegated || form.pointer == Pointer::Shared;
        let touch = |(member, cell)| Touch {
            member: (!unordered).then_some(member),
            cell: Some(cell),
            writes,
        };
        let touches = cells.into_iter().map(touch).collect_vec();
        if touches.iter().any(|touch| self.ledger.conflicts(touch)) {
            self.fence();
        }
        self.position(form.pointer, &runs);
        self.transfer(dice, form, &runs, lingers);
        self.ledger.touches.extend(touches);
        self.ledger.size = self.ledger.size.max(if writes { end } else { 0 });
    }

    /// Brings the file pointers to the start of `runs`, and notes where the access leaves them.
    fn position(&mut self, pointer: Pointer, runs: &[(u64, u64)]) {
        let ends = runs.iter().map(|(start, count)| start + count);
        match pointer {
            Pointer::Explicit => {}
            Pointer::Shared => {
                self.take_shared_pointer();
                self.shared = ends.max().unwrap_or(self.shared);
            }
            Pointer::Individual => {
                let appends = self.mode.contains(&Amode::Append);
                let seek = |(&(start, _), &position): (&(u64, u64), &u64)| {
                    let (file, offset) = (self.file, self.in_etypes(start));
                    let seek = args::Seek { file, offset, whence: Whence::Set };
                    (appends || start != position).then_some(Call::MPI_File_seek(seek))
                };
                let seeks = runs.iter().zip(&self.views.positions).map(seek).collect_vec();
                self.script.some(|member| seeks[member].clone());
                self.views.positions = ends.collect();
            }
        }
    }

    fn transfer(&mut self, dice: &Dice, form: AccessForm, runs: &[(u64, u64)], lingers: bool) {
        let (file, writes) = (self.file, form.direction == Direction::Write);
        let overlaps = self.views.layout.as_ref().is_some_and(Layout::overlaps);
        let value = (writes && overlaps).then(|| dice.within(1..=255) as u8);
        let call = |&(start, count): &(u64, u64)| {
            let offset = if form.pointer == Pointer::Explicit { self.in_etypes(start) } else { 0 };
            Call::Access(
                form,
                args::Access { file, offset, bytes: count * self.cell, value, digest: None },
            )
        };
        let calls = runs.iter().map(call).collect_vec();
        let request = self.script.each(|member| calls[member].clone());
        self.script.last().collective = form.collective;
        self.script.last().addressed_alike =
            writes && form.pointer == Pointer::Explicit && self.views.is_plain() && !self.atomic;
        if form.timing != Timing::Blocking && dice.one_in(5) {
            mpi::communicate(self.script, dice);
        }
        match form.timing {
            Timing::Blocking => {}
            Timing::Split => {
                self.script
                    .all(Call::SplitEnd((form.direction, form.pointer), args::File { file }));
            }
            Timing::Nonblocking if lingers => self.requests.push(request),
            Timing::Nonblocking => mpi::complete(self.script, dice, &[request], |_| true),
        }
    }
}
