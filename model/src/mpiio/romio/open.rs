//! Opening and closing a file (`open.c`, `ad_open.c`, `ad_opencoll.c`, `ad_close.c`).

use itertools::Itertools;

use super::control::{check_info, compare_hints, result_of};
use super::{forks, old};
use crate::call::{Amode, Name, Operator};
use crate::engine::{IoResult, Rank, Tier, Value};
use crate::fs::{Descriptor, FileId, OpenFlags};
use crate::mpi::{Comm, Gathered};
use crate::mpiio::file::Aggregators;
use crate::mpiio::{File, Hints, Opening};
use crate::profile::{Defect, Driver};

/// The path without its prefix, and the driver that the prefix names.
pub fn resolve_prefix(path: &Name) -> (Name, Option<Driver>) {
    let (driver, rest) = Driver::of_prefix(path);
    (rest.into(), driver)
}

/// `ADIO_ResolveFileType`. Without a prefix: did statfs fail anywhere, and which type wins.
async fn resolve_file_type(rank: &Rank, comm: &Comm, path: &Name) -> (Name, Driver) {
    let (path, prefix) = resolve_prefix(path);
    if prefix.is_none() {
        let _frame = rank.enter("ADIO_ResolveFileType");
        rank.allreduce(comm, Operator::Max, 0).await;
        rank.allreduce(comm, Operator::Min, 0).await;
    }
    (path, prefix.unwrap_or(rank.profile().driver))
}

/// `MPI_File_delete`.
pub async fn delete(rank: &Rank, path: &Name) -> IoResult<()> {
    rank.unlink(&resolve_file_type(rank, &Comm::own(rank.id()), path).await.0).await
}

/// `MPI_File_open` and `ADIO_Open`.
pub async fn open(rank: &Rank, user_comm: &mut Comm, opening: Opening<'_>) -> IoResult<File> {
    let mode = opening.mode;
    check_info(rank, user_comm, opening.invalid_info).await?;
    mode.check(rank)?;
    let comm = rank.comm_dup(user_comm, Tier::MpiIo).await;
    let opened = async {
        if !rank.has(Defect::RomioUncheckedAmode) {
            let modes = rank.share(&comm, "Allreduce", Value::Int(mode.0.into())).await;
            if !*Gathered::of(&modes).derive(|modes| modes.iter().map(Value::int).all_equal()) {
                return Err(rank.error("inconsistent arguments to collective routine: the access mode differs between ranks"));
            }
        }
        let (path, driver) = resolve_file_type(rank, &comm, opening.path).await;

        let _frame = rank.enter("ADIO_Open");
        read_system_hints(rank, &comm).await;
        let mut hints = Hints::default();
        let compared = hints.update(rank.profile(), opening.hints, true, driver);
        hints.no_indep_rw &= driver != Driver::Nfs;
        let mut count = None;
        if forks::is_intels_lustre(rank, driver) {
            gather_host_names(rank, user_comm, &comm).await;
            count =
                Some(Box::pin(forks::count_aggregators(rank, &comm, &path, mode, &hints)).await);
        }
        // `ADIOI_LUSTRE_SetInfo` compares the striping hints, given or not.
        compare_hints(rank, &comm, compared + usize::from(driver == Driver::Lustre)).await;
        gather_host_names(rank, user_comm, &comm).await;
        let aggregators = choose_aggregators(rank, &comm, &hints, count).await;
        if user_comm.host_names != Some(comm.members()[0]) {
            return Box::pin(forks::open_without_host_names(rank)).await;
        }

        let mut file = File::new(
            comm.clone(),
            user_comm.tier,
            path,
            FileId::NONE,
            mode,
            driver,
            hints,
            aggregators,
        );
        let opened = if driver == Driver::Nfs {
            failsafe_open_collectively(rank, &mut file).await
        } else {
            open_collectively(rank, &mut file).await
        };
        if rank.allreduce(&comm, Operator::Max, opened.is_err().into()).await != 0 {
            return Err(opened
                .err()
                .unwrap_or_else(|| rank.error("the open fails on another rank").echo()));
        }
        // `ADIOI_Shfp_fname`: the length and the text of the hidden file's name.
        rank.bcast(&comm, 0, Value::None).await;
        rank.bcast(&comm, 0, Value::None).await;
        Ok(file)
    };
    opened.await.inspect_err(|_| rank.comm_free(&comm))
}

/// Rank 0 reads the file of system hints for all, unless all have them from an earlier open.
async fn read_system_hints(rank: &Rank, comm: &Comm) {
    let had = rank.effect(|world, task| std::mem::replace(&mut world[task].has_system_hints, true));
    if rank.allreduce(comm, Operator::Min, had.into()).await == 0 {
        let _frame = rank.enter("ADIOI_process_system_hints");
        rank.bcast(comm, 0, Value::None).await;
    }
}

/// Rank 0 gathers them on `comm`, unless an earlier open has left them on the user's communicator.
async fn gather_host_names(rank: &Rank, user_comm: &mut Comm, comm: &Comm) {
    let known = user_comm.host_names.is_some()
        || (comm.size() == 1
            && user_comm.id == Comm::own(rank.id()).id
            && rank.effect(|world, task| world[task].has_own_host_name));
    user_comm.host_names.get_or_insert(comm.members()[0]);
    if !known {
        let _frame = rank.enter("ADIOI_cb_gather_name_array");
        rank.gather(comm, "Gather", 0, Value::None).await;
        rank.gather(comm, "Gatherv", 0, Value::None).await;
    }
}

