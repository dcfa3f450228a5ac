// Many small independent writes.

let scale = param("scale", 1);
ranks(4);
expect("clean");

let rows = 10000 * scale;
let file = H5Fcreate("series.h5");
let series = H5Dcreate(file, "series", #{ dims: [rows, size] });
for row in 0..rows { H5Dwrite(series, #{ start: [row, rank], count: [1, 1] }); }
H5Dclose(series);
H5Fclose(file);
