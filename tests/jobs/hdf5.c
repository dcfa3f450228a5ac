/* HDF5: whole patterns of use. */
#include "hdf5_modes.h"

MODE(collective_metadata, "")
{
    H5Pset_all_coll_metadata_ops(fapl, 1);
    H5Pset_coll_metadata_write(fapl, 1);
}

/* Opens what is there, and creates what is not. */
MODE(append, "clean")
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    for (hsize_t step = 0; step < 3; step++) {
        hid_t file = H5Fopen("series.h5", H5F_ACC_RDWR, fapl);
        file = file < 0 ? create("series.h5") : file;
        hid_t run = H5Gopen2(file, "run", H5P_DEFAULT);
        run = run < 0 ? H5Gcreate2(file, "run", DEFAULTS) : run;
        hid_t set = H5Dopen2(run, "series", H5P_DEFAULT);
        set = set < 0 ? dataset(run, "series", 0, 4) : set;
        hsize_t length = (step + 1) * size;
        OK(H5Dset_extent(set, &length));
        move(set, WRITE, step * size + rank, 1, collective);
        H5Adelete(set, "step");
        attribute(set, "step", H5T_NATIVE_HSIZE, &step);
        H5Dclose(set);
        H5Gclose(run);
        OK(H5Fclose(file));
    }
}

static herr_t visit(hid_t group, const char *name, const H5L_info_t *link, void *nothing)
{
    hid_t object = H5Oopen(group, name, H5P_DEFAULT);
    H5LTset_attribute_string(object, ".", name, "seen");
    return H5Oclose(object);
}

MODE(objects, "clean")
{
    struct padded { char flag; double value; } record;
    memset(&record, rank, sizeof record);
    record.flag = 1, record.value = 2;
    hid_t file = create("objects.h5"), type = H5Tcreate(H5T_COMPOUND, sizeof record);
    H5Tinsert(type, "flag", HOFFSET(struct padded, flag), H5T_NATIVE_CHAR);
    H5Tinsert(type, "value", HOFFSET(struct padded, value), H5T_NATIVE_DOUBLE);
    OK(H5Tcommit2(file, "record", type, DEFAULTS));
    attribute(file, "record", type, &record);
    H5Tclose(type);

    hid_t text = H5Tcopy(H5T_C_S1);
    char copy[8], *pointer = strcpy(copy + rank, "text");
    H5Tset_size(text, H5T_VARIABLE);
    attribute(file, "title", text, &pointer);
    H5Tclose(text);

    hid_t field = dataset(file, "field", 6, 0), scale = dataset(file, "x", 6, 0);
    OK(H5Dwrite(scale, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, (int[]){0, 1, 2, 3, 4, 5}));
    OK(H5DSset_scale(scale, "x"));
    OK(H5DSattach_scale(field, scale, 0));
    H5Dclose(scale);
    OK(H5Lcreate_soft("/field", file, "soft", H5P_DEFAULT, H5P_DEFAULT));
    OK(H5Lcreate_hard(file, "field", H5L_SAME_LOC, "hard", H5P_DEFAULT, H5P_DEFAULT));
    OK(H5Lmove(file, "hard", H5L_SAME_LOC, "moved", H5P_DEFAULT, H5P_DEFAULT));
    OK(H5Literate(file, H5_INDEX_NAME, H5_ITER_INC, NULL, visit, NULL));
    OK(H5Ldelete(file, "moved", H5P_DEFAULT));

    hobj_ref_t reference;
    OK(H5Rcreate(&reference, file, "field", H5R_OBJECT, -1));
    H5Dclose(field);
    field = H5Rdereference2(file, H5P_DEFAULT, H5R_OBJECT, &reference);
    move(field, WRITE, 2 * rank, 2, collective);
    H5Dclose(field);
    OK(H5Fclose(file));
}

static void write_points(hsize_t second)
{
    hsize_t points[2] = {rank, second}, two = 2;
    hid_t file = create("points.h5"), set = dataset(file, "points", 8, 0);
    hid_t space = H5Dget_space(set), memory = H5Screate_simple(1, &two, NULL);
    H5Sselect_elements(space, H5S_SELECT_SET, 2, points);
    values[1] = rank;
    OK(H5Dwrite(set, H5T_NATIVE_INT, memory, space, H5P_DEFAULT, values));
    H5Dclose(set);
    OK(H5Fclose(file));
}

MODE(points, "clean") { write_points(4 + rank); }
MODE(shared_point, "data-race H5Dwrite") { write_points(7); }

