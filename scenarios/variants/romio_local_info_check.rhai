// A rank with an invalid info object left the open at once, and the others waited for it. The
// program is ready for the call to fail. MPICH commit 470667cbd8.
// The fault is the MPI library's. `fixed` fails on every rank.
ranks(2);
let fixed = param("fixed", false);
profile("romio-local-info-check");
if fixed { profile("mended=romio-local-info-check"); }
expect(if fixed { "clean" } else { "deadlock" });

let file = MPI_File_open("out.dat", #{ invalid_info: rank == 1 }); // guilty
if !failed() { MPI_File_close(file); }
MPI_Barrier();
