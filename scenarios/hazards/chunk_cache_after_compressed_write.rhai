// An independent read leaves compressed chunks in the rank's chunk cache. A collective write goes
// past that cache, so the next independent read returns the step before.
// The fault is HDF5's. `fixed` reads collectively.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "wrong-data" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [4 * size], chunk: [4], filter: true });
for step in 1..=2 {
    H5Dwrite(field, #{ start: [4 * rank], count: [4], collective: true, value: step });
    H5Dread(field, #{ collective: fixed }); // guilty
}
H5Dclose(field);
H5Fclose(file);
