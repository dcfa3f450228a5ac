//! What a scenario states about itself: ranks, profile, faults, existing files, expected result.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use rankcheck_model::Profile;
use rankcheck_model::call::Name;
use rankcheck_model::profile::suggestion;
use rankcheck_model::program::{ExistingFile, MAX_OFFSET, MAX_RANKS};
use rankcheck_model::report::{Kind, Report, Verdict};
use rhai::Dynamic;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::arguments::value;

/// The result that a scenario expects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Expectation {
    /// This verdict.
    Verdict(Verdict),
    /// A fault whose first finding is of this kind.
    Kind(Kind),
}

impl Expectation {
    /// No fault, after a complete search.
    pub const CLEAN: Self = Self::Verdict(Verdict::Clean);

    /// The most exact expectation that `report` meets.
    pub fn of(report: &Report) -> Self {
        report.findings.first().map_or(Self::Verdict(report.verdict), |f| Self::Kind(f.kind))
    }

    /// Whether `report` is as expected.
    pub fn is_met_by(self, report: &Report) -> bool {
        self == Self::of(report) || self == Self::Verdict(report.verdict)
    }
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Verdict(verdict) => verdict.fmt(f),
            Self::Kind(kind) => kind.fmt(f),
        }
    }
}

impl FromStr for Expectation {
    type Err = String;
    fn from_str(word: &str) -> Result<Self, String> {
        word.parse().map(Self::Verdict).or_else(|_| word.parse().map(Self::Kind)).map_err(|_| {
            let all = Verdict::iter().map(Self::Verdict).chain(Kind::iter().map(Self::Kind));
            let known: Vec<_> = all.map(|known| known.to_string()).collect();
            let near = suggestion(word, known.iter().map(String::as_str));
            format!("`{word}` is no verdict and no kind of finding{near}")
        })
    }
}

/// The statements that hold for the whole job.
#[derive(Default, PartialEq)]
pub(super) struct Header {
    pub ranks: Option<u32>,
    pub profile: Vec<String>,
    pub faults: Option<u32>,
    pub expected: Option<Expectation>,
}

/// What one rank, or several together, have stated.
#[derive(Default)]
pub(super) struct Declarations {
    pub header: Header,
    pub files: BTreeMap<Name, ExistingFile>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FileOptions {
    size: u64,
    hdf5: bool,
}

/// The outcome of a statement, or why it cannot stand.
pub(super) type Stated = Result<(), String>;

impl Declarations {
    pub fn ranks(&mut self, values: &[&mut Dynamic]) -> Stated {
        let count = value(values[0]).ok().filter(|count| (1..=MAX_RANKS).contains(count));
        let count = count.ok_or_else(|| format!("a program has from 1 to {MAX_RANKS} ranks"))?;
        once(&mut self.header.ranks, count)
    }

    /// Names are tried only with `verify`, as that costs more than all else that a rank does.
    pub fn profile(&mut self, values: &[&mut Dynamic], verify: bool) -> Stated {
        for names in values {
            let names = if names.is_array() { value(names)? } else { vec![value(names)?] };
            self.header.profile.extend::<Vec<String>>(names);
        }
        if verify {
            Profile::named(&self.header.profile).map_err(|why| why.to_string())?;
        }
        Ok(())
    }

    pub fn faults(&mut self, values: &[&mut Dynamic]) -> Stated {
        once(&mut self.header.faults, value(values[0])?)
    }

    pub fn expect(&mut self, values: &[&mut Dynamic]) -> Stated {
        once(&mut self.header.expected, value::<String>(values[0])?.parse()?)
    }

    pub fn existing_file(&mut self, values: &[&mut Dynamic]) -> Stated {
        let options = values.get(1).map(|options| value(options)).transpose()?;
        let FileOptions { size, hdf5 } = options.unwrap_or_default();
        if size > MAX_OFFSET {
            return Err("`size` is above the limit of 2^58".into());
        }
        self.add_file(ExistingFile { path: value(values[0])?, size, hdf5 })
    }

    fn add_file(&mut self, file: ExistingFile) -> Stated {
        match self.files.entry(file.path.clone()).or_insert_with(|| file.clone()) {
            known if *known == file => Ok(()),
            _ => Err(format!("the existing file `{}` is described in two ways", file.path)),
        }
    }

    /// Adds what other ranks have stated. A rank may state nothing, but not something else.
    pub fn merge(&mut self, other: Self) -> Stated {
        if self.header == Header::default() {
            self.header = other.header;
        } else if other.header != self.header && other.header != Header::default() {
            return Err("`ranks`, `profile`, `faults` and `expect` differ between ranks".into());
        }
        other.files.into_values().try_for_each(|file| self.add_file(file))
    }
}

fn once<T>(slot: &mut Option<T>, value: T) -> Stated {
    slot.replace(value).map_or(Ok(()), |_| Err("this is stated twice".into()))
}
