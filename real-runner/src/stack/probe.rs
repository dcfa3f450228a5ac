//! Asks an installation what it is.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rankcheck_model::profile::Version;

use super::{Family, Location, Stack, Variables, command, romio_component};
use crate::process::output_of;

const NO_HDF5: &str = "no h5pcc is on the PATH; install parallel HDF5 (Debian: libhdf5-mpich-dev), \
                       load its module, or run `rankcheck stacks setup`";

impl Stack {
    /// Asks the installation at `location`.
    pub fn probe(name: &str, location: &Location) -> Result<Self> {
        let env = &location.env;
        let mpiexec = match &location.mpiexec {
            Some(given) => Some(executable(given)?),
            None => executable("mpiexec").ok(),
        };
        let launcher = mpiexec.as_deref().and_then(|mpiexec| launcher_release(mpiexec, env));
        let h5pcc = match &location.h5pcc {
            Some(given) => executable(given)?,
            None => default_h5pcc(launcher.map(|(family, _)| family))?,
        };
        let shown = output_of(command(&h5pcc, env).arg("-show"))?;
        let shown = shlex::Shlex::new(&shown).collect_vec();
        let folder = |flag, file| {
            let mut folders =
                shown.iter().filter_map(|word| word.strip_prefix(flag)).map(PathBuf::from);
            folders.find(|folder| folder.join(file).exists()).with_context(|| {
                format!("`{} -show` names no folder that holds {file}", h5pcc.display())
            })
        };
        let (hdf5_include, hdf5_lib) = (folder("-I", "hdf5.h")?, folder("-L", "libhdf5.so")?);
        let compiler =
            shown.first().filter(|word| word.contains("mpi")).map_or("mpicc", |word| word);
        let mpicc = executable(h5pcc.with_file_name(compiler)).or_else(|_| executable(compiler))?;

        let macros = Macros::of(&mpicc, &hdf5_include, env)?;
        ensure!(macros.get("H5_HAVE_PARALLEL").is_some(), "{} is a serial HDF5", h5pcc.display());
        let built = macros.mpi().context("mpi.h is neither Open MPI's nor of the MPICH family")?;
        let (family, mpi) = launcher.unwrap_or(built);
        ensure!(
            (family == Family::OpenMpi) == (built.0 == Family::OpenMpi),
            "mpiexec belongs to {family}, but {} was built with {}; put a matching pair on the \
             PATH, or name one with `rankcheck stacks add`",
            h5pcc.display(),
            built.0
        );
        let hdf5 = macros.get("H5_VERSION").and_then(release).context("HDF5 states no version")?;
        let component = component(family, mpi, env).into();
        let (name, env) = (name.into(), env.clone());
        Ok(Self {
            name,
            family,
            mpi,
            component,
            hdf5,
            mpiexec,
            mpicc,
            h5pcc,
            hdf5_include,
            hdf5_lib,
            env,
        })
    }
}

fn executable(name: impl AsRef<Path>) -> Result<PathBuf> {
    let name = name.as_ref();
    let found = which::which(name).with_context(|| format!("cannot find {}", name.display()))?;
    Ok(std::path::absolute(found)?)
}

/// Debian selects `mpiexec` and `h5pcc` separately. The one that goes with the launcher is meant.
fn default_h5pcc(launcher: Option<Family>) -> Result<PathBuf> {
    let h5pcc = executable("h5pcc").map_err(|_| anyhow::anyhow!(NO_HDF5))?;
    let sibling = launcher.map(|family| {
        h5pcc.with_extension(if family == Family::OpenMpi { "openmpi" } else { "mpich" })
    });
    Ok(sibling.filter(|sibling| sibling.exists()).unwrap_or(h5pcc))
}

/// `None` for a launcher that belongs to no MPI library, such as Slurm's or PBS's.
pub(crate) fn launcher_release(mpiexec: &Path, env: &Variables) -> Option<(Family, Version)> {
    parse_banner(&output_of(command(mpiexec, env).arg("--version")).ok()?)
}

fn parse_banner(banner: &str) -> Option<(Family, Version)> {
    let marks = [
        ("Intel(R) MPI", Family::IntelMpi),
        ("HYDRA", Family::Mpich),
        ("(Open MPI)", Family::OpenMpi),
        ("(OpenRTE)", Family::OpenMpi),
    ];
    marks
        .into_iter()
        .find_map(|(mark, family)| Some((family, release(banner.split_once(mark)?.1)?)))
}

/// The first release number in `text`.
pub(crate) fn release(text: &str) -> Option<Version> {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    numbers.find_map(|number| number.split('.').take(3).join(".").parse().ok())
}

/// The variable that selects Open MPI's MPI-IO component.
pub(crate) const COMPONENT: &str = "OMPI_MCA_io";

pub(super) fn chosen_component(env: &Variables) -> Option<String> {
    env.get(COMPONENT).cloned().or_else(|| std::env::var(COMPONENT).ok())
}

/// Whether this value of [`COMPONENT`] selects ROMIO.
pub(crate) fn selects_romio(choice: &str) -> bool {
    choice.starts_with("romio") || choice == "^ompio"
}

fn component(family: Family, release: Version, env: &Variables) -> &'static str {
    match chosen_component(env) {
        _ if family != Family::OpenMpi => "romio",
        Some(choice) if selects_romio(&choice) => romio_component(release),
        _ => "ompio",
    }
}

/// The macros of `mpi.h` and `H5pubconf.h`.
struct Macros(String);

impl Macros {
    fn of(mpicc: &Path, hdf5_include: &Path, env: &Variables) -> Result<Self> {
        let flags =
            ["-E", "-dM", "-include", "mpi.h", "-include", "H5pubconf.h", "-xc", "/dev/null"];
        Ok(Self(output_of(command(mpicc, env).arg("-I").arg(hdf5_include).args(flags))?))
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.split_once(&format!("#define {name} "))?.1.lines().next()
    }

    fn mpi(&self) -> Option<(Family, Version)> {
        let part = |part| self.get(&format!("OMPI_{part}_VERSION"))?.parse().ok();
        let open_mpi = || Some(Version(part("MAJOR")?, part("MINOR")?, part("RELEASE")?));
        let stated = |family, name| Some((family, release(self.get(name)?)?));
        (open_mpi().map(|version| (Family::OpenMpi, version)))
            .or_else(|| stated(Family::IntelMpi, "I_MPI_VERSION"))
            .or_else(|| stated(Family::Mpich, "MPICH_VERSION"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launchers_are_known_by_their_banners() {
        let intel = "Intel(R) MPI Library for Linux* OS, Version 2021.1 Build 20201112";
        assert_eq!(parse_banner(intel), Some((Family::IntelMpi, Version(2021, 1, 0))));
        let hydra = "HYDRA build details:\n    Version:    4.3.0rc2\n";
        assert_eq!(parse_banner(hydra), Some((Family::Mpich, Version(4, 3, 0))));
        let open_mpi = "mpiexec.openmpi (OpenRTE) 4.1.4";
        assert_eq!(parse_banner(open_mpi), Some((Family::OpenMpi, Version(4, 1, 4))));
        assert_eq!(parse_banner("slurm 23.02.7"), None);
    }
}
