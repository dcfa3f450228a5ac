// "Invalid MPI_Request" in H5Fclose of a large file on Lustre. The collective metadata write
// touches both ends of the file, the Lustre driver numbers a round for every stripe in between,
// and its message tags pass MPI_TAG_UB.
// The fault is the MPI library's. `fixed` takes a release whose tags do not grow.

ranks(3);
let fixed = param("fixed", false);
let span_mib = param("span_mib", 6000);
profile("hdf5-1.10", "lustre", if fixed { "intel-2021.17" } else { "intel-2021.1" });
expect(if fixed { "clean" } else { "library-error" });

// Earlier steps grow the file. All its metadata lies near the start.
let file = H5Fcreate("steps.h5", #{ coll_metadata_write: true });
H5Dclose(H5Dcreate(file, "earlier", #{ dims: [span_mib << 20], datatype: "char", fill: "never" }));
H5Fclose(file);

// This step adds metadata at the end, and changes the root group at the start.
let file = H5Fopen("steps.h5", #{ write: true, coll_metadata_write: true });
for name in ["a", "b"] {
    let group = H5Gcreate(file, name);
    H5Dclose(H5Dcreate(group, "values", #{ dims: [64], datatype: "char", fill: "never" }));
    H5Gclose(group);
}
H5Fclose(file);
