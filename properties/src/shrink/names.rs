//! Replaces the names that a program gives its files and objects, and forgets its source places.

use std::sync::Arc;

use itertools::Itertools;
use rankcheck_model::Program;
use rankcheck_model::call::{Call, Layer, Name};
use rankcheck_model::profile::Driver;
use rankcheck_model::program::{ExistingFile, Site, Step, Text};
use rustc_hash::FxHashMap;
use serde_json::Value;
use strum::IntoEnumIterator;

/// What the new names are like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumIter)]
enum Spelling {
    /// Such as `data`, `data_b` and `group2`. Names that differ only in a number still do.
    #[default]
    Plain,
    /// Letters only, as many as there were. The length of a name can decide HDF5's layout.
    SameLength,
}

/// Equal names get equal replacements, and others different ones.
#[derive(Default)]
struct Names {
    spelling: Spelling,
    files: FxHashMap<String, String>,
    objects: FxHashMap<String, String>,
    /// For each old name without its digits: the new stem, and the last number that it got.
    families: FxHashMap<(String, bool), (String, usize)>,
    /// How many names have been made of each stem or length.
    counts: FxHashMap<String, usize>,
    sites: FxHashMap<Arc<Site>, Arc<Site>>,
}

/// `number` in base 26, padded to `width`.
fn letters(number: usize, width: usize) -> String {
    let places = std::iter::successors(Some(number), |rest| (*rest >= 26).then_some(rest / 26));
    let digits = places.map(|rest| char::from(b'a' + (rest % 26) as u8)).collect_vec();
    format!("{:a>width$}", String::from_iter(digits.into_iter().rev()))
}

impl Names {
    fn next(&mut self, series: &str) -> usize {
        *self.counts.entry(series.into()).and_modify(|count| *count += 1).or_default()
    }

    fn fresh(&mut self, old: &str, stem: &str) -> String {
        if self.spelling == Spelling::SameLength {
            let series = old.len().to_string();
            let new = letters(self.next(&series), old.len());
            // Where letters run out, the digits keep it apart from the names of the next length.
            return if new.len() > old.len() { new + &series } else { new };
        }
        let word = old.replace(|c: char| c.is_ascii_digit(), "");
        let family = (word.clone(), word != old);
        if !self.families.contains_key(&family) {
            let stem = match self.next(stem) {
                0 => stem.into(),
                later => format!("{stem}_{}", letters(later, 1)),
            };
            self.families.insert(family.clone(), (stem, 0));
        }
        let (stem, number) = self.families.get_mut(&family).expect("it has been inserted");
        *number += 1;
        if family.1 { format!("{stem}{number}") } else { stem.clone() }
    }

    fn file(&mut self, path: &str, hdf5: bool) -> String {
        let (driver, path) = Driver::of_prefix(path);
        let driver = driver.map(|driver| format!("{driver}:")).unwrap_or_default();
        let new = format!("file{}.{}", self.files.len() + 1, if hdf5 { "h5" } else { "bin" });
        format!("{driver}{}", self.files.entry(path.into()).or_insert(new))
    }

    fn object(&mut self, path: &str, call: &str) -> String {
        let stems = [("H5G", "group"), ("H5D", "data"), ("H5A", "attribute"), ("H5T", "type")];
        let stem = stems
            .iter()
            .find(|(prefix, _)| call.starts_with(prefix))
            .map_or("name", |(_, stem)| stem);
        let part = |part: &str| match part {
            "" | "." => part.into(),
            _ => {
                if !self.objects.contains_key(part) {
                    let new = self.fresh(part, stem);
                    self.objects.insert(part.into(), new);
                }
                self.objects[part].clone()
            }
        };
        path.split('/').map(part).join("/")
    }

    fn rename(&mut self, call: &Call, argument: &str, value: &mut Value) {
        let hdf5 = call.spec().layer == Layer::Hdf5;
        match (argument, value) {
            ("path", Value::String(path)) => *path = self.file(path, hdf5),
            ("to", Value::String(path)) if !hdf5 => *path = self.file(path, false),
            ("name" | "to" | "object", Value::String(path)) => {
                *path = self.object(path, call.name())
            }
            ("shape", Value::Object(shape)) => {
                shape.iter_mut().for_each(|(name, value)| self.rename(call, name, value))
            }
            _ => {}
        }
    }

    fn step(&mut self, step: &Step) -> Step {
        let mut arguments = step.call.arguments();
        arguments.iter_mut().for_each(|(name, value)| self.rename(&step.call, name, value));
        let call = Call::from_name(step.call.name(), Value::Object(arguments));
        // Whether two calls are written in one place decides the kind of a mismatch.
        let column = Some(self.sites.len() as u32 + 1);
        let blank = || Arc::new(Site { column, ..Site::default() });
        Step {
            site: self.sites.entry(step.site.clone()).or_insert_with(blank).clone(),
            on_error: step.on_error,
            ..Step::new(call.expect("only names have changed"), step.out)
        }
    }
}

/// `program` with new names, and numbers for its source places.
fn anonymous(program: &Program, spelling: Spelling) -> Program {
    let mut names = Names { spelling, ..Names::default() };
    let text =
        |text: &Arc<Text>| Text::new(text.steps.iter().map(|step| names.step(step)).collect());
    let mut anonymous = Program::new(program.ranks.iter().map(text));
    let file = |file: &ExistingFile| ExistingFile {
        path: Name::from(names.file(&file.path, file.hdf5)),
        ..*file
    };
    anonymous.files = program.files.iter().map(file).collect();
    anonymous
}

/// The first renaming of `program` that `keeps` accepts, with what that returns.
pub fn renamed<T>(
    program: &Program,
    mut keeps: impl FnMut(&Program) -> Option<T>,
) -> Option<(Program, T)> {
    let mut renamings = Spelling::iter().map(|spelling| anonymous(program, spelling));
    renamings.find_map(|program| keeps(&program).map(|kept| (program, kept)))
}
