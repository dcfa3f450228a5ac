/* HDF5: layouts, selections and transfers. */
#include "hdf5_modes.h"

#define WITH(made) hid_t file = create(path), set = made
#define GRID(creation) WITH(shaped(file, "grid", INT, 2, DIMS(6, 6), NULL, creation))

static hid_t deflated(hsize_t chunk, unsigned level)
{
    hid_t creation = chunked(1, &chunk);
    H5Pset_shuffle(creation);
    H5Pset_deflate(creation, level);
    return creation;
}

static hid_t filled_with(int value)
{
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_fill_value(creation, INT, &value);
    return creation;
}

static hid_t compact(void)
{
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_layout(creation, H5D_COMPACT);
    return creation;
}

static void only_create(hid_t type, hsize_t length, hsize_t *most, hid_t creation)
{
    WITH(shaped(file, "field", type, 1, &length, most, creation));
    finish(set, file);
}

MODE(length_per_rank, "argument-mismatch H5Dcreate") { only_create(INT, 4 + rank, NULL, DEFAULT); }
MODE(byte_order_per_rank, "argument-mismatch H5Dcreate") { only_create(rank ? H5T_STD_I32LE : H5T_STD_I32BE, 6, NULL, DEFAULT); }
MODE(limit_per_rank, "argument-mismatch H5Dcreate") { only_create(INT, 6, DIMS(8 + rank), chunked(1, DIMS(2))); }
MODE(fill_value_per_rank, "argument-mismatch H5Dcreate") { only_create(INT, 6, NULL, filled_with(rank)); }
MODE(deflate_level_per_rank, "argument-mismatch H5Dcreate") { only_create(INT, 6, NULL, deflated(2, 1 + rank)); }
MODE(layout_per_rank, "argument-mismatch H5Dcreate") { only_create(INT, 6, NULL, rank ? DEFAULT : chunked(1, DIMS(2))); }
MODE(default_list_on_some, "clean") { only_create(INT, 6, NULL, rank ? DEFAULT : H5Pcreate(H5P_DATASET_CREATE)); }
MODE(unlimited_without_chunks, "library-error H5Dcreate") { only_create(INT, 6, DIMS(H5S_UNLIMITED), DEFAULT); }
MODE(empty_dataset, "clean") { only_create(INT, 0, NULL, DEFAULT); }

static void interleave(hsize_t block, hid_t transfer)
{
    GRID(chunked(2, DIMS(4, 4)));
    hid_t space = H5Dget_space(set);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, DIMS(0, rank), DIMS(1, 3), DIMS(6, rank == 2 && block > 1 ? 1 : 2), DIMS(1, block));
    move_selected(set, WRITE, space, transfer);
    finish(set, file);
}

MODE(interleaved_columns, "clean") { interleave(1, collective); }
MODE(interleaved_independently, "clean") { interleave(1, DEFAULT); }
MODE(overlapping_columns, "data-race H5Dwrite") { interleave(2, collective); }

MODE(union_and_difference, "clean")
{
    GRID(DEFAULT);
    hid_t space = slab(set, DIMS(2 * rank, 0), DIMS(2, 6));
    H5Sselect_hyperslab(space, H5S_SELECT_NOTB, DIMS(2 * rank, 1), NULL, DIMS(1, 2), NULL);
    H5Sselect_hyperslab(space, H5S_SELECT_OR, DIMS(2 * NEXT, 1), NULL, DIMS(1, 2), NULL);
    move_selected(set, WRITE, space, collective);
    finish(set, file);
}

MODE(shifted_selection, "clean")
{
    GRID(DEFAULT);
    hid_t space = slab(set, DIMS(0, 0), DIMS(2, 6));
    H5Soffset_simple(space, (hssize_t[]){2 * rank, 0});
    move_selected(set, WRITE, space, DEFAULT);
    finish(set, file);
}

static void write_whole(hsize_t length, int value, hid_t creation, int writers)
{
    WITH(shaped(file, "field", INT, 1, &length, NULL, creation));
    int *data = calloc(length, sizeof *data);
    data[length - 1] = value;
    if (rank < writers)
        H5Dwrite(set, INT, H5S_ALL, H5S_ALL, DEFAULT, data);
    finish(set, file);
}

