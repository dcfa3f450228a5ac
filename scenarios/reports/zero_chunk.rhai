// A crash when there are fewer chunks than ranks. HDF5 1.10.0 to 1.10.6 give the ranks with no
// chunk to fill an empty file type. That is legal, but Open MPI's romio321 flattens it wrongly.
// The fault is the MPI library's. `fixed` takes HDF5 1.10.8, which passes plain bytes.

ranks(2);
let fixed = param("fixed", false);
profile("openmpi-romio321", if fixed { "hdf5-1.10" } else { "hdf5=1.10.6" });
expect(if fixed { "clean" } else { "library-error" });

let file = H5Fcreate("chunks.h5");
let field = H5Dcreate(file, "field", #{ dims: [4 * size], chunk: [4 * size] });
H5Dwrite(field, #{ start: [4 * rank], count: [4], collective: true });
H5Dclose(field);
H5Fclose(file);
