//! Merges what each rank does into one listing with loops and tests of the rank, as a person would
//! write it. It knows no language: a statement is any shape with numbers in it.

mod loops;
mod number;

use std::collections::BTreeSet;
use std::hash::Hash;
use std::time::{Duration, Instant};

use itertools::Itertools;
use rankcheck_model::{RankId, RankSet};
use similar::{Algorithm, DiffTag};

use self::loops::{Folded, Form, Forms};
use self::number::Limits;
pub use self::number::{Number, Sum, condition};

/// After this long an alignment is only approximate: the listing is longer, but still right.
const ALIGNMENT_TIME: Duration = Duration::from_secs(2);

/// One statement of one rank.
#[derive(Clone, Debug)]
pub struct Line<S> {
    /// All that must be equal for two statements to be written once.
    pub shape: S,
    /// What may differ. Equal shapes have equally many numbers.
    pub numbers: Vec<i64>,
    /// Comments, which keep no statements apart.
    pub notes: BTreeSet<String>,
}

/// A statement of the merged listing.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Node<S> {
    Line {
        shape: S,
        numbers: Vec<Number>,
        notes: BTreeSet<String>,
    },
    /// `variable` counts from 0 to below `count`.
    Loop {
        variable: &'static str,
        count: Number,
        body: Vec<Node<S>>,
    },
    /// `if`, then `else if`. No rank is in two arms; with `otherwise`, the last arm has all the rest.
    If {
        arms: Vec<(RankSet, Vec<Node<S>>)>,
        otherwise: bool,
    },
}

/// One statement of the listing, as each of its ranks has it.
type Column<'a> = Vec<(RankId, &'a Folded)>;

/// The listing that does for each rank what its lines do.
pub fn merge<S: Clone + Eq + Hash>(ranks: Vec<Vec<Line<S>>>) -> Vec<Node<S>> {
    let mut forms = Forms::default();
    let limits =
        Limits { counter: ranks.iter().map(Vec::len).max().unwrap_or(0), rank: ranks.len() };
    let folded = ranks.into_iter().map(|lines| forms.fold(lines, limits)).collect_vec();
    let rows = (0..).map(RankId).zip(folded.iter().map(Vec::as_slice)).collect_vec();
    let mut nodes = Vec::new();
    let members = |column: &Column| column.iter().map(|(rank, _)| *rank).collect::<RankSet>();
    for (guard, columns) in &align(&rows).into_iter().chunk_by(members) {
        let body = columns.map(|column| node(&forms, &column, limits)).collect_vec();
        match nodes.last_mut() {
            _ if guard.len() == rows.len() => nodes.extend(body),
            Some(Node::If { arms, otherwise })
                if arms.iter().all(|(taken, _)| !guard.iter().any(|rank| taken.contains(rank))) =>
            {
                arms.push((guard, body));
                *otherwise = arms.iter().map(|(ranks, _)| ranks.len()).sum::<usize>() == rows.len();
            }
            _ => nodes.push(Node::If { arms: vec![(guard, body)], otherwise: false }),
        }
    }
    nodes
}

/// Adds each distinct sequence of forms in turn, along a longest common subsequence.
fn align<'a>(rows: &[(RankId, &'a [Folded])]) -> Vec<Column<'a>> {
    let forms = |row: &[Folded]| row.iter().map(|folded| folded.form).collect_vec();
    let classes = rows.iter().into_group_map_by(|(_, row)| forms(row));
    let deadline = Some(Instant::now() + ALIGNMENT_TIME);
    let mut columns: Vec<Column> = Vec::new();
    for (new, class) in classes.into_iter().sorted_by_key(|(_, class)| class[0].0) {
        let old = columns.iter().map(|column| column[0].1.form).collect_vec();
        let column = |at: usize| class.iter().map(|(rank, row)| (*rank, &row[at])).collect_vec();
        let mut merged = Vec::new();
        for change in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline)
        {
            let (tag, kept, added) = change.as_tag_tuple();
            let kept = kept.map(|at| std::mem::take(&mut columns[at]));
            match tag {
                DiffTag::Equal => {
                    merged.extend(kept.zip(added).map(|(old, at)| [old, column(at)].concat()));
                }
                _ => merged.extend(kept.chain(added.map(column))),
            }
        }
        columns = merged;
    }
    columns.iter_mut().for_each(|column| column.sort_by_key(|(rank, _)| *rank));
    columns
}

fn node<S: Clone>(forms: &Forms<S>, column: &Column, limits: Limits) -> Node<S> {
    let first = column[0].1;
    let of_ranks = |at: usize| column.iter().map(move |(rank, own)| (*rank, &own.sums[at]));
    let mut numbers =
        (0..first.sums.len()).map(|at| Number::fit(&of_ranks(at).collect_vec(), limits));
    let notes = column.iter().flat_map(|(_, own)| &own.notes).cloned().collect();
    build(forms, first.form, &mut numbers, &notes, &mut 0)
}

/// `line` counts the lines built so far, which is how `notes` know theirs.
fn build<S: Clone>(
    forms: &Forms<S>,
    form: usize,
    numbers: &mut impl Iterator<Item = Number>,
    notes: &BTreeSet<(usize, String)>,
    line: &mut usize,
) -> Node<S> {
    match forms.get(form) {
        Form::Line(shape, count) => {
            let own = notes.iter().filter(|(at, _)| at == line).map(|(_, note)| note.clone());
            let notes = own.collect();
            *line += 1;
            Node::Line { shape: shape.clone(), numbers: numbers.take(*count).collect(), notes }
        }
        Form::Loop(level, body) => Node::Loop {
            variable: number::COUNTERS[*level],
            count: numbers.next().expect("a loop's first number is its count"),
            body: body.iter().map(|&form| build(forms, form, numbers, notes, line)).collect(),
        },
    }
}

#[cfg(test)]
mod tests;
