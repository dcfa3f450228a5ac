// A scenario to start from: all ranks write one HDF5 dataset together. Every rank runs this
// script, with its own `rank`. `rankcheck calls` lists the calls and their options.
//
//   rankcheck check starter.rhai --ranks 2..16
//   rankcheck check starter.rhai --set rows=6 --profile lustre
//   rankcheck check starter.rhai --set skip_empty=true

ranks(4);
expect("clean");
let rows = param("rows", 3);
let skip_empty = param("skip_empty", false);

let file = H5Fcreate("out.h5");
let field = H5Dcreate(file, "field", #{ dims: [rows, 16], datatype: "double" });

// With fewer rows than ranks, some ranks have nothing to write. They must still make the call.
let first = rows * rank / size;
let mine = rows * (rank + 1) / size - first;
if mine > 0 || !skip_empty {
    H5Dwrite(field, #{ start: [first, 0], count: [mine, 16], collective: true });
}

H5Dclose(field);
H5Fclose(file);
