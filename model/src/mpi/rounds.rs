//! A sequence of rounds that every member of a communicator enters in the same order.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use super::CommId;

/// One round of one sequence of a communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RoundId {
    pub comm: CommId,
    /// The lane of a collective operation, or `None` for the communicator's collective calls.
    pub lane: Option<usize>,
    pub number: u32,
}

/// The rounds that some members have entered and others have not.
#[derive(Clone)]
pub(super) struct Rounds<R> {
    /// Each member's next round.
    next: Vec<u32>,
    first_open: u32,
    /// With the number of members that have entered each.
    open: VecDeque<(usize, R)>,
}

/// The counts follow from the open rounds, and would keep a loop from closing.
impl<R: Hash> Hash for Rounds<R> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.open.hash(hasher);
    }
}

impl<R> Rounds<R> {
    pub fn new(members: usize) -> Self {
        Self { next: vec![0; members], first_open: 0, open: VecDeque::new() }
    }

    /// Enters `member` in its next round, which `new` makes if it is the first there.
    pub fn enter(&mut self, member: u32, new: impl FnOnce() -> R) -> (u32, &mut R) {
        let number = self.next[member as usize];
        self.next[member as usize] += 1;
        let index = (number - self.first_open) as usize;
        if index == self.open.len() {
            self.open.push_back((0, new()));
        }
        let (entered, round) = &mut self.open[index];
        *entered += 1;
        (number, round)
    }

    /// Removes the oldest round, if all have entered it.
    pub fn take_complete(&mut self) -> Option<R> {
        let (_, round) = self.open.pop_front_if(|(entered, _)| *entered == self.next.len())?;
        self.first_open += 1;
        Some(round)
    }

    pub fn get(&self, number: u32) -> Option<&R> {
        Some(&self.open.get(number.checked_sub(self.first_open)? as usize)?.1)
    }

    pub fn get_mut(&mut self, number: u32) -> Option<&mut R> {
        Some(&mut self.open.get_mut(number.checked_sub(self.first_open)? as usize)?.1)
    }

    pub fn iter(&self) -> impl Iterator<Item = &R> {
        self.open.iter().map(|(_, round)| round)
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn has_entered(&self, member: u32, number: u32) -> bool {
        self.next.get(member as usize).is_some_and(|&next| next > number)
    }
}
