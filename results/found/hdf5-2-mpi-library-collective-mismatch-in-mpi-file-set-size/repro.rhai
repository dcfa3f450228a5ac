// Written by rankcheck reproduce.
// collective-mismatch: MPI-IO parts the ranks inside MPI_File_set_size: rank 0 enters MPI_Bcast where rank 1 enters MPI_Barrier

ranks(2);
profile(["openmpi-5", "hdf5-2"]);
expect("collective-mismatch");

let fh = MPI_File_open("file1.bin");
on_error("expected");
// MPI_Bcast in mca_io_ompio_file_set_size
MPI_File_set_size(fh, 2 - rank);
on_error("abort");
// MPI_Barrier in mca_common_ompio_file_close
MPI_File_close(fh);
