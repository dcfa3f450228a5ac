/* Written by rankcheck reproduce. */
/* library-error: MPI_File_preallocate fails: the file is open write-only */
/* mpicc repro.c -o repro && mpiexec -n 1 ./repro OUTPUT_FILE */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(call) fprintf(stderr, "rank %d: failed: %s\n", rank, call), MPI_Abort(MPI_COMM_WORLD, 1)
#define MPI(call) do { if ((call) != MPI_SUCCESS) FAIL(#call); } while (0)
int rank, size;
MPI_File fh;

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

    MPI(MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_WRONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &fh));
    MPI(MPI_File_write_all(fh, filled(1, 4), 4, MPI_BYTE, MPI_STATUS_IGNORE));
    /* FAULT, rank 0: it fails here. Here rank 0 fails. */
    MPI(MPI_File_preallocate(fh, 6));
    MPI(MPI_File_close(&fh));
    MPI_Finalize();
    return 0;
}
