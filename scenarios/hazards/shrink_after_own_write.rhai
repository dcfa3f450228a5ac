// A chunk's look-up leaves collective metadata reads off. Rank 0 remembers the chunk that it wrote
// last and skips the look-up, so it alone broadcasts the index as that chunk is taken out.
// The fault is HDF5's. `fixed` opens the dataset again first.
ranks(2);
let fixed = param("fixed", false);
profile("hdf5-1.10");
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fcreate("out.h5");
H5Dclose(H5Dcreate(file, "field", #{ dims: [2], chunk: [1] }));
let field = H5Dopen(file, "field");
if rank == 0 { H5Dwrite(field); }
H5Fflush(file);
if fixed { H5Dclose(field); field = H5Dopen(file, "field"); }
H5Dset_extent(field, [1]); // guilty
H5Dclose(field);
H5Fclose(file);
