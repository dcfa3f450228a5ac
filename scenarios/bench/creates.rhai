// Many groups, with a flush after every few.

ranks(2);
let groups = param("groups", 10000);
let flush_every = param("flush_every", 1);
expect("clean");

let file = H5Fcreate("groups.h5");
for group in 0..groups {
    H5Gclose(H5Gcreate(file, `probe${group}`));
    if (group + 1) % flush_every == 0 { H5Fflush(file); }
}
H5Fclose(file);
