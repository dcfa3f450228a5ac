/* Patterns of MPI, MPI-IO and POSIX calls, for 3 ranks. */
#include "modes.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

static int out[64], in[64];

static MPI_File open_file(MPI_Comm comm, const char *name)
{
    MPI_File file;
    OK(-MPI_File_open(comm, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    return file;
}

MODE(requests, "clean")
{
    MPI_Request all[4];
    MPI_Status status;
    int done = 0, index, count, indices[4];

    MPI_Recv_init(in, 1, MPI_INT, PREVIOUS, 1, WORLD, &all[0]);
    MPI_Send_init(out, 1, MPI_INT, NEXT, 1, WORLD, &all[1]);
    for (int step = 0; step < 3; step++) {
        MPI_Startall(2, all);
        MPI_Waitall(2, all, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&all[0]);
    MPI_Request_free(&all[1]);

    /* A send that is tested once, before its receive is posted. */
    MPI_Isend(out, 1, MPI_INT, NEXT, 2, WORLD, &all[0]);
    MPI_Test(&all[0], &done, MPI_STATUS_IGNORE);
    MPI_Recv(in, 1, MPI_INT, PREVIOUS, 2, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&all[0], MPI_STATUS_IGNORE);

    for (int round = 0; round < 2; round++) {
        MPI_Isend(out, 1, MPI_INT, NEXT, 3, WORLD, &all[0]);
        MPI_Isend(out, 2, MPI_INT, rank ? rank - 1 : MPI_PROC_NULL, 4, WORLD, &all[1]);
        MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, &all[2]);
        MPI_Irecv(in + 1, 2, MPI_INT, NEXT ? NEXT : MPI_PROC_NULL, 4, WORLD, &all[3]);
        for (int left = 4; left > 0; left -= count) {
            count = 1;
            if (round)
                MPI_Testsome(4, all, &count, indices, MPI_STATUSES_IGNORE);
            else
                MPI_Waitany(4, all, &index, MPI_STATUS_IGNORE);
        }
    }

    MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, 5, WORLD, &all[0]);
    MPI_Cancel(&all[0]);
    MPI_Wait(&all[0], MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);

    MPI_Message message;
    MPI_Issend(out, rank + 1, MPI_INT, NEXT, 5, WORLD, &all[0]);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    MPI_Mrecv(in, count, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&all[0], MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(in, 4, MPI_INT, NEXT, 6, PREVIOUS, 6, WORLD, MPI_STATUS_IGNORE);
}

/* Hoefler's nonblocking consensus: nobody knows how many messages will come. */
MODE(sparse_exchange, "clean")
{
    MPI_Request send, barrier = MPI_REQUEST_NULL;
    MPI_Issend(out, 1, MPI_INT, rank ? 0 : 1, 7, WORLD, &send);
    for (int sent = 0, done = 0; !done;) {
        MPI_Status status;
        int found;
        MPI_Iprobe(MPI_ANY_SOURCE, 7, WORLD, &found, &status);
        if (found)
            MPI_Recv(in, 1, MPI_INT, status.MPI_SOURCE, 7, WORLD, MPI_STATUS_IGNORE);
        if (sent)
            MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
        else if (MPI_Test(&send, &sent, MPI_STATUS_IGNORE), sent)
            MPI_Ibarrier(WORLD, &barrier);
    }
}

MODE(collectives, "clean")
{
    int counts[3] = {1, 0, 2}, starts[3] = {0, 1, 1}, ones[3] = {1, 1, 1}, each[3] = {0, 1, 2};
    struct { double value; int rank; } mine = {rank, rank}, best;
    MPI_Datatype pair;
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Gather(rank ? out : MPI_IN_PLACE, 2, MPI_INT, in, 1, pair, 0, WORLD);
    MPI_Scatter(out, 1, pair, rank == 1 ? MPI_IN_PLACE : in, 2, MPI_INT, 1, WORLD);
    MPI_Gatherv(out, counts[rank], MPI_INT, in, counts, starts, MPI_INT, 2, WORLD);
    MPI_Scatterv(out, counts, starts, MPI_INT, in, counts[rank], MPI_INT, 0, WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, counts, starts, MPI_INT, WORLD);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 1, pair, WORLD);
    MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, in, ones, each, MPI_INT, WORLD);
    MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);
    MPI_Allreduce(&mine, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    MPI_Exscan(out, in, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Type_free(&pair);
}

MODE(communicators, "clean")
{
    MPI_Comm node, ring, some, chosen;
    MPI_Group world, group;
    MPI_Win window;
    int periodic = 1, members[2] = {2, 0};
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &node);
    MPI_Cart_create(node, 1, &size, &periodic, 0, &ring);
    MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, ring);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 2, members, &group);
    MPI_Comm_create(WORLD, group, &some);
    if (some != MPI_COMM_NULL) {
        MPI_Comm_create_group(WORLD, group, 9, &chosen);
        if (rank == 2)
            MPI_Send(out, 1, MPI_INT, 1, 0, some);
        else
            MPI_Recv(in, 1, MPI_INT, 0, 0, some, MPI_STATUS_IGNORE);
        MPI_File file = open_file(chosen, "some.dat");
        MPI_File_write_ordered(file, out, 1, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_close(&file);
        MPI_Comm_free(&chosen);
        MPI_Comm_free(&some);
    }
    int *memory;
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 1, MPI_INT, NEXT, 0, 1, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_free(&window);
    MPI_Comm_free(&ring);
    MPI_Comm_free(&node);
}

