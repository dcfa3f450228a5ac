// A selection of many pieces, written and then read by a neighbour.

let scale = param("scale", 1);
ranks(8);
expect("clean");

let rows = 10000 * scale;
let file = H5Fcreate("table.h5");
let table = H5Dcreate(file, "table", #{ dims: [rows, 8 * size] });
H5Dwrite(table, #{ start: [0, 8 * rank], count: [rows, 8], collective: true });
H5Dread(table, #{ start: [0, 8 * ((rank + 1) % size)], count: [rows, 8], collective: true });
H5Dclose(table);
H5Fclose(file);
