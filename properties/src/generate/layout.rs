//! How ranks share out a row of cells.

use std::collections::HashSet;

use itertools::Itertools;

use super::dice::Dice;

/// The cells of a row that each rank owns. A cell may be nobody's, and a rank may own none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// How many cells the row has.
    pub length: u64,
    /// Each rank's cells, ascending.
    pub cells: Vec<Vec<u64>>,
}

impl Layout {
    /// Cyclic, scattered, or scattered with some cells that two ranks own.
    pub(super) fn new(dice: &Dice, ranks: usize) -> Self {
        let length = ranks as u64 * dice.within(1..=2) + dice.within(0..=2);
        let (cyclic, shared) = (dice.one_in(3), dice.one_in(3));
        let mut cells = vec![Vec::new(); ranks];
        for cell in 0..length {
            let owners = match () {
                () if cyclic => vec![cell as usize % ranks],
                () if dice.one_in(4) => Vec::new(),
                () => dice
                    .order(ranks)
                    .into_iter()
                    .take(1 + usize::from(shared && dice.one_in(2)))
                    .collect(),
            };
            owners.into_iter().for_each(|owner| cells[owner].push(cell));
        }
        Self { length, cells }
    }

    /// Leaves each cell to its first owner.
    pub(super) fn separate(&mut self) {
        let mut taken = HashSet::new();
        self.cells.iter_mut().for_each(|cells| cells.retain(|&cell| taken.insert(cell)));
    }

    /// Whether some cell has two owners. They must then write the same bytes to it.
    pub fn overlaps(&self) -> bool {
        !self.cells.iter().flatten().all_unique()
    }
}

/// For each rank, the first cell and the length of a run of `0..length`. The runs do not overlap,
/// and may be empty or out of rank order.
pub(super) fn slices(dice: &Dice, ranks: usize, length: u64) -> Vec<(u64, u64)> {
    let even = dice.one_in(2);
    let cut = |rank: u64| if even { length * rank / ranks as u64 } else { dice.within(0..=length) };
    let cuts = (1..ranks as u64).map(cut).chain([0, length]).sorted();
    let runs = cuts.tuple_windows().map(|(first, end)| (first, end - first)).collect_vec();
    if dice.one_in(3) { dice.order(ranks).into_iter().map(|run| runs[run]).collect() } else { runs }
}
