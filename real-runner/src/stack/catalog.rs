//! The stacks that rankcheck can install, in the user's cache folder and without root.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{COMPONENT, Family, Location, Stack, Variables, cache_folder, register};
use crate::process::output_of;

/// A stack that can be installed.
#[derive(Debug)]
pub struct Package {
    /// The name that it is registered under.
    pub name: &'static str,
    /// What it is.
    pub description: &'static str,
    source: Source,
}

#[derive(Debug)]
enum Source {
    /// Packages of conda-forge, and Open MPI's MPI-IO component.
    Conda(&'static [&'static str], Option<&'static str>),
    /// A release of PyPI's `impi_rt`. It has no headers, and runs what was built for MPICH.
    IntelRuntime(&'static str),
}

/// Every stack that can be installed.
pub static CATALOG: &[Package] = &[
    Package {
        name: "hdf5-1.10.6-romio",
        description: "conda-forge's HDF5 1.10.6 on Open MPI 4.1 with romio321",
        source: Source::Conda(&["hdf5=1.10.6=mpi_openmpi*", "openmpi=4.1"], Some("romio321")),
    },
    Package {
        name: "hdf5-1.14",
        description: "conda-forge's HDF5 1.14 on MPICH, with h5py",
        source: Source::Conda(
            &["hdf5=1.14.6=mpi_mpich*", "h5py=*=mpi_mpich*", "python=3.12"],
            None,
        ),
    },
    Package {
        name: "hdf5-2",
        description: "conda-forge's HDF5 2 on Open MPI",
        source: Source::Conda(&["hdf5=2.*=mpi_openmpi*"], Some("ompio")),
    },
    Package {
        name: "intel-2021.1",
        description: "Intel MPI 2021.1.1 under an HDF5 built for MPICH",
        source: Source::IntelRuntime("2021.1.1"),
    },
    Package {
        name: "intel-2021.17",
        description: "Intel MPI 2021.17 under an HDF5 built for MPICH",
        source: Source::IntelRuntime("2021.17.2"),
    },
];

impl Package {
    /// Installs the stack, unless that was done before, and registers it.
    pub fn install(&self) -> Result<Stack> {
        let folder = cache_folder()?.join("stacks");
        fs::create_dir_all(&folder)?;
        let turn = fs::File::create(folder.join("lock"))?;
        turn.lock()?;
        let prefix = folder.join(self.name);

        let complete = prefix.join(".installed");
        if !complete.exists() {
            if prefix.exists() {
                fs::remove_dir_all(&prefix)?;
            }
            self.download(&prefix)?;
            fs::write(complete, "")?;
        }
        register(self.name, &self.location(&prefix)?)
    }

    fn download(&self, prefix: &Path) -> Result<()> {
        match self.source {
            Source::Conda(packages, _) => {
                let missing = "micromamba is needed; see https://mamba.readthedocs.io";
                let mut create = Command::new(which::which("micromamba").context(missing)?);
                create.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]);
                output_of(create.arg(prefix).args(packages))?;
            }
            Source::IntelRuntime(release) => {
                let mut pip = Command::new("python3");
                pip.args(["-m", "pip", "install", "--no-deps", "--ignore-installed", "--prefix"]);
                output_of(pip.arg(prefix).arg(format!("impi_rt=={release}")))?;
                // Debian's pip adds `local` to every prefix.
                for entry in fs::read_dir(prefix.join("local")).into_iter().flatten().flatten() {
                    fs::rename(entry.path(), prefix.join(entry.file_name()))?;
                }
                // Debian's HDF5 asks for MPICH under this name.
                std::os::unix::fs::symlink("libmpi.so.12", prefix.join("lib/libmpich.so.12"))?;
            }
        }
        Ok(())
    }

    fn location(&self, prefix: &Path) -> Result<Location> {
        let root = prefix.display();
        let mut env = Variables::from([("PATH".into(), format!("{root}/bin"))]);
        let mut set = |key: &str, value: &str| _ = env.insert(key.into(), value.into());
        let h5pcc = match self.source {
            Source::Conda(_, component) => {
                // The wrappers would call conda's own compiler.
                set(if component.is_some() { "OMPI_CC" } else { "MPICH_CC" }, "cc");
                component.inspect(|component| set(COMPONENT, component));
                prefix.join("bin/h5pcc")
            }
            Source::IntelRuntime(_) => {
                let base = Stack::find(Some("mpich")).or_else(|_| Stack::find(None))?;
                ensure!(base.family == Family::Mpich, "Intel MPI needs an HDF5 built for MPICH");
                set("I_MPI_ROOT", &root.to_string());
                set("LD_LIBRARY_PATH", &format!("{root}/lib:{root}/lib/libfabric"));
                // libfabric stops at the first folder that does not exist.
                let own = Some(prefix.join("lib/libfabric/prov")).filter(|folder| folder.exists());
                set("FI_PROVIDER_PATH", &own.unwrap_or(prefix.join("lib")).to_string_lossy());
                base.h5pcc
            }
        };
        Ok(Location { h5pcc: Some(h5pcc), mpiexec: Some(prefix.join("bin/mpiexec")), env })
    }
}