static void write_columns(int width)
{
    int sizes[2] = {4, 7}, part[2] = {4, width}, start[2] = {0, 2 * rank};
    MPI_Datatype columns;
    MPI_Type_create_subarray(2, sizes, part, start, MPI_ORDER_C, MPI_INT, &columns);
    MPI_Type_commit(&columns);
    MPI_File file = open_file(WORLD, "grid.dat");
    MPI_File_set_view(file, 16, MPI_INT, columns, "native", MPI_INFO_NULL);
    out[0] = rank + 1;
    MPI_File_write_all(file, out, 4 * width, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Type_free(&columns);
}

MODE(columns, "clean") { write_columns(2); }
MODE(ghost_columns, "data-race MPI_File_write_all") { write_columns(3); }

MODE(same_header, "clean")
{
    MPI_File file = open_file(WORLD, "header.dat");
    MPI_File_write_at(file, 0, "header", 6, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

MODE(probes, "clean")
{
    MPI_File file;
    unlink("old.dat");
    MPI_File_delete("new.dat", MPI_INFO_NULL);
    MPI_Barrier(WORLD);
    if (MPI_File_open(WORLD, "new.dat", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) != MPI_SUCCESS)
        file = open_file(WORLD, "new.dat");
    MPI_File_close(&file);
}

static void read_input(const char *path, int waits)
{
    if (rank == 0) {
        FILE *text = fopen(path, "w");
        fputs("twelve bytes", text);
        fclose(text);
    }
    if (waits)
        MPI_Barrier(WORLD);
    else if (rank)
        usleep(300000);
    int file = open(path, O_RDONLY);
    OK(read(file, in, 12));
    close(file);
}

MODE(input_after_barrier, "clean") { read_input("input.txt", 1); }
MODE(input_after_sleep, "library-error,data-race open,read") { read_input("late.txt", 0); }

MODE(shared_logs, "clean")
{
    int log = open("all.log", O_WRONLY | O_CREAT | O_APPEND, 0644);
    OK(write(log, out, 4 + rank));
    close(log);
    FILE *text = fopen("text.log", "a");
    while (flock(fileno(text), LOCK_EX | LOCK_NB) != 0)
        usleep(1000);
    fprintf(text, "rank %d\n", rank);
    fclose(text);
}

MODE(write_read_only, "library-error MPI_File_write_at")
{
    MPI_File file = open_file(WORLD, "data.dat");
    MPI_File_close(&file);
    MPI_File_open(WORLD, "data.dat", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, 4 * rank, out, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

/* Rank 0 writes at the start of a sparse file, and the others `MEBIBYTES` further on. */
MODE(far_apart, "")
{
    MPI_File file = open_file(WORLD, "far.dat");
    MPI_Offset offset = rank ? (atoll(getenv("MEBIBYTES")) << 20) + 64 * rank : 0;
    MPI_File_write_at_all(file, offset, out, 64, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

MODE(long_compute, "")
{
    if (rank == 0)
        sleep(3);
    MPI_Barrier(WORLD);
}

MODE(receive_first, "")
{
    MPI_Recv(in, 1, MPI_INT, PREVIOUS, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Send(out, 1, MPI_INT, NEXT, 0, WORLD);
}

MODE(polls_for_ever, "")
{
    for (int found = rank; !found;)
        MPI_Iprobe(1, 0, WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

MODE(killed, "")
{
    MPI_File file = open_file(WORLD, "data.dat");
    if (rank == 1)
        raise(SIGKILL);
    MPI_File_close(&file);
}

MODE(crashes, "") { if (rank == 1) raise(SIGSEGV); MPI_Barrier(WORLD); }
MODE(aborts, "") { if (rank == 1) MPI_Abort(WORLD, 3); MPI_Barrier(WORLD); }

/* Some libraries return from MPI_Abort before the job ends. With no communicator, MPICH always does. */
MODE(outlives_abort, "")
{
    MPI_File file;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    if (MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "no such representation", MPI_INFO_NULL))
        MPI_Abort(MPI_COMM_NULL, 1);
    MPI_Bcast(NULL, 0, MPI_INT, rank, WORLD);
    close(creat("outlived", 0644));
}

MODE(sleeps, "")
{
    MPI_Barrier(WORLD);
    close(creat("asleep", 0644));
    sleep(600);
}

MODE(intercommunicator, "clean")
{
    MPI_Comm half, both;
    MPI_Comm_split(WORLD, rank > 0, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank == 0, 0, &both);
    MPI_Barrier(both);
}
