// A read error takes the aggregator out of the two-phase loop, and the others wait in its
// MPI_Alltoall.
// From https://github.com/pmodels/mpich/issues/6585
// The fault is the MPI library's. `fixed` switches collective buffering off.
ranks(2);
let fixed = param("fixed", false);
profile("mpich-4.0");
existing_file("in.dat", #{ size: 4096 });
faults(1);
expect(if fixed { "clean" } else { "collective-mismatch" });

on_error("cleanup");
let hints = #{ romio_cb_read: if fixed { "disable" } else { "enable" }, cb_buffer_size: 8 };
let file = MPI_File_open("in.dat", #{ mode: ["rdonly"], hints: hints });
MPI_File_read_at_all(file, #{ offset: 8 * rank, bytes: 8 }); // guilty
MPI_File_close(file);
