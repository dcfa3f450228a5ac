//! OMPIO, Open MPI's default (`common_ompio_file_*.c`, `fcoll_vulcan_file_write_all.c`).
//!
//! It compares arguments by broadcast, so it hangs where ROMIO returns an error. It never sieves
//! and does not enforce atomic mode.

use itertools::Itertools;

use super::file::Aggregators;
use super::romio::{FileDomains, by_key, result_of, rewrite_and_extend, same_as_rank_0};
use super::{File, Hints, Opening};
use crate::call::{Amode, Direction, LockKind, Operator, SendMode};
use crate::engine::{IoResult, Rank, Tier, Value};
use crate::fs::{Extent, Purpose, clip, overlay, size_of, span};
use crate::mpi::{Comm, Gathered, Message};
use crate::profile::{Defect, Driver, FileSystem, Version};

/// `mca_common_ompio_file_open`. It does not strip a prefix from the path.
pub async fn open(rank: &Rank, user_comm: &Comm, opening: Opening<'_>) -> IoResult<File> {
    let _frame = rank.enter("mca_common_ompio_file_open");
    let Opening { path, mode, .. } = opening;
    if opening.invalid_info {
        return Err(rank.error("invalid info object"));
    }
    mode.check(rank)?;
    let comm = rank.comm_dup(user_comm, Tier::MpiIo).await;
    let opened = async {
        let first =
            if comm.rank() == 0 { Some(rank.open(path, mode.creating()).await) } else { None };
        result_of(rank, &comm, 0, first.clone().transpose().map(drop)).await?;
        let descriptor = match first {
            Some(descriptor) => descriptor?,
            None => rank.open(path, mode.opening()).await?,
        };
        // The shared pointer's component names its memory and waits for it. The list of aggregators rides along.
        let mut hints = Hints::default();
        hints.update(opening.hints, true, false);
        hints.cb_per_node = if hints.cb_nodes.is_some() { u64::MAX } else { 1 };
        let nodes =
            || comm.members().iter().map(|&member| rank.profile().node(member)).collect_vec();
        let aggregators = rank
            .bcast(
                &comm,
                0,
                if comm.rank() == 0 {
                    Value::new(hints.aggregators(&nodes()))
                } else {
                    Value::None
                },
            )
            .await;
        rank.barrier(&comm).await;
        rank.barrier(&comm).await;
        let mut file = File::new(
            comm.clone(),
            user_comm.tier,
            path.clone(),
            descriptor.file,
            mode,
            Driver::Ufs,
            hints,
            Aggregators(aggregators),
        );
        file.descriptor = Some(descriptor);
        rank.allreduce(&comm, Operator::Sum, 0).await;
        Ok(file)
    };
    opened.await.inspect_err(|_| rank.comm_free(&comm))
}

/// `mca_common_ompio_file_close`.
pub async fn close(rank: &Rank, file: &mut File) -> IoResult<()> {
    let _frame = rank.enter("mca_common_ompio_file_close");
    rank.barrier(&file.comm).await;
    rank.barrier(&file.comm).await;
    file.close_pointer_file(rank).await;
    file.descriptor(rank).await?.close(rank).await;
    if file.mode.has(Amode::DeleteOnClose) && file.comm.rank() == 0 {
        rank.discard(&file.path).await;
    }
    Ok(())
}

/// `mca_io_ompio_file_set_view`: the mean piece size, then the shared pointer goes back to 0.
pub async fn set_view(rank: &Rank, file: &mut File) -> IoResult<()> {
    let pointer_used =
        rank.allreduce(&file.comm, Operator::Sum, file.pointer_file.is_some().into()).await > 0;
    let reset = if pointer_used && file.comm.rank() == 0 {
        Box::pin(file.set_shared(rank, 0)).await
    } else {
        Ok(())
    };
    file.barrier_after_view(rank).await;
    reset
}

/// `mca_io_ompio_file_set_size`. A rank whose size differs from rank 0's leaves the others waiting.
pub async fn set_size(rank: &Rank, file: &mut File, size: u64) -> IoResult<()> {
    let _frame = rank.enter("mca_io_ompio_file_set_size");
    same_as_rank_0(rank, &file.comm, size as i64, "size").await?;
    let truncated = file.descriptor(rank).await?.truncate(rank, size).await;
    result_of(rank, &file.comm, 0, truncated).await?;
    if !rank.has(Defect::OmpioResizeWithoutBarrier) {
        rank.barrier(&file.comm).await;
    }
    Ok(())
}

/// `mca_io_ompio_file_preallocate`.
pub async fn preallocate(rank: &Rank, file: &mut File, size: u64) -> IoResult<()> {
    same_as_rank_0(rank, &file.comm, size as i64, "size").await?;
    let grows = file.comm.rank() == 0 && file.descriptor(rank).await?.size(rank).await? <= size;
    let allocated = if grows { rewrite_and_extend(rank, file, size).await } else { Ok(()) };
    result_of(rank, &file.comm, 0, allocated).await
}

/// `mca_io_ompio_file_sync`.
pub async fn sync(rank: &Rank, file: &mut File) -> IoResult<()> {
    rank.barrier(&file.comm).await;
    file.descriptor(rank).await?.sync(rank).await
}

