// Written by rankcheck reproduce.
// library-error: MPI_File_preallocate fails: the file is open write-only

ranks(1);
profile(["openmpi-5", "hdf5-2"]);
expect("library-error");

let fh = MPI_File_open("file1.bin", #{ mode: ["wronly", "create"] });
MPI_File_write_all(fh);
// it fails here
MPI_File_preallocate(fh, 6);
MPI_File_close(fh);
