//! Finds a call in its source file, which may be missing or have changed.

use std::ops::Range;
use std::path::Path;

use rankcheck_model::report::CallSite;

use crate::input::read_text;
use crate::scenario::limits::SOURCE_BYTES;

/// Someone else's counterexample can name any file, and a report gets passed on. So only these are quoted.
const SOURCE_EXTENSIONS: &str =
    "rhai c h cc cpp cxx c++ hh hpp hxx cu hip f for f77 f90 f95 f03 f08 inc py pyx jl rs";

/// Whether `path` has the extension of a scenario or of a program's source.
pub fn is_code(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    SOURCE_EXTENSIONS.split(' ').any(|known| extension.eq_ignore_ascii_case(known))
}

/// The text of `file`, if it is an ordinary file of source code.
pub fn read(file: &str) -> Option<String> {
    let path = Some(Path::new(file)).filter(|path| is_code(path))?;
    path.metadata().ok().filter(|found| found.is_file() && found.len() <= SOURCE_BYTES as u64)?;
    read_text(path).ok()
}

/// The bytes of `text` to underline on `line`: the word at `column`, or else `call`, or else all.
pub fn span(
    text: &str,
    line: u32,
    column: Option<u32>,
    call: Option<&str>,
) -> Option<Range<usize>> {
    let before = line.checked_sub(1)? as usize;
    let start: usize = text.split_inclusive('\n').take(before).map(str::len).sum();
    let line = text.split('\n').nth(before)?;
    let word_at = |at: usize| {
        let rest = &line[at..];
        let length = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        at..at + length.max(rest.chars().next().map_or(0, char::len_utf8))
    };
    let at_column = column.map(|column| {
        let at = line.char_indices().nth(column.saturating_sub(1) as usize);
        word_at(at.map_or(line.len(), |(at, _)| at))
    });
    let whole = line.len() - line.trim_start().len()..line.len();
    let within = at_column
        .filter(|word| call.is_none_or(|call| line[word.clone()].starts_with(call)))
        .or_else(|| line.find(call?).map(word_at))
        .unwrap_or(whole);
    Some(start + within.start..start + within.end)
}

/// Where `site` is, as exactly as it is known: "a.c:12", "main+0x1f in ./app", or nothing.
pub fn place(site: &CallSite) -> Option<String> {
    match (site.file.as_str(), site.line, &site.function) {
        ("", _, function) => function.clone(),
        (file, Some(line), _) => Some(format!("{file}:{line}")),
        (file, None, Some(function)) => Some(format!("{function} in {file}")),
        (file, None, None) => Some(file.into()),
    }
}

/// "H5Fclose at a.c:12".
pub fn call(site: &CallSite) -> String {
    match place(site) {
        Some(place) => format!("{} at {place}", site.call),
        None => site.call.clone(),
    }
}