/// `mca_sharedfp_sm_write_ordered`: rank 0 moves the pointer for all.
pub async fn ordered_position(rank: &Rank, file: &mut File, count: u64) -> IoResult<u64> {
    let _frame = rank.enter("mca_sharedfp_write_ordered");
    let counts = rank.gather(&file.comm, "Gather", 0, Value::Int(count as i64)).await;
    let mut starts = Value::None;
    if file.comm.rank() == 0 {
        let counts = || Gathered::of(&counts).values().iter().map(|count| count.int() as u64);
        let first = file
            .advance_shared(rank, counts().fold(0, u64::saturating_add), Purpose::Plain)
            .await?;
        starts = Value::new(
            counts()
                .scan(first, |next, count| {
                    Some(std::mem::replace(next, next.saturating_add(count)))
                })
                .collect_vec(),
        );
    }
    Ok(rank
        .scatter(&file.comm, "Scatter", 0, starts)
        .await
        .items()
        .get(file.comm.rank() as usize)
        .copied()
        .unwrap_or(0))
}

/// `mca_fbtl_posix_pwritev` and `preadv`, for each contiguous run. On NFS they lock the whole
/// file. From 5.0 they lock each run on a local disk.
pub async fn independent(
    rank: &Rank,
    file: &mut File,
    direction: Direction,
    extents: &[Extent],
) -> IoResult<Vec<Extent>> {
    let _frame = rank.enter(if direction == Direction::Write {
        "mca_fbtl_posix_pwritev"
    } else {
        "mca_fbtl_posix_preadv"
    });
    let (descriptor, profile, mut found) =
        (file.descriptor(rank).await?, rank.profile(), Vec::new());
    for run in extents.chunk_by(|a, b| a.end() == b.offset).filter(|run| !span(run).is_empty()) {
        let locked = match profile.filesystem {
            FileSystem::Nfs => Some(0..u64::MAX),
            FileSystem::Local if profile.ompio >= Version(5, 0, 0) => Some(span(run)),
            _ => None,
        };
        if let Some(range) = locked.clone() {
            descriptor
                .lock(
                    rank,
                    if direction == Direction::Write { LockKind::Write } else { LockKind::Read },
                    range,
                    true,
                )
                .await?;
        }
        let moved = match direction {
            Direction::Write => descriptor.write(rank, run, Purpose::Plain).await,
            Direction::Read => descriptor
                .read(rank, span(run), Purpose::Plain)
                .await
                .map(|data| found.extend(data)),
        };
        if let Some(range) = locked {
            descriptor.lock(rank, LockKind::Unlock, range, true).await?;
        }
        moved?;
    }
    Ok(found)
}

/// The `individual` component for up to two ranks, else `vulcan`, in one cycle. No collective closes it.
pub async fn collective(
    rank: &Rank,
    file: &mut File,
    direction: Direction,
    extents: &[Extent],
) -> IoResult<Vec<Extent>> {
    let comm = file.comm.clone();
    if comm.size() <= 2 {
        return independent(rank, file, direction, extents).await;
    }
    let _frame = rank.enter(if direction == Direction::Write {
        "mca_fcoll_vulcan_file_write_all"
    } else {
        "mca_fcoll_vulcan_file_read_all"
    });
    let mine = span(extents);
    let start = rank
        .allreduce(&comm, Operator::Min, if mine.is_empty() { i64::MAX } else { mine.start as i64 })
        .await as u64;
    let end = rank
        .allreduce(&comm, Operator::Max, if mine.is_empty() { 0 } else { mine.end as i64 })
        .await as u64;
    let domains = FileDomains::new(start..end, file.aggregators().len(), 0, None);
    let requests = by_key(rank, extents, |offset| domains.locate(offset)).await;
    let requests = requests
        .into_iter()
        .map(|(domain, pieces)| (file.aggregators()[domain as usize], pieces))
        .collect_vec();
    rank.allreduce(&comm, Operator::Sum, 0).await;
    rank.allgather(&comm, Value::None).await;
    let all = rank.share(&comm, "Allgatherv", Value::new(requests.clone())).await;
    let all = Gathered::of(&all).derive(|lists| {
        let lists = (0u32..).zip(lists).flat_map(|(from, list)| {
            list.items::<(u32, Vec<Extent>)>()
                .iter()
                .map(move |(to, pieces)| (*to, (from, pieces.clone())))
        });
        lists.into_group_map()
    });
    let asked = all.get(&comm.rank()).map_or(&[][..], Vec::as_slice);
    rank.count_rounds(&comm, 1);

    let mut slots = Vec::new();
    let message = |data: Vec<Extent>| Message::new(0, size_of(&data), Value::new(data));
    let received = |messages: Vec<Message>| {
        overlay(
            &messages
                .iter()
                .flat_map(|message| message.value.items::<Extent>())
                .cloned()
                .collect_vec(),
        )
    };
    if direction == Direction::Write {
        for (from, _) in asked {
            slots.push(rank.irecv(&comm, *from as i32, 0).await);
        }
        for (to, pieces) in requests {
            slots.push(rank.isend(&comm, to, SendMode::Standard, message(pieces)).await);
        }
        let data = received(rank.waitall(slots).await);
        return independent(rank, file, direction, &data).await;
    }
    let buffer = independent(
        rank,
        file,
        direction,
        &overlay(&asked.iter().flat_map(|(_, pieces)| pieces).cloned().collect_vec()),
    )
    .await?;
    for (from, _) in &requests {
        slots.push(rank.irecv(&comm, *from as i32, 0).await);
    }
    for (to, pieces) in asked {
        slots.push(
            rank.isend(
                &comm,
                *to,
                SendMode::Standard,
                message(pieces.iter().flat_map(|piece| clip(&buffer, piece.range())).collect()),
            )
            .await,
        );
    }
    Ok(received(rank.waitall(slots).await))
}
