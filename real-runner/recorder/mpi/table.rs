//! The wrapped calls of MPI. Each is wrapped under its `PMPI_` name too, which ROMIO and some
//! Fortran bindings use.

use super::collectives::*;
use super::datatypes::{committed, data, freed_type, room, view_types, written};
use super::files::*;
use super::messages::*;
use super::world::*;
use crate::call::{Call, flags, offset, past, size, skip};
use crate::paths::library_path;

macro_rules! mpi {
    ($name:ident, $family:ident, $manner:ident, $arguments:expr) => {
        export!(stringify!($name), $family, Mpi, $manner, $arguments);
        export!(concat!("P", stringify!($name)), $family, Mpi, $manner, $arguments);
    };
}

/// Calls that have a `_c` form, with large counts.
macro_rules! counted {
    ($name:ident, $family:ident, $manner:ident, $arguments:expr) => {
        mpi!($name, $family, $manner, $arguments);
        export!(concat!(stringify!($name), "_c"), $family, Mpi, $manner, $arguments);
        export!(concat!("P", stringify!($name), "_c"), $family, Mpi, $manner, $arguments);
    };
}

/// A question that only shows something when the application asks it.
fn users_only(call: &mut Call) {
    call.ignored = !call.by_user();
}

table! { mpi, CallsBack;
    MPI_Finalize(ends);
    MPI_Comm_free | MPI_Comm_disconnect (freed_comm);
}

