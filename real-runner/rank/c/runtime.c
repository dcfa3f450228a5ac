/* What the rank program cannot do in Rust: read the libraries' macros, and stand between them. */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <hdf5.h>
#include <stdint.h>
#include <string.h>
#include <sys/file.h>

#define EACH_CONSTANT(X)                                                                           \
    X(NULL) X(MPI_COMM_WORLD) X(MPI_COMM_SELF) X(MPI_COMM_NULL) X(MPI_UNDEFINED)                   \
    X(MPI_ANY_SOURCE) X(MPI_ANY_TAG) X(MPI_STATUS_IGNORE) X(MPI_REQUEST_NULL) X(MPI_INFO_NULL)     \
    X(MPI_FILE_NULL) X(H5F_CLOSE_DEFAULT) X(DEFFILEMODE) X(H5T_NATIVE_SCHAR) X(H5T_STD_I16BE)      \
    X(H5T_STD_I32BE) X(H5T_STD_I64BE) X(H5T_IEEE_F32BE) X(H5T_IEEE_F64BE)                          \
    X(MPI_ERRORS_RETURN) X(MPI_BYTE) X(MPI_CHAR) X(MPI_UNSIGNED_CHAR) X(MPI_SHORT) X(MPI_INT)      \
    X(MPI_LONG) X(MPI_FLOAT) X(MPI_DOUBLE) X(MPI_PACKED) X(MPI_2INT) X(MPI_SUM) X(MPI_PROD)        \
    X(MPI_MAX) X(MPI_MIN) X(MPI_LAND) X(MPI_LOR) X(MPI_LXOR) X(MPI_BAND) X(MPI_BOR) X(MPI_BXOR)    \
    X(MPI_MAXLOC) X(MPI_MINLOC) X(MPI_MODE_RDONLY) X(MPI_MODE_RDWR) X(MPI_MODE_WRONLY)             \
    X(MPI_MODE_CREATE) X(MPI_MODE_EXCL) X(MPI_MODE_DELETE_ON_CLOSE) X(MPI_MODE_UNIQUE_OPEN)        \
    X(MPI_MODE_SEQUENTIAL) X(MPI_MODE_APPEND) X(MPI_DISPLACEMENT_CURRENT) X(MPI_SEEK_SET)          \
    X(MPI_SEEK_CUR) X(MPI_SEEK_END) X(O_RDONLY) X(O_RDWR) X(O_CREAT) X(O_EXCL) X(O_TRUNC)          \
    X(O_APPEND) X(SEEK_SET) X(SEEK_CUR) X(SEEK_END) X(F_SETLK) X(F_SETLKW) X(F_RDLCK) X(F_WRLCK)   \
    X(F_UNLCK) X(LOCK_SH) X(LOCK_EX) X(LOCK_UN) X(LOCK_NB) X(EIO) X(ENOSYS) X(ENOLCK)              \
    X(H5P_DEFAULT) X(H5P_FILE_ACCESS) X(H5P_DATASET_CREATE) X(H5P_DATASET_XFER)                    \
    X(H5P_LINK_CREATE) X(H5P_LINK_ACCESS) X(H5P_GROUP_ACCESS) X(H5P_GROUP_CREATE)                  \
    X(H5P_DATASET_ACCESS) X(H5P_DATATYPE_ACCESS) X(H5F_ACC_TRUNC) X(H5F_ACC_EXCL) X(H5F_ACC_RDWR)  \
    X(H5F_ACC_RDONLY) X(H5F_SCOPE_LOCAL) X(H5F_CLOSE_WEAK) X(H5F_CLOSE_SEMI) X(H5F_CLOSE_STRONG)   \
    X(H5AC_METADATA_WRITE_STRATEGY__DISTRIBUTED) X(H5AC_METADATA_WRITE_STRATEGY__PROCESS_0_ONLY)   \
    X(H5S_ALL) X(H5S_SCALAR) X(H5S_UNLIMITED) X(H5S_SELECT_SET) X(H5S_SELECT_OR) X(H5T_STRING)     \
    X(H5T_NATIVE_UCHAR) X(H5T_NATIVE_CHAR) X(H5T_NATIVE_SHORT) X(H5T_NATIVE_INT)                   \
    X(H5T_NATIVE_LONG) X(H5T_NATIVE_FLOAT) X(H5T_NATIVE_DOUBLE) X(H5D_COMPACT)                     \
    X(H5D_ALLOC_TIME_EARLY)                                                                        \
    X(H5D_FILL_TIME_NEVER) X(H5FD_MPIO_COLLECTIVE) X(H5FD_MPIO_CHUNK_MULTI_IO)                     \
    X(H5FD_MPIO_INDIVIDUAL_IO) X(A_READ) X(A_WRITE) X(A_LOCK) X(AN_UNLOCK) X(A_TRUNCATE)           \
    X(A_SYNC) X(A_SIZE_QUERY) X(A_CLOSE) X(A_PATH_CALL) X(ANY_OFFSET) X(NO_TURN) X(GRANTED)        \
    X(NO_ANSWER) X(INVALID_INFO)

#include "helpers.c"

