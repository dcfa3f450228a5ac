//! One process's log, as the calls that it made and those beneath them.

use std::ops::Range;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::fields::{Fields, varint};
use super::format::{Api, Key, MAGIC, Origin, Record, VERSION, header};

/// The size of the largest log that is read.
pub const MAX_LOG_BYTES: u64 = u32::MAX as u64;

/// A log's first bytes, which change while its process runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Header([u64; header::BYTES / 8]);

impl Header {
    /// `None` if `bytes` do not begin as a log does.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let words = bytes.get(..header::BYTES)?.as_chunks().0;
        (words[0] == MAGIC).then(|| Self(std::array::from_fn(|at| u64::from_le_bytes(words[at]))))
    }

    pub fn word(&self, index: usize) -> u64 {
        self.0[index]
    }
}

pub(super) struct Function {
    pub name: String,
    /// The function whose arguments it shares.
    pub family: String,
    pub api: Api,
}

/// A call site as the process knew it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Place {
    /// A return address, in a binary that was last changed at `time`.
    Code {
        binary: String,
        time: i64,
        address: u64,
    },
    Python {
        file: String,
        function: String,
        line: u32,
    },
}

#[derive(Clone, Copy)]
struct Entry {
    function: u32,
    /// Where its two records start; `exit` is 0 until it returns.
    entry: u32,
    exit: u32,
    parent: Option<u32>,
    origin: Origin,
}

/// What one process did.
#[derive(Default)]
pub struct Log {
    bytes: Vec<u8>,
    pub(super) header: Header,
    pub(super) functions: Vec<Function>,
    pub(super) places: FxHashMap<i64, Place>,
    facts: Vec<(String, String)>,
    entries: Vec<Entry>,
    /// The calls that had not returned when the log ended, outermost first.
    unfinished: Vec<u32>,
    /// Whether it stops short of the length that its header states.
    pub(super) damaged: bool,
}

/// One call in a log.
#[derive(Clone, Copy)]
pub struct Logged<'a> {
    log: &'a Log,
    /// How many calls began before it.
    pub index: u32,
    pub(super) function: usize,
    /// Who made it.
    pub origin: Origin,
    /// Its arguments.
    pub entry: Fields<'a>,
    /// Its results, if it returned.
    pub exit: Option<Fields<'a>>,
}

fn record<'a>(bytes: &mut &'a [u8]) -> Option<(Record, Fields<'a>)> {
    let prefix = varint(bytes)?;
    let fields = bytes.split_off(..(prefix >> 3) as usize)?;
    Some((Record::numbered(prefix as i64 & 7)?, Fields(fields)))
}

impl Log {
    /// Reads as much of `bytes` as is whole, up to a call of `MPI_Abort`.
    pub fn parse(mut bytes: Vec<u8>) -> Result<Self> {
        let Some(header) = Header::of(&bytes) else { anyhow::bail!("it is no log of rankcheck") };
        let version = header.word(header::VERSION);
        ensure!(version == VERSION, "its format is {version}; this release reads {VERSION}");
        let length = header.word(header::LENGTH).max(header::BYTES as u64);
        ensure!(length <= MAX_LOG_BYTES, "it has over 4 GiB");
        bytes.truncate(length as usize);
        let mut log = Self::default();
        log.damaged = log.read_records(&bytes).is_none() || (bytes.len() as u64) < length;
        log.unfinished = log.calls_in_progress();
        Ok(Self { bytes, header, ..log })
    }

    fn calls_in_progress(&self) -> Vec<u32> {
        (0..).zip(&self.entries).filter(|(_, call)| call.exit == 0).map(|(at, _)| at).collect()
    }

    fn read_records(&mut self, bytes: &[u8]) -> Option<()> {
        let mut functions = FxHashMap::default();
        let mut stacks = FxHashMap::<i64, Vec<u32>>::default();
        let mut rest = &bytes[header::BYTES..];
        while !rest.is_empty() {
            let start = (bytes.len() - rest.len()) as u32;
            let (kind, fields) = record(&mut rest)?;
            let text = |key| fields.text(key).into_owned();
            match kind {
                Record::Enter => {
                    let stack = stacks.entry(fields.int(Key::Thread)).or_default();
                    self.entries.push(Entry {
                        function: *functions.get(&fields.get(Key::Function)?)?,
                        entry: start,
                        exit: 0,
                        parent: stack.last().copied(),
                        origin: Origin::numbered(fields.int(Key::Origin))?,
                    });
                    stack.push(self.entries.len() as u32 - 1);
                    // It may run exit handlers, or even return, before the launcher ends the process.
                    if self.aborted() {
                        break;
                    }
                }
                Record::Leave => {
                    let call = stacks.get_mut(&fields.int(Key::Thread))?.pop()?;
                    self.entries[call as usize].exit = start;
                }
                Record::Function => {
                    functions.insert(fields.int(Key::Function), self.functions.len() as u32);
                    let api = Api::numbered(fields.int(Key::Api))?;
                    let name = text(Key::Name);
                    let name =
                        name.strip_prefix("PMPI").map_or(name.clone(), |s| format!("MPI{s}"));
                    self.functions.push(Function { name, family: text(Key::Family), api });
                }
                Record::Site => {
                    let (path, time) = (text(Key::Path), fields.int(Key::Time));
                    let place = match fields.get(Key::Line) {
                        Some(line) => Place::Python {
                            file: path,
                            function: text(Key::Name),
                            line: line as u32,
                        },
                        None => {
                            Place::Code { binary: path, time, address: fields.size(Key::Offset) }
                        }
                    };
                    self.places.insert(fields.int(Key::Site), place);
                }
                Record::Fact => self.facts.push((text(Key::Name), text(Key::Value))),
            }
        }
        Some(())
    }

