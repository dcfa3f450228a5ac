/* MPI-IO: opens, views, pointers, consistency, and its use beside POSIX. */
#include "modes.h"
#include <fcntl.h>
#include <unistd.h>

#define IGNORE MPI_STATUS_IGNORE
#define CREATE (MPI_MODE_CREATE | MPI_MODE_RDWR)
#define MINE (8 * rank)
#define WITH_FILE(...) MPI_File file = open_on(WORLD, CREATE); __VA_ARGS__; MPI_File_close(&file)

static int out[4096], in[4096];
static MPI_Request request, requests[2];

static MPI_File open_on(MPI_Comm comm, int mode)
{
    MPI_File file;
    for (int at = 0; at < 4096; at++)
        out[at] = 10000 * rank + at + 1;
    OK(-MPI_File_open(comm, path, mode, MPI_INFO_NULL, &file));
    return file;
}

static void put(MPI_File file, MPI_Offset offset) { MPI_File_write_at(file, offset, out, 2, MPI_INT, IGNORE); }
static void get(MPI_File file, MPI_Offset offset) { MPI_File_read_at(file, offset, in, 2, MPI_INT, IGNORE); }
static void put_all(MPI_File file) { MPI_File_write_at_all(file, MINE, out, 2, MPI_INT, IGNORE); }
static void settle(MPI_File file) { MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file); }
static void write_file(void) { WITH_FILE(put(file, MINE)); }

static void view(MPI_File file, MPI_Offset start, MPI_Datatype type)
{
    MPI_Type_commit(&type);
    MPI_File_set_view(file, start, MPI_INT, type, "native", MPI_INFO_NULL);
    MPI_Type_free(&type);
}

