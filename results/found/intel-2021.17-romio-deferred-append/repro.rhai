// Written by rankcheck reproduce.
// wrong-data: MPI_File_iwrite moves the wrong bytes: the library's file pointer is at byte 5, where it should be at byte 0

ranks(2);
profile(["intel-2021.17", "lustre", "hdf5-1.10"]);
expect("wrong-data");

let fh = MPI_File_open("file1.bin");
MPI_File_close(fh);
let fh = MPI_File_open("file1.bin", #{ mode: ["rdwr", "append"], hints: #{ "romio_no_indep_rw": "true" } });
if rank == 0 {
    MPI_File_seek(fh, 1);
}
// here
let request = MPI_File_iwrite(fh);
MPI_Wait(request);
MPI_File_close(fh);