    /// What the process noted under `name`, in order.
    pub fn facts<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.facts.iter().filter(move |fact| fact.0 == name).map(|fact| &*fact.1)
    }

    /// The first such fact.
    pub fn fact<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.facts(name).next()
    }

    pub(super) fn number(&self, name: &str) -> Option<u32> {
        self.fact(name)?.parse().ok()
    }

    /// Whether the process ran to its end.
    pub fn exited(&self) -> bool {
        self.fact("exited").is_some()
    }

    /// Whether its last call is `MPI_Abort`.
    pub(super) fn aborted(&self) -> bool {
        let last = self.entries.last();
        last.is_some_and(|call| self.functions[call.function as usize].family == "MPI_Abort")
    }

    /// Whether the C library runs `call` as the process exits, as it does HDF5's shutdown.
    pub(super) fn is_at_exit(&self, call: Logged) -> bool {
        let place = call.entry.get(Key::Site).and_then(|site| self.places.get(&site));
        call.origin == Origin::Stray
            && matches!(place, Some(Place::Code { binary, .. }) if binary.contains("/libc.so"))
    }

    /// Whether the application chose to exit, and has not called `MPI_Finalize` or `MPI_Abort`.
    pub(super) fn left_early(&self) -> bool {
        let ends = |function: &Function| ["MPI_Finalize", "MPI_Abort"].contains(&&*function.family);
        !self.functions.iter().any(ends)
            && self.unfinished().next().map_or(self.exited(), |call| self.is_at_exit(call))
    }

    /// The call that began after `index` others.
    pub fn call(&self, index: u32) -> Logged<'_> {
        let Entry { function, entry, exit, origin, .. } = self.entries[index as usize];
        let fields = |at: u32| record(&mut &self.bytes[at as usize..]).map(|record| record.1);
        Logged {
            log: self,
            index,
            function: function as usize,
            origin,
            entry: fields(entry).unwrap_or_default(),
            exit: (exit != 0).then(|| fields(exit)).flatten(),
        }
    }

    /// Every call, in the order of entry.
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = Logged<'_>> + ExactSizeIterator {
        (0..self.entries.len() as u32).map(|index| self.call(index))
    }

    /// The calls that `wanted` picks by their library and their origin, without decoding the others.
    pub(super) fn select(
        &self,
        wanted: impl Fn(Api, Origin) -> bool,
    ) -> impl Iterator<Item = Logged<'_>> {
        let picked = (0..).zip(&self.entries).filter(move |(_, call)| {
            wanted(self.functions[call.function as usize].api, call.origin)
        });
        picked.map(|(index, _)| self.call(index))
    }

    /// The calls that had not returned when the log ended, outermost first.
    pub fn unfinished(&self) -> impl DoubleEndedIterator<Item = Logged<'_>> {
        self.unfinished.iter().map(|&index| self.call(index))
    }
}

impl<'a> Logged<'a> {
    /// The function's name, with `MPI_` for `PMPI_`.
    pub fn name(&self) -> &'a str {
        &self.log.functions[self.function].name
    }

    /// The function whose arguments it shares: `read` for `pread64`.
    pub fn family(&self) -> &'a str {
        &self.log.functions[self.function].family
    }

    /// The library that it belongs to.
    pub fn api(&self) -> Api {
        self.log.functions[self.function].api
    }

    /// Its results; none if it has not returned.
    pub fn results(&self) -> Fields<'a> {
        self.exit.unwrap_or_default()
    }

    /// Whether it returned an error.
    pub fn failed(&self) -> bool {
        self.results().has(Key::Failed)
    }

    /// Whether it returned without one.
    pub fn succeeded(&self) -> bool {
        self.exit.is_some() && !self.failed()
    }

    /// It, and the calls that began after it.
    pub(super) fn onward(self) -> impl Iterator<Item = Self> {
        (self.index..self.log.entries.len() as u32).map(move |index| self.log.call(index))
    }

    /// The call that it was made beneath.
    pub fn parent(&self) -> Option<Self> {
        self.log.entries[self.index as usize].parent.map(|parent| self.log.call(parent))
    }

    /// This call and those that it was made beneath, innermost first.
    pub fn ancestry(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), Self::parent)
    }

    /// The bytes of the log that were written while it ran.
    pub(super) fn span(&self) -> Range<u32> {
        let Entry { entry, exit, .. } = self.log.entries[self.index as usize];
        entry..if exit == 0 { u32::MAX } else { exit }
    }

    /// The calls made directly beneath it.
    pub fn beneath(self) -> impl Iterator<Item = Self> {
        let (log, end) = (self.log, self.span().end);
        let later = (self.index..).zip(&log.entries[self.index as usize..]).skip(1);
        later
            .take_while(move |(_, call)| call.entry < end)
            .filter(move |(_, call)| call.parent == Some(self.index))
            .map(|(index, _)| log.call(index))
    }
}
