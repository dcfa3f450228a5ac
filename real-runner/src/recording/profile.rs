//! The profile of the libraries and the file system that a job really used.

use std::path::Path;

use itertools::Itertools;
use rankcheck_model::Profile;
use rankcheck_model::profile::{Driver, FileSystem};

use super::Recording;
use crate::mount::Mount;
use crate::stack::{COMPONENT, Family, libraries, release, romio_component, selects_romio};

impl Recording {
    /// MPI's own name for itself, such as "MPICH 4.0.2".
    pub fn mpi_name(&self) -> Option<String> {
        let banner = self.facts("mpi").next()?.split(',').next()?;
        Some(banner.split_whitespace().filter(|word| *word != "Version:").join(" "))
    }

    /// The nearest profile for the job's MPI and MPI-IO.
    fn libraries(&self) -> Profile {
        let banner = self.facts("mpi").next().unwrap_or_default();
        let version = |after| banner.split_once(after).and_then(|(_, rest)| release(rest));
        if let Some(version) = version("Open MPI") {
            let is_romio =
                self.facts(COMPONENT).any(selects_romio) || self.facts("romio").contains(&"true");
            let component = if is_romio { romio_component(version) } else { "ompio" };
            return libraries(Family::OpenMpi, version, component);
        }
        match (version("Intel(R) MPI"), version("ANL base").or(version("MPICH Version"))) {
            (Some(version), _) => libraries(Family::IntelMpi, version, "romio"),
            (_, Some(version)) => libraries(Family::Mpich, version, "romio"),
            _ => Profile::default(),
        }
    }

    /// The first mount under the job's files that is no local disk.
    fn shared_mount(&self) -> Option<Mount> {
        let mounts = self.facts("mounts").unique().filter_map(|fact| {
            let (folder, table) = fact.split_once('\n')?;
            Mount::in_table(table, Path::new(folder))
        });
        mounts.into_iter().find(|mount| mount.filesystem != FileSystem::Local)
    }

    /// The libraries, limits, file system and nodes of the job.
    pub fn profile(&self) -> Profile {
        let mut profile = self.libraries();
        let last = |name| {
            self.facts(name).filter_map(|value| value.parse::<u32>().ok()).filter(|&n| n > 0).last()
        };
        profile.hdf5 =
            self.facts("hdf5").find_map(|text| text.parse().ok()).unwrap_or(profile.hdf5);
        profile.tag_ub = last("tag_ub").and_then(|ub| ub.try_into().ok()).unwrap_or(profile.tag_ub);
        if let Some(mount) = self.shared_mount() {
            (profile.filesystem, profile.locks) = (mount.filesystem, mount.locks);
        }

        let driver_is =
            |name| self.facts("romio_filesystem_type").any(|kind| kind.starts_with(name));
        let unstated = !driver_is("");
        profile.driver = match profile.filesystem {
            _ if driver_is("LUSTRE") || self.facts("lustre driver").next().is_some() => {
                Driver::Lustre
            }
            _ if driver_is("NFS") => Driver::Nfs,
            FileSystem::Nfs if unstated => Driver::Nfs,
            _ => Driver::Ufs,
        };
        if profile.driver == Driver::Lustre {
            profile.filesystem = FileSystem::Lustre;
        }
        if profile.filesystem == FileSystem::Lustre {
            profile.stripe_size = last("striping_unit").map_or(profile.stripe_size, u64::from);
            profile.stripe_count = last("striping_factor").unwrap_or(profile.stripe_count);
        }

        let hosts = self.logs.values().map(|log| log.fact("host")).counts();
        if hosts.len() > 1 {
            profile.ranks_per_node = hosts.into_values().max().unwrap_or(0) as u32;
        }
        profile
    }
}
