// In a collective metadata write, ranks with no share passed another info object to the view than
// the rest. The last write of a close is the superblock alone, so only rank 0 has a share. Fixed
// in HDF5 1.10.1 (HDFFV-10055).
// The fault is HDF5's. `fixed` passes the same object on every rank.
ranks(2);
let fixed = param("fixed", false);
profile("hdf5-idle-rank-info");
if fixed { profile("mended=hdf5-idle-rank-info"); }
expect(if fixed { "clean" } else { "argument-mismatch" });

let file = H5Fcreate("out.h5", #{ coll_metadata_write: true });
H5Fclose(file); // guilty
