// A strided writer locks, reads and rewrites its whole span, but a contiguous writer inside that
// span takes no lock.
// From https://github.com/open-mpi/ompi/issues/4144
// The fault is the MPI library's. `fixed` switches data sieving off.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "wrong-data" });

let hints = #{ romio_ds_write: if fixed { "disable" } else { "automatic" } };
let file = MPI_File_open("out.dat", #{ hints: hints });
MPI_File_set_view(file, if rank == 1 { #{ blocks: [[0, 1], [3, 1]] } } else { #{ disp: 1 + 4 * rank } });
MPI_File_write(file, #{ bytes: 2 }); // guilty
MPI_File_close(file);
