// A write that fitted one block of a strided view took no lock, so a neighbour's data sieving
// could write old bytes over it. MPICH commit bbb52104e7.
// The fault is the MPI library's. `fixed` locks that block.
ranks(2);
let fixed = param("fixed", false);
profile("romio-missing-lock");
if fixed { profile("mended=romio-missing-lock"); }
expect(if fixed { "clean" } else { "wrong-data" });

// Rank 0 writes bytes 0 and 2, and rank 1 byte 1.
let file = MPI_File_open("out.dat");
MPI_File_set_view(file, #{ disp: rank, blocks: [[0, 1]], extent: size });
MPI_File_write(file, #{ bytes: if rank == 0 { 2 } else { 1 } }); // guilty
MPI_File_close(file);
