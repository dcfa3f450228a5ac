//! The calls of a scenario, from the call table.

use anyhow::{Context, Result};
use itertools::Itertools;
use rankcheck_model::call::{Effect, HandleKind, Layer, Parameter, Returns, Role, Spec, TABLE};
use rankcheck_model::profile::suggestion;
use strum::IntoEnumIterator;

use super::{columns, sentence, table};
use crate::scenario::signature;

const INTRODUCTION: &str = "\
# Calls

The calls that a [scenario](scenarios.md) can make. `rankcheck calls NAME` describes one, and
`rankcheck calls --markdown` writes this page from the call table.

An argument in `[brackets]` can be left out, or given as an option. Options go in a map after the
other arguments. Unless its row says otherwise, an option's default is 0, false or empty.
*Agrees* marks what must be equal on all ranks of a collective call.";

fn of(layer: Layer) -> impl Iterator<Item = &'static Spec> + Clone {
    TABLE.iter().filter(move |spec| spec.layer == layer)
}

/// Every call as it is written, by library.
pub fn list() -> String {
    let calls = |layer| of(layer).map(|spec| format!("  {}", signature(spec))).join("\n");
    Layer::iter().map(|layer| format!("{layer}:\n{}", calls(layer))).join("\n\n")
}

/// One call with its arguments.
pub fn describe(name: &str) -> Result<String> {
    let spec = TABLE.iter().find(|spec| spec.name == name).with_context(|| {
        format!("no call is named `{name}`{}", suggestion(name, TABLE.iter().map(|spec| spec.name)))
    })?;
    let gives = gives(spec).map(|what| format!("Gives {what}.")).unwrap_or_default();
    let about = format!("{}\n{}", signature(spec), sentence(&format!("{} {gives}", spec.doc)));
    let arguments = spec.parameters.iter().map(|parameter| {
        let agrees = if parameter.agree { " Equal on all ranks." } else { "" };
        (parameter.name, sentence(parameter.doc) + agrees)
    });
    Ok(format!("{}\n\n{}", about.trim_end(), columns(arguments)).trim_end().into())
}

/// `docs/calls.md`. Calls that take the same arguments share a table of them.
pub fn page() -> String {
    let arguments = |spec: &Spec| spec.parameters.iter().map(|p| (p.name, p.doc)).collect_vec();
    let mut parts = vec![INTRODUCTION.to_string()];
    for layer in Layer::iter() {
        parts.push(format!("## {layer}"));
        for first in of(layer).unique_by(|spec| arguments(spec)) {
            let alike = of(layer).filter(|spec| arguments(spec) == arguments(first));
            let more = if alike.clone().count() > 1 { " and calls like it" } else { "" };
            parts.push(format!("### {}{more}", first.name));
            parts.push(table(["Call", "Gives", "Meaning"], alike.map(call_row)));
            if !first.parameters.is_empty() {
                let rows = first.parameters.iter().map(argument_row);
                parts.push(table(["Argument", "Given", "Agrees", "Meaning"], rows));
            }
        }
    }
    parts.join("\n\n")
}

fn call_row(spec: &Spec) -> [String; 3] {
    [format!("`{}`", signature(spec)), gives(spec).unwrap_or_default().into(), sentence(spec.doc)]
}

fn argument_row(parameter: &Parameter) -> [String; 4] {
    let given = match parameter.role {
        Role::Required => "by position",
        Role::Leading => "either way",
        Role::Option => "as an option",
    };
    let agrees = if parameter.agree { "yes" } else { "" };
    [format!("`{}`", parameter.name), given.into(), agrees.into(), sentence(parameter.doc)]
}

fn gives(spec: &Spec) -> Option<&'static str> {
    spec.effects.iter().find_map(|effect| match effect {
        Effect::Drops => None,
        Effect::Makes(HandleKind::Comm) => Some("a communicator"),
        Effect::Makes(HandleKind::Request) => Some("a request"),
        Effect::Makes(HandleKind::MpiFile) => Some("a file handle"),
        Effect::Makes(HandleKind::Descriptor) => Some("a descriptor"),
        Effect::Makes(_) => Some("an identifier"),
        Effect::Returns(Returns::Flag) => Some("true or false"),
        Effect::Returns(Returns::Number) => Some("an integer"),
        Effect::Returns(Returns::Status) => Some("a status, with `status: true`"),
        Effect::Returns(Returns::Value) => Some("an integer, with `value`"),
    })
}
