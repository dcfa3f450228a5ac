// A compressed dataset can only be written collectively.
// From https://github.com/h5py/h5py/issues/1159
// The fault is the application's. `fixed` does so.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "library-error" });

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [4 * size], chunk: [4], filter: true });
H5Dwrite(field, #{ start: [4 * rank], count: [4], collective: fixed }); // guilty
H5Dclose(field);
H5Fclose(file);
