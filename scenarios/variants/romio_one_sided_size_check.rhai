// Sizes were compared by a broadcast, so rank 0 never learnt that they differ and went on alone.
// The program is ready for the call to fail. MPICH commit 208d90e6ce.
// The fault is the MPI library's. `fixed` fails on every rank.
ranks(2);
let fixed = param("fixed", false);
profile("romio-one-sided-size-check");
if fixed { profile("mended=romio-one-sided-size-check"); }
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = MPI_File_open("out.dat");
on_error("expected");
MPI_File_set_size(file, 1024 * (rank + 1)); // guilty
on_error("abort");
MPI_File_close(file);
