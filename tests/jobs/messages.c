/* MPI: messages, collectives and communicators around the output of a job. */
#include "modes.h"
#include <unistd.h>

#define IGNORE MPI_STATUS_IGNORE

static int out[64], in[64];
static MPI_Request request, requests[4];

static void send_to(int peer, int tag) { MPI_Send(out, 1, MPI_INT, peer, tag, WORLD); }
static void receive(int peer, int tag) { MPI_Recv(in, 1, MPI_INT, peer, tag, WORLD, IGNORE); }
static void broadcast(int count, int root) { MPI_Bcast(out, count, MPI_INT, root, WORLD); }

static void write_on(MPI_Comm comm, const char *name)
{
    MPI_File file;
    OK(-MPI_File_open(comm, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    MPI_File_write_at_all(file, 4 * rank, &rank, 1, MPI_INT, IGNORE);
    MPI_File_close(&file);
}

MODE(ring_of_sends, "deadlock MPI_Send") { send_to(NEXT, 0), receive(PREVIOUS, 0); }
MODE(tags_in_other_order, "deadlock MPI_Send,MPI_Recv") { if (rank == 0) send_to(1, 1), send_to(1, 2); if (rank == 1) receive(0, 2), receive(0, 1); }
MODE(never_received, "deadlock MPI_Send") { if (rank == 0) send_to(1, 0); }
MODE(root_per_rank, "argument-mismatch MPI_Bcast") { broadcast(1, rank); }
MODE(count_per_rank, "argument-mismatch MPI_Bcast") { broadcast(rank ? 2 : 1, 0); }
MODE(operator_per_rank, "argument-mismatch MPI_Allreduce") { MPI_Allreduce(out, in, 1, MPI_INT, rank ? MPI_MAX : MPI_MIN, WORLD); }
MODE(broadcast_on_root_only, "collective-mismatch,deadlock MPI_Bcast") { if (rank == 0) broadcast(1, 0); write_on(WORLD, path); }
MODE(wait_before_receive, "deadlock MPI_Wait,MPI_Isend") { MPI_Isend(out, 1, MPI_INT, NEXT, 0, WORLD, &request), MPI_Wait(&request, IGNORE), receive(PREVIOUS, 0); }
MODE(receive_across_output, "clean") { MPI_Irecv(in, 1, MPI_INT, PREVIOUS, 0, WORLD, &request), write_on(WORLD, path), send_to(NEXT, 0), MPI_Wait(&request, IGNORE); }
MODE(reduction_across_output, "clean") { MPI_Iallreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD, &request), write_on(WORLD, path), MPI_Wait(&request, IGNORE); }
MODE(gather_in_any_order, "clean") { for (int left = size - 1; rank == 0 && left > 0; left--) receive(MPI_ANY_SOURCE, 0); if (rank) send_to(0, 0); write_on(WORLD, path); }

MODE(buffered_ring, "clean")
{
    static char buffer[1024];
    void *old;
    MPI_Buffer_attach(buffer, sizeof buffer);
    MPI_Bsend(out, 1, MPI_INT, NEXT, 0, WORLD);
    write_on(WORLD, path);
    receive(PREVIOUS, 0);
    MPI_Buffer_detach(&old, in);
}

MODE(struct_meets_its_members, "clean")
{
    MPI_Datatype record, records;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &record);
    MPI_Type_contiguous(2, record, &records);
    MPI_Type_commit(&record), MPI_Type_commit(&records);
    MPI_Bcast(out, rank ? 2 : 1, rank ? record : records, 0, WORLD);
    MPI_Sendrecv(out, 1, records, NEXT, 0, in, 3, record, PREVIOUS, 0, WORLD, IGNORE);
    MPI_Bcast(out, rank ? 2 : 1, rank ? MPI_INT : MPI_2INT, 0, WORLD);
}

MODE(rows_of_a_grid, "clean")
{
    MPI_Comm grid, row;
    int below, above;
    MPI_Cart_create(WORLD, 2, (int[]){2, 1}, (int[]){0, 1}, 1, &grid);
    if (grid == MPI_COMM_NULL)
        return;
    MPI_Cart_shift(grid, 0, 1, &below, &above);
    MPI_Sendrecv(out, 1, MPI_INT, above, 0, in, 1, MPI_INT, below, 0, grid, IGNORE);
    MPI_Cart_sub(grid, (int[]){0, 1}, &row);
    write_on(row, rank ? "row1" : "row0"), write_on(grid, path);
    MPI_Comm_free(&row), MPI_Comm_free(&grid);
}

MODE(files_in_own_order, "deadlock,collective-mismatch MPI_File_open")
{
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    write_on(rank ? WORLD : copy, "a"), write_on(rank ? copy : WORLD, "b");
}

MODE(duplicate_in_the_background, "clean")
{
    MPI_Comm copy;
    if (rank == 1)
        receive(0, 0);
    MPI_Comm_idup(WORLD, &copy, &request);
    if (rank == 0)
        send_to(1, 0);
    MPI_Wait(&request, IGNORE);
    write_on(copy, path);
}

