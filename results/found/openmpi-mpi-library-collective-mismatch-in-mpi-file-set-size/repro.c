/* Written by rankcheck reproduce. */
/* collective-mismatch: MPI-IO parts the ranks inside MPI_File_set_size: rank 0 enters MPI_Bcast where rank 1 enters MPI_Barrier */
/* mpicc repro.c -o repro && mpiexec -n 2 ./repro OUTPUT_FILE */
#include <mpi.h>
#include <stdio.h>

#define FAIL(call) fprintf(stderr, "rank %d: failed: %s\n", rank, call), MPI_Abort(MPI_COMM_WORLD, 1)
#define MPI(call) do { if ((call) != MPI_SUCCESS) FAIL(#call); } while (0)
int rank, size;
MPI_File fh;

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 2 || size != 2)
        return fputs("usage: mpiexec -n 2 ./repro OUTPUT_FILE\n", stderr), MPI_Finalize(), 2;

    MPI(MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL, &fh));
    /* FAULT, rank 0: MPI_Bcast in mca_io_ompio_file_set_size. */
    MPI_File_set_size(fh, 2 - rank);
    /* Here rank 0 waits. */
    MPI(MPI_File_close(&fh));
    /* Here rank 1 waits. */
    MPI_Finalize();
    return 0;
}
