// Spreading a scalar over a block becomes one collective write for each row, and the blocks differ
// in height.
// From https://github.com/h5py/h5py/issues/1108
// The fault is the application's. `fixed` pads the shorter loops with empty writes.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [3 * size, 4] });
let rows = if rank == 0 { 3 } else { 2 };
for row in 0..(if fixed { 3 } else { rows }) {
    let count = [if row < rows { 1 } else { 0 }, 4];
    H5Dwrite(field, #{ start: [3 * rank + row, 0], count: count, collective: true }); // guilty
}
H5Dclose(field);
H5Fclose(file);
