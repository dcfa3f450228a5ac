// A rank with a negative offset returns from a collective write at once, and the others wait for
// it. Every local check of ROMIO's leaves in that way.
// The fault is the application's. `fixed` passes a valid offset.
ranks(2);
let fixed = param("fixed", false);
profile("mpich-5");
expect(if fixed { "clean" } else { "library-error" });

on_error("cleanup");
let file = MPI_File_open("out.dat");
let offset = if rank == 1 && !fixed { -8 } else { 8 * rank };
MPI_File_write_at_all(file, #{ offset: offset, bytes: 8 }); // guilty
MPI_File_close(file);
