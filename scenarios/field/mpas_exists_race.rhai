// Each rank tests for the output file while another may be creating it, so the answers can differ,
// and with them the collective calls.
// From https://github.com/MPAS-Dev/MPAS-Model/pull/266
// The fault is the application's. `fixed` puts a barrier between the test and the creation.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "collective-mismatch" });

let appending = access("out.nc");
if fixed { MPI_Barrier(); }
// Rank 0 does the I/O for all.
if rank == 0 { MPI_File_close(MPI_File_open("out.nc", #{ comm: MPI_COMM_SELF })); }
// Ranks that append ask it how many records the file has.
if appending { MPI_Bcast(); } // guilty
MPI_Barrier();
