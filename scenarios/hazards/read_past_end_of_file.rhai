// The second chunk was never written, so the file ends before it and MPI reads half of the bytes.
// HDF5 zeroes the second half of the buffer, which holds two rows of the first chunk.
// The fault is HDF5's. `fixed` flushes first, which gives the file its full length.
ranks(2);
let fixed = param("fixed", false);
profile("mpich-5");
expect(if fixed { "clean" } else { "wrong-data" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [4, 512], chunk: [4, 256], fill: "never" });
if rank == 0 { H5Dwrite(field, #{ count: [4, 256] }); }
if fixed { H5Fflush(file); }
H5Dread(field, #{ collective: true }); // guilty
H5Dclose(field);
H5Fclose(file);
