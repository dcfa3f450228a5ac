//! One sweep over a file's history: which accesses race, and which bytes are not what was written.

use std::collections::BTreeSet;
use std::ops::Range;

use rankcheck_model::RankId;
use rankcheck_model::engine::{Access, Cells, Level, OpenId, Truncation};
use rankcheck_model::fs::{Extent, Label};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// An access, by its index in the history.
pub(super) type AccessId = u32;

type Writers = SmallVec<[AccessId; 2]>;

/// Something wrong with some bytes.
pub(super) enum Flaw<'a> {
    /// Two accesses, the earlier first, that the rules do not order.
    Race(AccessId, AccessId),
    /// An access that is not ordered with a truncation through another open.
    Truncated(AccessId, &'a Truncation),
    /// A read that did not find what this write left.
    Stale { read: AccessId, write: AccessId, found: Label },
    /// A write whose bytes are not in the file at the end.
    Lost { write: AccessId, found: Label },
    /// Two accesses in atomic mode, each of which went first somewhere.
    Torn(AccessId, AccessId),
}

/// The accesses to one cell that no later write has overtaken. Writes are grouped by what they wrote.
#[derive(Default)]
struct Frontier<'a> {
    writes: SmallVec<[(&'a Label, Writers); 1]>,
    /// The writes of other bytes that the last of those overtook. One more write of equal bytes
    /// leaves no trace of whether it came before them or after, and races with them either way.
    overtaken: Writers,
    /// The last epoch in which one of those is released. It spares a crowd a look at each.
    overtaken_until: u32,
    /// Accesses that were cut off, or overtaken under a lock that they did not hold, with their
    /// bytes. They can still race with what does not race with the one that replaced them.
    unguarded: Vec<(AccessId, &'a Label)>,
    /// With what each found, if the writes before it explain that.
    reads: Vec<(AccessId, &'a Label, bool)>,
}

/// Whether `read` is harmless beside more writes of `written`, once it is sure to find one of them.
/// Zeros are left out: they can be found with no write at all.
fn is_rewritten(read: &Access, found: &Label, written: &Label) -> bool {
    found == written && *found != Label::HOLE && read.level() != Level::Metadata
}

pub(super) struct Sweep<'a> {
    accesses: &'a [Access],
    cells: Cells,
    frontiers: Vec<Frontier<'a>>,
    /// The cells whose frontier is not empty; kept only if the file is ever truncated.
    occupied: Option<BTreeSet<usize>>,
    truncations: Vec<&'a Truncation>,
    /// How many truncations each rank, and the foremost rank, has made through an open.
    truncation_counts: FxHashMap<(OpenId, Option<RankId>), u32>,
    /// Reads that an unordered write or truncation may have changed.
    excused: FxHashSet<AccessId>,
    /// Pairs of atomic accesses, in an order that some bytes show.
    orders: FxHashSet<(AccessId, AccessId)>,
    flaws: Vec<(Flaw<'a>, Range<u64>)>,
}

impl<'a> Sweep<'a> {
    const MOST_FLAWS: usize = 4096;
    /// A crowd that writes equal bytes is not searched for the writes that a new one overtakes.
    const CROWD: usize = 64;

    /// `cells` must be cut at the ends of all extents, and at the size of every truncation.
    pub fn new(accesses: &'a [Access], cells: Cells, truncated: bool) -> Self {
        let frontiers = std::iter::repeat_with(Frontier::default).take(cells.len()).collect();
        let (truncations, truncation_counts, excused, orders, flaws) = Default::default();
        Self {
            accesses,
            cells,
            frontiers,
            occupied: truncated.then(BTreeSet::new),
            truncations,
            truncation_counts,
            excused,
            orders,
            flaws,
        }
    }

    fn get(&self, id: AccessId) -> &'a Access {
        &self.accesses[id as usize]
    }

    fn order(&mut self, first: AccessId, second: AccessId, cell: usize) {
        if matches!(self.get(first).level(), Level::Atomic | Level::AtomicDataset)
            && self.orders.insert((first, second))
            && self.orders.contains(&(second, first))
        {
            self.flaws.push((Flaw::Torn(first, second), self.cells.bytes(cell)));
        }
    }

    fn race(&mut self, earlier: AccessId, later: AccessId, cell: usize) {
        self.flaws.push((Flaw::Race(earlier, later), self.cells.bytes(cell)));
    }

    pub fn access(&mut self, id: AccessId) {
        let access = self.get(id);
        for extent in access.extents.iter() {
            for cell in self.cells.within(&extent.range()) {
                if self.flaws.len() > Self::MOST_FLAWS {
                    return;
                }
                let mut frontier = std::mem::take(&mut self.frontiers[cell]);
                self.pass_unguarded(id, &extent.label, cell, &mut frontier);
                if access.writes() {
                    self.write(id, &extent.label, cell, &mut frontier)
                } else {
                    self.read(id, &extent.label, cell, &mut frontier)
                }
                self.frontiers[cell] = frontier;
                self.occupied.iter_mut().for_each(|occupied| _ = occupied.insert(cell));
            }
        }
        let cut_off = |truncation: &&&Truncation| {
            truncation.open != access.open()
                && !access.follows(truncation)
                && truncation.size < access.extents.last().map_or(0, Extent::end)
        };
        if let Some(truncation) = self.truncations.iter().find(cut_off).filter(|_| access.writes())
        {
            self.flaws.push((
                Flaw::Truncated(id, truncation),
                truncation.size..access.extents.last().map_or(0, Extent::end),
            ));
        }
    }

    fn pass_unguarded(
        &mut self,
        id: AccessId,
        label: &Label,
        cell: usize,
        frontier: &mut Frontier,
    ) {
        let access = self.get(id);
        frontier.unguarded.retain(|&(earlier_id, bytes)| {
            let earlier = self.get(earlier_id);
            let ordered = earlier.is_visible_to(access);
            let harmless =
                earlier.writes() == access.writes() && (!access.writes() || bytes == label);
            if !ordered && !harmless && !earlier.may_race(access) {
                self.race(earlier_id, id, cell);
            }
            !ordered || !access.writes() || access.is_freer_than(earlier)
        });
    }

    fn write(&mut self, id: AccessId, label: &'a Label, cell: usize, frontier: &mut Frontier<'a>) {
        let write = self.get(id);
        if !frontier.writes.iter().any(|(written, _)| *written == label) {
            (frontier.overtaken, frontier.overtaken_until) = Default::default();
        }
        let settled = frontier.overtaken_until < write.epochs().1;
        for &earlier in frontier.overtaken.iter().take_while(|_| !settled) {
            if !self.get(earlier).is_visible_to(write) && !self.get(earlier).may_race(write) {
                self.race(earlier, id, cell);
            }
        }
        for (written, writers) in &mut frontier.writes {
            // Two opens that write equal metadata still do not know of each other.
            let harmless = *written == label && write.level() != Level::Metadata;
            if !harmless || writers.len() < Self::CROWD {
                writers.retain(|&mut earlier| {
                    let ordered = self.get(earlier).is_visible_to(write);
                    let appends = self.get(earlier).appended() && write.appended();
                    if !ordered && ((!harmless && !self.get(earlier).may_race(write)) || appends) {
                        self.race(earlier, id, cell);
                    }
                    if ordered && !harmless {
                        frontier.overtaken.push(earlier);
                        frontier.overtaken_until =
                            frontier.overtaken_until.max(self.get(earlier).epochs().0);
                    }
                    if ordered && write.is_freer_than(self.get(earlier)) {
                        frontier.unguarded.push((earlier, written));
                    }
                    !ordered
                });
            }
        }
        frontier.writes.retain(|(_, writers)| !writers.is_empty());
        frontier.reads.retain(|&(read, found, explained)| {
            if self.get(read).happens_before(write) {
                if write.is_freer_than(self.get(read)) {
                    frontier.unguarded.push((read, found));
                }
                return false;
            }
            if explained && is_rewritten(self.get(read), found, label) {
                return true;
            }
            self.excused.insert(read);
            match (self.get(read).may_race(write), found == label, explained) {
                (false, ..) => self.race(read, id, cell),
                (true, true, false) => self.order(id, read, cell),
                (true, false, true) => self.order(read, id, cell),
                _ => {}
            }
            true
        });
        match frontier.writes.iter_mut().find(|(written, _)| *written == label) {
            Some((_, writers)) => writers.push(id),
            None => frontier.writes.push((label, [id].into_iter().collect())),
        }
    }

    fn read(&mut self, id: AccessId, found: &'a Label, cell: usize, frontier: &mut Frontier<'a>) {
        let (read, mut racing, mut explained) = (self.get(id), SmallVec::<[_; 1]>::new(), false);
        for (written, writers) in &frontier.writes {
            if is_rewritten(read, found, written)
                && writers.iter().rev().any(|&write| self.get(write).is_visible_to(read))
            {
                explained = true;
                continue;
            }
            for &write in writers {
                match (self.get(write).is_visible_to(read), self.get(write).may_race(read)) {
                    (true, _) => explained |= *written == found,
                    (false, true) => racing.push((write, *written)),
                    (false, false) => {
                        self.excused.insert(id);
                        self.race(write, id, cell);
                    }
                }
            }
        }
        if let [(write, written @ Label::Written(_))] = racing[..] {
            match found {
                _ if found == written => self.order(write, id, cell),
                Label::Value(_) | Label::Existing { .. } => self.order(id, write, cell),
                _ => {}
            }
        }
        match frontier.writes.last() {
            Some((_, writers)) if racing.is_empty() && !explained => self.flaws.push((
                Flaw::Stale { read: id, write: writers[0], found: found.clone() },
                self.cells.bytes(cell),
            )),
            Some(_) => {}
            None => explained = matches!(found, &Label::HOLE | Label::Existing { .. }),
        }
        frontier.reads.pop_if(|(earlier, ..)| {
            let earlier = self.get(*earlier);
            earlier.place().rank == read.place().rank && !read.is_freer_than(earlier)
        });
        frontier.reads.push((id, found, explained));
    }

    /// A collective truncation takes effect when its first rank returns: all have entered it by then.
    pub fn truncate(&mut self, truncation: &'a Truncation) {
        let mine = self
            .truncation_counts
            .entry((truncation.open, Some(truncation.place.rank)))
            .or_default();
        *mine += 1;
        let (mine, foremost) =
            (*mine, self.truncation_counts.entry((truncation.open, None)).or_default());
        if std::mem::replace(foremost, mine.max(*foremost)) >= mine {
            return;
        }
        let first = self.cells.within(&(truncation.size..truncation.size)).start;
        for cell in
            self.occupied.as_mut().map(|occupied| occupied.split_off(&first)).unwrap_or_default()
        {
            let Frontier { writes, reads, mut unguarded, .. } =
                std::mem::take(&mut self.frontiers[cell]);
            let written = writes
                .iter()
                .flat_map(|(label, writers)| writers.iter().map(|&write| (write, *label)));
            let cut = written.chain(reads.iter().map(|&(read, found, _)| (read, found)));
            unguarded.extend(cut.filter(|&(id, _)| self.get(id).level() == Level::Posix));
            self.frontiers[cell].unguarded = unguarded;
            let unordered = |id: &AccessId| !self.accesses[*id as usize].precedes(truncation);
            self.excused.extend(reads.iter().map(|read| read.0).filter(unordered));
            let mut writes =
                writes.iter().flat_map(|(_, writers)| writers).copied().filter(unordered);
            if let Some(write) =
                writes.find(|&write| self.accesses[write as usize].open() != truncation.open)
            {
                self.flaws.push((Flaw::Truncated(write, truncation), self.cells.bytes(cell)));
            }
        }
        // Bytes that the program cuts off afterwards are not missed.
        self.flaws.retain(|(flaw, _)| {
            let &Flaw::Truncated(write, earlier) = flaw else { return true };
            let write = &self.accesses[write as usize];
            !write.precedes(truncation)
                || truncation.size > earlier.size.max(write.extents[0].offset)
        });
        self.truncations.retain(|earlier| !truncation.supersedes(earlier));
        self.truncations.push(truncation);
    }

    /// Compares the last writes with `content`, which is all of the file, if the run has one to trust.
    /// Without one, a stale read counts only in bytes that a library is `suspected` to have spoilt.
    pub fn finish(
        mut self,
        content: Option<&[Extent]>,
        suspected: impl Fn(&Range<u64>) -> bool,
    ) -> Vec<(Flaw<'a>, Range<u64>)> {
        for (cell, Frontier { writes, .. }) in
            std::mem::take(&mut self.frontiers).into_iter().enumerate()
        {
            let (Some(content), Some((_, last)), true) =
                (content, writes.last(), self.flaws.len() < Self::MOST_FLAWS)
            else {
                continue;
            };
            for extent in rankcheck_model::fs::clip(content, self.cells.bytes(cell)) {
                match writes.iter().find(|(written, _)| **written == extent.label) {
                    None => self.flaws.push((
                        Flaw::Lost { write: last[0], found: extent.label.clone() },
                        extent.range(),
                    )),
                    Some((_, winner)) if winner.len() == 1 => {
                        let losers = writes
                            .iter()
                            .flat_map(|(_, writers)| writers)
                            .filter(|&&loser| loser != winner[0]);
                        losers.for_each(|&loser| self.order(loser, winner[0], cell));
                    }
                    Some(_) => {}
                }
            }
        }
        let is_race = |flaw: &Flaw| matches!(flaw, Flaw::Race(..) | Flaw::Truncated(..));
        self.flaws.retain(|(flaw, bytes)| {
            is_race(flaw)
                || ((content.is_some() || suspected(bytes))
                    && !matches!(flaw, Flaw::Stale { read, .. } if self.excused.contains(read)))
        });
        // Bytes that are raced for say nothing by their value, unless a library has spoilt them too.
        if self.flaws.iter().any(|(flaw, _)| is_race(flaw)) {
            self.flaws.retain(|(flaw, bytes)| is_race(flaw) || suspected(bytes));
            self.flaws.sort_by_key(|(flaw, _)| !is_race(flaw));
        }
        self.flaws
    }
}
