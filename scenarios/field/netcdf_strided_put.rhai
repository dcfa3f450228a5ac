// A strided put becomes one collective write for each element, so a rank with a count of 0 makes
// none.
// From https://github.com/Unidata/netcdf-c/issues/448
// The fault is the application's. `fixed` makes one write of a strided selection on every rank.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [4 * size] });
let count = if rank == 1 { 0 } else { 2 };
if fixed {
    H5Dwrite(field, #{ start: [4 * rank], count: [count], stride: [2], collective: true });
} else {
    for i in 0..count {
        H5Dwrite(field, #{ start: [4 * rank + 2 * i], count: [1], collective: true }); // guilty
    }
}
H5Dclose(field);
H5Fclose(file);