/* Only the macro that is asked for is evaluated, because HDF5's start the library. */
int constant(const char *name, int64_t *value)
{
#define X(macro) if (!strcmp(name, #macro)) return *value = (int64_t)(intptr_t)(macro), 1;
    EACH_CONSTANT(X)
    return 0;
}

/* The MPI calls that the main thread is in, and how many it has begun. */
enum { DEPTH = 4 };
const char *volatile inner_calls[DEPTH];
volatile long inner_depth, inner_count;

/* Reports a collective call with the set of ranks that must make it. These questions are local. */
void note_meeting(const char *call, uint64_t members, uint32_t size, int64_t argument);
static void meet(const char *call, MPI_Comm comm, MPI_File file, int64_t argument)
{
    MPI_Group group, world;
    int size, finalized;
    uint64_t members = 0;
    PMPI_Finalized(&finalized);
    if (finalized || (comm == MPI_COMM_NULL && (!file || file == MPI_FILE_NULL)))
        return;
    if (comm == MPI_COMM_NULL ? PMPI_File_get_group(file, &group) : PMPI_Comm_group(comm, &group))
        return;
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_size(group, &size);
    for (int member = 0, rank; member < size; member++) {
        PMPI_Group_translate_ranks(group, 1, &member, world, &rank);
        members = members * 0x9e3779b97f4a7c15 + rank + 1;
    }
    PMPI_Group_free(&group);
    PMPI_Group_free(&world);
    note_meeting(call, members, size, argument);
}

/* All of these functions take only integers and pointers, so ten words pass any of them on. */
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j
#define WATCH_ONE(symbol, name, meeting)                                 \
    long watch_##symbol(WORDS) __asm__(#symbol);                         \
    long watch_##symbol(WORDS)                                           \
    {                                                                    \
        static long (*real)(WORDS);                                      \
        real = real ? real : (long (*)(WORDS))dlsym(RTLD_NEXT, #symbol); \
        if (inner_depth < DEPTH)                                         \
            inner_calls[inner_depth] = name;                             \
        if (inner_count++, !inner_depth++)                               \
            meeting;                                                     \
        long result = real(a, b, c, d, e, f, g, h, i, j);                \
        inner_depth--;                                                   \
        return result;                                                   \
    }
#define WATCH(name, meeting) \
    WATCH_ONE(MPI_##name, "MPI_" #name, meeting) WATCH_ONE(PMPI_##name, "MPI_" #name, meeting)
#define ALONE(name) WATCH(name, (void)0)
#define ON_COMM(name, comm, root) WATCH(name, meet("MPI_" #name, (MPI_Comm)comm, NULL, (int)root))
#define ON_FILE(name, file, size) WATCH(name, meet("MPI_" #name, MPI_COMM_NULL, (MPI_File)file, size))

ALONE(Waitall) ALONE(File_get_size) ALONE(File_read_at) ALONE(File_write_at)
ON_COMM(Barrier, a, 0) ON_COMM(Bcast, e, d) ON_COMM(Gather, h, g) ON_COMM(Gatherv, i, h)
ON_COMM(Scatter, h, g) ON_COMM(Scatterv, i, h) ON_COMM(Allgather, g, 0) ON_COMM(Allgatherv, h, 0)
ON_COMM(Alltoall, g, 0) ON_COMM(Alltoallv, i, 0) ON_COMM(Alltoallw, i, 0) ON_COMM(Reduce, g, f)
ON_COMM(Allreduce, f, 0) ON_COMM(Reduce_scatter, f, 0) ON_COMM(Reduce_scatter_block, f, 0)
ON_COMM(Scan, f, 0) ON_COMM(Exscan, f, 0) ON_COMM(Comm_dup, a, 0) ON_COMM(Comm_split, a, 0)
ON_COMM(File_open, a, 0) ON_FILE(File_close, *(MPI_File *)a, 0) ON_FILE(File_sync, a, 0)
ON_FILE(File_set_size, a, b) ON_FILE(File_preallocate, a, b) ON_FILE(File_set_view, a, 0)
ON_FILE(File_set_atomicity, a, (int)b) ON_FILE(File_set_info, a, 0) ON_FILE(File_seek_shared, a, b)
ON_FILE(File_read_all, a, 0) ON_FILE(File_read_at_all, a, 0) ON_FILE(File_read_ordered, a, 0)
ON_FILE(File_write_all, a, 0) ON_FILE(File_write_at_all, a, 0) ON_FILE(File_write_ordered, a, 0)

/* ROMIO ends the job itself when a lock fails. */
void library_aborts(void);
#define WATCH_ABORT(name)                                          \
    int name(MPI_Comm comm, int code)                              \
    {                                                              \
        library_aborts();                                          \
        int (*real)(MPI_Comm, int) = dlsym(RTLD_NEXT, "PMPI_Abort"); \
        return real(comm, code);                                   \
    }
WATCH_ABORT(MPI_Abort) WATCH_ABORT(PMPI_Abort)

/* Stands for MPI_Finalize when another program follows in the same launch. */
void end_program(_Bool detach_buffer)
{
    int initialized, size;
    void *buffer;
    H5close();
    answer_locks(0);
    PMPI_Initialized(&initialized);
    if (detach_buffer)
        MPI_Buffer_detach(&buffer, &size), free(buffer);
    if (initialized)
        MPI_Barrier(MPI_COMM_WORLD);
}
