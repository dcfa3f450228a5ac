// Written by rankcheck reproduce.
// wrong-data: bytes 2+4 of `file1.bin` end as zeros, not as rank 0 wrote them

ranks(2);
profile(["intel-2021.17", "lustre", "hdf5-1.10"]);
expect("wrong-data");

let fh = MPI_File_open("file1.bin");
MPI_File_set_view(fh, #{ blocks: [[2 - 2 * rank, 2], [6 * rank + 4, 2]] });
// this data is lost
MPI_File_write(fh);
MPI_File_close(fh);
