/* HDF5: files, access lists and identifiers. */
#include "hdf5_modes.h"
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

static hid_t serial_create(const char *name) { return H5Fcreate(name, H5F_ACC_TRUNC, DEFAULT, DEFAULT); }

static hid_t list_for(MPI_Comm comm, MPI_Info info)
{
    hid_t list = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_mpio(list, comm, info);
    return list;
}

static void write_file(void) { H5Fclose(filled(path)); }

MODE(create_on_rank0, "collective-mismatch,deadlock H5Fcreate") { if (rank == 0) H5Fclose(create(path)); }
MODE(name_per_rank, "argument-mismatch H5Fcreate") { H5Fclose(create(rank ? "a.h5" : "b.h5")); }
MODE(other_spellings, "clean") { H5Fclose(filled(rank ? "same.h5" : "./same.h5")); }
MODE(flags_per_rank, "argument-mismatch H5Fopen") { H5Fclose(reopened(rank ? H5F_ACC_RDONLY : H5F_ACC_RDWR)); }
MODE(list_on_rank0, "collective-mismatch,deadlock H5Pset_fapl_mpio") { if (rank == 0) H5Pclose(list_for(WORLD, MPI_INFO_NULL)); write_file(); }
MODE(alignment_per_rank, "argument-mismatch H5Fcreate") { H5Pset_alignment(fapl, 1, rank ? 512 : 4096); write_file(); }
MODE(format_per_rank, "argument-mismatch H5Fcreate") { H5Pset_libver_bounds(fapl, rank ? H5F_LIBVER_LATEST : H5F_LIBVER_EARLIEST, H5F_LIBVER_LATEST); write_file(); }
MODE(metadata_writes_per_rank, "argument-mismatch H5Fcreate") { H5Pset_coll_metadata_write(fapl, rank == 0); write_file(); }
MODE(all_create_serially, "library-error,data-race H5Fcreate") { hid_t file = serial_create(path); group(file, "run"); H5Fclose(file); }
MODE(exclusive_twice, "library-error H5Fcreate") { write_file(); OK(H5Fcreate(path, H5F_ACC_EXCL, DEFAULT, fapl)); }
MODE(missing_file, "library-error H5Fopen") { OK(H5Fopen(path, H5F_ACC_RDONLY, fapl)); }
MODE(closed_by_finalize, "clean") { filled(path); }
MODE(closed_on_rank0, "collective-mismatch,unflushed-file,deadlock H5Fclose,H5Fcreate") { hid_t file = filled(path); if (rank == 0) H5Fclose(file); MPI_Barrier(WORLD); }
MODE(closed_twice, "library-error H5Fclose") { hid_t file = filled(path); H5Fclose(file); H5Fclose(file); }
MODE(used_after_close, "library-error H5Gcreate") { hid_t file = filled(path); H5Fclose(file); H5Gcreate2(file, "late", DEFAULTS); }

MODE(all_create_on_self, "data-race,wrong-data,library-error H5Fcreate,H5Fclose")
{
    hid_t list = list_for(MPI_COMM_SELF, MPI_INFO_NULL), file = H5Fcreate(path, H5F_ACC_TRUNC, DEFAULT, list);
    group(file, rank ? "a" : "b");
    H5Fclose(file), H5Pclose(list);
}

MODE(tuned, "clean")
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_nodes", "2"), MPI_Info_set(info, "romio_cb_write", "enable"), MPI_Info_set(info, "cb_buffer_size", "4096");
    hid_t list = list_for(WORLD, info), creation = H5Pcreate(H5P_FILE_CREATE);
    MPI_Info_free(&info);
    H5Pset_alignment(list, 1, 4096), H5Pset_meta_block_size(list, 8192), H5Pset_userblock(creation, 4096);
    H5Pset_libver_bounds(list, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST);
    H5Pset_coll_metadata_write(list, 1), H5Pset_all_coll_metadata_ops(list, 1);
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, creation, list), set = dataset(file, "field", 3000, 700);
    H5Pclose(list);
    move(set, WRITE, 1000 * rank, 1000, collective);
    finish(set, file);
}

MODE(hint_per_rank, "argument-mismatch H5Fcreate,H5Pset_fapl_mpio")
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_nodes", rank ? "1" : "2");
    hid_t list = list_for(WORLD, info);
    H5Fclose(H5Fcreate(path, H5F_ACC_TRUNC, DEFAULT, list));
}

