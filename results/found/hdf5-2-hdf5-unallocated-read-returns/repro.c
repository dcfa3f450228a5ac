/* Written by rankcheck reproduce. */
/* collective-mismatch: HDF5 parts the ranks inside H5Dread: rank 1 enters MPI_Allreduce where rank 0 enters MPI_Barrier */
/* h5pcc -shlib repro.c -o repro && mpiexec -n 2 ./repro OUTPUT_FILE */
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(call) fprintf(stderr, "rank %d: failed: %s\n", rank, call), MPI_Abort(MPI_COMM_WORLD, 1)
#define OK(call) do { if ((call) < 0) FAIL(#call); } while (0)
int rank, size;
hid_t dataset, dcpl, dxpl, fapl, file, memory, space;

void *filled(long value, size_t bytes)
{
    return memset(malloc(bytes + 1), value > 255 ? value % 255 + 1 : value, bytes);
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
    OK(file = H5Fcreate(argv[1], H5F_ACC_TRUNC, H5P_DEFAULT, fapl));
    OK(H5Pclose(fapl));
    OK(space = H5Screate_simple(1, (hsize_t[]){1}, NULL));
    OK(dcpl = H5Pcreate(H5P_DATASET_CREATE));
    OK(H5Pset_chunk(dcpl, 1, (hsize_t[]){1}));
    OK(H5Pset_deflate(dcpl, 1));
    OK(dataset = H5Dcreate2(file, "data1", H5T_NATIVE_INT, space, H5P_DEFAULT, dcpl, H5P_DEFAULT));
    OK(H5Pclose(dcpl));
    OK(H5Sclose(space));
    OK(space = H5Dget_space(dataset));
    OK(H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){0}, NULL, (hsize_t[]){1 - rank}, NULL));
    OK(memory = H5Screate_simple(1, (hsize_t[]){1 - rank}, NULL));
    OK(dxpl = H5Pcreate(H5P_DATASET_XFER));
    OK(H5Pset_dxpl_mpio(dxpl, H5FD_MPIO_COLLECTIVE));
    /* FAULT, rank 1: MPI_Allreduce in H5D__mpio_opt_possible. Here rank 1 waits. */
    OK(H5Dread(dataset, H5T_NATIVE_INT, memory, space, dxpl, filled(0, 4 - 4 * rank)));
    OK(H5Pclose(dxpl));
    OK(H5Sclose(memory));
    OK(H5Sclose(space));
    OK(H5Dclose(dataset));
    /* Here rank 0 waits. */
    OK(H5Fclose(file));
    MPI_Finalize();
    return 0;
}
