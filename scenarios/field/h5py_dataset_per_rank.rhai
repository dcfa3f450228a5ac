// Each rank creates a dataset under its own name.
// From https://github.com/h5py/h5py/issues/1007
// The fault is the application's. `fixed` has every rank create all of them, and write its own.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "argument-mismatch" });

let file = H5Fcreate("out.h5");
for owner in if fixed { 0..size } else { rank..rank + 1 } {
    let data = H5Dcreate(file, `rank${owner}`, #{ dims: [4] }); // guilty
    if owner == rank { H5Dwrite(data); }
    H5Dclose(data);
}
H5Fclose(file);
