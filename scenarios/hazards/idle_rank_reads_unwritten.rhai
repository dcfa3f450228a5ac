// A compressed dataset has no storage before its first write. Ranks that read from it get the fill
// value and return at once; a rank with no selection goes on into the collective transfer.
// The fault is HDF5's. `fixed` allocates the storage early.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [8], chunk: [4], filter: true, alloc_early: fixed });
H5Dread(field, #{ none: rank == 1, collective: true }); // guilty
H5Dclose(field);
H5Fclose(file);
