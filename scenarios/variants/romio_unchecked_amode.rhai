// Only the ranks that passed MPI_MODE_CREATE ran the broadcast after the creation, which shifted
// every later collective. The program is ready for the call to fail, but nothing refuses its
// modes. MPICH commit ae2a3b10cf.
// The fault is the application's. `fixed` compares the modes, and fails on every rank.
ranks(2);
let fixed = param("fixed", false);
profile("romio-unchecked-amode");
if fixed { profile("mended=romio-unchecked-amode"); }
existing_file("out.dat");
expect(if fixed { "clean" } else { "argument-mismatch" });

let mode = if rank == 0 { ["wronly", "create"] } else { ["wronly"] };
let file = MPI_File_open("out.dat", #{ mode: mode }); // guilty
if !failed() { MPI_File_close(file); }