MODE(access_list_on_rank0, "collective-mismatch,deadlock H5Fget_access_plist")
{
    hid_t file = filled(path);
    if (rank == 0)
        H5Pclose(H5Fget_access_plist(file));
    H5Fclose(file);
}

MODE(queries_on_rank0, "clean")
{
    hid_t file = filled(path), ids[8];
    H5G_info_t members;
    hsize_t bytes;
    if (rank == 0) {
        H5Fget_filesize(file, &bytes), H5Fget_freespace(file), H5Pclose(H5Fget_create_plist(file));
        H5Gget_info_by_name(file, "run", &members, DEFAULT), H5Aexists_by_name(file, "run", "step", DEFAULT);
        hid_t set = H5Dopen2(file, "run/field", DEFAULT);
        H5Dget_storage_size(set), H5Dget_offset(set), H5Fclose(H5Iget_file_id(set));
        for (int at = H5Fget_obj_ids(file, H5F_OBJ_DATASET, 8, ids); at-- > 0;)
            H5Oclose(ids[at]);
    }
    H5Fclose(file);
}

static void close_with_degree(H5F_close_degree_t degree, int barrier_first)
{
    H5Pset_fclose_degree(fapl, degree);
    hid_t file = create(path), set = dataset(file, "field", 6, 0);
    if (rank < barrier_first)
        H5Dclose(set);
    OK(H5Fclose(file));
    MPI_Barrier(WORLD);
    if (degree == H5F_CLOSE_WEAK && rank >= barrier_first)
        H5Dclose(set);
    H5Pset_fclose_degree(fapl, H5F_CLOSE_DEFAULT);
}

MODE(strong_close, "clean") { close_with_degree(H5F_CLOSE_STRONG, 1); }
MODE(weak_close, "clean") { close_with_degree(H5F_CLOSE_WEAK, 0); }
MODE(weak_close_apart, "unflushed-file,collective-mismatch,deadlock H5Fclose,H5Dclose,H5Dcreate") { close_with_degree(H5F_CLOSE_WEAK, 1); }

MODE(second_identifier, "clean")
{
    hid_t file = filled(path), again = H5Freopen(file);
    H5Iinc_ref(again), H5Fclose(file), H5Idec_ref(again);
    group(again, "later");
    H5Fclose(again);
    H5Fclose(H5Fopen(path, H5F_ACC_RDONLY, fapl));
}

MODE(reference_left, "unflushed-file,library-error H5Iinc_ref")
{
    hid_t file = filled(path);
    H5Iinc_ref(file);
    H5Fclose(file);
    H5Fclose(H5Fopen(path, H5F_ACC_RDONLY, fapl));
}

MODE(second_identifier_left, "unflushed-file,library-error H5Freopen")
{
    hid_t file = filled(path);
    H5Freopen(file);
    H5Fclose(file);
    H5Fclose(H5Fopen(path, H5F_ACC_RDONLY, fapl));
}

static void read_alone(hid_t list)
{
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, list);
    H5LTread_dataset_int(file, "run/field", values);
    H5Fclose(file);
}

MODE(serial_read_before_close, "unflushed-file,library-error,data-race H5Fopen,H5Fcreate")
{
    hid_t file = filled(path);
    if (rank == 0)
        read_alone(DEFAULT);
    H5Fclose(file);
}

MODE(read_on_self_after_close, "clean")
{
    hid_t list = list_for(MPI_COMM_SELF, MPI_INFO_NULL);
    write_file();
    MPI_Barrier(WORLD);
    read_alone(list);
    H5Pclose(list);
}

static void annotate_on_rank0(int barrier)
{
    write_file();
    MPI_Barrier(WORLD);
    if (rank == 0) {
        hid_t file = H5Fopen(path, H5F_ACC_RDWR, DEFAULT);
        attribute(file, "author", INT, &rank);
        H5Fclose(file);
    }
    if (barrier)
        MPI_Barrier(WORLD);
    read_alone(DEFAULT);
}

MODE(annotate_then_read, "clean") { annotate_on_rank0(1); }
MODE(annotate_while_others_read, "library-error,data-race H5Fopen") { annotate_on_rank0(0); }

