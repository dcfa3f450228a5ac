// On NFS a write needs MPI_File_sync, which is collective, so HDF5 1.14 refuses an independent one
// by design.
// From https://github.com/JuliaIO/HDF5.jl/issues/1093
// The fault is HDF5's. `fixed` writes collectively.
ranks(2);
let fixed = param("fixed", false);
profile("nfs", "hdf5-1.14");
expect(if fixed { "clean" } else { "library-error" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [4 * size] });
H5Dwrite(field, #{ start: [4 * rank], count: [4], collective: fixed }); // guilty
H5Dclose(field);
H5Fclose(file);
