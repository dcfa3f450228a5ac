//! Shrinks a program while a fault remains: fewer ranks, calls, objects, options and bytes.
//!
//! The removals follow delta debugging (Zeller and Hildebrandt, 2002), in runs of halving length.
//! They are not of single calls at first but of whole operations, on all ranks at once, and a
//! handle's users and its close go with its maker. So most candidates are well-formed programs.

mod fault;
mod names;
mod remove;
mod simplify;
mod structure;
mod witness;

use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rankcheck_model::call::Call;
use rankcheck_model::call::args::FileAccess;
use rankcheck_model::report::{Counterexample, Kind};
use rankcheck_model::{Program, RankId, RankSet};

use crate::Checker;
use simplify::Simplification;
use structure::{Grain, Position, Structure, loose_ends};

pub use fault::Fault;
pub use names::renamed;
pub use witness::with_witness;

/// How to shrink.
#[derive(Clone)]
pub struct Shrinker<'a> {
    /// After this long, the smallest program so far is the result.
    pub time: Duration,
    /// Is shown each smaller program that keeps the fault.
    pub progress: &'a dyn Fn(&Program),
}

impl Default for Shrinker<'_> {
    fn default() -> Self {
        Self { time: Duration::from_secs(600), progress: &|_| {} }
    }
}

/// The result of shrinking.
#[derive(Clone, Debug)]
pub struct Shrunk<T> {
    /// The smallest that was found.
    pub smallest: T,
    /// How many candidates were tried.
    pub tried: u64,
    /// Whether no single removal keeps the fault. If not, time ran out.
    pub minimal: bool,
}

/// `program` with each rank that is cut off ended by the closes that its open handles need.
pub fn completed(program: &Program) -> Program {
    let ranks = program.ranks.iter().map(|text| text.completed());
    Program { files: program.files.clone(), ..Program::new(ranks) }
}

impl Shrinker<'_> {
    /// The smallest part of `found`'s program in which `checker` finds the same fault with the same
    /// symptom, and which `confirms` accepts as well.
    pub fn counterexample(
        &self,
        checker: &Checker,
        found: &Counterexample,
        mut confirms: impl FnMut(&Counterexample) -> bool,
    ) -> Shrunk<Counterexample> {
        /// A removal can add races. A candidate that takes far longer than the original is no use.
        const MOST_STATES: u64 = 20_000;
        let (mut smallest, mut checker) = (found.clone(), checker.clone());
        checker.budget.states = checker.budget.states.min(MOST_STATES);
        // Any program deadlocks once a call has lost its partner. So no more may lose theirs, and a
        // program that can also end well must stay one.
        let is_deadlock = found.findings.first().is_some_and(|root| root.kind == Kind::Deadlock);
        let by_luck = is_deadlock && fault::can_end_well(&checker, &found.program);
        let looseness = |program: &Program| if is_deadlock { loose_ends(program) } else { 0 };
        let mut loose = looseness(&found.program);
        let Shrunk { tried, minimal, .. } =
            self.program(&found.program, &fault::suspects(found), |candidate| {
                let own = looseness(candidate);
                if own > loose {
                    return false;
                }
                let smaller =
                    checker.check(candidate).ok().and_then(|report| report.counterexample);
                let remains = |smaller: &_| {
                    Fault::of(&smallest).is_some_and(|fault| fault.remains_in(smaller))
                };
                smaller
                    .filter(remains)
                    .filter(|_| !by_luck || fault::can_end_well(&checker, candidate))
                    .filter(&mut confirms)
                    .map(|smaller| (smallest, loose) = (smaller, own))
                    .is_some()
            });
        Shrunk { smallest, tried, minimal }
    }

    /// The smallest part of `program` that `keeps` accepts, which is the last that it accepted.
    /// The first candidate has only the `suspects` of the ranks. The program must have no branch.
    pub fn program(
        &self,
        program: &Program,
        suspects: &RankSet,
        mut keeps: impl FnMut(&Program) -> bool,
    ) -> Shrunk<Program> {
        let (program, start) = (program.clone(), Instant::now());
        let mut search =
            Search { shrinker: self, keeps: &mut keeps, start, program, tried: 0, kept: 0 };
        let suspected =
            (0..search.program.size()).map(|rank| suspects.contains(RankId(rank))).collect_vec();
        if suspected.contains(&true) && suspected.contains(&false) {
            search.attempt(remove::with_ranks(
                &search.program,
                &Structure::new(&search.program),
                &suspected,
            ));
        }
        search.shrink();
        if search.lower_threshold() {
            search.shrink();
        }
        Shrunk { minimal: !search.is_late(), tried: search.tried, smallest: search.program }
    }
}

struct Search<'a> {
    shrinker: &'a Shrinker<'a>,
    keeps: &'a mut dyn FnMut(&Program) -> bool,
    start: Instant,
    /// The smallest so far.
    program: Program,
    tried: u64,
    kept: u64,
}

