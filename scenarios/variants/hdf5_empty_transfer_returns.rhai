// A rank with no bytes to move returned early from a collective transfer. Fixed in HDF5 1.4.0.
// The fault is HDF5's. `fixed` takes it through the transfer with a count of 0.
ranks(2);
let fixed = param("fixed", false);
profile("hdf5-empty-transfer-returns");
if fixed { profile("mended=hdf5-empty-transfer-returns"); }
expect(if fixed { "clean" } else { "deadlock" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [4 * size] });
let rows = if rank == 1 { 0 } else { 4 };
H5Dwrite(field, #{ start: [4 * rank], count: [rows], collective: true }); // guilty
H5Dclose(field);
H5Fclose(file);
