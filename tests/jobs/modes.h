/* A job for 3 ranks, whose arguments name the modes that it runs.
 *
 * A mode states what `tests/cases/judge.py --modes` expects of it: "clean", or the kinds that fit its
 * first finding and the calls that it may blame. These are model-labelled, from the MPI standard and
 * HDF5's collective calling rules. A mode that states nothing has a test of its own. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* GCC takes the MPI_STATUSES_IGNORE of MPICH for an array that is too short. */
#pragma GCC diagnostic ignored "-Wstringop-overflow"

#define OK(call) do { if ((call) < 0) MPI_Abort(MPI_COMM_WORLD, 1); } while (0)
#define WORLD MPI_COMM_WORLD
#define NEXT ((rank + 1) % size)
#define PREVIOUS ((rank + size - 1) % size)

#define MODE(name, expected) \
    static void name(void); \
    __attribute__((constructor)) static void add_##name(void) { modes[mode_count++] = (struct mode){#name, name}; } \
    static void name(void)

static struct mode { const char *name; void (*run)(void); } modes[128];
static int rank, size, mode_count;
/* The running mode's name, and that of its file. */
static const char *path;
static void (*set_up)(void), (*tear_down)(void);

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (set_up)
        set_up();
    for (int at = 1; at < argc; at++) {
        struct mode *mode = modes;
        for (path = argv[at]; mode->name && strcmp(mode->name, path) != 0;)
            mode++;
        OK(mode->name ? 0 : -1);
        if (at > 1)
            MPI_Barrier(WORLD);
        mode->run();
    }
    if (tear_down)
        tear_down();
    return MPI_Finalize();
}
