// The MPI-IO driver does not close a file while one of its datasets is open.
// From https://github.com/h5py/h5py/issues/495
// The fault is the application's. `fixed` closes the dataset first.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "library-error" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [4 * size] }); // guilty
if fixed { H5Dclose(field); }
H5Fclose(file);
MPI_Finalize();
