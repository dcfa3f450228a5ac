// Written by rankcheck reproduce.
// collective-mismatch: HDF5 parts the ranks inside H5Fflush: rank 0 enters MPI_Barrier where rank 1 enters MPI_Bcast

ranks(2);
profile(["mpich-5"]);
faults(1);
expect("collective-mismatch");

let file = H5Fcreate("file1.h5");
// MPI_Barrier in H5AC__rsp__dist_md_write__flush
// MPI_Bcast in H5FD__mpio_truncate
// the write call on `file1.h5` fails (injected)
H5Fflush(file);
H5Fclose(file);
