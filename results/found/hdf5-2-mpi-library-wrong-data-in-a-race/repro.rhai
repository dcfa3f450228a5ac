// Written by rankcheck reproduce.
// wrong-data: bytes 0+4 of `file1.bin` end as what rank 1 wrote in MPI_File_write_at_all, not as rank 1 wrote them

ranks(3);
profile(["openmpi-5", "hdf5-2"]);
expect("wrong-data");

let fh = MPI_File_open("file1.bin");
if rank == 0 {
    MPI_File_set_view(fh, #{ blocks: [[8, 4], [24, 4]] });
} else if rank == 1 {
    MPI_File_set_view(fh);
} else {
    MPI_File_set_view(fh, #{ blocks: [[4, 4]] });
}
MPI_File_write_at_all(fh);
// this data is lost
let request = MPI_File_iwrite_all(fh);
MPI_Waitall([request]);
MPI_File_close(fh);
