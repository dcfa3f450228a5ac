// Written by rankcheck reproduce.
// wrong-data: bytes 2850+2 of `file1.h5` end as zeros, not as rank 0 wrote them

ranks(3);
profile(["openmpi", "hdf5-1.10"]);
expect("wrong-data");

let file = H5Fcreate("file1.h5");
H5Fclose(file);
let file = H5Fopen("file1.h5", #{ write: true, hints: #{ "cb_nodes": "2" } });
let dataset = H5Dcreate(file, "data1", #{ dims: [3] });
// this data is lost
H5Dwrite(dataset, #{ start: [rank], count: [1], collective: true });
H5Dclose(dataset);
H5Fclose(file);
