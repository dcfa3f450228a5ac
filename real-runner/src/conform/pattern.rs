//! The sequences that the model allows beneath one call.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;
use rankcheck_model::engine::OpenChoice;

use super::operation::Operation;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Item {
    Fixed(Operation),
    /// Any number of each of these, in any order.
    Repeated(Vec<OpenChoice>),
    /// At most one.
    Optional(OpenChoice),
    /// A step that a process takes once, and may have taken for an earlier program of its launch.
    Once(Operation),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Pattern(Vec<Item>);

/// The forms that `choice` can take, as names. Every root is rank 0. `Writes` is one collective write for each entry.
fn forms(choice: OpenChoice) -> &'static [&'static str] {
    match choice {
        OpenChoice::MetadataBroadcasts => &["Bcast"],
        OpenChoice::SyncPoints => &[
            "Barrier Bcast",
            "Barrier Bcast Bcast",
            "Barrier Bcast Bcast Barrier",
            "Barrier Bcast Bcast File_set_view File_write_at_all File_set_view Barrier",
        ],
        OpenChoice::TransferSyncPoints => {
            &["Barrier Bcast Bcast Writes Barrier", "Barrier Writes Bcast Bcast"]
        }
        OpenChoice::Flush => &[
            "Barrier Barrier",
            "Barrier File_set_view File_write_at_all File_set_view Barrier",
            "Barrier Bcast",
            "Barrier Bcast Bcast",
        ],
        OpenChoice::Shrink => &[
            "Barrier Bcast",
            "Barrier Bcast File_set_size Barrier",
            "Barrier File_get_size Bcast",
            "Barrier File_get_size Bcast File_set_size Barrier",
        ],
        OpenChoice::Resize => &["File_set_size Barrier"],
        OpenChoice::Truncate => &[
            "Bcast",
            "Bcast File_set_size Barrier",
            "File_get_size Bcast",
            "File_get_size Bcast File_set_size Barrier",
        ],
    }
}

/// Whether `choice` is taken at most once, in place of the rest of the model's function.
pub(super) fn is_single(choice: OpenChoice) -> bool {
    !matches!(
        choice,
        OpenChoice::MetadataBroadcasts | OpenChoice::SyncPoints | OpenChoice::TransferSyncPoints
    )
}

/// Where `choice` can end, if it is taken once at `at`.
fn after(choice: OpenChoice, seen: &[Operation], at: usize) -> impl Iterator<Item = usize> {
    forms(choice).iter().filter_map(move |form| follow(form, seen, at))
}

fn follow(form: &str, seen: &[Operation], at: usize) -> Option<usize> {
    let write = |&at: &usize| follow("File_set_view File_write_at_all File_set_view", seen, at);
    form.split(' ').try_fold(at, |at, name| match name {
        "Writes" => std::iter::successors(Some(at), write).last(),
        _ => (seen.get(at)?.to_string() == name).then_some(at + 1),
    })
}

impl Pattern {
    pub fn push(&mut self, operation: Operation) {
        self.0.push(Item::Fixed(operation));
    }

    pub fn push_once(&mut self, operation: Operation) {
        self.0.push(Item::Once(operation));
    }

    pub fn open(&mut self, choice: OpenChoice) {
        match (choice, self.0.last_mut()) {
            _ if is_single(choice) => self.0.push(Item::Optional(choice)),
            (_, Some(Item::Repeated(choices))) if choices.contains(&choice) => {}
            (_, Some(Item::Repeated(choices))) => choices.push(choice),
            _ => self.0.push(Item::Repeated(vec![choice])),
        }
    }

    /// Drops each step that is `same` as the one before it.
    pub fn dedup(&mut self, same: impl Fn(&Operation, &Operation) -> bool) {
        self.0.dedup_by(|a, b| matches!((a, b), (Item::Fixed(a), Item::Fixed(b)) if same(a, b)));
    }

    pub fn retain(&mut self, keep: impl Fn(&Operation) -> bool) {
        self.0.retain(|item| !matches!(item, Item::Fixed(operation) | Item::Once(operation) if !keep(operation)));
    }

    /// Whether it allows one sequence only.
    pub fn is_exact(&self, fresh: bool) -> bool {
        self.0
            .iter()
            .all(|item| matches!((item, fresh), (Item::Fixed(_), _) | (Item::Once(_), true)))
    }

    /// If it does not allow `seen`: how far they agree, and what the model has there.
    /// `fresh` says that the process has run no other program.
    pub fn refusal(&self, seen: &[Operation], fresh: bool) -> Option<(usize, Option<&Operation>)> {
        let mut reached = BTreeSet::from([0]);
        let furthest = |reached: &BTreeSet<usize>| *reached.last().expect("it is never empty");
        for item in &self.0 {
            match item {
                Item::Fixed(wanted) | Item::Once(wanted) => {
                    let fits = reached.iter().filter(|&&at| seen.get(at) == Some(wanted));
                    let mut next: BTreeSet<_> = fits.map(|at| at + 1).collect();
                    if matches!(item, Item::Once(_)) && !fresh {
                        next.extend(&reached);
                    }
                    if next.is_empty() {
                        return Some((furthest(&reached), Some(wanted)));
                    }
                    reached = next;
                }
                Item::Optional(choice) => {
                    let ends = reached.iter().flat_map(|&at| after(*choice, seen, at));
                    reached.extend(ends.collect_vec());
                }
                Item::Repeated(choices) => {
                    for at in 0..seen.len() {
                        if reached.contains(&at) {
                            reached.extend(choices.iter().flat_map(|&it| after(it, seen, at)));
                        }
                    }
                }
            }
        }
        (furthest(&reached) < seen.len()).then(|| (furthest(&reached), None))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let word = |item: &Item| match item {
            Item::Fixed(operation) | Item::Once(operation) => operation.to_string(),
            Item::Repeated(choices) => format!("{{{:?}}}", choices.iter().format("|")),
            Item::Optional(choice) => format!("[{choice:?}]"),
        };
        write!(f, "{}", self.0.iter().map(word).format(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sequence(names: &str) -> Vec<Operation> {
        let collective = |name: &str| Operation::Collective { name: name.into(), root: None };
        names.split_whitespace().map(collective).collect()
    }

    #[test]
    fn an_open_choice_allows_only_its_own_forms_at_its_own_place() {
        let mut pattern = Pattern::default();
        pattern.open(OpenChoice::MetadataBroadcasts);
        pattern.open(OpenChoice::SyncPoints);
        pattern.push(sequence("Barrier").remove(0));
        pattern.open(OpenChoice::Resize);
        let allows = |names| pattern.refusal(&sequence(names), true).is_none();
        assert!(allows("Barrier"));
        assert!(allows("Bcast Barrier Bcast Bcast Barrier File_set_size Barrier"));
        assert!(!allows(""));
        assert!(!allows("Barrier Barrier"));
        assert!(!allows("Barrier File_set_size"));
        assert!(!allows("Barrier File_set_size Barrier File_set_size Barrier"));
        assert!(!allows("Allreduce Barrier"));
    }
}
