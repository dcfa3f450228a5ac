// Written by rankcheck reproduce.
// collective-mismatch: HDF5 parts the ranks inside H5Dread: rank 1 enters MPI_Allreduce where rank 0 enters MPI_Barrier

ranks(2);
profile(["mpich-5"]);
expect("collective-mismatch");

let file = H5Fcreate("file1.h5");
let dataset = H5Dcreate(file, "data1", #{ dims: [1], chunk: [1], filter: true });
// MPI_Allreduce in H5D__mpio_opt_possible
H5Dread(dataset, #{ count: [1 - rank], collective: true });
H5Dclose(dataset);
// MPI_Barrier in H5AC__rsp__dist_md_write__flush
H5Fclose(file);
