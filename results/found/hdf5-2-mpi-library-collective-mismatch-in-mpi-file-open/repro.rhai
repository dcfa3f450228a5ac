// Written by rankcheck reproduce.
// collective-mismatch: MPI-IO parts the ranks inside MPI_File_open: rank 1 enters MPI_Comm_dup where rank 0 enters MPI_Finalize

ranks(2);
profile(["openmpi-5", "hdf5-2"]);
expect("collective-mismatch");

on_error("expected");
if rank == 0 {
    MPI_File_open("file1.bin", #{ invalid_info: true });
} else {
    // MPI_Comm_dup in mca_common_ompio_file_open
    MPI_File_open("file1.bin");
}
