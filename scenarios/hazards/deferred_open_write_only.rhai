// ROMIO opens a write-only file for reading too, because sieving reads. A rank that has deferred
// its open does not, and its first strided write fails with EBADF.
// The fault is the MPI library's. `fixed` opens the file for both.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "library-error" });

let mode = [if fixed { "rdwr" } else { "wronly" }, "create"];
let file = MPI_File_open("out.dat", #{ mode: mode, hints: #{ romio_no_indep_rw: true } });
MPI_File_set_view(file, #{ disp: 8 * rank, blocks: [[0, 8]], extent: 8 * size });
MPI_File_write(file, #{ bytes: 16 }); // guilty
MPI_File_close(file);