/* Each rank in turn opens the file with the serial driver. */
static void write_in_turns(int waits)
{
    if (rank > 0)
        MPI_Recv(values, 1, MPI_INT, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
    hid_t file = rank ? H5Fopen("turns.h5", H5F_ACC_RDWR, H5P_DEFAULT)
                      : H5Fcreate("turns.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    char name[] = {'a' + rank, 0};
    hid_t set = dataset(file, name, 4, 2);
    move(set, WRITE, 0, 4, H5P_DEFAULT);
    if (waits)
        H5Dclose(set);
    OK(H5Fclose(file));
    if (rank + 1 < size)
        MPI_Send(values, 1, MPI_INT, rank + 1, 0, WORLD);
}

MODE(turns, "clean") { write_in_turns(1); }
MODE(turns_with_open_dataset, "library-error,unflushed-file,data-race -") { write_in_turns(0); }

/* Rank 0 lays the file out alone, all fill it, and each reads it alone. */
MODE(serial_then_parallel, "clean")
{
    if (rank == 0) {
        hid_t file = H5Fcreate("mixed.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
        H5Dclose(dataset(file, "field", 6, 0));
        H5Fclose(file);
    }
    MPI_Barrier(WORLD);
    hid_t file = H5Fopen("mixed.h5", H5F_ACC_RDWR, fapl), set = H5Dopen2(file, "field", H5P_DEFAULT);
    move(set, WRITE, 2 * rank, 2, collective);
    H5Dclose(set);
    OK(H5Fclose(file));
    MPI_Barrier(WORLD);
    file = H5Fopen("mixed.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
    OK(H5LTread_dataset_int(file, "field", values));
    H5Fclose(file);
}

/* Rank 0 makes a dataset for each rank. An open allocates the storage that one still lacks. */
static void fill_own_dataset(H5D_alloc_time_t when)
{
    char name[16];
    if (rank == 0) {
        hid_t file = H5Fcreate("own.h5", H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
        for (int owner = 0; owner < size; owner++) {
            hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
            H5Pset_alloc_time(creation, when);
            sprintf(name, "rank%d", owner);
            H5Dclose(shaped(file, name, INT, 1, DIMS(1000), NULL, creation));
        }
        H5Fclose(file);
    }
    sprintf(name, "rank%d", rank);
    hid_t file = H5Fopen("own.h5", H5F_ACC_RDWR, fapl), set = H5Dopen2(file, name, H5P_DEFAULT);
    move(set, WRITE, 0, 1000, H5P_DEFAULT);
    finish(set, file);
}

MODE(own_dataset_early, "clean") { fill_own_dataset(H5D_ALLOC_TIME_EARLY); }
MODE(own_dataset_late, "argument-mismatch H5Dopen") { fill_own_dataset(H5D_ALLOC_TIME_LATE); }

MODE(in_memory, "clean")
{
    hid_t core = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_core(core, 4096, 0);
    hid_t file = H5Fcreate("same name.h5", H5F_ACC_TRUNC, H5P_DEFAULT, core);
    H5Dclose(dataset(file, "own", rank + 1, 0));
    OK(H5Fclose(file));
}

/* Updates a file that an earlier job wrote. */
MODE(restart, "")
{
    hid_t file = H5Fopen("points.h5", H5F_ACC_RDWR, fapl), set = H5Dopen2(file, "points", H5P_DEFAULT);
    move(set, READ, 0, 8, collective);
    MPI_Barrier(WORLD);
    move(set, WRITE, rank, 1, collective);
    H5Dclose(set);
    H5Gclose(H5Gcreate2(file, "later", DEFAULTS));
    OK(H5Fclose(file));
}

MODE(chunk_per_rank, "argument-mismatch H5Dcreate")
{
    hid_t file = create("chunks.h5");
    H5Dclose(dataset(file, "field", 12, rank ? 4 : 6));
    H5Fclose(file);
}

MODE(string_on_rank0, "collective-mismatch H5Acreate")
{
    hid_t file = create("notes.h5");
    if (rank == 0)
        H5LTset_attribute_string(file, "/", "author", "rank 0");
    H5Fclose(file);
}

MODE(mixed_transfer_modes, "collective-mismatch H5Dwrite")
{
    hid_t file = create("modes.h5"), set = dataset(file, "field", 6, 0);
    move(set, WRITE, 2 * rank, 2, rank ? collective : H5P_DEFAULT);
    H5Dclose(set);
    H5Fclose(file);
}

MODE(group_left_open, "library-error,unflushed-file H5Gcreate")
{
    hid_t file = create("open.h5");
    H5Gcreate2(file, "forgotten", DEFAULTS);
    H5Fclose(file);
}

MODE(selection_past_the_end, "library-error H5Dwrite")
{
    hid_t file = create("short.h5"), set = dataset(file, "field", 5, 0);
    move(set, WRITE, 2 * rank, 2, H5P_DEFAULT);
    H5Dclose(set);
    H5Fclose(file);
}
