// Written by rankcheck reproduce.
// library-error: MPI_File_write_at fails: read of `file1.bin` fails: the descriptor does not allow it (EBADF)

ranks(2);
profile(["intel-2021.17", "lustre", "hdf5-1.10"]);
expect("library-error");

let fh = MPI_File_open("file1.bin", #{ mode: ["wronly", "create"], hints: #{ "romio_no_indep_rw": "true" } });
if rank == 0 {
    MPI_File_set_view(fh);
} else {
    MPI_File_set_view(fh, #{ blocks: [[2, 1]] });
    // it fails here
    MPI_File_write_at(fh);
}
MPI_File_close(fh);
