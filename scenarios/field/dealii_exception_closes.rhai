// An exception on one rank runs a destructor, which closes the file while the others go on.
// From https://github.com/dealii/dealii/pull/11050
// The fault is the application's. `fixed` lets the ranks agree on the failure first.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fcreate("out.h5");
let throws = rank == 0;
if fixed { throws = MPI_Allreduce(#{ value: if throws { 1 } else { 0 }, op: "max" }) == 1; }
if throws {
    H5Fclose(file);
    return;
}
H5Gclose(H5Gcreate(file, "mesh")); // guilty
H5Fclose(file);
