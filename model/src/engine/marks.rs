//! Marks: the steps that earlier passes found to matter, and that therefore branch.

use rustc_hash::FxHashSet;

/// Why the order of two steps can matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumIter)]
pub enum Dependence {
    /// They touch the same bytes, size or name.
    Accesses,
    /// They take the same lock, and their critical sections do not commute.
    Locks,
    /// A wildcard receive could match another message.
    Wildcards,
    /// A send or collective that returns early lets a contended step come sooner.
    Releases,
    /// Something can tell where appends through a shared pointer landed.
    Appends,
}

/// Which schedules a search leaves out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reduction {
    /// Those that cannot end differently.
    #[default]
    Sound,
    /// None: the plain search, which is the oracle for the others.
    Plain,
    /// Too many. This exists to show that the oracle notices.
    Ignoring(Dependence),
}

/// A step that can be marked. It may stand for several steps of one API call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Point(pub Dependence, pub u64);

impl Point {
    /// Appends are marked all together.
    pub const APPENDS: Self = Self(Dependence::Appends, 0);
}

#[derive(Clone, Default)]
pub(crate) struct Marks {
    points: FxHashSet<Point>,
    /// Whether states are stored, so that tasks must keep what resumes them.
    pub branching: bool,
    /// Whether every point counts as marked. Then no conflict needs to be looked for, and a retry
    /// loop leaves no trace that would keep its cycle open.
    pub everything: bool,
}

impl Marks {
    pub fn all() -> Self {
        Self { branching: true, everything: true, ..Self::default() }
    }

    pub fn contains(&self, point: Point) -> bool {
        self.everything || (self.branching && self.points.contains(&point))
    }

    pub fn insert(&mut self, point: Point) {
        self.points.insert(point);
        self.branching = true;
    }

    pub fn is_empty(&self) -> bool {
        !self.branching
    }

    pub fn absorb(&mut self, other: Self) {
        self.points.extend(other.points);
        self.branching |= other.branching;
        self.everything |= other.everything;
    }
}
