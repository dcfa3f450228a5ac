// Written by rankcheck reproduce.
// deadlock: rank 0 waits in MPI_Comm_dup inside MPI_File_open and rank 1 waits in MPI_Finalize for ever

ranks(2);
profile(["openmpi-5", "hdf5-2"]);
expect("deadlock");

let comm = MPI_Comm_dup();
on_error("expected");
if rank == 0 {
    // waits in MPI_Comm_dup for rank 1
    MPI_File_open("file1.bin", #{ comm: comm });
} else {
    MPI_File_open("file1.bin", #{ comm: comm, invalid_info: true });
}
on_error("abort");
MPI_Comm_free(comm);
