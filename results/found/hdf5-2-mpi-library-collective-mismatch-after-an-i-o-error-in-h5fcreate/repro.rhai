// Written by rankcheck reproduce.
// collective-mismatch: MPI-IO parts the ranks inside H5Fcreate: rank 0 enters MPI_Bcast where rank 1 enters MPI_Barrier

ranks(2);
profile(["openmpi-5", "hdf5-2"]);
faults(1);
expect("collective-mismatch");

on_error("cleanup");
// MPI_Barrier in mca_common_ompio_file_open
// MPI_Bcast in mca_common_ompio_file_open
// the open call on `file1.h5` fails (injected)
let file = H5Fcreate("file1.h5");
on_error("abort");
H5Fclose(file);
