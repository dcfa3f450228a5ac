//! The reference, made from the model's own tables: for the terminal, and as the pages in `docs/`.

pub mod calls;
pub mod profiles;

use itertools::Itertools;

use crate::render::WIDTH;

/// Names, each with its wrapped description beside it.
pub fn columns(rows: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = rows.iter().map(|(name, _)| name.as_ref().len()).max().unwrap_or(0);
    let margin = " ".repeat(width + 4);
    let lines = rows.iter().map(|(name, text)| {
        let name = format!("  {:width$}  ", name.as_ref());
        let options =
            textwrap::Options::new(WIDTH).initial_indent(&name).subsequent_indent(&margin);
        textwrap::fill(text.as_ref(), options).trim_end().to_string()
    });
    lines.into_iter().join("\n")
}

/// A Markdown table.
fn table<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let lines = [head.map(String::from), head.map(|_| "---".into())].into_iter().chain(rows);
    lines.map(|cells| format!("| {} |", cells.join(" | "))).join("\n")
}

/// A doc comment on one line.
fn sentence(doc: &str) -> String {
    doc.split_whitespace().join(" ")
}
