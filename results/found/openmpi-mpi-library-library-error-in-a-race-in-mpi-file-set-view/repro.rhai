// Written by rankcheck reproduce.
// library-error: MPI_File_write_all fails: heap overflow: pieces overlap, and 2 bytes go past the end of the sieving buffer

ranks(3);
profile(["openmpi", "hdf5-1.10"]);
expect("library-error");

let fh = MPI_File_open("file1.bin", #{ hints: #{ "cb_nodes": "2" } });
if rank == 0 {
    MPI_File_set_view(fh, #{ blocks: [[0, 1], [1, 1], [2, 1], [3, 1]], extent: 5 });
    MPI_File_write_all(fh, #{ bytes: 16 });
}
if rank <= 1 {
    MPI_File_set_view(fh);
} else {
    MPI_File_set_view(fh, #{ blocks: [[1, 1]], extent: 5 });
}
if rank >= 1 {
    // it fails here
    MPI_File_write_all(fh);
}
MPI_File_close(fh);
