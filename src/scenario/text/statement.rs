//! One rank's calls as statements of a scenario, by the call table alone.

use std::collections::BTreeSet;

use itertools::Itertools;
use rankcheck_model::call::{ANY, Handle, HandleKind, Handles, UNLIMITED};
use rankcheck_model::program::{OnError, Step, Text};
use rankcheck_real_runner::spmd::Line;
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::scenario::arguments::positional;

/// Stands in a statement's text for each of its numbers.
pub(super) const HOLE: char = '\0';
/// The variable that stands for a handle which no call has made.
pub(super) const CLOSED: &str = "invalid";

const HANDLE_ARGUMENTS: [&str; 9] =
    ["comm", "request", "requests", "file", "id", "loc", "to_loc", "dataset", "attribute"];

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Statement {
    pub text: String,
    /// Where its result goes.
    pub variable: Option<String>,
    /// The variables that no later statement reads.
    pub last_uses: Vec<String>,
    pub uses_closed: bool,
}

/// `text` as a string literal.
pub(super) fn quoted(text: &str) -> String {
    let escaped = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    format!("\"{}\"", text.chars().map(escaped).format(""))
}

fn stem(kind: HandleKind) -> &'static str {
    match kind {
        HandleKind::Comm => "comm",
        HandleKind::Request => "request",
        HandleKind::MpiFile => "fh",
        HandleKind::Descriptor => "fd",
        HandleKind::AccessList => "fapl",
        HandleKind::File => "file",
        HandleKind::Group => "group",
        HandleKind::Dataset => "dataset",
        HandleKind::Attribute => "attribute",
        HandleKind::Datatype => "datatype",
        HandleKind::Object => "object",
    }
}

/// Writes one call.
struct Writer<'a> {
    variables: &'a FxHashMap<Handle, String>,
    numbers: Vec<i64>,
    uses_closed: bool,
}

impl Writer<'_> {
    fn call(&mut self, step: &Step) -> String {
        let (spec, mut arguments) = (step.call.spec(), step.call.arguments());
        let mut take = |name| Some((name, arguments.remove(name)?));
        let given =
            spec.parameters.iter().filter_map(|parameter| take(parameter.name)).collect_vec();
        let is_positional =
            |name: &str| positional(spec).iter().any(|parameter| parameter.name == name);
        let (leading, options) =
            given.split_at(given.partition_point(|(name, _)| is_positional(name)));
        let mut written = leading.iter().map(|(name, value)| self.value(name, value)).collect_vec();
        written.extend(
            (!options.is_empty())
                .then(|| self.map(options.iter().map(|(name, value)| (*name, value)))),
        );
        format!("{}({})", spec.name, written.join(", "))
    }

    fn map<'v>(&mut self, entries: impl Iterator<Item = (&'v str, &'v Value)>) -> String {
        format!(
            "#{{ {} }}",
            entries.map(|(name, value)| format!("{name}: {}", self.value(name, value))).join(", ")
        )
    }

    fn value(&mut self, name: &str, value: &Value) -> String {
        match value {
            Value::Null => "()".into(),
            Value::Bool(switch) => switch.to_string(),
            Value::String(text) => quoted(text),
            Value::Array(items) => {
                format!("[{}]", items.iter().map(|item| self.value(name, item)).join(", "))
            }
            Value::Object(hints) if name == "hints" => {
                let hint = |(key, value): (&String, _)| {
                    format!("{}: {}", quoted(key), self.value("", value))
                };
                format!("#{{ {} }}", hints.iter().map(hint).join(", "))
            }
            // A `shape` is in no place.
            Value::Object(map) => self.map(
                map.iter()
                    .map(|(key, value)| (key.as_str(), value))
                    .filter(|(key, _)| *key != "loc"),
            ),
            Value::Number(number) => {
                // Only a digest is too large for a scenario, and half of its range does as well.
                self.number(
                    name,
                    number.as_i64().unwrap_or_else(|| (number.as_u64().unwrap_or(0) >> 1) as i64),
                )
            }
        }
    }

    fn number(&mut self, name: &str, number: i64) -> String {
        match name {
            _ if HANDLE_ARGUMENTS.contains(&name) => match Handle(number as u32) {
                Handle::WORLD => "MPI_COMM_WORLD",
                Handle::SELF => "MPI_COMM_SELF",
                handle => self.variables.get(&handle).map_or_else(
                    || {
                        self.uses_closed = true;
                        CLOSED
                    },
                    String::as_str,
                ),
            }
            .into(),
            "source" if number == i64::from(ANY) => "MPI_ANY_SOURCE".into(),
            "tag" | "recvtag" if number == i64::from(ANY) => "MPI_ANY_TAG".into(),
            "maxdims" if number == UNLIMITED as i64 => "H5S_UNLIMITED".into(),
            _ => {
                self.numbers.push(number);
                HOLE.into()
            }
        }
    }
}

/// A variable's name is free again after its last use, so that the rounds of a loop read alike.
pub(super) fn lines(
    text: &Text,
    notes: impl Fn(usize) -> BTreeSet<String>,
) -> Vec<Line<Statement>> {
    let mut last_use = FxHashMap::default();
    for (index, step) in text.steps.iter().enumerate() {
        step.call.each_handle(&mut |handle| _ = last_use.insert(handle, index));
    }
    let (mut variables, mut lines, mut policy) =
        (FxHashMap::default(), Vec::new(), OnError::default());
    for (index, step) in text.steps.iter().enumerate() {
        if std::mem::replace(&mut policy, step.on_error) != policy {
            let text = format!("on_error({})", serde_json::json!(policy));
            lines.push(Line {
                shape: Statement { text, ..Statement::default() },
                numbers: Vec::new(),
                notes: BTreeSet::new(),
            });
        }
        let mut writer = Writer { variables: &variables, numbers: Vec::new(), uses_closed: false };
        let text = writer.call(step);
        let Writer { numbers, uses_closed, .. } = writer;

        let is_used = last_use.get(&step.out).is_some_and(|&last| last > index);
        let variable =
            step.call.spec().makes().filter(|_| is_used && !variables.contains_key(&step.out)).map(
                |kind| {
                    let names = (1..).map(|n| {
                        if n == 1 { stem(kind).into() } else { format!("{}{n}", stem(kind)) }
                    });
                    names
                        .into_iter()
                        .find(|name| !variables.values().contains(name))
                        .expect("names never run out")
                },
            );
        let mut last_uses = Vec::new();
        step.call.each_handle(&mut |handle| {
            last_uses
                .extend((last_use[&handle] == index).then(|| variables.remove(&handle)).flatten());
        });
        variables.extend(variable.clone().map(|name| (step.out, name)));
        lines.push(Line {
            shape: Statement { text, variable, last_uses, uses_closed },
            numbers,
            notes: notes(index),
        });
    }
    lines
}
