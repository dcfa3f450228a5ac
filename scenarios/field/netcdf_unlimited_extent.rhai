// Each rank extends an unlimited dimension as far as its own last index.
// From https://github.com/Unidata/netcdf-c/pull/4
// The fault is the application's. `fixed` extends it to the largest.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "argument-mismatch" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [0], maxdims: [H5S_UNLIMITED], chunk: [4] });
let end = 4 * (rank + 1);
if fixed { end = MPI_Allreduce(#{ value: end, op: "max" }); }
H5Dset_extent(field, [end]); // guilty
H5Dwrite(field, #{ start: [4 * rank], count: [4], collective: true });
H5Dclose(field);
H5Fclose(file);
