// Ranks looked up their own chunks with collective metadata reads, so only some took part in them.
// Fixed in HDF5 1.10.5 (HDFFV-10563, HDFFV-10688).
// The fault is HDF5's. `fixed` makes the look-ups independent.
ranks(2);
let fixed = param("fixed", false);
profile("hdf5-collective-chunk-lookup", "hdf5=1.10.4");
if fixed { profile("mended=hdf5-collective-chunk-lookup"); }
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fcreate("out.h5", #{ coll_metadata_read: true });
let field = H5Dcreate(file, "field", #{ dims: [4 * size], chunk: [4] });
H5Dwrite(field, #{ start: [4 * rank], count: [4], collective: true });
H5Fflush(file);
let rows = if rank == 1 { 0 } else { 4 };
H5Dread(field, #{ start: [4 * rank], count: [rows], collective: true }); // guilty
H5Dclose(field);
H5Fclose(file);
