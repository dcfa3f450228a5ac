//! The random choices of one move, made from its seed.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use fastrand::Rng;

pub(super) struct Dice(RefCell<Rng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed).into())
    }

    pub fn below(&self, limit: usize) -> usize {
        self.0.borrow_mut().u64(..limit as u64) as usize
    }

    pub fn within(&self, range: RangeInclusive<u64>) -> u64 {
        self.0.borrow_mut().u64(range)
    }

    pub fn one_in(&self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    /// # Panics
    /// If there is nothing to pick.
    pub fn pick<T>(&self, items: impl IntoIterator<Item = T>) -> T {
        self.any(items).expect("there is something to pick")
    }

    pub fn any<T>(&self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }

    /// One of `items`, each as likely as its weight says.
    pub fn weighted<T: Copy>(&self, items: &[(usize, T)]) -> T {
        self.pick(items.iter().flat_map(|&(weight, item)| std::iter::repeat_n(item, weight)))
    }

    /// `0..length` in any order.
    pub fn order(&self, length: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..length).collect();
        self.0.borrow_mut().shuffle(&mut order);
        order
    }
}
