// The rank that creates a file closes it again, alone, and did so with the full communicator. That
// harms a driver whose close is collective. MPICH commit 44f5271695.
// The fault is the MPI library's. `fixed` closes it with MPI_COMM_SELF.
ranks(2);
let fixed = param("fixed", false);
profile("romio-create-communicator");
if fixed { profile("mended=romio-create-communicator"); }
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = MPI_File_open("out.dat", #{ mode: ["rdwr", "create"] }); // guilty
MPI_File_close(file);
