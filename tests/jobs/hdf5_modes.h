/* What the modes that use HDF5 share. */
#include "modes.h"
#include <hdf5.h>
#include <hdf5_hl.h>

#define DEFAULT H5P_DEFAULT
#define DEFAULTS H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT
#define INT H5T_NATIVE_INT
#define DIMS(...) (hsize_t[]){__VA_ARGS__}

enum { READ, WRITE };

static hid_t fapl, collective;
static int values[4096];

static void make_lists(void)
{
    fapl = H5Pcreate(H5P_FILE_ACCESS), collective = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_fapl_mpio(fapl, WORLD, MPI_INFO_NULL);
    H5Pset_dxpl_mpio(collective, H5FD_MPIO_COLLECTIVE);
}

static void close_lists(void) { H5Pclose(fapl); }

__attribute__((constructor)) static void use_lists(void) { set_up = make_lists, tear_down = close_lists; }

static hid_t create(const char *name) { return H5Fcreate(name, H5F_ACC_TRUNC, DEFAULT, fapl); }

/* Closes `creation`. */
static hid_t shaped(hid_t loc, const char *name, hid_t type, int axes, hsize_t *dims, hsize_t *most, hid_t creation)
{
    hid_t space = H5Screate_simple(axes, dims, most);
    hid_t made = H5Dcreate2(loc, name, type, space, DEFAULT, creation, DEFAULT);
    if (creation != DEFAULT)
        H5Pclose(creation);
    H5Sclose(space);
    return made;
}

static hid_t chunked(int axes, hsize_t *chunk)
{
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(creation, axes, chunk);
    return creation;
}

static hid_t dataset(hid_t loc, const char *name, hsize_t length, hsize_t chunk)
{
    return shaped(loc, name, INT, 1, &length, chunk ? DIMS(H5S_UNLIMITED) : NULL, chunk ? chunked(1, &chunk) : DEFAULT);
}

/* Reads or writes what `space` selects, and closes it. Every write has values of its own. */
static void move_selected(hid_t set, int writes, hid_t space, hid_t transfer)
{
    static int calls;
    hid_t memory = H5Screate_simple(1, DIMS(H5Sget_select_npoints(space)), NULL);
    for (int at = 0; at < 4096; at++)
        values[at] = 1000 * rank + calls;
    calls++;
    if (writes)
        OK(H5Dwrite(set, INT, memory, space, transfer, values));
    else
        OK(H5Dread(set, INT, memory, space, transfer, values));
    H5Sclose(memory);
    H5Sclose(space);
}

static hid_t slab(hid_t set, hsize_t *start, hsize_t *count)
{
    hid_t space = H5Dget_space(set);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, count, NULL);
    return space;
}

static void move(hid_t set, int writes, hsize_t start, hsize_t count, hid_t transfer)
{
    move_selected(set, writes, slab(set, &start, &count), transfer);
}

static void attribute(hid_t loc, const char *name, hid_t type, const void *value)
{
    hid_t scalar = H5Screate(H5S_SCALAR), made = H5Acreate2(loc, name, type, scalar, DEFAULT, DEFAULT);
    OK(H5Awrite(made, type, value));
    H5Aclose(made);
    H5Sclose(scalar);
}

static void group(hid_t loc, const char *name) { OK(H5Gclose(H5Gcreate2(loc, name, DEFAULTS))); }

/* A file with the group `run`, its attribute `step`, and its filled dataset `field` of 6 numbers. */
static hid_t filled(const char *name)
{
    hid_t file = create(name), run = H5Gcreate2(file, "run", DEFAULTS), set = dataset(run, "field", 6, 2);
    attribute(run, "step", INT, &size);
    move(set, WRITE, 2 * rank, 2, collective);
    H5Dclose(set);
    H5Gclose(run);
    return file;
}

static hid_t reopened(unsigned flags)
{
    OK(H5Fclose(filled(path)));
    return H5Fopen(path, flags, fapl);
}

static void finish(hid_t set, hid_t file)
{
    H5Dclose(set);
    H5Fclose(file);
}