MODE(whole_on_rank0, "clean") { write_whole(6, rank, DEFAULT, 1); }
MODE(same_large_array_on_all, "clean") { write_whole(1 << 21, 7, DEFAULT, size); }
MODE(own_array_on_all, "data-race H5Dwrite") { write_whole(6, rank, DEFAULT, size); }
MODE(compact_on_all, "clean") { write_whole(6, 7, compact(), size); }
MODE(compact_on_rank0, "collective-mismatch,wrong-data,argument-mismatch H5Dwrite") { write_whole(6, 7, compact(), 1); }
MODE(compact_per_rank, "argument-mismatch,data-race H5Dwrite") { write_whole(6, rank, compact(), size); }

MODE(scalar_and_null, "clean")
{
    hid_t file = create(path), scalar = H5Screate(H5S_SCALAR), nothing = H5Screate(H5S_NULL);
    hid_t time = H5Dcreate2(file, "time", INT, scalar, DEFAULTS), set = H5Dcreate2(file, "none", INT, nothing, DEFAULTS);
    if (rank)
        H5Sselect_none(scalar);
    OK(H5Dwrite(time, INT, scalar, scalar, collective, &rank));
    OK(H5Dwrite(set, INT, H5S_ALL, H5S_ALL, collective, &rank));
    H5Dclose(time);
    finish(set, file);
}

MODE(members_in_turn, "clean")
{
    hid_t pair = H5Tcreate(H5T_COMPOUND, 8), memory = H5Screate_simple(1, DIMS(2), NULL);
    H5Tinsert(pair, "x", 0, INT), H5Tinsert(pair, "y", 4, INT);
    WITH(shaped(file, "pairs", pair, 1, DIMS(6), NULL, DEFAULT));
    for (int member = 0; member < 2; member++) {
        hid_t part = H5Tcreate(H5T_COMPOUND, 4);
        H5Tinsert(part, member ? "y" : "x", 0, INT);
        OK(H5Dwrite(set, part, memory, slab(set, DIMS(2 * rank), DIMS(2)), collective, values));
    }
    finish(set, file);
}

MODE(conversion_and_transform, "clean")
{
    hid_t scaled = H5Pcopy(collective);
    H5Pset_data_transform(scaled, "2*x");
    WITH(shaped(file, "field", H5T_IEEE_F64BE, 1, DIMS(6), NULL, DEFAULT));
    move(set, WRITE, 2 * rank, 2, scaled);
    move(set, READ, 2 * rank, 2, collective);
    finish(set, file);
}

MODE(variable_strings, "library-error H5Dwrite")
{
    hid_t text = H5Tcopy(H5T_C_S1), memory = H5Screate_simple(1, DIMS(1), NULL);
    H5Tset_size(text, H5T_VARIABLE);
    WITH(shaped(file, "names", text, 1, DIMS(3), NULL, DEFAULT));
    H5Dwrite(set, text, memory, slab(set, DIMS(rank), DIMS(1)), collective, &path);
    finish(set, file);
}

MODE(sizes_disagree, "library-error H5Dwrite")
{
    WITH(dataset(file, "field", 6, 0));
    H5Dwrite(set, INT, H5Screate_simple(1, DIMS(2), NULL), H5S_ALL, DEFAULT, values);
    finish(set, file);
}

static void read_neighbour(int barrier, int flush, hid_t transfer)
{
    WITH(dataset(file, "field", 6, 0));
    move(set, WRITE, 2 * rank, 2, transfer);
    if (flush)
        H5Fflush(file, H5F_SCOPE_GLOBAL);
    if (barrier)
        MPI_Barrier(WORLD);
    move(set, READ, 2 * NEXT, 2, transfer);
    finish(set, file);
}

MODE(read_at_once, "data-race H5Dwrite,H5Dread") { read_neighbour(0, 0, DEFAULT); }
MODE(read_after_flush_and_barrier, "clean") { read_neighbour(1, 1, DEFAULT); }
MODE(read_collectively_after_write, "clean") { read_neighbour(0, 0, collective); }

MODE(collective_read_on_some, "collective-mismatch H5Dread")
{
    hid_t file = reopened(H5F_ACC_RDONLY), set = H5Dopen2(file, "run/field", DEFAULT);
    if (rank < 2)
        move(set, READ, 3 * rank, 3, collective);
    finish(set, file);
}

