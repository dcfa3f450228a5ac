//! Where the ROMIO of Open MPI or Intel MPI departs from MPICH's. See [`Fork`].
//!
//! Intel's source is not published. Its steps are those that `rankcheck conform` sees on one node.

use itertools::Itertools;

use crate::call::{Amode, Name};
use crate::engine::{Rank, Value};
use crate::fs::OpenFlags;
use crate::mpi::Comm;
use crate::mpiio::{File, Hints, Mode, group_leaders};
use crate::profile::{Defect, Driver, Fork, MpiIo, Version};
use crate::report::Owner;

/// Whether `driver` is Intel's Lustre driver.
pub fn is_intels_lustre(rank: &Rank, driver: Driver) -> bool {
    rank.profile().fork == Fork::Intel && driver == Driver::Lustre
}

/// Opens a file only to learn its stripe count. One that the open proper must create is deleted again.
pub async fn probe_stripe_count(rank: &Rank, path: &Name, flags: OpenFlags) -> Option<u64> {
    let mut descriptor = rank.open(path, flags).await.ok()?;
    descriptor.close(rank).await;
    if flags.exclusive {
        rank.discard(path).await;
    }
    Some(descriptor.striping.1.into())
}

/// Rank 0 settles how many aggregators there are: `cb_nodes` if that is valid, else one for each stripe.
pub(super) async fn count_aggregators(
    rank: &Rank,
    comm: &Comm,
    path: &Name,
    mode: Mode,
    hints: &Hints,
) -> u64 {
    rank.bcast(comm, 0, Value::None).await;
    let mut stripes = hints.striping_factor.filter(|_| mode.has(Amode::Create));
    if stripes.is_none() && comm.rank() == 0 {
        let striping = (hints.striping_unit, None);
        stripes = probe_stripe_count(rank, path, OpenFlags { striping, ..mode.creating() }).await;
    }
    rank.bcast(comm, 0, Value::None).await;
    hints.cb_nodes.filter(|&wanted| wanted <= comm.size().into()).or(stripes).unwrap_or(1)
}

/// `count` aggregators, as far as `cb_config_list` allows, spread evenly over the ranks of `nodes`.
pub(super) fn spread_aggregators(nodes: &[u32], count: u64, hints: &Hints) -> Vec<u32> {
    let per_node = hints.cb_per_node.unwrap_or(u64::MAX);
    let allowed = nodes.iter().counts().into_values().map(|ranks| per_node.min(ranks as u64));
    group_leaders(nodes.len() as u32, count.min(allowed.sum()))
}

/// Before 3.4, Open MPI built ROMIO with null pointers for the nonblocking collectives, and calls them.
pub async fn start_nonblocking_collective(rank: &Rank) {
    let profile = rank.profile();
    if (profile.mpiio, profile.fork) == (MpiIo::Romio, Fork::OpenMpi)
        && profile.romio < Version(3, 4, 0)
    {
        let error = rank
            .error("segmentation fault: this ROMIO has no nonblocking collective access")
            .owner(Owner::MpiLibrary);
        rank.crash::<()>(error.help("use a blocking or split collective, or OMPIO")).await;
    }
}

/// Rank 0 has inherited another rank's empty list of host names, and so finds no aggregator.
pub(super) async fn open_without_host_names<T>(rank: &Rank) -> T {
    let error = rank
        .error("attempt to free null pointer: no aggregator is found among the host names that the communicator has inherited")
        .owner(Owner::MpiLibrary);
    rank.abort(error.help("make the communicator with MPI_Comm_split, or use OMPIO")).await
}

/// An aggregator's test for the end of a round, in a nonblocking write. In atomic mode the receives
/// are kept apart, and Intel's still counts them among the sends.
pub(super) async fn test_requests(rank: &Rank, file: &File) {
    if rank.has(Defect::RomioAtomicRequestCount) && file.atomic && file.comm.context > 0 {
        let error = rank
            .error("MPI_Testall is given a request that was never posted")
            .owner(Owner::MpiLibrary)
            .undefined();
        rank.abort::<()>(error.help("in atomic mode, use a blocking or split collective")).await;
    }
}
