// Offsets are stored by position among the ranks that own a box, and looked up by rank. Rank 1
// owns none, so the last rank finds a 0 and writes over rank 0.
// From https://github.com/AMReX-Codes/amrex/issues/2491
// The fault is the application's. `fixed` stores them by rank.
ranks(3);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "data-race" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [4 * size] });
let offsets = [];
for owner in 0..size { if owner != 1 || fixed { offsets.push(4 * owner); } }
offsets.pad(size, 0);
let cells = if rank == 1 { 0 } else { 4 };
H5Dwrite(field, #{ start: [offsets[rank]], count: [cells], collective: true }); // guilty
H5Dclose(field);
H5Fclose(file);
