// "File signature not found" on opening a file that has just been closed. H5Iget_file_id adds a
// reference, so H5Fclose only drops one, and no metadata has been written yet.
// The fault is the application's. `fixed` closes the identifier that it was given.

ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "unflushed-file" });

let file = H5Fcreate("state.h5");
let data = H5Dcreate(file, "data", #{ dims: [2 * size] });
let owner = H5Iget_file_id(data);
H5Dwrite(data, #{ start: [2 * rank], count: [2], collective: true });
if fixed { H5Fclose(owner); }
H5Dclose(data);
H5Fclose(file);

let again = H5Fopen("state.h5");
let data = H5Dopen(again, "data");
H5Dread(data, #{ start: [2 * rank], count: [2], collective: true });
H5Dclose(data);
H5Fclose(again);
