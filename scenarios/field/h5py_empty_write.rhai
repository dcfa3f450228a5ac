// The wrapper drops a write of no elements, so that rank never joins the collective transfer.
// From https://github.com/h5py/h5py/issues/965
// The fault is the application's. `fixed` makes the call with an empty selection.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [4 * size] });
let rows = if rank == 1 { 0 } else { 4 };
if rows > 0 || fixed {
    H5Dwrite(field, #{ start: [4 * rank], count: [rows], collective: true }); // guilty
}
H5Dclose(field);
H5Fclose(file);
