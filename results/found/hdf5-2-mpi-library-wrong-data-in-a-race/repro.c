/* Written by rankcheck reproduce. */
/* wrong-data: bytes 8+8 of `file1.bin` end as zeros, not as rank 0 wrote them */
/* mpicc repro.c -o repro && mpiexec -n 3 ./repro OUTPUT_FILE */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FAIL(call) fprintf(stderr, "rank %d: failed: %s\n", rank, call), MPI_Abort(MPI_COMM_WORLD, 1)
#define MPI(call) do { if ((call) != MPI_SUCCESS) FAIL(#call); } while (0)
int rank, size;
MPI_Datatype blocks, filetype;
MPI_File fh;

void *filled(long value, size_t bytes)
{
    return memset(malloc(bytes + 1), value > 255 ? value % 255 + 1 : value, bytes);
}

void expect_bytes(const char *path, long offset, long length, unsigned char value)
{
    unsigned char *bytes = calloc(length, 1);
    int fd = open(path, O_RDONLY);
    for (long i = pread(fd, bytes, length, offset) < 0 ? length : 0; i < length; i++)
        if (bytes[i] != value)
            fprintf(stderr, "byte %ld holds %d, not %d\n", offset + i, bytes[i], value), exit(1);
    close(fd), free(bytes);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 2 || size != 3)
        return fputs("usage: mpiexec -n 3 ./repro OUTPUT_FILE\n", stderr), MPI_Finalize(), 2;

    MPI(MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL, &fh));
    if (rank <= 1) {
        MPI(MPI_File_set_view(fh, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL));
    } else {
        MPI(MPI_Type_create_hindexed(1, (int[]){1}, (MPI_Aint[]){1}, MPI_BYTE, &blocks));
        MPI(MPI_Type_create_resized(blocks, 0, 2, &filetype));
        MPI(MPI_Type_commit(&filetype));
        MPI(MPI_File_set_view(fh, 0, MPI_BYTE, filetype, "native", MPI_INFO_NULL));
    }
    /* FAULT, rank 0: this data is lost. */
    MPI(MPI_File_write_all(fh, filled(206, (rank == 0 ? 16 : 4)), (rank == 0 ? 16 : 4), MPI_BYTE, MPI_STATUS_IGNORE));
    MPI(MPI_File_close(&fh));
    MPI_Finalize();
    if (rank <= 1) {
        expect_bytes(argv[1], 4 - 4 * rank, 1, 206);
        expect_bytes(argv[1], 6 - 4 * rank, 1, 206);
    }
    if (rank == 0) {
        expect_bytes(argv[1], 8, 8, 206);
    } else if (rank == 2) {
        for (long i = 0; i < 4; i++) {
            expect_bytes(argv[1], 2 * i + 1, 1, 206);
        }
    }
    return 0;
}