MODE(all_read_all, "clean")
{
    hid_t file = reopened(H5F_ACC_RDONLY), set = H5Dopen2(file, "run/field", DEFAULT);
    OK(H5Dread(set, INT, H5S_ALL, H5S_ALL, collective, values));
    finish(set, file);
}

MODE(write_read_only_file, "library-error H5Dwrite")
{
    hid_t file = reopened(H5F_ACC_RDONLY), set = H5Dopen2(file, "run/field", DEFAULT);
    move(set, WRITE, rank, 1, DEFAULT);
    finish(set, file);
}

static void write_own_datasets(hid_t transfer)
{
    hid_t file = create(path), sets[] = {dataset(file, "a", 6, 0), dataset(file, "b", 6, 0), dataset(file, "c", 6, 0)};
    move(sets[rank], WRITE, 0, 6, transfer);
    H5Dclose(sets[NEXT]), H5Dclose(sets[PREVIOUS]);
    finish(sets[rank], file);
}

MODE(own_dataset_independently, "clean") { write_own_datasets(DEFAULT); }
MODE(own_dataset_collectively, "collective-mismatch,argument-mismatch H5Dwrite") { write_own_datasets(collective); }

static void grow(hid_t creation, int growers, hsize_t last)
{
    WITH(shaped(file, "series", INT, 1, DIMS(0), DIMS(H5S_UNLIMITED), creation));
    for (hsize_t step = 0; step < 4; step++) {
        if (rank < growers)
            H5Dset_extent(set, DIMS(3 * step + 3));
        if (rank < growers)
            move(set, WRITE, 3 * step + rank, 1, growers == size ? collective : DEFAULT);
    }
    if (rank < growers)
        H5Dset_extent(set, DIMS(last));
    finish(set, file);
}

MODE(grow_and_shrink, "clean") { grow(chunked(1, DIMS(5)), size, 7); }
MODE(grow_compressed, "clean") { grow(deflated(5, 6), size, 10); }
MODE(grow_on_rank0, "collective-mismatch H5Dset_extent") { grow(chunked(1, DIMS(5)), 1, 7); }

MODE(stale_space, "library-error H5Dwrite")
{
    WITH(dataset(file, "series", 3, 3));
    hid_t space = slab(set, DIMS(3 + rank), DIMS(1));
    H5Dset_extent(set, DIMS(6));
    move_selected(set, WRITE, space, DEFAULT);
    finish(set, file);
}

MODE(compressed_read_alone, "clean")
{
    WITH(shaped(file, "field", INT, 1, DIMS(6), NULL, deflated(4, 6)));
    move(set, WRITE, 3 * (rank % 2), rank < 2 ? 3 : 0, collective);
    finish(set, file);
    file = H5Fopen(path, H5F_ACC_RDONLY, fapl);
    if (rank == 1)
        OK(H5LTread_dataset_int(file, "field", values));
    H5Fclose(file);
}

MODE(chunk_options, "clean")
{
    hid_t each = H5Pcopy(collective), individual = H5Pcopy(collective);
    H5Pset_dxpl_mpio_chunk_opt(each, H5FD_MPIO_CHUNK_MULTI_IO);
    H5Pset_dxpl_mpio_collective_opt(individual, H5FD_MPIO_INDIVIDUAL_IO);
    WITH(dataset(file, "field", 12, 3));
    move(set, WRITE, 4 * rank, 4, each);
    move(set, WRITE, 4 * rank, 4, individual);
    finish(set, file);
}

MODE(atomic_overlap, "clean")
{
    WITH(dataset(file, "field", 6, 0));
    OK(H5Fset_mpi_atomicity(file, 1));
    move(set, rank == 0, 0, 6, DEFAULT);
    finish(set, file);
}

static void write_chunks(hsize_t start)
{
    WITH(dataset(file, "field", 6, 2));
    values[0] = rank;
    OK(H5Dwrite_chunk(set, DEFAULT, 0, &start, 8, values));
    finish(set, file);
}

MODE(raw_chunks, "clean") { write_chunks(2 * rank); }
MODE(one_raw_chunk, "data-race H5Dwrite") { write_chunks(2); }

