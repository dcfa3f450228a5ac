// A checkpoint through every layer, on Lustre: 10 groups with attributes, and 10 chunked datasets
// that are written collectively through 64 aggregators in several rounds. Each rank has a block in
// each of a dataset's two rows, so the ranks interleave and each sends to two aggregators.
// With `skip` one rank leaves out one write.

ranks(4096);
profile("lustre", "stripe_count=64");
let skip = param("skip", false);
expect(if skip { "collective-mismatch" } else { "clean" });

// A row is 159 stripes of 1 MiB: a dataset takes 5 rounds, and a rank's blocks lie 31 aggregators apart.
let row = 159 << 17;
let first = row * rank / size;
let block = row * (rank + 1) / size - first;

let file = H5Fcreate("checkpoint.h5", #{ hints: #{ cb_nodes: 64 }, coll_metadata_write: true });
for step in 0..10 {
    let group = H5Gcreate(file, `step${step}`);
    let time = H5Acreate(group, "time", #{ datatype: "double" });
    H5Awrite(time, #{ value: step });
    H5Aclose(time);
    let field = H5Dcreate(group, "field", #{ dims: [2, row], chunk: [1, 1 << 17], datatype: "double" });
    if !skip || rank != size / 2 || step != 7 {
        H5Dwrite(field, #{ start: [0, first], count: [2, block], collective: true });
    }
    H5Dclose(field);
    H5Gclose(group);
}
H5Fflush(file);
H5Fclose(file);
