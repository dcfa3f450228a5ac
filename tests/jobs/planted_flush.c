/* A time-stepping writer with one planted fault: in a late step, one rank alone flushes the file.
 * Usage: planted_flush OUTPUT_FILE. Each rank makes about 1,600 calls. */
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>

enum { STEPS = 8, ROWS = 196 };

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    hid_t file = H5Fcreate(argv[1], H5F_ACC_TRUNC, H5P_DEFAULT, access);
    hsize_t dims[2] = {ROWS, size}, one[2] = {1, 1};
    hid_t space = H5Screate_simple(2, dims, NULL), cell = H5Screate(H5S_SCALAR);
    for (int step = 0; step < STEPS; step++) {
        char name[16];
        snprintf(name, sizeof name, "step%d", step);
        hid_t group = H5Gcreate2(file, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
        hid_t field = H5Dcreate2(group, "pressure", H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
        for (int row = 0; row < ROWS; row++) {
            H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){row, rank}, NULL, one, NULL);
            H5Dwrite(field, H5T_NATIVE_INT, cell, space, H5P_DEFAULT, &row);
        }
        MPI_Sendrecv_replace(&step, 1, MPI_INT, (rank + 1) % size, 0, (rank + size - 1) % size, 0,
                             MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (step == STEPS - 1 && rank == size * 2 / 3)
            H5Fflush(file, H5F_SCOPE_GLOBAL);
        H5Dclose(field);
        H5Gclose(group);
    }
    H5Sclose(cell);
    H5Sclose(space);
    H5Pclose(access);
    H5Fclose(file);
    MPI_Finalize();
    return 0;
}
