/* Written by rankcheck reproduce. */
/* deadlock: rank 0 waits in MPI_File_set_view inside H5Dwrite and rank 1 waits in MPI_Bcast inside H5Dwrite for ever */
/* h5pcc -shlib repro.c -o repro && mpiexec -n 2 ./repro OUTPUT_FILE */
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(call) fprintf(stderr, "rank %d: failed: %s\n", rank, call), MPI_Abort(MPI_COMM_WORLD, 1)
#define OK(call) do { if ((call) < 0) FAIL(#call); } while (0)
int rank, size;
hid_t dataset, dcpl, dxpl, fapl, file, space;
hssize_t count;

void *filled(long value, size_t bytes)
{
    return memset(malloc(bytes + 1), value > 255 ? value % 255 + 1 : value, bytes);
}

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

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 2 || size != 2)
        return fputs("usage: mpiexec -n 2 ./repro OUTPUT_FILE\n", stderr), MPI_Finalize(), 2;

    OK(fapl = H5Pcreate(H5P_FILE_ACCESS));
    OK(H5Pset_fapl_mpio(fapl, MPI_COMM_WORLD, MPI_INFO_NULL));
    OK(set_cache(fapl, 512, 2048, H5AC_METADATA_WRITE_STRATEGY__PROCESS_0_ONLY));
    OK(file = H5Fcreate(argv[1], H5F_ACC_TRUNC, H5P_DEFAULT, fapl));
    OK(H5Pclose(fapl));
    OK(space = H5Screate_simple(2, (hsize_t[]){1, 1}, NULL));
    OK(dcpl = H5Pcreate(H5P_DATASET_CREATE));
    OK(H5Pset_chunk(dcpl, 2, (hsize_t[]){1, 1}));
    OK(H5Pset_deflate(dcpl, 1));
    OK(dataset = H5Dcreate2(file, "data1", H5T_NATIVE_INT, space, H5P_DEFAULT, dcpl, H5P_DEFAULT));
    OK(H5Pclose(dcpl));
    OK(H5Sclose(space));
    OK(space = H5Dget_space(dataset));
    OK(count = H5Sget_select_npoints(space));
    OK(dxpl = H5Pcreate(H5P_DATASET_XFER));
    OK(H5Pset_dxpl_mpio(dxpl, H5FD_MPIO_COLLECTIVE));
    /* FAULT, rank 0: waits in MPI_Allreduce for rank 1. Here rank 0 waits. Here rank 1 waits. */
    OK(H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, dxpl, filled(rank + 1, count * 4)));
    OK(H5Pclose(dxpl));
    OK(H5Sclose(space));
    OK(H5Dclose(dataset));
    OK(H5Fclose(file));
    MPI_Finalize();
    return 0;
}
