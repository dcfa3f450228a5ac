// Written by rankcheck reproduce.
// collective-mismatch: HDF5 parts the ranks inside H5Fclose: rank 0 enters MPI_File_close where ranks 1-2 enter MPI_File_set_view

ranks(3);
profile(["mpich-5"]);
faults(1);
expect("collective-mismatch");

let file = H5Fcreate("file1.h5", #{ coll_metadata_write: true });
// MPI_File_close
// MPI_File_set_view
// the write call on `file1.h5` fails (injected)
H5Fclose(file);
