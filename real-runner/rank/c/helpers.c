/* Functions that both the rank program and a reproducer call. A line `//: NAMES` starts a
 * section; a reproducer gets the sections whose names it uses. */

//: filled
#include <stdlib.h>
#include <string.h>
void *filled(long value, size_t bytes)
{
    return memset(malloc(bytes + 1), value > 255 ? value % 255 + 1 : value, bytes);
}

//: formatted
#include <stdio.h>
char *formatted(const char *format, const char *text, long long number)
{
    char *result;
    return asprintf(&result, format, text, number) < 0 ? NULL : result;
}

//: attach_buffer
#include <mpi.h>
#include <stdlib.h>
/* Gives MPI the room that buffered sends need. */
int attach_buffer(int bytes)
{
    return MPI_Buffer_attach(malloc(bytes), bytes);
}

//: own_operator
#include <mpi.h>
static void keep_right(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)left, (void)right, (void)count, (void)type;
}

int own_operator(MPI_Op *op)
{
    return MPI_Op_create(keep_right, 0, op);
}

//: INVALID_INFO
#define INVALID_INFO ((MPI_Info)0)

//: wait_any
#include <mpi.h>
/* MPI_Waitany on separate variables. The index is -1 if no request is active. */
int wait_any(int count, MPI_Request **variables, int *index)
{
    MPI_Request requests[count + 1];
    for (int i = 0; i <= count; i++)
        requests[i] = i < count ? *variables[i] : MPI_REQUEST_NULL;
    int result = MPI_Waitany(count, requests, index, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++)
        *variables[i] = requests[i];
    *index = *index == MPI_UNDEFINED ? -1 : *index;
    return result;
}

//: lock_range
#include <fcntl.h>
int lock_range(int fd, int command, short type, off_t start, off_t length)
{
    return fcntl(fd, command, &(struct flock){.l_type = type, .l_start = start, .l_len = length});
}

//: lock_group
#include <sys/ioctl.h>
/* Lustre's LL_IOC_GROUP_LOCK and LL_IOC_GROUP_UNLOCK. */
int lock_group(int fd, int lock, long group)
{
    return ioctl(fd, lock ? _IOW('f', 158, long) : _IOW('f', 159, long), group);
}

//: file_exists
#include <unistd.h>
int file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

//: file_size
#include <sys/stat.h>
long long file_size(const char *path)
{
    struct stat about;
    return stat(path, &about) ? -1 : about.st_size;
}

//: set_cache
#include <hdf5.h>
/* A threshold of 0 switches evictions off; a size of 0 leaves the cache to resize itself. */
herr_t set_cache(hid_t list, size_t dirty_threshold, size_t size, int strategy)
{
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    H5Pget_mdc_config(list, &cache);
    cache.metadata_write_strategy = strategy;
    cache.evictions_enabled = dirty_threshold > 0;
    if (dirty_threshold)
        cache.dirty_bytes_threshold = dirty_threshold;
    if (size)
        cache.initial_size = cache.min_size = cache.max_size = size;
    if (size || !dirty_threshold)
        cache.incr_mode = 0, cache.flash_incr_mode = 0, cache.decr_mode = 0;
    return H5Pset_mdc_config(list, &cache);
}

//: no_locking
#include <hdf5.h>
#include <stdlib.h>
herr_t no_locking(hid_t list)
{
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
    return H5Pset_file_locking(list, 0, 1);
#else
    return list < 0 ? -1 : setenv("HDF5_USE_FILE_LOCKING", "FALSE", 1);
#endif
}

//: object_info
#include <hdf5.h>
herr_t object_info(hid_t location, const char *name, hid_t list)
{
    H5O_info_t info;
#if H5_VERSION_GE(1, 12, 0)
    return H5Oget_info_by_name(location, name, &info, H5O_INFO_BASIC, list);
#else
    return H5Oget_info_by_name(location, name, &info, list);
#endif
}

