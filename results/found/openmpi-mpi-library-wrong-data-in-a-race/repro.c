/* Written by rankcheck reproduce. */
/* wrong-data: bytes 2060+4 of `file1.h5` end as zeros, not as rank 2 wrote them */
/* h5pcc -shlib repro.c -o repro -ldl && mpiexec -n 3 ./repro OUTPUT_FILE */
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <errno.h>
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FAIL(call) fprintf(stderr, "rank %d: failed: %s\n", rank, call), MPI_Abort(MPI_COMM_WORLD, 1)
#define OK(call) do { if ((call) < 0) FAIL(#call); } while (0)
#define MPI(call) do { if ((call) != MPI_SUCCESS) FAIL(#call); } while (0)
int rank, size;
MPI_Info info;
hid_t dataset, dxpl, fapl, file, memory, space;

void *filled(long value, size_t bytes)
{
    return memset(malloc(bytes + 1), value > 255 ? value % 255 + 1 : value, bytes);
}

char *formatted(const char *format, const char *text, long long number)
{
    char *result;
    return asprintf(&result, format, text, number) < 0 ? NULL : result;
}

/* Ranks take turns by way of empty folders, unseen by MPI. No rank waits above 5 seconds. */
volatile int polls_left;
void await_turn(const char *path, int turn)
{
    const char *token = formatted("%s.turn%lld", path, turn);
    for (polls_left = turn ? 1000 : 0; polls_left && rmdir(token); polls_left--)
        usleep(5000);
}

void pass_turn(const char *path, int next)
{
    mkdir(formatted("%s.turn%lld", path, next), 0777);
}

/* System calls beneath the next library call that must wait for their turn, or fail. */
enum { ANY_OFFSET = -1, NO_TURN = -1, GRANTED = -1, NO_ANSWER = -2 };
static __thread struct planned { const char *path; long kind, offset, turn, error; } plan[256];
static __thread int planned, made, lock_answer;

void plan_call(const char *path, int kind, long offset, int turn, int error)
{
    plan[planned++] = (struct planned){path, kind, offset, turn, error};
}

/* Passes on the turns of calls that the library did not make. */
void end_plan(void)
{
    for (; made < planned; made++)
        if (plan[made].turn != NO_TURN)
            pass_turn(plan[made].path, plan[made].turn + 1);
    planned = made = 0;
}

static long intercept(long (*real)(long, ...), int kind, long offset, long a, long b, long c, long d)
{
    struct stat about;
    struct planned *next = &plan[made];
    int due = made < planned && next->kind == kind
              && (offset == ANY_OFFSET || next->offset == ANY_OFFSET || offset == next->offset)
              && (kind == 'p' || (!fstat(a, &about) && S_ISREG(about.st_mode)));
    int error = due && next->error ? next->error : kind == 'l' || kind == 'u' ? lock_answer : 0;
    made += due;
    if (due && next->turn != NO_TURN)
        await_turn(next->path, next->turn);
    while (error == NO_ANSWER)
        pause();
    long result = error == GRANTED ? 0 : error ? (errno = error, -1) : real(a, b, c, d);
    if (due && next->turn != NO_TURN)
        error = errno, pass_turn(next->path, next->turn + 1), errno = error;
    return result;
}

#define HOOK(name, kind, offset)                                           \
    long hook_##name(long, long, long, long) __asm__(#name);               \
    long hook_##name(long a, long b, long c, long d)                       \
    {                                                                      \
        static long (*real)(long, ...);                                    \
        real = real ? real : (long (*)(long, ...))dlsym(RTLD_NEXT, #name); \
        return intercept(real, kind, offset, a, b, c, d);                  \
    }

enum { A_READ = 'r' };
HOOK(pread, A_READ, d) HOOK(pread64, A_READ, d) HOOK(preadv, A_READ, d) HOOK(read, A_READ, ANY_OFFSET)

enum { A_WRITE = 'w' };
HOOK(pwrite, A_WRITE, d) HOOK(pwrite64, A_WRITE, d) HOOK(pwritev, A_WRITE, d) HOOK(write, A_WRITE, ANY_OFFSET)

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 2 || size != 3)
        return fputs("usage: mpiexec -n 3 ./repro OUTPUT_FILE\n", stderr), MPI_Finalize(), 2;

    OK(fapl = H5Pcreate(H5P_FILE_ACCESS));
    MPI(MPI_Info_create(&info));
    MPI(MPI_Info_set(info, "cb_nodes", "2"));
    OK(H5Pset_fapl_mpio(fapl, MPI_COMM_WORLD, info));
    MPI(MPI_Info_free(&info));
    OK(file = H5Fcreate(argv[1], H5F_ACC_TRUNC, H5P_DEFAULT, fapl));
    OK(H5Pclose(fapl));
    OK(space = H5Screate_simple(2, (hsize_t[]){1, 10}, NULL));
    OK(dataset = H5Dcreate2(file, "data1", H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    OK(H5Sclose(space));
    if (rank == 0) {
        plan_call(argv[1], A_READ, ANY_OFFSET, 0, 0); /* Steering: a read beneath the next call waits for its turn. */
        plan_call(argv[1], A_WRITE, ANY_OFFSET, 2, 0); /* Steering: a write beneath the next call waits for its turn. */
        OK(space = H5Dget_space(dataset));
        OK(H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){0, 6}, NULL, (hsize_t[]){1, 1}, NULL));
        OK(memory = H5Screate_simple(1, (hsize_t[]){1}, NULL));
        OK(dxpl = H5Pcreate(H5P_DATASET_XFER));
        OK(H5Pset_dxpl_mpio(dxpl, H5FD_MPIO_COLLECTIVE));
        OK(H5Dwrite(dataset, H5T_NATIVE_INT, memory, space, dxpl, filled(1, 4)));
        OK(H5Pclose(dxpl));
        OK(H5Sclose(memory));
        OK(H5Sclose(space));
        end_plan();
    } else if (rank == 1) {
        OK(space = H5Dget_space(dataset));
        OK(H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){0, 0}, NULL, (hsize_t[]){1, 1}, NULL));
        OK(memory = H5Screate_simple(1, (hsize_t[]){1}, NULL));
        OK(dxpl = H5Pcreate(H5P_DATASET_XFER));
        OK(H5Pset_dxpl_mpio(dxpl, H5FD_MPIO_COLLECTIVE));
        OK(H5Dwrite(dataset, H5T_NATIVE_INT, memory, space, dxpl, filled(2, 4)));
        OK(H5Pclose(dxpl));
        OK(H5Sclose(memory));
        OK(H5Sclose(space));
    } else {
        plan_call(argv[1], A_WRITE, ANY_OFFSET, 1, 0); /* Steering: a write beneath the next call waits for its turn. */
        OK(space = H5Dget_space(dataset));
        OK(H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){0, 3}, NULL, (hsize_t[]){1, 1}, NULL));
        OK(memory = H5Screate_simple(1, (hsize_t[]){1}, NULL));
        OK(dxpl = H5Pcreate(H5P_DATASET_XFER));
        OK(H5Pset_dxpl_mpio(dxpl, H5FD_MPIO_COLLECTIVE));
        /* FAULT, rank 2: this data is lost. */
        OK(H5Dwrite(dataset, H5T_NATIVE_INT, memory, space, dxpl, filled(3, 4)));
        OK(H5Pclose(dxpl));
        OK(H5Sclose(memory));
        OK(H5Sclose(space));
        end_plan();
    }
    OK(H5Dclose(dataset));
    OK(H5Fclose(file));
    MPI_Finalize();
    return 0;
}
