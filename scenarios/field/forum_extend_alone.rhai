// One rank alone grows a dataset.
// From https://forum.hdfgroup.org/t/both-mpi-and-single-processor-file-access/11334
// The fault is the application's. `fixed` grows it on every rank.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [4], maxdims: [H5S_UNLIMITED], chunk: [4] });
if rank == 0 || fixed { H5Dset_extent(field, [8]); } // guilty
let rows = if rank == 0 { 4 } else { 0 };
H5Dwrite(field, #{ start: [rows], count: [rows], collective: true });
H5Fflush(file);
H5Dclose(field);
H5Fclose(file);
