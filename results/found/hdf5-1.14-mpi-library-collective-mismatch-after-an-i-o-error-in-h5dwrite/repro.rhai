// Written by rankcheck reproduce.
// collective-mismatch: MPI-IO parts the ranks inside H5Dwrite: rank 0 enters MPI_Bcast where rank 1 enters MPI_Alltoall

ranks(2);
profile(["mpich-5"]);
faults(1);
expect("collective-mismatch");

let file = H5Fcreate("file1.h5", #{ hints: #{ "cb_buffer_size": "4096" } });
let dataset = H5Dcreate(file, "data1", #{ dims: [8, 160] });
on_error("cleanup");
// MPI_Alltoall in ADIOI_W_Exchange_data
// MPI_Bcast in ADIOI_GEN_WriteStridedColl
// the write call on `file1.h5` fails (injected)
H5Dwrite(dataset, #{ collective: true });
on_error("abort");
H5Dclose(dataset);
H5Fclose(file);