/// `build_cb_config_list`: rank 0 picks by host name. Intel's Lustre driver has settled their `count`.
async fn choose_aggregators(
    rank: &Rank,
    comm: &Comm,
    hints: &Hints,
    count: Option<u64>,
) -> Aggregators {
    let mut chosen = Value::None;
    if comm.rank() == 0 {
        let nodes = comm.members().iter().map(|&member| rank.profile().node(member)).collect_vec();
        let list = match count {
            Some(count) => forks::spread_aggregators(&nodes, count, hints),
            None => rank.protocols().aggregators.choose(&nodes, hints),
        };
        chosen = Value::new(
            list.into_iter().filter(|&member| member < comm.size()).unique().collect_vec(),
        );
    }
    rank.bcast(comm, 0, Value::None).await;
    Aggregators(rank.bcast(comm, 0, chosen).await)
}

async fn system_open(rank: &Rank, file: &mut File, flags: OpenFlags) -> IoResult<()> {
    let striping = (file.hints.striping_unit, file.hints.striping_factor.map(|count| count as u32));
    let descriptor = rank.open(&file.path, OpenFlags { striping, ..flags }).await?;
    (file.id, file.striping, file.descriptor) =
        (descriptor.file, Some(descriptor.striping), Some(descriptor));
    Ok(())
}

/// The driver's close, with the communicator that it is given.
async fn driver_close(rank: &Rank, file: &mut File, comm: &Comm) {
    if let Some(mut descriptor) = file.descriptor.take() {
        descriptor.close(rank).await;
    }
    if rank.profile().collective_close {
        rank.barrier(comm).await;
    }
}

/// One rank creates the file and closes it again, so that `MPI_MODE_EXCL` works.
async fn create_on_first_aggregator(rank: &Rank, file: &mut File) -> IoResult<()> {
    let (comm, first) = (file.comm.clone(), file.aggregators()[0]);
    let created = if comm.rank() == first {
        system_open(rank, file, file.mode.creating()).await
    } else {
        Ok(())
    };
    let created = result_of(rank, &comm, first, created).await;
    if comm.rank() == first && created.is_ok() {
        let alone =
            if rank.has(Defect::RomioCreateCommunicator) { comm } else { Comm::own(rank.id()) };
        driver_close(rank, file, &alone).await;
    }
    created
}

/// `ADIOI_GEN_OpenColl`.
async fn open_collectively(rank: &Rank, file: &mut File) -> IoResult<()> {
    let _frame = rank.enter("ADIOI_GEN_OpenColl");
    if file.mode.has(Amode::Create) {
        create_on_first_aggregator(rank, file).await?;
    }
    let deferred = file.hints.no_indep_rw && !file.aggregators().contains(&file.comm.rank());
    // A rank that opens later syncs once, whether it has written or not.
    file.written = deferred;
    let opened = if deferred { Ok(()) } else { system_open(rank, file, file.mode.opening()).await };
    let mine = if file.comm.rank() == file.aggregators()[0] {
        Value::new((file.id, file.striping))
    } else {
        Value::None
    };
    if let Some(&(id, striping)) = rank
        .bcast(&file.comm, file.aggregators()[0], mine)
        .await
        .get::<(FileId, Option<(u64, u32)>)>()
    {
        file.id = if deferred { id } else { file.id };
        file.striping =
            if rank.has(Defect::RomioDeferredStriping) { file.striping } else { striping };
    }
    opened
}

/// `ADIOI_FAILSAFE_OpenColl`: on NFS, every rank creates.
async fn failsafe_open_collectively(rank: &Rank, file: &mut File) -> IoResult<()> {
    let _frame = rank.enter("ADIOI_FAILSAFE_OpenColl");
    // The first sync calls `fsync`. The driver does not note its writes, so no later one does.
    file.written = true;
    if file.mode.has(Amode::Create) && file.mode.has(Amode::Excl) {
        create_on_first_aggregator(rank, file).await?;
    }
    system_open(rank, file, OpenFlags { exclusive: false, ..file.mode.creating() }).await
}

/// `ADIO_ImmediateOpen`: a rank that deferred its open needs the file after all.
pub async fn immediate_open(rank: &Rank, file: &mut File) -> IoResult<Descriptor> {
    let _frame = rank.enter("ADIO_ImmediateOpen");
    let mut descriptor = if rank.has(Defect::RomioDeferredExcl) {
        old::immediate_open(rank, file).await?
    } else {
        let write_only = file.mode.has(Amode::Wronly) && rank.has(Defect::RomioDeferredWriteOnly);
        rank.open(&file.path, OpenFlags { write_only, ..file.mode.opening() }).await?
    };
    if file.mode.has(Amode::Append) && rank.has(Defect::RomioDeferredAppend) {
        file.stray = Some(descriptor.size(rank).await?);
    }
    Ok(descriptor)
}

/// `MPI_File_close` and `ADIO_Close`. It does not sync.
pub async fn close(rank: &Rank, file: &mut File) -> IoResult<()> {
    let comm = file.comm.clone();
    if !rank.has(Defect::RomioCloseWithoutBarrier) {
        rank.barrier(&comm).await;
    }
    file.close_pointer_file(rank).await;
    let _frame = rank.enter("ADIO_Close");
    driver_close(rank, file, &comm).await;
    if file.mode.has(Amode::DeleteOnClose) {
        if comm.rank() == file.aggregators()[0] {
            rank.discard(&file.path).await;
        }
        rank.barrier(&comm).await;
    }
    if file.heap_corrupted {
        old::delete_flattened(rank).await;
    }
    Ok(())
}
