// After a failure in work of its own, rank 0 skipped the broadcast that the others waited in. Here
// one I/O call may fail, and a rank that gets an error closes what it has and ends. Fixed in HDF5
// 1.14.0.
// The fault is HDF5's. `fixed` broadcasts the failure.
ranks(2);
let fixed = param("fixed", false);
profile("hdf5-skipped-broadcast");
if fixed { profile("mended=hdf5-skipped-broadcast"); }
existing_file("in.h5", #{ hdf5: true });
faults(1);
expect(if fixed { "clean" } else { "deadlock" });

on_error("cleanup");
let file = H5Fopen("in.h5"); // guilty
H5Fclose(file);
