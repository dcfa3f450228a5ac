// Ranks with no selection look up a chunk by a collective metadata read, while those with data
// have gone on to the transfer.
// From https://github.com/NCAR/ParallelIO/pull/1304
// The fault is HDF5's. `fixed` leaves collective metadata reads off.
ranks(2);
let fixed = param("fixed", false);
profile("hdf5=1.10.2");
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fcreate("out.h5", #{ coll_metadata_read: !fixed });
let field = H5Dcreate(file, "field", #{ dims: [size, 4], chunk: [1, 4] });
H5Dwrite(field, #{ start: [rank, 0], count: [1, 4], collective: true });
H5Fflush(file);
let rows = if rank == 1 { 0 } else { 1 };
H5Dread(field, #{ start: [rank, 0], count: [rows, 4], collective: true }); // guilty
H5Dclose(field);
H5Fclose(file);
