// Written by rankcheck reproduce.
// deadlock: rank 0 waits in MPI_Bcast inside MPI_File_write_all and rank 1 waits in MPI_File_write_all for ever

ranks(2);
profile(["intel-2021.17", "lustre", "hdf5-1.10"]);
faults(1);
expect("deadlock");

let fh = MPI_File_open("file1.bin");
if rank == 0 {
    MPI_File_set_view(fh);
} else {
    MPI_File_set_view(fh, #{ blocks: [[1, 1], [3, 1], [5, 1]] });
}
on_error("cleanup");
// the read call on `file1.bin` fails (injected)
// waits for rank 0 to receive (tag 1)
// waits in MPI_Bcast for rank 1
MPI_File_write_all(fh, #{ bytes: 2 * rank });
on_error("abort");
MPI_File_close(fh);
