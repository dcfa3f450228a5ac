// A routine that runs on the root alone writes a file with the communicator of all ranks.
// From https://github.com/CliMA/ClimaLand.jl/issues/395
// The fault is the application's. `fixed` gives it MPI_COMM_SELF.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "collective-mismatch" });

if rank == 0 {
    let access = H5Pset_fapl_mpio(if fixed { MPI_COMM_SELF } else { MPI_COMM_WORLD }); // guilty
    H5Fclose(H5Fcreate("out.h5", #{ comm: access }));
    H5Pclose(access);
}
MPI_Barrier();
