// Written by rankcheck reproduce.
// wrong-data: bytes 2048+4 of `file1.h5` end as zeros, not as rank 0 wrote them

ranks(1);
profile(["openmpi", "hdf5-1.10"]);
expect("wrong-data");

let file = H5Fcreate("file1.h5");
let dataset = H5Dcreate(file, "data1", #{ dims: [1, 2], chunk: [1, 2] });
H5Dset_extent(dataset, [1, 1]);
// this data is lost
H5Dwrite(dataset);
H5Dclose(dataset);
H5Fclose(file);
