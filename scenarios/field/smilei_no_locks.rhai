// ROMIO locks the span of a strided write, on a Lustre mount that has no locks.
// From https://github.com/SmileiPIC/Smilei/issues/342
// The fault is the file system's. `fixed` mounts with `flock`.
ranks(2);
let fixed = param("fixed", false);
profile(if fixed { "lustre" } else { "lustre-noflock" });
expect(if fixed { "clean" } else { "library-error" });

let file = H5Fcreate("out.h5", #{ hints: #{ romio_cb_write: "disable" } });
let field = H5Dcreate(file, "field", #{ dims: [4, 4 * size] });
H5Dwrite(field, #{ start: [0, 4 * rank], count: [4, 4], collective: true }); // guilty
H5Dclose(field);
H5Fclose(file);
