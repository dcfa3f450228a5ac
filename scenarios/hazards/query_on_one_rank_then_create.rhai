// Rank 1 alone looks into a group of a file that was opened for writing, and so caches its header.
// The create then broadcasts that header: rank 0 sends a guess of 512 bytes, and rank 1 expects
// the true length.
// The fault is HDF5's. `fixed` lets every rank look.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "library-error" });

let file = H5Fcreate("out.h5");
H5Gclose(H5Gcreate(file, "steps"));
H5Fclose(file);
let file = H5Fopen("out.h5", #{ write: true });
if rank == 1 || fixed { H5Lexists(file, "steps/1"); }
H5Gclose(H5Gcreate(file, "steps/1")); // guilty
H5Fclose(file);
