// Independent chunked I/O could evict dirty metadata, which started a collective flush on one
// rank. Fixed in HDF5 1.4.5.
// The fault is HDF5's. `fixed` evicts only where all ranks meet.
ranks(2);
let fixed = param("fixed", false);
profile("hdf5-independent-eviction");
if fixed { profile("mended=hdf5-independent-eviction"); }
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [4 * size], chunk: [4] });
if rank == 0 { H5Dwrite(field, #{ start: [0], count: [4] }); } // guilty
H5Dclose(field);
H5Fclose(file);