static MPI_Info hint(const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

MODE(mode_per_rank, "argument-mismatch MPI_File_open") { MPI_File file = open_on(WORLD, rank ? MPI_MODE_RDWR : CREATE); MPI_File_close(&file); }
MODE(name_per_rank, "argument-mismatch MPI_File_open") { path = rank ? "a" : "b"; write_file(); }
MODE(open_on_rank0, "collective-mismatch,deadlock MPI_File_open") { if (rank == 0) write_file(); }
MODE(never_closed, "unflushed-file MPI_File_open") { put(open_on(WORLD, CREATE), MINE); }
MODE(create_read_only, "library-error MPI_File_open") { open_on(WORLD, MPI_MODE_CREATE | MPI_MODE_RDONLY); }
MODE(read_write_only, "library-error MPI_File_read_at") { MPI_File file = open_on(WORLD, MPI_MODE_CREATE | MPI_MODE_WRONLY); get(file, 0); MPI_File_close(&file); }
MODE(sync_on_rank0, "collective-mismatch MPI_File_sync") { WITH_FILE(put(file, MINE); if (rank == 0) MPI_File_sync(file)); }
MODE(truncate_on_rank0, "collective-mismatch MPI_File_set_size") { WITH_FILE(if (rank == 0) MPI_File_set_size(file, 0); put(file, MINE)); }
MODE(view_on_some, "collective-mismatch MPI_File_set_view") { WITH_FILE(if (rank) MPI_File_set_view(file, MINE, MPI_INT, MPI_INT, "native", MPI_INFO_NULL); put(file, 0)); }
MODE(etype_per_rank, "argument-mismatch MPI_File_set_view") { MPI_Datatype type = rank ? MPI_INT : MPI_BYTE; WITH_FILE(MPI_File_set_view(file, MINE, type, type, "native", MPI_INFO_NULL)); }
MODE(representation_per_rank, "argument-mismatch MPI_File_set_view") { WITH_FILE(MPI_File_set_view(file, MINE, MPI_INT, MPI_INT, rank ? "native" : "external32", MPI_INFO_NULL)); }
MODE(atomicity_per_rank, "argument-mismatch MPI_File_set_atomicity") { WITH_FILE(MPI_File_set_atomicity(file, rank == 0)); }
MODE(preallocate_per_rank, "argument-mismatch MPI_File_preallocate") { WITH_FILE(MPI_File_preallocate(file, MINE + 8)); }
MODE(seek_shared_per_rank, "argument-mismatch MPI_File_seek_shared") { WITH_FILE(MPI_File_seek_shared(file, MINE, MPI_SEEK_SET)); }
MODE(hint_per_rank, "argument-mismatch MPI_File_set_info") { WITH_FILE(MPI_File_set_info(file, hint("cb_buffer_size", rank ? "4096" : "8192")); put_all(file)); }
MODE(local_hint_per_rank, "clean") { WITH_FILE(MPI_File_set_info(file, hint("ind_wr_buffer_size", rank ? "4096" : "8192")); put_all(file)); }
MODE(header_written_collectively, "collective-mismatch MPI_File_write_all") { WITH_FILE(if (rank == 0) MPI_File_write_all(file, out, 1, MPI_INT, IGNORE)); }
MODE(read_meets_write, "collective-mismatch MPI_File_read_at_all,MPI_File_write_at_all") { WITH_FILE(if (rank) put_all(file); else MPI_File_read_at_all(file, 64, in, 1, MPI_INT, IGNORE)); }
MODE(ordered_on_some, "collective-mismatch MPI_File_write_ordered") { WITH_FILE(if (rank != 1) MPI_File_write_ordered(file, out, 1, MPI_INT, IGNORE)); }
MODE(offset_in_elements, "data-race MPI_File_write_at") { WITH_FILE(put(file, 2 * rank)); }
MODE(own_pointers_from_zero, "data-race MPI_File_write") { WITH_FILE(MPI_File_write(file, out, 2, MPI_INT, IGNORE)); }
MODE(atomic_overlap, "clean") { WITH_FILE(MPI_File_set_atomicity(file, 1); put(file, 2 * rank); MPI_Barrier(WORLD); get(file, 0)); }
MODE(own_bytes_read_back, "clean") { WITH_FILE(put_all(file); get(file, MINE)); }
MODE(one_sync_only, "data-race MPI_File_read_at,MPI_File_write_at") { WITH_FILE(put(file, MINE); MPI_File_sync(file); get(file, 8 * NEXT)); }
MODE(overwrite_after_settling, "clean") { WITH_FILE(put(file, MINE); settle(file); put(file, 8 * NEXT)); }
MODE(overwrite_while_read, "data-race MPI_File_read_at,MPI_File_write_at") { write_file(); WITH_FILE(get(file, 8 * NEXT); put(file, MINE)); }
MODE(truncate_then_write, "clean") { write_file(); WITH_FILE(MPI_File_set_size(file, 0); settle(file); put_all(file)); }
MODE(preallocate_then_write, "clean") { WITH_FILE(MPI_File_preallocate(file, 4096); put_all(file)); }
MODE(shared_appends, "clean") { WITH_FILE(for (int line = 0; line < 3 + rank; line++) MPI_File_write_shared(file, out, 1 + line, MPI_INT, IGNORE)); }
MODE(shared_reads, "clean") { write_file(); WITH_FILE(MPI_File_read_shared(file, in, 1, MPI_INT, IGNORE); MPI_File_seek_shared(file, 0, MPI_SEEK_SET); MPI_File_read_ordered(file, in, 2, MPI_INT, IGNORE)); }
MODE(append_at_the_end, "data-race MPI_File_write,MPI_File_seek") { WITH_FILE(MPI_File_seek(file, 0, MPI_SEEK_END); MPI_File_write(file, out, 2, MPI_INT, IGNORE)); }
MODE(size_after_settling, "clean") { MPI_Offset end; WITH_FILE(put(file, MINE); settle(file); MPI_File_get_size(file, &end); settle(file); put(file, end + MINE)); }
MODE(append_by_size, "data-race MPI_File_get_size,MPI_File_write_at") { MPI_Offset end; WITH_FILE(usleep(50000 * rank); MPI_File_get_size(file, &end); put(file, end + MINE)); }
MODE(size_only_printed, "clean") { MPI_Offset end; WITH_FILE(put_all(file); MPI_File_get_size(file, &end)); }

MODE(append_mode, "clean")
{
    write_file();
    MPI_File file = open_on(WORLD, MPI_MODE_WRONLY | MPI_MODE_APPEND);
    MPI_File_write_ordered(file, out, rank, MPI_INT, IGNORE);
    MPI_File_close(&file);
}

MODE(scratch_file, "clean")
{
    for (int pass = 0; pass < 2; pass++) {
        MPI_File file = open_on(WORLD, CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE);
        put_all(file);
        MPI_File_close(&file);
        MPI_Barrier(WORLD);
    }
}

static void begin(MPI_File file, MPI_Offset start) { MPI_File_write_at_all_begin(file, start + MINE, out, 2, MPI_INT); }
static void end(MPI_File file) { MPI_File_write_at_all_end(file, out, IGNORE); }
static void start(MPI_File file, MPI_Offset offset, MPI_Request *made) { MPI_File_iwrite_at(file, offset, out, 2, MPI_INT, made); }

MODE(split_collective, "clean") { WITH_FILE(begin(file, 0); MPI_Barrier(WORLD); end(file); begin(file, 24); end(file)); }
MODE(two_split_collectives, "library-error MPI_File_write_at_all_begin") { WITH_FILE(begin(file, 0); begin(file, 24); end(file); end(file)); }
MODE(split_never_ended, "library-error,unflushed-file MPI_File_write_at_all_begin") { WITH_FILE(begin(file, 0)); }
MODE(split_meets_blocking, "collective-mismatch MPI_File_write_at_all") { WITH_FILE(if (rank) put_all(file); else begin(file, 0), end(file)); }
MODE(two_writes_in_flight, "clean") { WITH_FILE(start(file, MINE, requests); start(file, 24 + MINE, requests + 1); MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)); }
MODE(write_polled, "clean") { int done = 0; WITH_FILE(start(file, MINE, &request); while (!done) MPI_Test(&request, &done, IGNORE); get(file, MINE)); }
MODE(closed_before_wait, "library-error,unflushed-file,data-race MPI_File_iwrite_at,MPI_File_close") { WITH_FILE(start(file, MINE, &request)); }
MODE(read_before_wait, "data-race MPI_File_iwrite_at,MPI_File_read_at") { WITH_FILE(start(file, MINE, &request); get(file, MINE); MPI_Wait(&request, IGNORE)); }
MODE(sync_before_wait, "library-error,data-race MPI_File_iwrite_at,MPI_File_sync") { WITH_FILE(start(file, MINE, &request); MPI_File_sync(file); MPI_Wait(&request, IGNORE)); }

