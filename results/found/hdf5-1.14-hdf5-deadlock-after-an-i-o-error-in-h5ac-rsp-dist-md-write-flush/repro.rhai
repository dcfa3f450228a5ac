// Written by rankcheck reproduce.
// deadlock: rank 0 waits in MPI_File_close inside H5Fclose and ranks 1-2 wait in MPI_Barrier inside H5Fclose for ever

ranks(3);
profile(["mpich-5"]);
faults(1);
expect("deadlock");

let file = H5Fcreate("file1.h5");
// the write call on `file1.h5` fails (injected)
// waits in MPI_Barrier for rank 0
// waits in MPI_Barrier for ranks 1-2
H5Fclose(file);
