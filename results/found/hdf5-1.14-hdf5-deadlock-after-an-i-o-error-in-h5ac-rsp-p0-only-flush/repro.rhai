// Written by rankcheck reproduce.
// deadlock: rank 1 waits in MPI_File_set_view inside H5Dcreate and rank 0 waits in MPI_Barrier inside H5Fclose for ever

ranks(2);
profile(["mpich-5"]);
faults(1);
expect("deadlock");

let file = H5Fcreate("file1.h5");
on_error("cleanup");
// the write call on `file1.h5` fails (injected)
// waits in MPI_Allreduce for rank 0
let dataset = H5Dcreate(file, "data1", #{ dims: [1, 1], chunk: [1, 1] });
on_error("abort");
// waits in MPI_Barrier for rank 1
H5Dclose(dataset);
H5Fclose(file);
