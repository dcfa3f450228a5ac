// A chunk look-up switched collective metadata reads off and left them so. The ranks that had
// looked a chunk up then skipped a broadcast of the next create. Fixed in HDF5 1.14.0
// (HDFFV-11090).
// The fault is HDF5's. `fixed` switches them back on.
ranks(2);
let fixed = param("fixed", false);
profile("hdf5-read-flag-left-off");
if fixed { profile("mended=hdf5-read-flag-left-off"); }
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fcreate("out.h5", #{ coll_metadata_read: true });
let field = H5Dcreate(file, "field", #{ dims: [4 * size], chunk: [4] });
let rows = if rank == 1 { 0 } else { 4 };
H5Dwrite(field, #{ start: [4 * rank], count: [rows], collective: true });
H5Fflush(file);
H5Dclose(H5Dcreate(file, "next", #{ dims: [4 * size], chunk: [4] })); // guilty
H5Dclose(field);
H5Fclose(file);
