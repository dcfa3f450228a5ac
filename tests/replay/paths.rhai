// A correct program whose paths all lead out of the working folder.

ranks(2);
expect("clean");
let outside = param("outside", "/outside");

for path in [outside, "../precious", "../../precious", `ufs:${outside}.new`] {
    H5Fclose(H5Fcreate(path));
    let file = MPI_File_open(path, #{ hints: #{ filename: `${outside}.hint` } });
    MPI_File_set_size(file, 0);
    MPI_File_close(file);
}
MPI_Barrier();
if rank == 0 {
    close(open(`${outside}.made`, #{ create: true }));
    rename(outside, `${outside}.moved`);
    unlink("../../precious");
    MPI_File_delete("../precious");
}
