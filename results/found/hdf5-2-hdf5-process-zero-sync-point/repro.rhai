// Written by rankcheck reproduce.
// deadlock: rank 0 waits in MPI_File_set_view inside H5Dwrite and rank 1 waits in MPI_Bcast inside H5Dwrite for ever

ranks(2);
profile(["openmpi-5", "hdf5-2"]);
expect("deadlock");

let file = H5Fcreate("file1.h5", #{ strategy: "process0", dirty_threshold: 512, cache_size: 2048 });
let dataset = H5Dcreate(file, "data1", #{ dims: [1, 1], chunk: [1, 1], filter: true });
// waits in MPI_Allreduce for rank 1
// waits in MPI_Bcast for rank 0
H5Dwrite(dataset, #{ collective: true });
H5Dclose(dataset);
H5Fclose(file);