table! { mpi, Plain;
    MPI_Init | MPI_Init_thread (starts);
    MPI_Abort();
    MPI_Error_class(users_only);
    MPI_Type_commit(committed);
    MPI_Type_free(freed_type);

    MPI_Comm_dup(comm, new_comm);
    MPI_Comm_dup_with_info: MPI_Comm_dup(comm, skip, new_comm);
    MPI_Comm_idup(comm, new_comm, new_request);
    MPI_Comm_idup_with_info: MPI_Comm_idup(comm, skip, new_comm, new_request);
    MPI_Comm_split(comm, color_and_key, new_subset);
    MPI_Comm_create | MPI_Cart_sub (comm, skip, new_subset);
    MPI_Comm_split_type: MPI_Comm_create(comm, past::<3>, new_subset);
    MPI_Cart_create | MPI_Graph_create: MPI_Comm_create(comm, past::<4>, new_subset);
    MPI_Dist_graph_create: MPI_Comm_create(comm, past::<7>, new_subset);
    MPI_Dist_graph_create_adjacent: MPI_Comm_create(comm, past::<8>, new_subset);
    MPI_Comm_create_group(comm, subgroup, skip, new_subset);
    MPI_Intercomm_create(comm, past::<4>, new_bridge);
    MPI_Intercomm_merge: MPI_Comm_create(comm, skip, new_subset);
    MPI_Win_post(world_group, skip, window);
    MPI_Win_start(world_group, skip, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Win_fence: MPI_Barrier(skip, comm);
    MPI_Win_create_dynamic: MPI_Comm_dup(skip, comm, new_comm);
    MPI_Win_free: MPI_Comm_free(freed_comm);
    MPI_Win_lock(flags);
    MPI_Win_unlock();

    MPI_Barrier(comm);
    MPI_Ibarrier(comm, new_request);
    MPI_Barrier_init(comm, skip, new_request);
    MPI_Probe(source, comm, status);
    MPI_Mprobe(source, comm, skip, status);
    MPI_Start(request);
    MPI_Startall: MPI_Start(requests);
    MPI_Wait(request, status);
    MPI_Waitall(requests, all_statuses);
    MPI_Waitany(requests, skip, any_status);
    MPI_Waitsome: MPI_Waitany(requests, some_statuses);
    MPI_Request_free(request);
    MPI_Cancel(request);

    MPI_File_open(comm, library_path, flags, info, new_file);
    MPI_File_close(closed_file);
    MPI_File_delete(library_path);
    MPI_File_set_size(file, size);
    MPI_File_preallocate(file, size);
    MPI_File_get_size(file, found_size);
    MPI_File_sync(file);
    MPI_File_set_atomicity(file, flags);
    MPI_File_set_info(file, info);
    MPI_File_set_view(file, offset, view_types, representation, info);
    MPI_File_seek(file, offset, flags);
    MPI_File_seek_shared(file, offset, flags);
    MPI_File_get_position_shared(file);
    MPI_File_read_all_end(file);
    MPI_File_read_at_all_end(file);
    MPI_File_read_ordered_end(file);
    MPI_File_write_all_end(file);
    MPI_File_write_at_all_end(file);
    MPI_File_write_ordered_end(file);

    MPI_Intercomm_create_from_groups | MPI_Comm_spawn | MPI_Comm_spawn_multiple | MPI_Comm_accept
        | MPI_Comm_connect | MPI_Comm_join | MPI_Comm_create_from_group | MPI_Win_test
        | MPI_Psend_init | MPI_Precv_init: unmodelled();
}

table! { mpi, OnReturn;
    MPI_Test(request, flag, status);
    MPI_Testall: MPI_Test(requests, flag, all_statuses);
    MPI_Testany: MPI_Test(requests, skip, flag, any_status);
    MPI_Testsome: MPI_Test(requests, some_statuses);
    MPI_Request_get_status: MPI_Test(request_value, flag, status);
    MPI_Iprobe(source, comm, flag, status);
    MPI_Improbe(source, comm, flag, skip, status);
}

table! { counted, Plain;
    MPI_Send | MPI_Rsend (data, dest, comm);
    MPI_Ssend(data, dest, comm);
    MPI_Bsend(data, dest, comm);
    MPI_Isend | MPI_Irsend (data, dest, comm, new_request);
    MPI_Issend(data, dest, comm, new_request);
    MPI_Ibsend(data, dest, comm, new_request);
    MPI_Send_init | MPI_Rsend_init (data, dest, comm, new_request);
    MPI_Ssend_init(data, dest, comm, new_request);
    MPI_Bsend_init(data, dest, comm, new_request);
    MPI_Recv(room, source, comm, status);
    MPI_Irecv(room, source, comm, new_request);
    MPI_Recv_init(room, source, comm, new_request);
    MPI_Sendrecv(data, dest, room, source, comm, status);
    MPI_Sendrecv_replace: MPI_Sendrecv(data, dest, source, comm, status);
    MPI_Mrecv(room);
    MPI_Imrecv: MPI_Mrecv(room, skip, new_request);

    MPI_Bcast(data, root, comm);
    MPI_Ibcast(data, root, comm, new_request);
    MPI_Bcast_init(data, root, comm, skip, new_request);
    MPI_Gather(gather, root, comm);
    MPI_Igather(gather, root, comm, new_request);
    MPI_Gather_init(gather, root, comm, skip, new_request);
    MPI_Gatherv(gatherv, root, comm);
    MPI_Igatherv(gatherv, root, comm, new_request);
    MPI_Gatherv_init(gatherv, root, comm, skip, new_request);
    MPI_Scatter(scatter, root, comm);
    MPI_Iscatter(scatter, root, comm, new_request);
    MPI_Scatter_init(scatter, root, comm, skip, new_request);
    MPI_Scatterv(scatterv, root, comm);
    MPI_Iscatterv(scatterv, root, comm, new_request);
    MPI_Scatterv_init(scatterv, root, comm, skip, new_request);
    MPI_Allgather(exchange, comm);
    MPI_Iallgather(exchange, comm, new_request);
    MPI_Allgather_init(exchange, comm, skip, new_request);
    MPI_Allgatherv(allgatherv, comm);
    MPI_Iallgatherv(allgatherv, comm, new_request);
    MPI_Allgatherv_init(allgatherv, comm, skip, new_request);
    MPI_Alltoall(exchange, comm);
    MPI_Ialltoall(exchange, comm, new_request);
    MPI_Alltoall_init(exchange, comm, skip, new_request);
    MPI_Alltoallv(alltoallv, comm);
    MPI_Ialltoallv(alltoallv, comm, new_request);
    MPI_Alltoallv_init(alltoallv, comm, skip, new_request);
    MPI_Alltoallw(alltoallw, comm);
    MPI_Ialltoallw(alltoallw, comm, new_request);
    MPI_Alltoallw_init(alltoallw, comm, skip, new_request);
    MPI_Reduce(reduction, root, comm);
    MPI_Ireduce(reduction, root, comm, new_request);
    MPI_Reduce_init(reduction, root, comm, skip, new_request);
    MPI_Allreduce(reduction, comm);
    MPI_Iallreduce(reduction, comm, new_request);
    MPI_Allreduce_init(reduction, comm, skip, new_request);
    MPI_Reduce_scatter(reduce_scatter, comm);
    MPI_Ireduce_scatter(reduce_scatter, comm, new_request);
    MPI_Reduce_scatter_init(reduce_scatter, comm, skip, new_request);
    MPI_Reduce_scatter_block(reduction, comm);
    MPI_Ireduce_scatter_block(reduction, comm, new_request);
    MPI_Reduce_scatter_block_init(reduction, comm, skip, new_request);
    MPI_Scan(reduction, comm);
    MPI_Iscan(reduction, comm, new_request);
    MPI_Scan_init(reduction, comm, skip, new_request);
    MPI_Exscan(reduction, comm);
    MPI_Iexscan(reduction, comm, new_request);
    MPI_Exscan_init(reduction, comm, skip, new_request);

    MPI_Neighbor_allgather | MPI_Neighbor_alltoall: neighbors(past::<6>, comm);
    MPI_Neighbor_allgatherv: neighbors(past::<7>, comm);
    MPI_Neighbor_alltoallv | MPI_Neighbor_alltoallw: neighbors(past::<8>, comm);
    MPI_Ineighbor_allgather | MPI_Ineighbor_alltoall: ineighbors(past::<6>, comm, new_request);
    MPI_Ineighbor_allgatherv: ineighbors(past::<7>, comm, new_request);
    MPI_Ineighbor_alltoallv | MPI_Ineighbor_alltoallw: ineighbors(past::<8>, comm, new_request);
    MPI_Win_create: MPI_Comm_dup(past::<4>, comm, new_comm);
    MPI_Win_allocate | MPI_Win_allocate_shared: MPI_Comm_dup(past::<3>, comm, skip, new_comm);

    MPI_File_read(file, data);
    MPI_File_read_all(file, data);
    MPI_File_read_all_begin(file, data);
    MPI_File_read_shared(file, data);
    MPI_File_read_ordered(file, data);
    MPI_File_read_ordered_begin(file, data);
    MPI_File_read_at(file, offset, data);
    MPI_File_read_at_all(file, offset, data);
    MPI_File_read_at_all_begin(file, offset, data);
    MPI_File_iread(file, data, new_request);
    MPI_File_iread_all(file, data, new_request);
    MPI_File_iread_shared(file, data, new_request);
    MPI_File_iread_at(file, offset, data, new_request);
    MPI_File_iread_at_all(file, offset, data, new_request);
    MPI_File_write(file, written);
    MPI_File_write_all(file, written);
    MPI_File_write_all_begin(file, written);
    MPI_File_write_shared(file, written);
    MPI_File_write_ordered(file, written);
    MPI_File_write_ordered_begin(file, written);
    MPI_File_write_at(file, offset, written);
    MPI_File_write_at_all(file, offset, written);
    MPI_File_write_at_all_begin(file, offset, written);
    MPI_File_iwrite(file, written, new_request);
    MPI_File_iwrite_all(file, written, new_request);
    MPI_File_iwrite_shared(file, written, new_request);
    MPI_File_iwrite_at(file, offset, written, new_request);
    MPI_File_iwrite_at_all(file, offset, written, new_request);

    MPI_Isendrecv | MPI_Isendrecv_replace: unmodelled();
}
