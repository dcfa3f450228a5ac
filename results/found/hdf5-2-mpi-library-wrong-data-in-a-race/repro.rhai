// Written by rankcheck reproduce.
// wrong-data: bytes 8+8 of `file1.bin` end as zeros, not as rank 0 wrote them

ranks(3);
profile(["openmpi-5", "hdf5-2"]);
expect("wrong-data");

let fh = MPI_File_open("file1.bin");
if rank <= 1 {
    MPI_File_set_view(fh);
}
if rank == 0 {
    // this data is lost
    MPI_File_write_all(fh, #{ bytes: 16, value: 206 });
} else if rank == 2 {
    MPI_File_set_view(fh, #{ blocks: [[1, 1]] });
}
if rank >= 1 {
    MPI_File_write_all(fh, #{ value: 206 });
}
MPI_File_close(fh);