MODE(serial_create_then_open_at_once, "clean")
{
    if (rank == 0) {
        hid_t file = serial_create(path);
        finish(dataset(file, "field", 6, 2), file);
    }
    hid_t file = H5Fopen(path, H5F_ACC_RDWR, fapl), set = H5Dopen2(file, "field", DEFAULT);
    move(set, WRITE, 2 * rank, 2, collective);
    finish(set, file);
}

MODE(write_then_rename, "clean")
{
    for (int step = 0; step < 2; step++) {
        H5Fclose(filled("draft.h5"));
        MPI_Barrier(WORLD);
        if (rank == 0)
            OK(rename("draft.h5", path));
        MPI_Barrier(WORLD);
    }
    read_alone(fapl);
}

MODE(two_files_in_step, "clean")
{
    hid_t input = reopened(H5F_ACC_RDONLY), output = filled("output.h5"), twice = H5Fopen(path, H5F_ACC_RDONLY, fapl);
    H5Fclose(input), H5Fclose(output), H5Fclose(twice);
}

static void write_on_team(int members)
{
    MPI_Comm team;
    MPI_Comm_split(WORLD, rank < 2 ? 0 : MPI_UNDEFINED, -rank, &team);
    if (team == MPI_COMM_NULL)
        return;
    hid_t list = list_for(members ? team : WORLD, MPI_INFO_NULL);
    MPI_Comm_free(&team);
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, DEFAULT, list), set = dataset(file, "field", 6, 0);
    move(set, WRITE, 3 * rank, 3, collective);
    finish(set, file);
    H5Pclose(list);
}

MODE(team_writes, "clean") { write_on_team(1); }
MODE(team_names_the_world, "collective-mismatch,deadlock H5Pset_fapl_mpio") { write_on_team(0); }

MODE(virtual_dataset, "clean")
{
    char name[16];
    sprintf(name, "part%d.h5", rank);
    hid_t file = serial_create(name), creation = H5Pcreate(H5P_DATASET_CREATE);
    H5LTmake_dataset_int(file, "part", 1, DIMS(2), values);
    H5Fclose(file);
    MPI_Barrier(WORLD);
    if (rank)
        return;
    hid_t whole = H5Screate_simple(1, DIMS(6), NULL), part = H5Screate_simple(1, DIMS(2), NULL);
    for (int at = 0; at < size; at++) {
        sprintf(name, "part%d.h5", at);
        H5Sselect_hyperslab(whole, H5S_SELECT_SET, DIMS(2 * at), NULL, DIMS(2), NULL);
        H5Pset_virtual(creation, whole, name, "part", part);
    }
    file = serial_create(path);
    hid_t set = shaped(file, "field", INT, 1, DIMS(6), NULL, creation);
    move(set, READ, 0, 6, DEFAULT);
    finish(set, file);
}

MODE(raw_write_at_dataset_offset, "clean")
{
    hid_t file = create(path), set = dataset(file, "field", 6, 0);
    MPI_Offset start = H5Dget_offset(set);
    MPI_File raw;
    finish(set, file);
    MPI_File_open(WORLD, path, MPI_MODE_WRONLY, MPI_INFO_NULL, &raw);
    MPI_File_write_at_all(raw, start + 8 * rank, values, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&raw);
    file = H5Fopen(path, H5F_ACC_RDONLY, fapl);
    OK(H5LTread_dataset_int(file, "field", values));
    H5Fclose(file);
}

MODE(early_return_on_one_rank, "collective-mismatch,deadlock H5Gcreate,H5Fclose")
{
    hid_t file = filled(path);
    if (rank != 1)
        group(file, "summary");
    H5Fclose(file);
}

MODE(reduction_across_a_write, "deadlock,collective-mismatch MPI_Allreduce,H5Dwrite")
{
    hid_t file = create(path), set = dataset(file, "field", 6, 0);
    for (int turn = 0; turn < 2; turn++)
        if (turn == (rank == 0))
            MPI_Allreduce(MPI_IN_PLACE, values, 1, MPI_INT, MPI_SUM, WORLD);
        else
            move(set, WRITE, 2 * rank, 2, collective);
    finish(set, file);
}

MODE(exit_on_one_rank, "collective-mismatch,deadlock,library-error H5Gcreate,H5Fclose")
{
    hid_t file = filled(path);
    if (rank == 1)
        exit(1);
    group(file, "summary");
    H5Fclose(file);
}

