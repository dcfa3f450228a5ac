// Written by rankcheck reproduce.
// collective-mismatch: MPI-IO parts the ranks inside MPI_File_open: rank 0 enters MPI_Bcast where rank 1 enters MPI_Barrier

ranks(2);
profile(["openmpi-5", "hdf5-2"]);
faults(1);
expect("collective-mismatch");

on_error("cleanup");
// MPI_Barrier in mca_common_ompio_file_open
// MPI_Bcast in mca_common_ompio_file_open
// the open call on `file1.bin` fails (injected)
let fh = MPI_File_open("file1.bin");
on_error("abort");
MPI_File_close(fh);
