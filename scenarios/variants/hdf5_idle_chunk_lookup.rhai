// With collective metadata reads on, ranks with no selection walked the chunk index and broadcast
// alone. Fixed in HDF5 1.10.4 (HDFFV-10501).
// The fault is HDF5's. `fixed` has them look nothing up.
ranks(2);
let fixed = param("fixed", false);
profile("hdf5-idle-chunk-lookup", "hdf5=1.10.1");
if fixed { profile("mended=hdf5-idle-chunk-lookup"); }
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fcreate("out.h5", #{ coll_metadata_read: true });
let field = H5Dcreate(file, "field", #{ dims: [4 * size], chunk: [4] });
H5Dwrite(field, #{ start: [4 * rank], count: [4], collective: true });
H5Fflush(file);
let rows = if rank == 1 { 0 } else { 4 };
H5Dread(field, #{ start: [4 * rank], count: [rows], collective: true }); // guilty
H5Dclose(field);
H5Fclose(file);
