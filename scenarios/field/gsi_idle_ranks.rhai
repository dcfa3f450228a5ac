// There are more ranks than levels to read, so some ranks run the loop of collective reads no
// times.
// From https://github.com/NOAA-EMC/GSI/issues/447
// The fault is the application's. `fixed` reads independently.
ranks(2);
let fixed = param("fixed", false);
existing_file("in.nc", #{ hdf5: true });
expect(if fixed { "clean" } else { "collective-mismatch" });

let file = H5Fopen("in.nc");
let field = H5Dopen(file, "field", #{ shape: #{ dims: [size - 1, 16] } });
for level in range(rank, size - 1, size) {
    H5Dread(field, #{ start: [level, 0], count: [1, 16], collective: !fixed }); // guilty
}
H5Dclose(field);
H5Fclose(file);
