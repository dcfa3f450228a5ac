// With a file for each process, the ranks open different paths on one communicator.
// From https://github.com/hpc/ior/pull/54
// The fault is the application's. `fixed` opens each on MPI_COMM_SELF.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "argument-mismatch" });

let comm = if fixed { MPI_COMM_SELF } else { MPI_COMM_WORLD };
let file = MPI_File_open(`out.${rank}`, #{ comm: comm }); // guilty
MPI_File_write_at(file, #{ offset: 0, bytes: 1024 });
MPI_File_close(file);
