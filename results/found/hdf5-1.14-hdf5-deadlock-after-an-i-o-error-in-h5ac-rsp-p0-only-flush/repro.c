/* Written by rankcheck reproduce. */
/* deadlock: rank 1 waits in MPI_File_set_view inside H5Dcreate and rank 0 waits in MPI_Barrier inside H5Fclose for ever */
/* h5pcc -shlib repro.c -o repro -ldl && mpiexec -n 2 ./repro OUTPUT_FILE */
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <errno.h>
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define FAIL(call) fprintf(stderr, "rank %d: failed: %s\n", rank, call), MPI_Abort(MPI_COMM_WORLD, 1)
#define OK(call) do { if ((call) < 0) FAIL(#call); } while (0)
#define MPI(call) do { if ((call) != MPI_SUCCESS) FAIL(#call); } while (0)
int rank, size;
hid_t dataset, dcpl, fapl, file, space;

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

enum { A_WRITE = 'w' };
HOOK(pwrite, A_WRITE, d) HOOK(pwrite64, A_WRITE, d) HOOK(pwritev, A_WRITE, d) HOOK(write, A_WRITE, ANY_OFFSET)

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 2 || size != 2)
        return fputs("usage: mpiexec -n 2 ./repro OUTPUT_FILE\n", stderr), MPI_Finalize(), 2;

    OK(fapl = H5Pcreate(H5P_FILE_ACCESS));
    OK(H5Pset_fapl_mpio(fapl, MPI_COMM_WORLD, MPI_INFO_NULL));
    OK(file = H5Fcreate(argv[1], H5F_ACC_TRUNC, H5P_DEFAULT, fapl));
    OK(H5Pclose(fapl));
    if (rank == 0) {
        plan_call(argv[1], A_WRITE, ANY_OFFSET, NO_TURN, EIO); /* Steering: a write beneath the next call fails. */
        OK(space = H5Screate_simple(2, (hsize_t[]){1, 1}, NULL));
        OK(dcpl = H5Pcreate(H5P_DATASET_CREATE));
        OK(H5Pset_chunk(dcpl, 2, (hsize_t[]){1, 1}));
        if ((dataset = H5Dcreate2(file, "data1", H5T_NATIVE_INT, space, H5P_DEFAULT, dcpl, H5P_DEFAULT)) < 0) {
            H5Fclose(file);
            MPI_Finalize();
            return 1;
        }
        OK(H5Pclose(dcpl));
        OK(H5Sclose(space));
        end_plan();
    } else {
        OK(space = H5Screate_simple(2, (hsize_t[]){1, 1}, NULL));
        OK(dcpl = H5Pcreate(H5P_DATASET_CREATE));
        OK(H5Pset_chunk(dcpl, 2, (hsize_t[]){1, 1}));
        /* FAULT, rank 1: waits in MPI_Allreduce for rank 0. Here rank 1 waits. */
        if ((dataset = H5Dcreate2(file, "data1", H5T_NATIVE_INT, space, H5P_DEFAULT, dcpl, H5P_DEFAULT)) < 0) {
            H5Fclose(file);
            MPI_Finalize();
            return 1;
        }
        OK(H5Pclose(dcpl));
        OK(H5Sclose(space));
    }
    OK(H5Dclose(dataset));
    OK(H5Fclose(file));
    MPI_Finalize();
    return 0;
}