static void cyclic(int width, int collectively)
{
    MPI_Datatype pair, tile;
    MPI_Type_contiguous(width, MPI_INT, &pair);
    MPI_Type_create_resized(pair, 0, 24, &tile);
    WITH_FILE(view(file, MINE, tile); (collectively ? MPI_File_write_all : MPI_File_write)(file, out, 600, MPI_INT, IGNORE));
}

MODE(cyclic_view, "clean") { cyclic(2, 1); }
MODE(cyclic_view_independently, "clean") { cyclic(2, 0); }
MODE(cyclic_view_too_wide, "data-race MPI_File_write") { cyclic(3, 1); }

MODE(vector_without_resizing, "data-race MPI_File_write_all")
{
    MPI_Datatype columns;
    MPI_Type_vector(2, 2, 6, MPI_INT, &columns);
    WITH_FILE(view(file, MINE, columns); MPI_File_write_all(file, out, 8, MPI_INT, IGNORE));
}

MODE(distributed_array, "clean")
{
    MPI_Datatype part;
    MPI_Type_create_darray(size, rank, 2, (int[]){5, 7}, (int[]){MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC}, (int[]){MPI_DISTRIBUTE_DFLT_DARG, 2}, (int[]){1, 3}, MPI_ORDER_FORTRAN, MPI_INT, &part);
    WITH_FILE(if (rank == 0) put(file, 0); view(file, 8, part); MPI_File_write_all(file, out, rank ? 10 : 15, MPI_INT, IGNORE));
}

