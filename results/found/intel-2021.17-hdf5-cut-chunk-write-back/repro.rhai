// Written by rankcheck reproduce.
// wrong-data: bytes 2048+4 of `file1.h5` end as zeros, not as rank 0 wrote them

ranks(1);
profile(["intel-2021.17", "lustre", "hdf5-1.10"]);
expect("wrong-data");

let file = H5Fcreate("file1.h5");
let dataset = H5Dcreate(file, "data1", #{ dims: [2], chunk: [2] });
H5Dclose(dataset);
let object = H5Oopen(file, "data1");
H5Dset_extent(object, [1]);
// this data is lost
H5Dwrite(object);
H5Oclose(object);
H5Fclose(file);
