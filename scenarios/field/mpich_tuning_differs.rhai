// The driver's open reads its tuning variables. Ranks that defer the open keep zeros, and so pass
// their offsets by MPI_Allgather where the aggregators use MPI_Allreduce.
// From https://github.com/pmodels/mpich/issues/3736
// The fault is the MPI library's. `fixed` reads the variables on every rank.
ranks(2);
let fixed = param("fixed", false);
profile("romio-deferred-tuning");
if fixed { profile("mended=romio-deferred-tuning"); }
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = MPI_File_open("out.dat", #{ hints: #{ romio_no_indep_rw: true, cb_nodes: 1 } });
MPI_File_write_at_all(file, #{ offset: 8 * rank, bytes: 8 }); // guilty
MPI_File_close(file);
