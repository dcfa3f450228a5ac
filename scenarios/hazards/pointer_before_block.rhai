// Without sieving, a write that ends a copy of the file type leaves ROMIO's file pointer at the next
// copy's lower bound, not at its first block. A collective write then starts there, in the bytes
// of other ranks. MPICH 4.1 flattens types in another way, which has no such bound.
// The fault is the MPI library's. `fixed` seeks to where the pointer should be.
ranks(2);
let fixed = param("fixed", false);
profile("mpich-4.0");
expect(if fixed { "clean" } else { "wrong-data" });

let file = MPI_File_open("out.dat", #{ hints: #{ romio_ds_write: "disable", romio_cb_write: "enable" } });
MPI_File_set_view(file, #{ blocks: [[8 * rank, 8]], extent: 8 * size });
MPI_File_write(file, #{ bytes: 16 });
if fixed { MPI_File_seek(file, 16); }
MPI_File_write_all(file, #{ bytes: 16 }); // guilty
MPI_File_close(file);