MODE(create_or_open, "clean")
{
    for (int pass = 0; pass < 2; pass++) {
        hid_t file = H5Fcreate(path, H5F_ACC_EXCL, DEFAULT, fapl), run;
        file = file < 0 ? H5Fopen(path, H5F_ACC_RDWR, fapl) : file;
        H5E_BEGIN_TRY { run = H5Gcreate2(file, "run", DEFAULTS); } H5E_END_TRY;
        if (run >= 0)
            H5Gclose(run);
        H5Fclose(file);
    }
}

MODE(remove_then_create, "clean") { write_file(); if (rank == 0) remove(path); MPI_Barrier(WORLD); write_file(); write_file(); }

MODE(read_after_a_sleep, "data-race,library-error,unflushed-file H5Fopen")
{
    if (rank == 0)
        usleep(100000);
    hid_t list = list_for(MPI_COMM_SELF, MPI_INFO_NULL), file = rank ? -1 : H5Fcreate(path, H5F_ACC_TRUNC, DEFAULT, list);
    if (rank)
        usleep(400000), read_alone(list);
    else
        group(file, "run"), H5Dclose(dataset(file, "run/field", 6, 0)), H5Fclose(file);
    H5Pclose(list);
}

MODE(reopened_by_a_team, "clean")
{
    write_file();
    MPI_Comm team;
    MPI_Comm_split(WORLD, rank > 0, 0, &team);
    hid_t list = list_for(team, MPI_INFO_NULL);
    for (int turn = 0; turn < 2; turn++) {
        MPI_Barrier(WORLD);
        if (turn != (rank > 0))
            continue;
        hid_t file = H5Fopen(path, H5F_ACC_RDWR, list), set = dataset(file, turn ? "b" : "a", 6, 2);
        move(set, WRITE, 2 * rank, 2, collective);
        finish(set, file);
    }
    H5Pclose(list);
}

MODE(two_teams_at_once, "data-race,wrong-data,unflushed-file,library-error H5Fopen,H5Gcreate")
{
    write_file();
    MPI_Comm team;
    MPI_Comm_split(WORLD, rank > 0, 0, &team);
    hid_t list = list_for(team, MPI_INFO_NULL), file = H5Fopen(path, H5F_ACC_RDWR, list);
    group(file, rank ? "b" : "a");
    H5Fclose(file), H5Pclose(list);
}

MODE(open_twice_for_writing, "data-race,wrong-data,unflushed-file,library-error H5Fopen,H5Gcreate")
{
    hid_t first = reopened(H5F_ACC_RDWR), second = H5Fopen(path, H5F_ACC_RDWR, fapl);
    group(first, "a"), group(second, "b");
    H5Fclose(first), H5Fclose(second);
}

MODE(read_after_flush, "clean")
{
    hid_t file = filled(path);
    H5Fflush(file, H5F_SCOPE_GLOBAL);
    MPI_Barrier(WORLD);
    read_alone(fapl);
    H5Fclose(file);
}

MODE(dataset_flush_on_rank0, "collective-mismatch,library-error H5Dflush")
{
    hid_t file = create(path), set = dataset(file, "field", 6, 0);
    if (rank == 0)
        H5Dflush(set);
    finish(set, file);
}

MODE(file_space_settings, "clean")
{
    hid_t creation = H5Pcreate(H5P_FILE_CREATE);
    H5Pset_file_space_strategy(creation, H5F_FSPACE_STRATEGY_PAGE, 1, 1), H5Pset_istore_k(creation, 64);
    hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, creation, fapl);
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    H5Fget_mdc_config(file, &cache);
    cache.evictions_enabled = 0, cache.incr_mode = H5C_incr__off, cache.flash_incr_mode = H5C_flash_incr__off, cache.decr_mode = H5C_decr__off;
    OK(H5Fset_mdc_config(file, &cache));
    hid_t set = dataset(file, "field", 6, 2);
    move(set, WRITE, 2 * rank, 2, collective);
    finish(set, file);
}

MODE(turns_under_a_lock, "clean")
{
    char name[] = {'a' + rank, 0};
    write_file();
    int lock = open("turn.lock", O_CREAT | O_RDWR, 0644);
    OK(flock(lock, LOCK_EX));
    hid_t file = H5Fopen(path, H5F_ACC_RDWR, DEFAULT), set = dataset(file, name, 6, 0);
    move(set, WRITE, 0, 6, DEFAULT);
    finish(set, file);
    close(lock);
}
