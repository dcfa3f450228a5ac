// The ranks create the same groups in different orders.
// From https://github.com/cp2k/cp2k/pull/4942
// The fault is the application's. `fixed` uses one order.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "argument-mismatch" });

let file = H5Fcreate("out.h5");
for name in if rank == 0 || fixed { ["a", "b"] } else { ["b", "a"] } {
    H5Gclose(H5Gcreate(file, name)); // guilty
}
H5Fclose(file);
