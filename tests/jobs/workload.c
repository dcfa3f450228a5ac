/* What `scripts/measure-recording` times: `workload checkpoint STEPS` or `workload tiny CALLS`.
 * Rank 0 prints the seconds from the file's creation to its close. */
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    int rank, size, tiny = strcmp(argv[1], "tiny") == 0;
    hsize_t steps = atol(argv[2]), count = tiny ? 1 : 1 << 19;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    hid_t fapl = H5Pcreate(H5P_FILE_ACCESS), transfer = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_fapl_mpio(fapl, MPI_COMM_WORLD, MPI_INFO_NULL);
    H5Pset_dxpl_mpio(transfer, tiny ? H5FD_MPIO_INDEPENDENT : H5FD_MPIO_COLLECTIVE);
    hsize_t length = size * count * (tiny ? steps : 1);
    hid_t space = H5Screate_simple(1, &length, NULL), memory = H5Screate_simple(1, &count, NULL);
    double *values = calloc(count, sizeof *values), began = MPI_Wtime();

    hid_t file = H5Fcreate("workload.h5", H5F_ACC_TRUNC, H5P_DEFAULT, fapl), set = -1;
    for (hsize_t step = 0; step < steps; step++) {
        if (!tiny || step == 0) {
            char name[32];
            snprintf(name, sizeof name, "step%d", (int)step);
            set = H5Dcreate2(file, name, H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
        }
        hsize_t start = tiny ? rank * steps + step : rank * count;
        values[0] = step;
        H5Sselect_hyperslab(space, H5S_SELECT_SET, &start, NULL, &count, NULL);
        H5Dwrite(set, H5T_NATIVE_DOUBLE, memory, space, transfer, values);
        if (!tiny || step + 1 == steps)
            H5Dclose(set);
    }
    H5Fclose(file);
    if (rank == 0)
        printf("%f\n", MPI_Wtime() - began);
    H5Pclose(fapl);
    return MPI_Finalize();
}
