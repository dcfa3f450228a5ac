// Written by rankcheck reproduce.
// wrong-data: bytes 2+4 of `file1.bin` end as zeros, not as rank 1 wrote them

ranks(2);
profile(["intel-2021.17", "lustre", "hdf5-1.10"]);
expect("wrong-data");

let fh = MPI_File_open("file1.bin");
if rank == 0 {
    MPI_File_set_view(fh, #{ blocks: [[1, 1]], extent: 6 });
} else {
    MPI_File_set_view(fh, #{ disp: 2 });
}
// this data is lost
let request = MPI_File_iwrite(fh);
MPI_Waitall([request]);
MPI_File_close(fh);
