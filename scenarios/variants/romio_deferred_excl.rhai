// A deferred open kept MPI_MODE_EXCL, and so failed on the file that the job had just created.
// MPICH commit 6887d9bdce.
// The fault is the MPI library's. `fixed` drops the flag.
ranks(2);
let fixed = param("fixed", false);
profile("romio-deferred-excl");
if fixed { profile("mended=romio-deferred-excl"); }
expect(if fixed { "clean" } else { "library-error" });

let hints = #{ romio_no_indep_rw: true };
let file = MPI_File_open("out.dat", #{ mode: ["rdwr", "create", "excl"], hints: hints });
if rank == 1 { MPI_File_write_at(file, #{ offset: 0, bytes: 8 }); } // guilty
MPI_File_close(file);
