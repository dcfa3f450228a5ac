// Many files, one after another.

let scale = param("scale", 1);
ranks(4);
expect("clean");

for step in 0..1000 * scale {
    let file = H5Fcreate(`step${step}.h5`);
    let field = H5Dcreate(file, "field", #{ dims: [8 * size] });
    H5Dwrite(field, #{ start: [8 * rank], count: [8], collective: true });
    H5Dclose(field);
    H5Fclose(file);
}