//: expect_bytes
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
void expect_bytes(const char *path, long offset, long length, unsigned char value)
{
    unsigned char *bytes = calloc(length, 1);
    int fd = open(path, O_RDONLY);
    for (long i = pread(fd, bytes, length, offset) < 0 ? length : 0; i < length; i++)
        if (bytes[i] != value)
            fprintf(stderr, "byte %ld holds %d, not %d\n", offset + i, bytes[i], value), exit(1);
    close(fd), free(bytes);
}

//: hold_lock
#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>
/* Stands for another process: these locks belong to the descriptor, so they block this one too. */
void hold_lock(const char *path)
{
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CREAT, 0666);
    syscall(SYS_flock, fd, LOCK_EX | LOCK_NB);
    syscall(SYS_fcntl, fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
}

//: await_turn
#include <unistd.h>
/* Ranks take turns by way of empty folders, unseen by MPI. No rank waits above 5 seconds. */
volatile int polls_left;
void await_turn(const char *path, int turn)
{
    const char *token = formatted("%s.turn%lld", path, turn);
    for (polls_left = turn ? 1000 : 0; polls_left && rmdir(token); polls_left--)
        usleep(5000);
}

//: pass_turn
#include <sys/stat.h>
void pass_turn(const char *path, int next)
{
    mkdir(formatted("%s.turn%lld", path, next), 0777);
}

//: HOOK
#include <dlfcn.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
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

//: A_READ
enum { A_READ = 'r' };
HOOK(pread, A_READ, d) HOOK(pread64, A_READ, d) HOOK(preadv, A_READ, d) HOOK(read, A_READ, ANY_OFFSET)

//: A_WRITE
enum { A_WRITE = 'w' };
HOOK(pwrite, A_WRITE, d) HOOK(pwrite64, A_WRITE, d) HOOK(pwritev, A_WRITE, d) HOOK(write, A_WRITE, ANY_OFFSET)

//: A_LOCK AN_UNLOCK
#include <fcntl.h>
#include <sys/file.h>
enum { A_LOCK = 'l', AN_UNLOCK = 'u' };
#define RANGE_LOCK \
    ((int)b != F_SETLK && (int)b != F_SETLKW ? 0 : ((struct flock *)c)->l_type == F_UNLCK ? AN_UNLOCK : A_LOCK)
HOOK(fcntl, RANGE_LOCK, ANY_OFFSET) HOOK(fcntl64, RANGE_LOCK, ANY_OFFSET)
HOOK(flock, b & LOCK_UN ? AN_UNLOCK : A_LOCK, ANY_OFFSET)

//: answer_locks
/* From now on each A_LOCK gets this errno, GRANTED or NO_ANSWER; 0 leaves it to the system. */
void answer_locks(int answer)
{
    lock_answer = answer;
}

//: A_TRUNCATE
enum { A_TRUNCATE = 't' };
HOOK(ftruncate, A_TRUNCATE, ANY_OFFSET) HOOK(ftruncate64, A_TRUNCATE, ANY_OFFSET)

//: A_SYNC
enum { A_SYNC = 's' };
HOOK(fsync, A_SYNC, ANY_OFFSET)

//: A_SIZE_QUERY
enum { A_SIZE_QUERY = 'z' };
HOOK(lseek, (int)c == SEEK_END ? A_SIZE_QUERY : 0, ANY_OFFSET) HOOK(lseek64, (int)c == SEEK_END ? A_SIZE_QUERY : 0, ANY_OFFSET)

//: A_CLOSE
enum { A_CLOSE = 'c' };
HOOK(close, A_CLOSE, ANY_OFFSET)

//: A_PATH_CALL
#include <string.h>
enum { A_PATH_CALL = 'p' };
#define HAS(part) strstr((char *)a, part) /* OMPIO names two files of its own after ours. */
#define OUR_PATH (made < planned && HAS(plan[made].path) && !HAS(".locktest") && !HAS("_cid") ? A_PATH_CALL : 0)
HOOK(open, OUR_PATH, ANY_OFFSET) HOOK(open64, OUR_PATH, ANY_OFFSET)
HOOK(unlink, OUR_PATH, ANY_OFFSET) HOOK(rename, OUR_PATH, ANY_OFFSET)
