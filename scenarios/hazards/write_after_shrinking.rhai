// Shrinking loads the chunk that it cuts into every rank's chunk cache, dirty. Parallel writes go
// past that cache, so the close writes the old chunk back over them.
// The fault is HDF5's. `fixed` flushes after shrinking.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "wrong-data" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [4 * size], maxdims: [H5S_UNLIMITED], chunk: [2 * size] });
H5Dset_extent(field, [3 * size]);
if fixed { H5Fflush(file); }
H5Dwrite(field, #{ start: [3 * rank], count: [3], collective: true }); // guilty
H5Dclose(field);
H5Fclose(file);
