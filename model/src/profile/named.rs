//! The named profiles. Each sets only its own part, so that names combine.

/// A name for some settings.
#[derive(Debug)]
pub struct NamedProfile {
    /// The name that `--profile` takes.
    pub name: &'static str,
    /// What it stands for.
    pub description: &'static str,
    /// What it applies: other names, and settings as `key=value`.
    pub settings: &'static [&'static str],
}

const fn named(
    name: &'static str,
    description: &'static str,
    settings: &'static [&'static str],
) -> NamedProfile {
    NamedProfile { name, description, settings }
}

/// Every named profile.
#[rustfmt::skip]
pub static NAMED: &[NamedProfile] = &[
    named("hdf5-1.8", "HDF5 1.8.10", &["hdf5=1.8.10"]),
    named("hdf5-1.10", "HDF5 1.10.8, as in Debian 12", &["hdf5=1.10.8"]),
    named("hdf5-1.14", "HDF5 1.14.6 (the default)", &["hdf5=1.14.6"]),
    named("hdf5-2", "HDF5 2.2.0", &["hdf5=2.2.0"]),
    named("mpich", "MPICH 4.3.2 with ROMIO (the default)", &["mpiio=romio", "romio=4.3.2", "fork=mpich"]),
    named("mpich-3", "MPICH 3.3.2", &["mpiio=romio", "romio=3.3.2", "fork=mpich"]),
    named("mpich-4.0", "MPICH 4.0.2, as in Debian 12", &["mpiio=romio", "romio=4.0.2", "fork=mpich"]),
    named("mpich-5", "MPICH 5.0.2", &["mpiio=romio", "romio=5.0.2", "fork=mpich"]),
    named("openmpi", "Open MPI 4.1.4 with OMPIO, as in Debian 12", &["mpiio=ompio", "ompio=4.1.4", "tag_ub=2147483647"]),
    named("openmpi-5", "Open MPI 5.0.11 with OMPIO", &["openmpi", "ompio=5.0.11"]),
    named("openmpi-romio321", "Open MPI 4.1.4 with `--mca io romio321`",
        &["mpiio=romio", "romio=3.2.1", "fork=open-mpi", "tag_ub=2147483647", "variants=romio-empty-type", "mended=romio-missing-lock"]),
    named("intel-2021.1", "Intel MPI 2021.1.1 over OFI", &["mpiio=romio", "romio=3.4.0", "fork=mpich", "tag_ub=524287"]),
    named("intel-2021.17", "Intel MPI 2021.17 over OFI", &["intel-2021.1", "fork=intel", "mended=romio-tag-overflow"]),
    named("local", "One node with a local disk (the default)", &["filesystem=local", "driver=ufs", "locks=coherent", "ranks_per_node=0"]),
    named("lustre", "Lustre mounted with `flock`, ROMIO's Lustre driver, one rank to a node",
        &["filesystem=lustre", "driver=lustre", "locks=coherent", "ranks_per_node=1"]),
    named("lustre-flock", "The same as `lustre`", &["lustre"]),
    named("lustre-localflock", "Lustre whose locks exclude only within a node", &["lustre", "locks=node-local"]),
    named("lustre-noflock", "Lustre whose lock calls fail", &["lustre", "locks=unsupported"]),
    named("nfs", "NFS with client caches, ROMIO's NFS driver, one rank to a node",
        &["filesystem=nfs", "driver=nfs", "locks=coherent", "ranks_per_node=1"]),
    named("nfs-nolock", "NFS whose locks exclude only within a node", &["nfs", "locks=node-local"]),
    named("nfs-lock-held", "NFS where a foreign or stale lock covers the file", &["nfs", "locks=held"]),
    named("nfs-lock-silent", "NFS whose lock service never answers", &["nfs", "locks=silent"]),
    named("nfs-lock-failing", "NFS whose lock service fails", &["nfs", "locks=failing"]),
];
