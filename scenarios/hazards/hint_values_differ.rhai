// Collective buffering is on for one rank and off for the other. ROMIO compares the values at the
// open and then loses its own error, so the write hangs.
// The fault is the MPI library's. `fixed` gives every rank the same value.
ranks(2);
let fixed = param("fixed", false);
profile("mpich-5");
expect(if fixed { "clean" } else { "collective-mismatch" });

let buffering = if rank == 0 || fixed { "enable" } else { "disable" };
let file = MPI_File_open("out.dat", #{ hints: #{ romio_cb_write: buffering } }); // guilty
MPI_File_write_at_all(file, #{ offset: 8 * rank, bytes: 8 });
MPI_File_close(file);
