// Rank 0 alone maps chunks to addresses before a multi-chunk transfer, and did so with collective
// metadata reads still on. Fixed in HDF5 1.14.0 (HDFFV-10501, HDFFV-10562).
// The fault is HDF5's. `fixed` switches them off around that work.
ranks(2);
let fixed = param("fixed", false);
profile("hdf5-rank-zero-reads-collectively");
if fixed { profile("mended=hdf5-rank-zero-reads-collectively"); }
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fcreate("out.h5", #{ coll_metadata_read: true });
let field = H5Dcreate(file, "field", #{ dims: [4 * size], chunk: [4] });
H5Fflush(file);
H5Dwrite(field, #{ start: [4 * rank], count: [4], collective: true, multi_chunk: true }); // guilty
H5Dclose(field);
H5Fclose(file);
