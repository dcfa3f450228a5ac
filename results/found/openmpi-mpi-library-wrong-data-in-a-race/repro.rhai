// Written by rankcheck reproduce.
// wrong-data: bytes 2060+4 of `file1.h5` end as zeros, not as rank 2 wrote them

ranks(3);
profile(["openmpi", "hdf5-1.10"]);
expect("wrong-data");

let file = H5Fcreate("file1.h5", #{ hints: #{ "cb_nodes": "2" } });
let dataset = H5Dcreate(file, "data1", #{ dims: [1, 10] });
// this data is lost
H5Dwrite(dataset, #{ start: [0, if rank == 0 { 6 } else { 3 * rank - 3 }], count: [1, 1], collective: true });
H5Dclose(dataset);
H5Fclose(file);
