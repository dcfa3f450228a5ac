// "MPI_File_set_size: Inconsistent arguments" in H5Fclose. Rank 0 alone writes its notes, so only
// its end of allocation grows, and the ranks part much later, as the file is closed.
// The fault is the application's. `fixed` makes the call on every rank.

ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fcreate("epsilon.h5");
let field = H5Dcreate(file, "data", #{ dims: [1024 * size], datatype: "double" });
H5Dwrite(field, #{ start: [1024 * rank], count: [1024], collective: true });
H5Dclose(field);

if rank == 0 || fixed {
    let notes = H5Dcreate(file, "description", #{ dims: [4096], datatype: "char" });
    if rank == 0 { H5Dwrite(notes); }
    H5Dclose(notes);
}
H5Fclose(file);
