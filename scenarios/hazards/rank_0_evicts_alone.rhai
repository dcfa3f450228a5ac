// Under the process-0 strategy, rank 0 alone evicts from a full metadata cache at a sync point.
// A later create broadcasts an entry that only some ranks still have, and their lengths differ.
// The fault is HDF5's. `fixed` takes the default strategy.
ranks(3);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "library-error" });

let strategy = if fixed { "distributed" } else { "process0" };
let file = H5Fcreate("out.h5", #{ strategy: strategy, dirty_threshold: 512, cache_size: 4096 });
for i in 0..12 {
    H5Dclose(H5Dcreate(file, `step${i}/field`, #{ dims: [8], chunk: [4], intermediate: true })); // guilty
}
for i in 0..12 { H5Gclose(H5Gcreate(file, `step${i}/notes`)); }
H5Fclose(file);
