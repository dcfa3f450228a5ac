// Ranks that deferred their open never learnt the file's striping, yet the Lustre driver finds
// each byte's aggregator from it. MPICH commit a33abfab50.
// The fault is the MPI library's. `fixed` broadcasts the striping.
ranks(2);
let fixed = param("fixed", false);
profile("romio-deferred-striping");
if fixed { profile("mended=romio-deferred-striping"); }
expect(if fixed { "clean" } else { "library-error" });

let file = MPI_File_open("out.dat", #{ hints: #{ romio_no_indep_rw: true, cb_nodes: 1 } });
MPI_File_write_at_all(file, #{ offset: 8 * rank, bytes: 8 }); // guilty
MPI_File_close(file);
