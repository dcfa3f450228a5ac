// A sync point inside a collective write kept the transfer's mode, and wrote each entry with a
// collective call. Unless the entries divide evenly, some ranks make one more than the rest. Fixed
// in HDF5 1.14.3.
// The fault is HDF5's. `fixed` writes them independently.
ranks(2);
let fixed = param("fixed", false);
profile("hdf5-sync-point-in-transfer", "hdf5-1.10");
if fixed { profile("mended=hdf5-sync-point-in-transfer"); }
expect(if fixed { "clean" } else { "deadlock" });

let file = H5Fcreate("out.h5", #{ dirty_threshold: 512, cache_size: 4096 });
let field = H5Dcreate(file, "field", #{ dims: [4 * size], chunk: [4], filter: true });
H5Dwrite(field, #{ start: [4 * rank], count: [4], collective: true }); // guilty
H5Dclose(field);
H5Fclose(file);
