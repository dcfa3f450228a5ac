// Written by rankcheck reproduce.
// wrong-data: bytes 8+4 of `file1.bin` end as zeros, not as rank 0 wrote them

ranks(2);
profile(["intel-2021.17", "lustre", "hdf5-1.10"]);
expect("wrong-data");

let fh = MPI_File_open("file1.bin");
if rank == 0 {
    MPI_File_set_view(fh, #{ disp: 8 });
    // this data is lost
    MPI_File_write_at(fh);
} else {
    MPI_File_set_view(fh, #{ disp: 4, blocks: [[0, 4], [8, 4], [16, 4]] });
    MPI_File_write_at(fh, #{ bytes: 5 });
}
MPI_File_close(fh);
