//! A stack: a real installation of MPI and parallel HDF5, and the profile that models it.

mod catalog;
mod launch;
mod probe;
mod registry;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use rankcheck_model::Profile;
use rankcheck_model::profile::{MpiIo, Version};
use serde::{Deserialize, Serialize};

pub use catalog::{CATALOG, Package};
pub use launch::Launcher;
pub(crate) use probe::{COMPONENT, launcher_release, release, selects_romio};
pub use registry::{names, register, unregister};

/// Variables of an environment.
pub type Variables = BTreeMap<String, String>;

/// Where an installation is. All else is found by asking it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Location {
    /// HDF5's compiler wrapper (default: `h5pcc` on the `PATH`).
    pub h5pcc: Option<PathBuf>,
    /// MPI's launcher (default: `mpiexec` on the `PATH`).
    pub mpiexec: Option<PathBuf>,
    /// Variables to set for builds and jobs. A value for a `...PATH` goes before the present one.
    pub env: Variables,
}

/// An implementation of MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    /// MPICH, and derivatives that have no entry here.
    #[strum(to_string = "MPICH")]
    Mpich,
    /// Open MPI.
    #[strum(to_string = "Open MPI")]
    OpenMpi,
    /// Intel MPI, which has MPICH's binary interface.
    #[strum(to_string = "Intel MPI")]
    IntelMpi,
}

/// An installation that has been asked what it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stack {
    /// The name that `--stack` takes.
    pub name: String,
    /// Which MPI.
    pub family: Family,
    /// Its release.
    pub mpi: Version,
    /// Its MPI-IO component: `romio`, or one of Open MPI's, such as `ompio` and `romio321`.
    pub component: String,
    /// HDF5's release.
    pub hdf5: Version,
    /// The launcher, if there is one.
    pub mpiexec: Option<PathBuf>,
    /// The MPI compiler wrapper that HDF5 was built with.
    pub mpicc: PathBuf,
    /// HDF5's compiler wrapper.
    pub h5pcc: PathBuf,
    /// The folder of `hdf5.h`.
    pub hdf5_include: PathBuf,
    /// The folder of `libhdf5.so`.
    pub hdf5_lib: PathBuf,
    /// As in [`Location`].
    pub env: Variables,
}

impl Stack {
    /// The name of the MPI and HDF5 on the `PATH`.
    pub const DEFAULT: &str = "default";

    /// The stack called `name`; without one, the MPI and HDF5 on the `PATH`.
    pub fn find(name: Option<&str>) -> Result<Self> {
        let name = name.unwrap_or(Self::DEFAULT);
        let location = registry::location(name)?;
        Self::probe(name, &location).with_context(|| format!("cannot use the stack `{name}`"))
    }

    /// The profile that models these libraries on a local disk.
    pub fn profile(&self) -> Profile {
        self.adapt(&Profile::default())
    }

    /// `profile` with these libraries in place of its own. Its file system stays.
    pub fn adapt(&self, profile: &Profile) -> Profile {
        let libraries = libraries(self.family, self.mpi, &self.component);
        Profile { hdf5: self.hdf5, ..libraries.on(profile) }
    }

    /// The same Open MPI with ROMIO in place of OMPIO, unless a component has been chosen.
    pub fn with_romio(&self) -> Option<Self> {
        let is_free =
            self.family == Family::OpenMpi && probe::chosen_component(&self.env).is_none();
        let mut stack = Self { component: romio_component(self.mpi).into(), ..self.clone() };
        stack.env.insert(probe::COMPONENT.into(), stack.component.clone());
        is_free.then_some(stack)
    }

    /// `program`, such as [`Self::h5pcc`], in this stack's environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        command(program, &self.env)
    }
}

/// One line, such as "HDF5 1.10.8, Open MPI 4.1.4 (ompio)".
impl fmt::Display for Stack {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "HDF5 {}, {} {} ({})", self.hdf5, self.family, self.mpi, self.component)
    }
}

/// The name that ROMIO has in a `release` of Open MPI.
pub(crate) fn romio_component(release: Version) -> &'static str {
    match release {
        Version(..4, ..) => "romio314",
        Version(4, ..) => "romio321",
        _ => "romio341",
    }
}

/// The profile that models release `mpi` of `family`, with this MPI-IO `component`.
pub(crate) fn libraries(family: Family, mpi: Version, component: &str) -> Profile {
    let names: &[&str] = match (family, component) {
        (Family::Mpich, _) => &[],
        (Family::IntelMpi, _) if mpi < Version(2021, 17, 0) => &["intel-2021.1"],
        (Family::IntelMpi, _) => &["intel-2021.17"],
        (Family::OpenMpi, "romio321") => &["openmpi-romio321"],
        (Family::OpenMpi, "romio314") => {
            &["openmpi", "mpiio=romio", "fork=open-mpi", "romio=3.1.4"]
        }
        (Family::OpenMpi, "romio341") => {
            &["openmpi", "mpiio=romio", "fork=open-mpi", "romio=3.4.1"]
        }
        (Family::OpenMpi, _) => &["openmpi"],
    };
    let mut libraries = Profile::named(names).expect("the model has these profiles");
    match (family, libraries.mpiio) {
        (Family::Mpich, _) => libraries.romio = mpi,
        (_, MpiIo::Ompio) => libraries.ompio = mpi,
        _ => {}
    }
    libraries
}

fn command(program: impl AsRef<OsStr>, env: &Variables) -> Command {
    let mut command = Command::new(program);
    for (key, value) in env {
        let present =
            std::env::var(key).ok().filter(|old| key.ends_with("PATH") && !old.is_empty());
        command.env(key, present.map_or_else(|| value.clone(), |old| format!("{value}:{old}")));
    }
    command
}

/// A shell's `export` lines for the variables that `command` sets.
pub fn exports(command: &Command) -> Result<String> {
    let set = command.get_envs().filter_map(|(key, value)| Some((key, value?)));
    set.map(|(key, value)| format!("{}={}", key.display(), value.display()))
        .map(|assignment| Ok(format!("export {}\n", shlex::try_quote(&assignment)?)))
        .collect()
}

/// rankcheck's folder in the user's cache.
pub fn cache_folder() -> Result<PathBuf> {
    Ok(dirs::cache_dir().context("there is no home folder; set XDG_CACHE_HOME")?.join("rankcheck"))
}
