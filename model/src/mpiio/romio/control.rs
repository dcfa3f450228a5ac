//! Views, hints, sizes, sync and the order of ordered accesses.

use std::sync::Arc;

use super::independent::{read_contig, write_contig};
use super::old;
use crate::call::{self, LockKind, Operator, SendMode};
use crate::engine::{Error, IoResult, Rank, Value};
use crate::fs::{Extent, Label, Purpose};
use crate::mpi::{Comm, Message};
use crate::mpiio::{File, FileType};
use crate::profile::{Defect, Driver, Fork, MpiIo, Version};
use crate::report::Owner;

/// `MPIO_CHECK_INFO_ALL`.
pub(super) async fn check_info(rank: &Rank, comm: &Comm, invalid: bool) -> IoResult<()> {
    let invalid = if rank.has(Defect::RomioLocalInfoCheck) {
        invalid
    } else {
        rank.allreduce(comm, Operator::Max, invalid.into()).await != 0
    };
    if invalid { Err(rank.error("invalid info object")) } else { Ok(()) }
}

/// `ADIOI_Info_check_and_install_*`: one broadcast for each hint that *this* rank was given.
/// The error for a value that differs is overwritten before anyone sees it.
pub(super) async fn compare_hints(rank: &Rank, comm: &Comm, hints: usize) {
    for _ in 0..hints {
        let _frame = rank.enter("ADIOI_GEN_SetInfo");
        rank.bcast(comm, 0, Value::None).await;
    }
}

/// Broadcasts `root`'s result.
pub async fn result_of(rank: &Rank, comm: &Comm, root: u32, mine: IoResult<()>) -> IoResult<()> {
    let failure = mine.err().filter(|_| comm.rank() == root).map_or(Value::None, Value::new);
    rank.bcast(comm, root, failure).await.get::<Error>().cloned().map_or(Ok(()), Err)
}

/// Compares an argument by a broadcast. Only the ranks that differ from rank 0 learn of it.
pub async fn same_as_rank_0(rank: &Rank, comm: &Comm, mine: i64, what: &str) -> IoResult<()> {
    let Value::Int(theirs) = rank.bcast(comm, 0, Value::Int(mine)).await else {
        let error = rank.error(format!("the check of the {what} meets a broadcast that this rank has left out of an earlier call"));
        return Err(error
            .owner(Owner::MpiLibrary)
            .help("the library's protocol is at fault: try another release or component"));
    };
    if theirs == mine {
        Ok(())
    } else {
        Err(rank.error(format!("inconsistent arguments to collective routine: the {what} is {mine} here and {theirs} on rank 0")))
    }
}

/// `MPI_File_set_info`.
pub async fn set_info(rank: &Rank, file: &mut File, hints: &call::Hints) -> IoResult<()> {
    if rank.profile().fork != Fork::OpenMpi {
        check_info(rank, &file.comm, false).await?;
        install_hints(rank, file, hints).await;
    }
    Ok(())
}

/// `ADIO_SetInfo`, on a file that is open.
async fn install_hints(rank: &Rank, file: &mut File, hints: &call::Hints) {
    if !hints.0.is_empty() {
        let compared =
            Arc::make_mut(&mut file.hints).update(rank.profile(), hints, false, file.driver);
        compare_hints(rank, &file.comm, compared).await;
    }
}

/// `MPI_File_set_view`.
pub async fn set_view(
    rank: &Rank,
    file: &mut File,
    hints: &call::Hints,
    current: bool,
) -> IoResult<Option<u64>> {
    check_info(rank, &file.comm, false).await?;
    let mut position = None;
    if current {
        rank.barrier(&file.comm).await;
        position = Some(Box::pin(file.advance_shared(rank, 0, Purpose::Plain)).await?);
        rank.barrier(&file.comm).await;
    }
    install_hints(rank, file, hints).await;
    if file.heap_corrupted {
        Box::pin(old::delete_flattened(rank)).await;
    }
    if file.file_type == FileType::Empty && rank.has(Defect::RomioEmptyType) {
        Box::pin(old::flatten_empty_type(rank, file)).await;
    }
    if file.pointer_file.is_some() {
        Box::pin(file.set_shared(rank, 0)).await?;
    }
    file.barrier_after_view(rank).await;
    Ok(position)
}

