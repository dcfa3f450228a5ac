// Resizing ended with no barrier, so a slow rank's truncation could erase what a fast rank had
// written.
// From https://github.com/open-mpi/ompi-release/pull/1302
// The fault is the MPI library's. `fixed` ends it with a barrier.
ranks(2);
let fixed = param("fixed", false);
profile("ompio-resize-without-barrier");
if fixed { profile("mended=ompio-resize-without-barrier"); }
expect(if fixed { "clean" } else { "wrong-data" });

let file = MPI_File_open("out.dat");
MPI_File_set_size(file, 0);
MPI_File_write_at(file, #{ offset: 8 * rank, bytes: 8 }); // guilty
MPI_File_close(file);
