// Rank 0's query of the file's size fails, so it enters the collective close while the others wait
// for its broadcast.
// From https://github.com/HDFGroup/hdf5/issues/118
// The fault is HDF5's. `fixed` takes HDF5 1.14, which broadcasts the failure.
ranks(2);
let fixed = param("fixed", false);
profile(if fixed { "hdf5-1.14" } else { "hdf5-1.10" });
existing_file("in.h5", #{ hdf5: true });
faults(1);
expect(if fixed { "clean" } else { "deadlock" });

let file = H5Fopen("in.h5"); // guilty
H5Fclose(file);