static void scattered(int first, int second, int count)
{
    MPI_Datatype places;
    MPI_Type_create_indexed_block(2, 1, (int[]){first, second}, MPI_INT, &places);
    WITH_FILE(view(file, 0, places); MPI_File_write_all(file, out, count, MPI_INT, IGNORE));
}

MODE(scattered_cells, "clean") { scattered(rank, 9 - rank, rank ? 2 : 0); }
MODE(unsorted_cells, "library-error,argument-mismatch MPI_File_set_view") { scattered(9 - rank, rank, 2); }

static void pass_token(int synced)
{
    if (rank)
        MPI_Recv(in, 1, MPI_INT, rank - 1, 0, WORLD, IGNORE);
    MPI_File file = open_on(MPI_COMM_SELF, CREATE);
    get(file, 0), put(file, 0);
    if (synced)
        MPI_File_close(&file);
    if (NEXT)
        MPI_Send(out, 1, MPI_INT, NEXT, 0, WORLD);
    if (!synced)
        MPI_File_close(&file);
}

MODE(token_after_close, "clean") { pass_token(1); }
MODE(token_before_close, "data-race,unflushed-file MPI_File_read_at,MPI_File_write_at") { pass_token(0); }
MODE(own_opens_apart, "clean") { MPI_File file = open_on(MPI_COMM_SELF, CREATE); put(file, MINE); MPI_File_close(&file); }

MODE(delete_without_barrier, "library-error,data-race MPI_File_delete,MPI_File_open")
{
    write_file();
    MPI_Barrier(WORLD);
    if (rank == 0)
        usleep(200000), MPI_File_delete(path, MPI_INFO_NULL);
    MPI_File file = open_on(MPI_COMM_SELF, CREATE);
    put(file, MINE);
    MPI_File_close(&file);
}

MODE(delete_then_open, "clean") { write_file(); if (rank == 0) MPI_File_delete(path, MPI_INFO_NULL); MPI_Barrier(WORLD); write_file(); }

static void text_header(int closes_first)
{
    FILE *text = rank ? NULL : fopen(path, "w");
    if (text)
        fprintf(text, "%.2f 12\n", 0.5);
    if (text && closes_first)
        fclose(text);
    MPI_Barrier(WORLD);
    WITH_FILE(if (text && !closes_first) fclose(text); get(file, 0); put(file, 8 + MINE));
}

MODE(stdio_header, "clean") { text_header(1); }
MODE(stdio_header_closed_late, "data-race,unflushed-file MPI_File_read_at,fclose") { text_header(0); }

static void read_with_stdio(void)
{
    FILE *stream = fopen(path, "r");
    in[0] = fread(in, 8, size, stream);
    fclose(stream);
}

MODE(stdio_check, "clean") { write_file(); MPI_Barrier(WORLD); read_with_stdio(); }
MODE(stdio_check_too_early, "data-race MPI_File_write_at,fread") { WITH_FILE(put(file, MINE); if (rank == 0) usleep(200000), read_with_stdio()); }

static void count_up(int locks)
{
    int file = open(path, O_RDWR | O_CREAT, 0644), count = 0;
    struct flock lock = {.l_type = F_WRLCK, .l_len = 4};
    if (locks)
        fcntl(file, F_SETLKW, &lock);
    usleep(50000 * rank);
    OK(pread(file, &count, 4, 0));
    count++;
    OK(pwrite(file, &count, 4, 0));
    close(file);
}

MODE(counter_under_lock, "clean") { count_up(1); }
MODE(counter_without_lock, "data-race pread,pwrite") { count_up(0); }

