//! What is wrong with a scenario, and where.

use std::fmt;
use std::sync::Arc;

use rankcheck_model::RankId;
use rankcheck_model::call::TABLE;
use rankcheck_model::profile::suggestion;
use rhai::{EvalAltResult, LexError, ParseError, ParseErrorType, Position};

use super::interpreter::{CONSTANTS, FUNCTIONS};
use super::share::line_and_column;
use super::{Script, limits, signature};

/// What is wrong with a scenario, and where.
#[derive(Clone, Debug)]
pub struct ScenarioError {
    /// One line that says it.
    pub message: String,
    /// The scenario's file.
    pub file: String,
    /// Its text.
    pub text: Arc<str>,
    /// The line, from 1.
    pub line: Option<u32>,
    /// The column, from 1.
    pub column: Option<u32>,
    /// The rank that met the error, and the rank count.
    pub rank: Option<(RankId, u32)>,
    /// What to change.
    pub help: Option<String>,
}

impl fmt::Display for ScenarioError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.message),
            None => write!(f, "{}: {}", self.file, self.message),
        }
    }
}

impl std::error::Error for ScenarioError {}

impl ScenarioError {
    pub(super) fn at(self, position: Position) -> Self {
        let (line, column) = line_and_column(position);
        Self { line, column, ..self }
    }

    pub(super) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl Script {
    pub(super) fn error(&self, message: impl ToString) -> ScenarioError {
        ScenarioError {
            message: message.to_string().chars().take(limits::PRINTED_CHARS).collect(),
            file: self.file.clone(),
            text: self.source.clone(),
            line: None,
            column: None,
            rank: None,
            help: None,
        }
    }

    pub(super) fn syntax_error(&self, error: &ParseError) -> ScenarioError {
        let message = match error.err_type() {
            ParseErrorType::ExprTooDeep => format!("nesting is deeper than {}", limits::DEPTH),
            other => lower_first(&other.to_string()),
        };
        let help = match error.err_type() {
            ParseErrorType::BadInput(LexError::UnexpectedInput(text)) if !text.is_ascii() => Some(
                format!("this is {}; type plain spaces, quotes and signs", text.escape_unicode()),
            ),
            ParseErrorType::BadInput(LexError::MalformedChar(_)) => {
                Some("a string takes double quotes".into())
            }
            _ if message.starts_with("'#'") => {
                Some("a comment starts with `//`, and a map with `#{`".into())
            }
            _ => None,
        };
        ScenarioError { help, ..self.error(message).at(error.position()) }
    }

    pub(super) fn runtime_error(&self, mut error: &EvalAltResult) -> ScenarioError {
        let mut position = error.position();
        let mut in_function = false;
        while let EvalAltResult::ErrorInFunctionCall(_, _, inner, _) = error {
            (error, position, in_function) = (inner, inner.position().or_else(position), true);
        }
        let explained = match error {
            EvalAltResult::ErrorFunctionNotFound(call, _) => self.unknown_function(call),
            EvalAltResult::ErrorVariableNotFound(name, _) => {
                self.unknown_variable(name, in_function)
            }
            EvalAltResult::ErrorStackOverflow(_) => {
                self.error(format!("functions call each other deeper than {}", limits::DEPTH))
            }
            EvalAltResult::ErrorRuntime(thrown, _) => self.error(thrown),
            other => {
                let text = other.to_string();
                let place = format!(" ({})", other.position());
                self.error(lower_first(text.strip_suffix(&place).unwrap_or(&text)))
            }
        };
        explained.at(position)
    }

    /// `call` is the name, then the types of the arguments in brackets.
    fn unknown_function(&self, call: &str) -> ScenarioError {
        let call = call.replace("&str | ImmutableString | String", "string").replace("i64", "int");
        let (name, types) = call.split_once(' ').unwrap_or((&call, ""));
        let calls = TABLE.iter().map(|spec| (spec.name, signature(spec)));
        let known: Vec<_> =
            calls.chain(FUNCTIONS.iter().map(|&(name, usage)| (name, usage.into()))).collect();
        if let Some((_, usage)) = known.iter().find(|(known, _)| *known == name) {
            let error = self.error(format!("`{name}` does not take the arguments {types}"));
            return error.help(format!("write it as `{usage}`"));
        }
        let own = self.names_after(&["fn"]).filter(|own| *own != name);
        let near = suggestion(name, known.iter().map(|(name, _)| *name).chain(own));
        let error = self.error(format!("there is no function `{name}{types}`{near}"));
        if name.starts_with("H5") || name.starts_with("MPI_") {
            error.help(
                "`rankcheck calls` lists the calls; spaces, types and lists are their options",
            )
        } else {
            error
        }
    }

    fn unknown_variable(&self, name: &str, in_function: bool) -> ScenarioError {
        let own: Vec<_> = self.names_after(&["let", "const", "for"]).collect();
        let others = own.iter().chain(&CONSTANTS).copied().filter(|other| *other != name);
        let error =
            self.error(format!("there is no variable `{name}`{}", suggestion(name, others)));
        if in_function && own.contains(&name) {
            error.help("a function does not see the variables around it: pass it as an argument")
        } else {
            error
        }
    }

    /// The words that follow one of `keywords`: close enough for a suggestion.
    fn names_after<'a>(&'a self, keywords: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let words = self.source.split(|c: char| !c.is_alphanumeric() && c != '_');
        let words = words.filter(|word| !word.is_empty());
        let pairs = words.clone().zip(words.skip(1));
        pairs.filter(|(word, _)| keywords.contains(word)).map(|(_, name)| name)
    }
}

fn lower_first(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_lowercase).chain(chars).collect()
}
