// A collective transfer left its view in place. The next independent one put it back, with the
// collective MPI_File_set_view. Fixed in HDF5 1.4.4.
// The fault is HDF5's. `fixed` puts the view back at once.
ranks(2);
let fixed = param("fixed", false);
profile("hdf5-lazy-view-reset");
if fixed { profile("mended=hdf5-lazy-view-reset"); }
expect(if fixed { "clean" } else { "deadlock" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [4 * size] });
H5Dwrite(field, #{ start: [4 * rank], count: [4], collective: true });
if rank == 0 { H5Dread(field, #{ start: [0], count: [4] }); } // guilty
H5Dclose(field);
H5Fclose(file);