impl Search<'_> {
    fn is_late(&self) -> bool {
        self.start.elapsed() > self.shrinker.time
    }

    fn attempt(&mut self, candidate: Program) -> bool {
        let keeps = !self.is_late() && (self.keeps)(&candidate);
        self.tried += 1;
        if keeps {
            (self.shrinker.progress)(&candidate);
            (self.program, self.kept) = (candidate, self.kept + 1);
        }
        keeps
    }

    /// Makes the coarse changes until none is left, and only then the next finer one.
    fn shrink(&mut self) {
        let passes: [fn(&mut Self); 9] = [
            Self::remove_ranks,
            |search| search.remove_calls(Grain::Statement),
            |search| search.remove_calls(Grain::Operation),
            |search| search.remove_calls(Grain::Visit),
            Self::remove_messages,
            Self::remove_detours,
            |search| search.simplify(Grain::Statement),
            |search| search.simplify(Grain::Operation),
            Self::remove_files,
        ];
        loop {
            let before = self.kept;
            passes.iter().for_each(|pass| pass(self));
            if self.kept == before {
                self.remove_calls(Grain::Call);
            }
            if self.kept == before {
                return;
            }
        }
    }

    /// Removes runs of `count` things, the last first. `without` gives the program that lacks those it is shown.
    fn bisect(&mut self, count: usize, without: impl Fn(&[bool]) -> Option<Program>) {
        let (mut removed, mut length) = (vec![false; count], count);
        while length > 0 {
            length = length.div_ceil(2);
            let left = (0..count).filter(|&thing| !removed[thing]).collect_vec();
            for run in left.rchunks(length).take_while(|_| !self.is_late()).collect_vec() {
                run.iter().for_each(|&thing| removed[thing] = true);
                let kept = !self.is_late()
                    && without(&removed).is_some_and(|candidate| self.attempt(candidate));
                run.iter().for_each(|&thing| removed[thing] = kept);
            }
            length = if length == 1 { 0 } else { length };
        }
    }

    fn remove_ranks(&mut self) {
        let (program, structure) = (self.program.clone(), Structure::new(&self.program));
        self.bisect(program.ranks.len(), |removed| {
            let kept = removed.iter().map(|removed| !removed).collect_vec();
            kept.contains(&true).then(|| remove::with_ranks(&program, &structure, &kept))
        });
    }

    fn remove_calls(&mut self, grain: Grain) {
        let (program, structure) = (self.program.clone(), Structure::new(&self.program));
        let sets = grain.sets(&program, &structure, |role| !role.closes);
        self.bisect(sets.len(), |removed| {
            let sets = sets.iter().zip(removed).filter(|(_, removed)| **removed);
            Some(remove::without_calls(
                &program,
                &structure,
                sets.flat_map(|(set, _)| set).copied(),
            ))
        });
    }

    /// The operations whose calls `wanted` picks.
    fn operations(
        &self,
        structure: &Structure,
        wanted: impl Fn(&Call) -> bool,
    ) -> Vec<Vec<Position>> {
        let mut sets = Grain::Operation.sets(&self.program, structure, |_| true);
        sets.retain(|set| {
            set.iter().all(|&(rank, index)| wanted(&self.program.ranks[rank].steps[index].call))
        });
        sets
    }

    /// Removes a send together with a wildcard receive, where they are few.
    fn remove_messages(&mut self) {
        const MOST_PAIRS: usize = 400;
        let structure = Structure::new(&self.program);
        let sends = self.operations(&structure, |call| matches!(call, Call::Send(..)));
        let receives = self
            .operations(&structure, |call| matches!(call, Call::MPI_Recv(_) | Call::MPI_Irecv(_)));
        for (send, receive) in sends.iter().cartesian_product(&receives).take(MOST_PAIRS) {
            let both = send.iter().chain(receive).copied();
            if self.attempt(remove::without_calls(&self.program, &structure, both)) {
                return self.remove_messages();
            }
        }
    }

    fn remove_detours(&mut self) {
        let structure = Structure::new(&self.program);
        let used = structure.roles.iter().enumerate().flat_map(|(rank, roles)| {
            roles
                .iter()
                .filter(|role| !role.closes)
                .flat_map(move |role| role.needs.iter().map(move |need| (rank, need.1)))
        });
        let used: rustc_hash::FxHashSet<Position> = used.collect();
        for set in self.operations(&structure, remove::is_detour) {
            if set.iter().any(|position| used.contains(position))
                && self.attempt(remove::without_detour(&self.program, &set))
            {
                return self.remove_detours();
            }
        }
    }

    fn remove_files(&mut self) {
        let program = self.program.clone();
        self.bisect(program.files.len(), |removed| {
            let files = program.files.iter().zip(removed).filter(|(_, removed)| !**removed);
            Some(Program {
                files: files.map(|(file, _)| file.clone()).collect(),
                ..program.clone()
            })
        });
    }

    fn simplify(&mut self, grain: Grain) {
        let sets = grain.sets(&self.program, &Structure::new(&self.program), |_| true);
        let everything = sets.concat();
        let jointly =
            [Simplification::Abort, Simplification::HalveAll].map(|how| (how, &everything));
        let singly = sets.iter().rev().flat_map(|set| {
            Simplification::all(&self.program, set).into_iter().map(move |how| (how, set))
        });
        for (how, set) in jointly.into_iter().chain(singly).collect_vec() {
            while !self.is_late()
                && how.apply(&self.program, set).is_some_and(|candidate| self.attempt(candidate))
            {
            }
        }
    }

    /// Where hundreds of objects are left only to reach a sync point, a lower threshold stands in for them.
    fn lower_threshold(&mut self) -> bool {
        const MANY_CALLS: usize = 40;
        let (mut lowered, mut changed) = (self.program.clone(), false);
        for step in lowered.ranks.iter_mut().flat_map(|text| &mut Arc::make_mut(text).steps) {
            if let Call::H5Fcreate(a) | Call::H5Fopen(a) = Arc::make_mut(&mut step.call)
                && a.dirty_threshold > FileAccess::LEAST_THRESHOLD
            {
                (a.dirty_threshold, changed) = (FileAccess::LEAST_THRESHOLD, true);
            }
        }
        changed && self.program.longest() > MANY_CALLS && self.attempt(lowered) && {
            self.remove_calls(Grain::Operation);
            true
        }
    }
}