/* Rank 0 is a server that writes what the others send. */
static void serve(int clients_send_first)
{
    MPI_Comm side, bridge, merged;
    MPI_Comm_split(WORLD, rank > 0, 0, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank == 0, 7, &bridge);
    if (rank && clients_send_first)
        MPI_Send(out, 1, MPI_INT, 0, 0, bridge);
    MPI_Bcast(out, 1, MPI_INT, rank ? 0 : MPI_ROOT, bridge);
    if (rank && !clients_send_first)
        MPI_Send(out, 1, MPI_INT, 0, 0, bridge);
    for (int client = 0; rank == 0 && client < 2; client++)
        MPI_Recv(in, 1, MPI_INT, client ? MPI_ANY_SOURCE : 1, 0, bridge, &(MPI_Status){0});
    MPI_Gather(out, 1, MPI_INT, in, 1, MPI_INT, rank ? 0 : MPI_ROOT, bridge);
    MPI_Intercomm_merge(bridge, rank == 0, &merged);
    write_on(merged, path);
    MPI_Comm_free(&merged), MPI_Comm_free(&bridge), MPI_Comm_free(&side);
}

MODE(output_server, "clean") { serve(0); }
MODE(output_server_relies_on_buffering, "deadlock,collective-mismatch MPI_Send") { serve(1); }

MODE(offsets_from_a_window, "clean")
{
    MPI_Win window;
    MPI_File file;
    int *next, mine, four = 4;
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, WORLD, &next, &window);
    *next = 0;
    MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Fetch_and_op(&four, &mine, MPI_INT, 0, 0, MPI_SUM, window);
    MPI_Win_unlock(0, window);
    MPI_File_write_at(file, mine, &rank, 1, MPI_INT, IGNORE);
    MPI_File_close(&file);
    MPI_Win_free(&window);
}

MODE(halo_by_post_and_start, "clean")
{
    MPI_Win window;
    MPI_Group world, next, previous;
    int *halo;
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, WORLD, &halo, &window);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, (int[]){NEXT}, &next), MPI_Group_incl(world, 1, (int[]){PREVIOUS}, &previous);
    MPI_Win_post(previous, 0, window), MPI_Win_start(next, 0, window);
    MPI_Put(out, 1, MPI_INT, NEXT, 0, 1, MPI_INT, window);
    MPI_Win_complete(window), MPI_Win_wait(window);
    MPI_Win_free(&window);
}

MODE(persistent_collectives, "clean")
{
#if MPI_VERSION >= 4
    MPI_Allreduce_init(out, in, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, requests);
    MPI_Barrier_init(WORLD, MPI_INFO_NULL, requests + 1);
    for (int step = 0; step < 2; step++)
        MPI_Startall(2, requests), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(requests), MPI_Request_free(requests + 1);
#endif
}

/* A broadcast orders the root before the others, and a reduction the others before the root. */
static void hand_over(int by_broadcast)
{
    if (rank == 0)
        write_on(MPI_COMM_SELF, path);
    if (by_broadcast)
        broadcast(1, 0);
    else
        MPI_Reduce(out, in, 1, MPI_INT, MPI_SUM, 0, WORLD), usleep(200000);
    MPI_File file;
    OK(-MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    MPI_File_read(file, in, 1, MPI_INT, IGNORE);
    MPI_File_close(&file);
}

MODE(ordered_by_broadcast, "clean") { hand_over(1); }
MODE(not_ordered_by_reduction, "data-race,library-error MPI_File_open,MPI_File_read") { hand_over(0); }

MODE(wildcard_takes_the_next_round, "deadlock,collective-mismatch MPI_Recv")
{
    if (rank == 2)
        usleep(200000);
    if (rank)
        send_to(0, 0);
    else
        receive(MPI_ANY_SOURCE, 0), receive(2, 0);
    write_on(WORLD, path);
}

MODE(results_by_probe, "clean")
{
    MPI_Status status;
    for (int left = 2 * (size - 1), count; rank == 0 && left > 0; left--) {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        MPI_Recv(in, count, MPI_INT, status.MPI_SOURCE, status.MPI_TAG, WORLD, IGNORE);
    }
    for (int part = 0; rank && part < 2; part++)
        MPI_Send(out, rank + part, MPI_INT, 0, part, WORLD);
    write_on(WORLD, path);
}

MODE(many_results_in_any_order, "clean")
{
    for (int left = 200 * (size - 1); rank == 0 && left > 0; left--)
        receive(MPI_ANY_SOURCE, MPI_ANY_TAG);
    for (int part = 0; rank && part < 200; part++)
        send_to(0, part);
}

MODE(any_sender_then_output, "deadlock,collective-mismatch MPI_Recv,MPI_Send,MPI_Ssend")
{
    if (rank == 0)
        receive(MPI_ANY_SOURCE, 0);
    if (rank)
        send_to(0, 0);
    write_on(WORLD, path);
    if (rank == 0)
        receive(MPI_ANY_SOURCE, 0);
}

MODE(message_too_long, "argument-mismatch,library-error MPI_Recv,MPI_Send") { if (rank == 0) MPI_Send(out, 2, MPI_INT, 1, 0, WORLD); if (rank == 1) receive(0, 0); }
MODE(split_on_some, "collective-mismatch,deadlock MPI_Comm_split") { MPI_Comm team; if (rank < 2) MPI_Comm_split(WORLD, 0, 0, &team), write_on(team, path); MPI_Barrier(WORLD); }
MODE(packed_message, "clean") { int at = 0; MPI_Pack(out, 2, MPI_INT, in, 64, &at, WORLD); MPI_Sendrecv(in, at, MPI_PACKED, NEXT, 0, out, 2, MPI_INT, PREVIOUS, 0, WORLD, IGNORE); }
