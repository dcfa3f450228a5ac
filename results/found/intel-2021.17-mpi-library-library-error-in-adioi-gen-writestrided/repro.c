/* Written by rankcheck reproduce. */
/* library-error: MPI_File_write_at fails: read of `file1.bin` fails: the descriptor does not allow it (EBADF) */
/* mpicc repro.c -o repro && mpiexec -n 2 ./repro OUTPUT_FILE */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(call) fprintf(stderr, "rank %d: failed: %s\n", rank, call), MPI_Abort(MPI_COMM_WORLD, 1)
#define MPI(call) do { if ((call) != MPI_SUCCESS) FAIL(#call); } while (0)
int rank, size;
MPI_Datatype blocks, filetype;
MPI_File fh;
MPI_Info info;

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

    MPI(MPI_Info_create(&info));
    MPI(MPI_Info_set(info, "romio_no_indep_rw", "true"));
    MPI(MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_WRONLY | MPI_MODE_CREATE, info, &fh));
    MPI(MPI_Info_free(&info));
    if (rank == 0) {
        MPI(MPI_File_set_view(fh, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
    } else {
        MPI(MPI_Type_create_hindexed(1, (int[]){1}, (MPI_Aint[]){2}, MPI_BYTE, &blocks));
        MPI(MPI_Type_create_resized(blocks, 0, 3, &filetype));
        MPI(MPI_Type_commit(&filetype));
        MPI(MPI_File_set_view(fh, 0, MPI_BYTE, filetype, "native", MPI_INFO_NULL));
        /* FAULT, rank 1: it fails here. Here rank 1 fails. */
        MPI(MPI_File_write_at(fh, 0, filled(2, 4), 4, MPI_BYTE, MPI_STATUS_IGNORE));
    }
    /* Here rank 0 waits. */
    MPI(MPI_File_close(&fh));
    MPI_Finalize();
    return 0;
}
