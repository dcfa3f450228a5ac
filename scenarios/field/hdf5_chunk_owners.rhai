// Each rank sends its parts of compressed chunks to their owners, and waits for the parts of those
// that it owns, all in one loop. Two ranks that both start with a chunk of their own block each other.
// From https://github.com/HDFGroup/hdf5/pull/138
// The fault is HDF5's. `fixed` starts every send before the first wait.
ranks(2);
let fixed = param("fixed", false);
profile("hdf5-interleaved-chunk-messages");
if fixed { profile("mended=hdf5-interleaved-chunk-messages"); }
expect(if fixed { "clean" } else { "deadlock" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [2, 4 * size], chunk: [1, 4 * size], filter: true });
H5Dwrite(field, #{ start: [0, 4 * rank], count: [2, 4], collective: true }); // guilty
H5Dclose(field);
H5Fclose(file);
