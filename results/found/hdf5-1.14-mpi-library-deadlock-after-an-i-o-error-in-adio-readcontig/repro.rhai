// Written by rankcheck reproduce.
// deadlock: rank 0 waits in MPI_Bcast inside H5Dwrite_multi and rank 1 waits in H5Dwrite_multi for ever

ranks(2);
profile(["mpich-5"]);
faults(1);
expect("deadlock");

let file = H5Fcreate("file1.h5");
let dataset = H5Dcreate(file, "data1/data_b1", #{ dims: [3, 2], intermediate: true });
// the read call on `file1.h5` fails (injected)
// waits for rank 0 to receive (tag 0)
// waits in MPI_Bcast for rank 1
H5Dwrite_multi([#{ count: [2, 1], dataset: dataset, start: [0, 0] }], #{ collective: true });
H5Dclose(dataset);
H5Fclose(file);