async fn check_size(rank: &Rank, comm: &Comm, size: u64) -> IoResult<()> {
    if rank.has(Defect::RomioOneSidedSizeCheck) {
        return same_as_rank_0(rank, comm, size as i64, "size").await;
    }
    let most = rank.allreduce(comm, Operator::Max, size as i64).await;
    let least = rank.allreduce(comm, Operator::Min, size as i64).await;
    if most == least {
        Ok(())
    } else {
        Err(rank.error(format!(
            "inconsistent arguments to collective routine: the sizes range from {least} to {most}"
        )))
    }
}

/// `MPI_File_set_size`.
pub async fn set_size(rank: &Rank, file: &mut File, size: u64) -> IoResult<()> {
    check_size(rank, &file.comm, size).await?;
    if file.driver == Driver::Nfs {
        let _frame = rank.enter("ADIOI_NFS_Resize");
        return file.descriptor(rank).await?.truncate(rank, size).await;
    }
    let _frame = rank.enter("ADIOI_GEN_Resize");
    let first = file.aggregators()[0];
    let truncated = if file.comm.rank() == first {
        async { file.descriptor(rank).await?.truncate(rank, size).await }.await
    } else {
        Ok(())
    };
    result_of(rank, &file.comm, first, truncated).await
}

/// `MPI_File_preallocate`. Only rank 0 learns of an I/O error.
pub async fn preallocate(rank: &Rank, file: &mut File, size: u64) -> IoResult<()> {
    check_size(rank, &file.comm, size).await?;
    if size == 0 {
        return Ok(());
    }
    file.descriptor(rank).await?;
    let allocated =
        if file.comm.rank() == 0 { rewrite_and_extend(rank, file, size).await } else { Ok(()) };
    rank.barrier(&file.comm).await;
    if rank.profile().fork == Fork::Intel {
        rank.barrier(&file.comm).await;
    }
    allocated
}

/// `ADIOI_GEN_Prealloc`: writes back the old data, then zeros.
async fn rewrite_and_extend(rank: &Rank, file: &mut File, size: u64) -> IoResult<()> {
    let _frame = rank.enter("ADIOI_GEN_Prealloc");
    let kept = get_size(rank, file).await?.min(size);
    let old = read_contig(rank, file, 0..kept).await?;
    write_contig(rank, file, &old).await?;
    write_contig(rank, file, &[Extent::new(kept..size, Label::HOLE)]).await
}

/// `MPI_File_get_size`. The NFS driver takes a lock, to make the client ask the server.
pub async fn get_size(rank: &Rank, file: &mut File) -> IoResult<u64> {
    let nfs = file.driver == Driver::Nfs;
    let descriptor = file.descriptor(rank).await?;
    if !nfs {
        return descriptor.size(rank).await;
    }
    let _frame = rank.enter("ADIOI_NFS_Fcntl");
    rank.protocols().locking.lock(rank, descriptor, LockKind::Read, 0..1).await;
    let size = descriptor.size(rank).await;
    rank.protocols().locking.lock(rank, descriptor, LockKind::Unlock, 0..1).await;
    size
}

/// `MPI_File_sync`. By default it does not communicate.
pub async fn sync(rank: &Rank, file: &mut File) -> IoResult<()> {
    let always = rank.profile().romio < Version(4, 0, 0);
    let synced = match &mut file.descriptor {
        Some(descriptor) => {
            if std::mem::take(&mut file.written) || always {
                descriptor.sync(rank).await
            } else {
                Ok(())
            }
        }
        None => Ok(()),
    };
    if file.hints.synchronized_flush {
        rank.barrier(&file.comm).await;
    }
    synced
}

/// `MPIR_ERR_FATAL`: a failure at the shared pointer ends the job whatever the error handler, but not in Open MPI.
pub async fn or_fatal<T>(rank: &Rank, result: IoResult<T>) -> IoResult<T> {
    let profile = rank.profile();
    match result {
        Err(error) if profile.mpiio == MpiIo::Romio && profile.fork != Fork::OpenMpi => {
            rank.abort(error).await
        }
        result => result,
    }
}

/// The start of `MPI_File_write_ordered`: a token gives each rank its turn at the shared pointer.
pub async fn ordered_position(rank: &Rank, file: &mut File, count: u64) -> IoResult<u64> {
    let _frame = rank.enter("MPI_File_write_ordered");
    let (comm, me) = (file.comm.clone(), file.comm.rank());
    file.descriptor(rank).await?;
    if me > 0 {
        rank.recv(&comm, me as i32 - 1, 0).await?;
    }
    let position = file.advance_shared(rank, count, Purpose::Plain).await?;
    if me + 1 < comm.size() {
        rank.send(&comm, me + 1, SendMode::Standard, Message::default()).await?;
    }
    Ok(position)
}
