// A tuning variable differs between the aggregators and the other ranks, so they pick different
// collectives. This is a stand-in: the GPFS driver is not modelled, and a hint takes the
// variable's place.
// From https://github.com/pmodels/mpich/issues/3736
// The fault is the MPI library's. `fixed` tunes all ranks alike.
ranks(2);
let fixed = param("fixed", false);
existing_file("in.dat", #{ size: 4096 });
expect(if fixed { "clean" } else { "collective-mismatch" });

let buffering = if rank == 0 || fixed { "enable" } else { "automatic" };
let hints = #{ romio_cb_read: buffering };
let file = MPI_File_open("in.dat", #{ mode: ["rdonly"], hints: hints }); // guilty
MPI_File_read_at_all(file, #{ offset: 8 * rank, bytes: 8 });
MPI_File_close(file);
