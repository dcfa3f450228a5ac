// Files are opened on first use, so a rank that loads nothing never joins the collective open.
// From https://github.com/ComputationalRadiationPhysics/picongpu/pull/5764
// The fault is the application's. `fixed` opens the file on every rank.
ranks(2);
let fixed = param("fixed", false);
existing_file("restart.h5", #{ hdf5: true });
expect(if fixed { "clean" } else { "collective-mismatch" });

let particles = if rank == 1 { 0 } else { 4 };
if particles > 0 || fixed {
    let file = H5Fopen("restart.h5"); // guilty
    let position = H5Dopen(file, "position", #{ shape: #{ dims: [4 * size] } });
    H5Dread(position, #{ start: [4 * rank], count: [particles] });
    H5Dclose(position);
    H5Fclose(file);
}
MPI_Barrier();
