// One rank opens a file for writing and the others for reading, all with the serial driver, whose
// locks conflict. The barriers stand for the time that the writer keeps it open.
// From https://github.com/open-mpi/ompi/issues/6535
// The fault is the application's. `fixed` has the writer close it first.
ranks(2);
let fixed = param("fixed", false);
existing_file("data.h5", #{ hdf5: true });
expect(if fixed { "clean" } else { "library-error" });

if rank == 0 {
    let file = H5Fopen("data.h5", #{ serial: true, write: true });
    if fixed { H5Fclose(file); }
    MPI_Barrier();
    MPI_Barrier();
    if !fixed { H5Fclose(file); }
} else {
    MPI_Barrier();
    H5Fclose(H5Fopen("data.h5", #{ serial: true })); // guilty
    MPI_Barrier();
}
