// A range check turns a rank with no elements away before it reaches the collective write.
// From https://github.com/CGNS/CGNS/issues/501
// The fault is the application's. `fixed` lets it take part with an empty selection.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [4 * size] });
let first = 4 * rank;
let last = if rank == 1 { first - 1 } else { first + 3 };
if first <= last {
    H5Dwrite(field, #{ start: [first], count: [last - first + 1], collective: true }); // guilty
} else if fixed {
    H5Dwrite(field, #{ none: true, collective: true });
}
H5Dclose(field);
H5Fclose(file);