MODE(locks_in_own_order, "deadlock,library-error fcntl")
{
    int file = open(path, O_RDWR | O_CREAT, 0644);
    usleep(50000 * rank);
    fcntl(file, F_SETLKW, &(struct flock){.l_type = F_WRLCK, .l_start = rank, .l_len = 1});
    fcntl(file, F_SETLKW, &(struct flock){.l_type = F_WRLCK, .l_start = NEXT, .l_len = 1});
    close(file);
}

MODE(emptied_then_written, "clean") { write_file(); WITH_FILE(MPI_File_set_size(file, 0); MPI_Barrier(WORLD); put(file, MINE)); }
MODE(sized_then_written, "clean") { WITH_FILE(MPI_File_set_size(file, 24); put_all(file)); }
MODE(header_then_records, "clean") { WITH_FILE(if (rank == 0) put(file, 0); MPI_File_seek_shared(file, 8, MPI_SEEK_SET); MPI_File_write_ordered(file, out, rank + 1, MPI_INT, IGNORE); if (rank == 0) put(file, 0)); }
MODE(header_under_records, "data-race MPI_File_write") { WITH_FILE(if (rank == 0) put(file, 0); MPI_File_write_ordered(file, out + 5, 1, MPI_INT, IGNORE)); }
MODE(read_all_after_write_all, "data-race MPI_File_read_at_all,MPI_File_write_at_all") { WITH_FILE(put_all(file); MPI_File_read_at_all(file, 8 * NEXT, in, 2, MPI_INT, IGNORE)); }
MODE(atomic_without_order, "clean") { WITH_FILE(MPI_File_set_atomicity(file, 1); if (rank) get(file, 0); else put(file, 0)); }
MODE(read_past_the_end, "clean") { write_file(); WITH_FILE(MPI_File_read_all(file, in, 100, MPI_INT, IGNORE)); }
MODE(used_after_close, "library-error MPI_File_write_at") { WITH_FILE(put(file, MINE)); put(file, MINE); }
MODE(exit_on_one_rank, "collective-mismatch,deadlock,library-error,unflushed-file -") { WITH_FILE(if (rank == 1) exit(1); put_all(file)); }
MODE(portable_representation, "clean") { WITH_FILE(MPI_File_set_view(file, MINE, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL); MPI_File_write(file, out, 2, MPI_INT, IGNORE)); }

MODE(failed_open_overlooked, "library-error MPI_File_open")
{
    MPI_File file = MPI_FILE_NULL;
    MPI_File_open(WORLD, path, MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    put(file, MINE);
    MPI_File_close(&file);
}

MODE(exclusive_on_every_rank, "library-error,data-race MPI_File_open")
{
    MPI_File file = open_on(MPI_COMM_SELF, CREATE | MPI_MODE_EXCL);
    MPI_File_close(&file);
}

MODE(sequential_stream, "clean")
{
    MPI_File file = open_on(WORLD, MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
    MPI_File_write_ordered(file, out, 1, MPI_INT, IGNORE);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_ordered_begin(file, out, 2, MPI_INT), MPI_File_write_ordered_end(file, out, IGNORE);
    MPI_File_close(&file);
}

MODE(double_buffering, "clean")
{
    requests[0] = requests[1] = MPI_REQUEST_NULL;
    WITH_FILE(for (int step = 0; step < 6; step++) MPI_Wait(&requests[step % 2], IGNORE), start(file, 24 * step + MINE, &requests[step % 2]);
              for (int left = 2, index; left--;) MPI_Waitany(2, requests, &index, IGNORE));
}

static void update_in_turn(int closes_first)
{
    int lock = open("own.lock", O_CREAT | O_RDWR, 0644);
    OK(lockf(lock, F_LOCK, 0));
    MPI_File file = open_on(MPI_COMM_SELF, CREATE);
    get(file, 0), put(file, 0);
    if (!closes_first)
        close(lock);
    MPI_File_close(&file);
    if (closes_first)
        close(lock);
}

MODE(closed_under_a_lock, "clean") { update_in_turn(1); }
MODE(closed_after_the_lock, "data-race MPI_File_read_at,MPI_File_write_at") { update_in_turn(0); }
