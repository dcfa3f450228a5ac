//! A profile: the libraries and the file system that are modelled.

mod defect;
mod named;

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use documented::DocumentedFields;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use defect::Defect;
pub use named::{NAMED, NamedProfile};

/// A release number, written as `1.14.6`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version(pub u16, pub u16, pub u16);

words! {
    /// An implementation of MPI-IO.
    MpiIo {
        /// ROMIO: MPICH, its derivatives, and an option of Open MPI.
        Romio,
        /// OMPIO: Open MPI's default.
        Ompio,
    }
    /// Whose changes ROMIO has.
    Fork {
        /// Nobody's: it is MPICH's own.
        Mpich,
        /// Open MPI's, which `MPI_File_set_info` does not reach. Before 3.4 it has no nonblocking collectives.
        OpenMpi,
        /// Intel MPI's as of 2021.17, which wraps its tags and on Lustre picks aggregators by the stripe count.
        Intel,
    }
    /// ROMIO's driver, where the path has no prefix that names one.
    Driver {
        /// The generic driver.
        Ufs,
        /// The NFS driver, which locks around every access.
        Nfs,
        /// The Lustre driver.
        Lustre,
    }
    /// The file system.
    FileSystem {
        /// One coherent disk.
        Local,
        /// Lustre: striped, with `flock` and `fcntl` locks in one table.
        Lustre,
        /// NFS: clients on different nodes cache data.
        Nfs,
    }
    /// What becomes of `fcntl` and `flock` requests.
    Locks {
        /// They exclude across all nodes.
        Coherent,
        /// They exclude only within a node (`localflock`, `nolock`).
        NodeLocal,
        /// They fail with `ENOSYS` (`noflock`).
        Unsupported,
        /// A process outside the job holds a write lock on every file.
        Held,
        /// The lock service never answers.
        Silent,
        /// The lock service fails with `ENOLCK`.
        Failing,
    }
}

impl Driver {
    /// The driver that a prefix such as `lustre:` names, and the rest of `path`.
    pub fn of_prefix(path: &str) -> (Option<Self>, &str) {
        let named = path.split_once(':').and_then(|(name, rest)| Some((name.parse().ok()?, rest)));
        named.map_or((None, path), |(driver, rest)| (Some(driver), rest))
    }
}

/// The libraries and the file system that are modelled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, DocumentedFields)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// HDF5's release.
    pub hdf5: Version,
    /// Which MPI-IO.
    pub mpiio: MpiIo,
    /// The MPICH release whose ROMIO is in use.
    pub romio: Version,
    /// Whose changes that ROMIO has.
    pub fork: Fork,
    /// The Open MPI release whose OMPIO is in use.
    pub ompio: Version,
    /// ROMIO's driver.
    pub driver: Driver,
    /// Whether the driver's own close is collective. None of the three's is; that of DAOS is.
    pub collective_close: bool,
    /// `MPI_TAG_UB`.
    pub tag_ub: i32,
    /// The largest message that is usually buffered, in bytes. It shapes symptoms, never verdicts.
    pub eager_limit: u64,
    /// How many unmatched messages of a library one rank can hold before it runs out of memory.
    pub message_queue: u64,
    /// The file system.
    pub filesystem: FileSystem,
    /// Its locks.
    pub locks: Locks,
    /// The stripe size of a new file on Lustre, in bytes.
    pub stripe_size: u64,
    /// The stripe count of a new file on Lustre.
    pub stripe_count: u32,
    /// Consecutive ranks that share a node; 0 puts all on one.
    pub ranks_per_node: u32,
    /// Defects to model although these releases do not have them.
    pub variants: BTreeSet<Defect>,
    /// Defects to leave out although these releases have them.
    pub mended: BTreeSet<Defect>,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            hdf5: Version(1, 14, 6),
            mpiio: MpiIo::Romio,
            romio: Version(4, 3, 2),
            fork: Fork::Mpich,
            ompio: Version(4, 1, 4),
            driver: Driver::Ufs,
            collective_close: false,
            tag_ub: (1 << 28) - 1,
            eager_limit: 4096,
            message_queue: 1 << 20,
            filesystem: FileSystem::Local,
            locks: Locks::Coherent,
            stripe_size: 1 << 20,
            stripe_count: 1,
            ranks_per_node: 0,
            variants: BTreeSet::new(),
            mended: BTreeSet::new(),
        }
    }
}

/// A profile name or setting that is not known.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ProfileError(String);

/// "; did you mean `x`?" for the candidate nearest to `word`, or nothing if none is near.
pub fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let scored =
        candidates.into_iter().map(|candidate| (strsim::jaro_winkler(word, candidate), candidate));
    let nearest = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0));
    nearest.map(|(_, candidate)| format!("; did you mean `{candidate}`?")).unwrap_or_default()
}

