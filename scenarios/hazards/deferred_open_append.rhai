// MPI_MODE_APPEND puts every rank's file pointer at the end of the file. ROMIO does that in the
// system's open, so a rank that has deferred it writes at the start, over the old data.
// The fault is the MPI library's. `fixed` lets every rank open the file.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "wrong-data" });

let file = MPI_File_open("log.dat");
MPI_File_write_at_all(file, #{ offset: 8 * rank, bytes: 8 });
MPI_File_close(file);
MPI_Barrier();
let file = MPI_File_open("log.dat", #{ mode: ["wronly", "append"], hints: #{ romio_no_indep_rw: !fixed } });
MPI_File_write_all(file, #{ bytes: if rank == 1 { 8 } else { 0 } }); // guilty
MPI_File_close(file);
