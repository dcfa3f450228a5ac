/* Written by rankcheck reproduce. */
/* wrong-data: bytes 2048+4 of `file1.h5` end as zeros, not as rank 0 wrote them */
/* h5pcc -shlib repro.c -o repro && mpiexec -n 1 ./repro OUTPUT_FILE */
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(call) fprintf(stderr, "rank %d: failed: %s\n", rank, call), MPI_Abort(MPI_COMM_WORLD, 1)
#define OK(call) do { if ((call) < 0) FAIL(#call); } while (0)
int rank, size;
hid_t dataset, dcpl, fapl, file, space;
hssize_t count;

void *filled(long value, size_t bytes)
{
    return memset(malloc(bytes + 1), value > 255 ? value % 255 + 1 : value, bytes);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 2 || size != 1)
        return fputs("usage: mpiexec -n 1 ./repro OUTPUT_FILE\n", stderr), MPI_Finalize(), 2;

    OK(fapl = H5Pcreate(H5P_FILE_ACCESS));
    OK(H5Pset_fapl_mpio(fapl, MPI_COMM_WORLD, MPI_INFO_NULL));
    OK(file = H5Fcreate(argv[1], H5F_ACC_TRUNC, H5P_DEFAULT, fapl));
    OK(H5Pclose(fapl));
    OK(space = H5Screate_simple(1, (hsize_t[]){2}, NULL));
    OK(dcpl = H5Pcreate(H5P_DATASET_CREATE));
    OK(H5Pset_chunk(dcpl, 1, (hsize_t[]){2}));
    OK(dataset = H5Dcreate2(file, "data1", H5T_NATIVE_INT, space, H5P_DEFAULT, dcpl, H5P_DEFAULT));
    OK(H5Pclose(dcpl));
    OK(H5Sclose(space));
    OK(H5Dset_extent(dataset, (hsize_t[]){1}));
    OK(space = H5Dget_space(dataset));
    OK(count = H5Sget_select_npoints(space));
    /* FAULT, rank 0: this data is lost. */
    OK(H5Dwrite(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, filled(1, count * 4)));
    OK(H5Sclose(space));
    OK(H5Dclose(dataset));
    OK(H5Fclose(file));
    MPI_Finalize();
    return 0;
}