impl Profile {
    /// The default profile with each of `names` applied in turn.
    pub fn named(names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, ProfileError> {
        let mut profile = Self::default();
        names.into_iter().try_for_each(|name| profile.apply(name.as_ref()))?;
        Ok(profile)
    }

    /// Applies a named profile, a variant's name, or one setting written as `key=value`.
    pub fn apply(&mut self, name: &str) -> Result<(), ProfileError> {
        if let Some((key, value)) = name.split_once('=') {
            return self.set(key.trim(), value.trim());
        }
        if let Some(named) = NAMED.iter().find(|named| named.name == name) {
            return named.settings.iter().try_for_each(|setting| self.apply(setting));
        }
        let defect = Defect::from_str(name).map_err(|_| {
            let known = NAMED.iter().map(|named| named.name).chain(Defect::all().map(Defect::name));
            ProfileError(format!(
                "no profile or variant is named `{name}`{}",
                suggestion(name, known)
            ))
        })?;
        defect.habitat().iter().try_for_each(|setting| self.apply(setting))?;
        self.mended.remove(&defect);
        self.variants.insert(defect);
        Ok(())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), ProfileError> {
        let Ok(Value::Object(mut settings)) = serde_json::to_value(&*self) else {
            unreachable!("a profile is a map")
        };
        let Some(slot) = settings.get_mut(key) else {
            return Err(ProfileError(format!(
                "no setting is named `{key}`{}",
                suggestion(key, settings.keys().map(String::as_str))
            )));
        };
        match slot {
            Value::Array(list) => list.extend(value.split(',').map(Value::from)),
            Value::Number(_) | Value::Bool(_) => {
                *slot = value.parse().unwrap_or_else(|_| value.into())
            }
            _ => *slot = value.into(),
        }
        let changed: Self = serde_json::from_value(settings.into())
            .map_err(|error| ProfileError(format!("`{key}`: {error}")))?;
        changed.validate()?;
        *self = changed;
        Ok(())
    }

    /// Each key with its value, as [`Self::apply`] takes them.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        fn text(value: &Value) -> String {
            match value {
                Value::String(text) => text.clone(),
                Value::Array(items) => items.iter().map(text).join(","),
                other => other.to_string(),
            }
        }
        let values = serde_json::json!(self);
        Self::FIELD_NAMES.iter().map(|&key| (key, text(&values[key]))).collect()
    }

    /// Refuses settings that no system has.
    pub fn validate(&self) -> Result<(), ProfileError> {
        let sound =
            (1..=1 << 32).contains(&self.stripe_size) && self.stripe_count > 0 && self.tag_ub > 0;
        sound.then_some(()).ok_or_else(|| {
            ProfileError(
                "`stripe_size` (at most 4 GiB), `stripe_count` and `tag_ub` must be positive"
                    .into(),
            )
        })
    }

    /// Whether the modelled libraries have `defect`.
    pub fn has(&self, defect: Defect) -> bool {
        (defect.shipped_in(self) || self.variants.contains(&defect))
            && !self.mended.contains(&defect)
    }

    /// These libraries on the nodes and the file system of `site`, with its driver.
    pub fn on(self, site: &Self) -> Self {
        let Self { driver, filesystem, locks, stripe_size, stripe_count, ranks_per_node, .. } =
            *site;
        Self { driver, filesystem, locks, stripe_size, stripe_count, ranks_per_node, ..self }
    }

    /// The node that runs `rank`.
    pub fn node(&self, rank: crate::RankId) -> u32 {
        rank.0.checked_div(self.ranks_per_node).unwrap_or(0)
    }
}

/// One line, such as "HDF5 1.14.6, ROMIO 4.3.2 (ufs), local file system, coherent locks".
impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "HDF5 {}, ", self.hdf5)?;
        match self.mpiio {
            MpiIo::Romio => write!(f, "ROMIO {} ({})", self.romio, self.driver)?,
            MpiIo::Ompio => write!(f, "OMPIO {}", self.ompio)?,
        }
        write!(f, ", {} file system, {} locks", self.filesystem, self.locks)?;
        if self.ranks_per_node > 0 {
            write!(f, ", {} to a node", self.ranks_per_node)?;
        }
        self.variants
            .difference(&self.mended)
            .try_for_each(|defect| write!(f, ", with {defect}"))?;
        let sound = Defect::all().all(|defect| !defect.is_open() || self.mended.contains(&defect));
        let mut named = self.mended.iter().filter(|defect| !(sound && defect.is_open()));
        named.try_for_each(|defect| write!(f, ", without {defect}"))?;
        f.write_str(if sound { ", without the defects that no release has fixed" } else { "" })
    }
}

impl FromStr for Version {
    type Err = ProfileError;
    fn from_str(text: &str) -> Result<Self, ProfileError> {
        match text.split('.').map(str::parse).collect::<Result<Vec<u16>, _>>().as_deref() {
            Ok(&[major, minor]) => Ok(Self(major, minor, 0)),
            Ok(&[major, minor, patch]) => Ok(Self(major, minor, patch)),
            _ => Err(ProfileError(format!("`{text}` is not a release number such as 1.14.6"))),
        }
    }
}

impl TryFrom<String> for Version {
    type Error = ProfileError;
    fn try_from(text: String) -> Result<Self, ProfileError> {
        text.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}
