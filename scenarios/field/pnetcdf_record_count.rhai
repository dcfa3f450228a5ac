// A rank with a request of no length misses the reduction that agrees on the number of records.
// From https://github.com/Parallel-NetCDF/PnetCDF/pull/238
// The fault is the application's. `fixed` takes every rank through it.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "deadlock" });

let file = MPI_File_open("out.nc");
let bytes = if rank == 1 { 0 } else { 16 };
MPI_File_write_at_all(file, #{ offset: 512 + 16 * rank, bytes: bytes });
if bytes > 0 || fixed { MPI_Allreduce(#{ op: "max" }); } // guilty
MPI_File_close(file);
