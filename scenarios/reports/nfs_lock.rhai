// H5Fcreate hangs on NFS. Rank 0 asks for the file's size, ROMIO's NFS driver first locks byte 0,
// and the other ranks wait for rank 0's broadcast. A foreign or stale lock keeps them all there.
// The fault is the file system's. `fixed` has that lock cleared.

ranks(2);
let fixed = param("fixed", false);
profile(if fixed { "nfs" } else { "nfs-lock-held" });
expect(if fixed { "clean" } else { "deadlock" });

let file = H5Fcreate("nfs:run.h5");
let field = H5Dcreate(file, "field", #{ dims: [4 * size] });
H5Dwrite(field, #{ start: [4 * rank], count: [4], collective: true });
H5Dclose(field);
H5Fclose(file);
