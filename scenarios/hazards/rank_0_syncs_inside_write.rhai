// Entering compressed chunks in their index starts a sync point inside the collective write. Under
// the process-0 strategy rank 0 alone writes the entries, and still with collective calls.
// The fault is HDF5's. `fixed` takes the default strategy.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "deadlock" });

let strategy = if fixed { "distributed" } else { "process0" };
let file = H5Fcreate("out.h5", #{ strategy: strategy, dirty_threshold: 512, cache_size: 4096 });
let field = H5Dcreate(file, "field", #{ dims: [4 * size], chunk: [4], filter: true });
H5Dwrite(field, #{ start: [4 * rank], count: [4], collective: true }); // guilty
H5Dclose(field);
H5Fclose(file);
