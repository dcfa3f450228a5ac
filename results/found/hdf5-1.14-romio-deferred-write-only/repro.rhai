// Written by rankcheck reproduce.
// library-error: MPI_File_write_at fails: read of `file1.bin` fails: the descriptor does not allow it (EBADF)

ranks(2);
profile(["mpich-5"]);
expect("library-error");

let fh = MPI_File_open("file1.bin", #{ mode: ["wronly", "create"], hints: #{ "romio_no_indep_rw": "true" } });
MPI_File_set_view(fh, #{ blocks: [[2 - 2 * rank, 1], [4, 1]] });
if rank == 1 {
    // it fails here
    MPI_File_write_at(fh);
}
MPI_File_close(fh);
