/* Written by rankcheck reproduce. */
/* deadlock: rank 0 waits in MPI_Comm_dup inside MPI_File_open and rank 1 waits in MPI_Finalize for ever */
/* mpicc repro.c -o repro && mpiexec -n 2 ./repro OUTPUT_FILE */
#include <mpi.h>
#include <stdio.h>

#define FAIL(call) fprintf(stderr, "rank %d: failed: %s\n", rank, call), MPI_Abort(MPI_COMM_WORLD, 1)
#define MPI(call) do { if ((call) != MPI_SUCCESS) FAIL(#call); } while (0)
int rank, size;
MPI_Comm comm;
MPI_File fh;

#define INVALID_INFO ((MPI_Info)0)

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 2 || size != 2)
        return fputs("usage: mpiexec -n 2 ./repro OUTPUT_FILE\n", stderr), MPI_Finalize(), 2;

    if (rank == 1) {
        MPI(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
        MPI(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    }
    MPI(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    if (rank == 0) {
        /* FAULT, rank 0: waits in MPI_Comm_dup for rank 1. Here rank 0 waits. */
        MPI_File_open(comm, argv[1], MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL, &fh);
    } else {
        MPI_File_open(comm, argv[1], MPI_MODE_RDWR | MPI_MODE_CREATE, INVALID_INFO, &fh);
    }
    MPI(MPI_Comm_free(&comm));
    /* Here rank 1 waits. */
    MPI_Finalize();
    return 0;
}
