// With collective metadata reads on, one rank alone reads an attribute.
// From https://github.com/HDFGroup/hdf5/pull/81
// The fault is the application's. `fixed` reads it on every rank.
ranks(2);
let fixed = param("fixed", false);
existing_file("in.h5", #{ hdf5: true });
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fopen("in.h5", #{ coll_metadata_read: true });
let units = H5Aopen(file, "units");
if rank == 0 || fixed { H5Aread(units); } // guilty
H5Aclose(units);
H5Fclose(file);