MODE(slots_from_a_queue, "clean")
{
    WITH(dataset(file, "results", 8, 0));
    MPI_Status status;
    int task = 0;
    for (; rank == 0 && task < 10; task++) {
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status);
        MPI_Send(&task, 1, MPI_INT, status.MPI_SOURCE, 0, WORLD);
    }
    while (rank && (MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, &task, 1, MPI_INT, 0, 0, WORLD, &status), task < 8))
        move(set, WRITE, task, 1, DEFAULT);
    finish(set, file);
}

MODE(opened_and_written_by_its_owner, "clean")
{
    hid_t file = create(path);
    H5Dclose(dataset(file, "a", 6, 0)), H5Dclose(dataset(file, "b", 6, 2)), H5Dclose(dataset(file, "c", 6, 4));
    hid_t set = H5Dopen2(file, (const char *[]){"a", "b", "c"}[rank], DEFAULT);
    move(set, WRITE, 0, 6, DEFAULT);
    finish(set, file);
}

static void initialise_then_overwrite(int barrier)
{
    WITH(dataset(file, "field", 6, 0));
    if (rank == 0)
        move(set, WRITE, 0, 6, DEFAULT);
    if (barrier)
        MPI_Barrier(WORLD);
    move(set, WRITE, 2 * rank, 2, DEFAULT);
    finish(set, file);
}

MODE(initialised_before_a_barrier, "clean") { initialise_then_overwrite(1); }
MODE(initialised_while_others_write, "data-race H5Dwrite") { initialise_then_overwrite(0); }

MODE(fill_value_then_write, "clean")
{
    WITH(shaped(file, "field", INT, 1, DIMS(6), NULL, filled_with(7)));
    move(set, READ, 2 * rank, 2, DEFAULT);
    move(set, WRITE, 2 * rank, 1, DEFAULT);
    finish(set, file);
}

MODE(grow_then_write_independently, "clean")
{
    WITH(dataset(file, "series", 0, 4));
    for (hsize_t step = 0; step < 5; step++) {
        H5Dset_extent(set, DIMS(3 * step + 3));
        move(set, WRITE, 3 * step + rank, 1, DEFAULT);
    }
    finish(set, file);
}

MODE(uneven_batches, "collective-mismatch H5Dwrite")
{
    WITH(dataset(file, "field", 7, 2));
    for (hsize_t at = rank; at < 7; at += size)
        move(set, WRITE, at, 1, collective);
    finish(set, file);
}

MODE(points_collectively, "clean")
{
    GRID(chunked(2, DIMS(3, 3)));
    hid_t space = H5Dget_space(set);
    H5Sselect_elements(space, H5S_SELECT_SET, 3, DIMS(5, rank, rank, 5, 3, 3 - rank));
    move_selected(set, WRITE, space, collective);
    finish(set, file);
}

MODE(large_grid, "clean")
{
    hid_t creation = chunked(3, DIMS(32, 32, 32));
    H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    WITH(shaped(file, "cube", H5T_NATIVE_CHAR, 3, DIMS(192, 192, 192), NULL, creation));
    hid_t memory = H5Screate_simple(3, DIMS(194, 194, 66), NULL);
    H5Sselect_hyperslab(memory, H5S_SELECT_SET, DIMS(1, 1, 1), NULL, DIMS(192, 192, 64), NULL);
    OK(H5Dwrite(set, H5T_NATIVE_CHAR, memory, slab(set, DIMS(0, 0, 64 * rank), DIMS(192, 192, 64)), collective, calloc(194 * 194, 66)));
    finish(set, file);
}

MODE(external_storage, "clean")
{
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_external(creation, "field.raw", 0, 24);
    WITH(shaped(file, "field", INT, 1, DIMS(6), NULL, creation));
    move(set, WRITE, 2 * rank, 2, collective);
    finish(set, file);
}

MODE(checksum_independently, "library-error H5Dwrite")
{
    hid_t creation = chunked(1, DIMS(2));
    H5Pset_fletcher32(creation);
    WITH(shaped(file, "field", INT, 1, DIMS(6), NULL, creation));
    move(set, WRITE, 2 * rank, 2, DEFAULT);
    finish(set, file);
}
