// Written by rankcheck reproduce.
// wrong-data: rank 0 reads zeros in bytes 2048+4 of `file1.h5`, not what rank 0 wrote

ranks(1);
profile(["openmpi", "hdf5-1.10"]);
expect("wrong-data");

let file = H5Fcreate("file1.h5");
let dataset = H5Dcreate(file, "data1", #{ dims: [1, 1], chunk: [1, 1], filter: true });
H5Dread(dataset);
// wrote here
H5Dwrite(dataset, #{ collective: true });
// reads here
H5Dread(dataset);
H5Dclose(dataset);
H5Fclose(file);
