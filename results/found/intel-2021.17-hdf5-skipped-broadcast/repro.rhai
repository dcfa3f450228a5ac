// Written by rankcheck reproduce.
// deadlock: rank 0 waits in MPI_File_close inside H5Fcreate and rank 1 waits in MPI_Bcast inside H5Fcreate for ever

ranks(2);
profile(["intel-2021.17", "lustre", "hdf5-1.10"]);
faults(1);
expect("deadlock");

// the size call on `file1.h5` fails (injected)
// waits in MPI_Barrier for rank 1
// waits in MPI_Bcast for rank 0
let file = H5Fcreate("file1.h5");
H5Fclose(file);
