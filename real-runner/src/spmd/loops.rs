//! Finds the loops in one rank's statements: repeats whose numbers move in equal steps.

use std::collections::BTreeSet;
use std::hash::Hash;

use indexmap::IndexSet;
use itertools::Itertools;

use super::Line;
use super::number::{COUNTERS, Limits, Sum};

/// For each pass, the most statements in a loop's body and its least count. Inner loops come first.
const PASSES: [(usize, usize); 6] = [(1, 3), (4, 3), (16, 3), (48, 3), (48, 3), (48, 2)];

/// A statement without its numbers.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Form<S> {
    /// A shape, and how many numbers it has.
    Line(S, usize),
    /// The index of the counter, and the forms of the body.
    Loop(usize, Vec<usize>),
}

/// A line or a loop of one rank.
#[derive(Clone)]
pub(super) struct Folded {
    pub form: usize,
    /// Its numbers in the order of the text; a loop's count comes first.
    pub sums: Vec<Sum>,
    /// Each comment, with the index of its line.
    pub notes: BTreeSet<(usize, String)>,
    lines: usize,
    depth: usize,
}

/// The forms of all ranks, by number.
pub(super) struct Forms<S>(IndexSet<Form<S>>);

impl<S> Default for Forms<S> {
    fn default() -> Self {
        Self(IndexSet::new())
    }
}

impl<S> Forms<S> {
    pub fn get(&self, form: usize) -> &Form<S> {
        &self.0[form]
    }
}

impl<S: Eq + Hash> Forms<S> {
    pub fn fold(&mut self, lines: Vec<Line<S>>, limits: Limits) -> Vec<Folded> {
        let single = |Line { shape, numbers, notes }| Folded {
            form: self.0.insert_full(Form::Line(shape, numbers.len())).0,
            sums: numbers.into_iter().map(Sum::from).collect(),
            notes: notes.into_iter().map(|note| (0, note)).collect(),
            lines: 1,
            depth: 0,
        };
        let statements = lines.into_iter().map(single).collect_vec();
        PASSES
            .iter()
            .fold(statements, |statements, &pass| self.fold_once(&statements, pass, limits))
    }

    fn fold_once(
        &mut self,
        mut rest: &[Folded],
        (longest, least): (usize, usize),
        limits: Limits,
    ) -> Vec<Folded> {
        let mut folded = Vec::new();
        while let Some(first) = rest.first() {
            let periods = 1..=longest.min(rest.len() / 2);
            let candidates = periods.map(|period| (period, repeats(rest, period)));
            let worthwhile = |&(period, count): &(usize, usize)| {
                count >= least
                    && period * count > 2
                    && moving(rest, period).all(|sum| sum.stays_in_range(limits))
            };
            let best =
                candidates.filter(worthwhile).rev().max_by_key(|(period, count)| period * count);
            let (period, count) = best.unwrap_or((1, 1));
            let (run, later) = rest.split_at(period * count);
            folded.push(if count == 1 { first.clone() } else { self.looped(run, period) });
            rest = later;
        }
        folded
    }

    fn looped(&mut self, run: &[Folded], period: usize) -> Folded {
        let body = &run[..period];
        let (level, moving) = (level(body), moving(run, period));
        let mut notes = BTreeSet::new();
        for round in run.chunks(period) {
            let mut line = 0;
            for statement in round {
                notes.extend(statement.notes.iter().map(|(at, note)| (line + at, note.clone())));
                line += statement.lines;
            }
        }
        let form = Form::Loop(level, body.iter().map(|statement| statement.form).collect());
        Folded {
            form: self.0.insert_full(form).0,
            sums: [Sum::from((run.len() / period) as i64)].into_iter().chain(moving).collect(),
            notes,
            lines: body.iter().map(|statement| statement.lines).sum(),
            depth: level + 1,
        }
    }
}

fn sums(statements: &[Folded]) -> impl Iterator<Item = &Sum> {
    statements.iter().flat_map(|statement| &statement.sums)
}

/// The index of the counter of a loop around `body`.
fn level(body: &[Folded]) -> usize {
    body.iter().map(|statement| statement.depth).max().unwrap_or(0)
}

/// The numbers of the first `period` statements, as functions of the counter of their loop.
fn moving(run: &[Folded], period: usize) -> impl Iterator<Item = Sum> {
    let (body, later) = run.split_at(period);
    let level = level(body);
    sums(body).zip(sums(later)).map(move |(a, b)| a.stepping_to(b, level))
}

/// How many times the first `period` statements come in a row.
fn repeats(statements: &[Folded], period: usize) -> usize {
    let (first, second) = (&statements[..period], &statements[period..2 * period]);
    let alike = |round: &[Folded]| round.iter().zip(first).all(|(a, b)| a.form == b.form);
    if !alike(second) || first.iter().any(|statement| statement.depth == COUNTERS.len()) {
        return 1;
    }
    let in_step = |&(index, round): &(i128, &[Folded])| {
        let mut numbers = itertools::izip!(sums(first), sums(second), sums(round));
        alike(round) && numbers.all(|(a, b, this)| a.along(b, index) == *this)
    };
    (0..).zip(statements.chunks_exact(period)).take_while(in_step).count()
}
