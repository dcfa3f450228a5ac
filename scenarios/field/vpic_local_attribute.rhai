// All ranks write one attribute, each with a value of its own.
// From https://github.com/lanl/vpic/issues/112
// The fault is the application's. `fixed` reduces the values first.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "argument-mismatch" });

let file = H5Fcreate("out.h5");
let particles = 100 + rank;
if fixed { particles = MPI_Allreduce(#{ value: particles }); }
let count = H5Acreate(file, "particles");
H5Awrite(count, #{ value: particles }); // guilty
H5Aclose(count);
H5Fclose(file);
