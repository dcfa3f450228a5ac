/* Written by rankcheck reproduce. */
/* wrong-data: bytes 2+4 of `file1.bin` end as zeros, not as rank 1 wrote them */
/* mpicc repro.c -o repro -ldl && mpiexec -n 2 ./repro OUTPUT_FILE */
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FAIL(call) fprintf(stderr, "rank %d: failed: %s\n", rank, call), MPI_Abort(MPI_COMM_WORLD, 1)
#define MPI(call) do { if ((call) != MPI_SUCCESS) FAIL(#call); } while (0)
int rank, size;
MPI_Datatype blocks, filetype;
MPI_File fh;
MPI_Request request;

void *filled(long value, size_t bytes)
{
    return memset(malloc(bytes + 1), value > 255 ? value % 255 + 1 : value, bytes);
}

char *formatted(const char *format, const char *text, long long number)
{
    char *result;
    return asprintf(&result, format, text, number) < 0 ? NULL : result;
}

void expect_bytes(const char *path, long offset, long length, unsigned char value)
{
    unsigned char *bytes = calloc(length, 1);
    int fd = open(path, O_RDONLY);
    for (long i = pread(fd, bytes, length, offset) < 0 ? length : 0; i < length; i++)
        if (bytes[i] != value)
            fprintf(stderr, "byte %ld holds %d, not %d\n", offset + i, bytes[i], value), exit(1);
    close(fd), free(bytes);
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
    if (argc != 2 || size != 2)
        return fputs("usage: mpiexec -n 2 ./repro OUTPUT_FILE\n", stderr), MPI_Finalize(), 2;

    MPI(MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL, &fh));
    if (rank == 0) {
        MPI(MPI_Type_create_hindexed(1, (int[]){1}, (MPI_Aint[]){1}, MPI_BYTE, &blocks));
        MPI(MPI_Type_create_resized(blocks, 0, 6, &filetype));
        MPI(MPI_Type_commit(&filetype));
        MPI(MPI_File_set_view(fh, 0, MPI_BYTE, filetype, "native", MPI_INFO_NULL));
        plan_call(argv[1], A_READ, 1, 0, 0); /* Steering: a read beneath the next call waits for its turn. */
        plan_call(argv[1], A_WRITE, 1, 2, 0); /* Steering: a write beneath the next call waits for its turn. */
        MPI(MPI_File_iwrite(fh, filled(1, 4), 4, MPI_BYTE, &request));
        end_plan();
    } else {
        MPI(MPI_File_set_view(fh, 2, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
        plan_call(argv[1], A_WRITE, 2, 1, 0); /* Steering: a write beneath the next call waits for its turn. */
        /* FAULT, rank 1: this data is lost. */
        MPI(MPI_File_iwrite(fh, filled(2, 4), 4, MPI_BYTE, &request));
        end_plan();
    }
    MPI(MPI_Waitall(1, (MPI_Request[]){request}, (MPI_Status[1]){{0}}));
    MPI(MPI_File_close(&fh));
    MPI_Finalize();
    if (rank == 0) {
        for (long i = 0; i < 4; i++) {
            expect_bytes(argv[1], 6 * i + 1, 1, 1);
        }
    } else {
        expect_bytes(argv[1], 2, 4, 2);
    }
    return 0;
}
