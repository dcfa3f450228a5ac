// An aggregator whose write fails before the last round jumps to the closing collective, while the
// others enter the next round's MPI_Alltoall.
// The fault is the MPI library's. `fixed` has a buffer that takes all the data in one round.
ranks(2);
let fixed = param("fixed", false);
profile("mpich-5");
faults(1);
expect(if fixed { "clean" } else { "collective-mismatch" });

on_error("cleanup");
let hints = #{ romio_cb_write: "enable", cb_buffer_size: if fixed { 8 * size } else { 8 } };
let file = MPI_File_open("out.dat", #{ hints: hints });
MPI_File_write_at_all(file, #{ offset: 8 * rank, bytes: 8 }); // guilty
MPI_File_close(file);
