// On a mount whose lock requests are never answered, the serial driver's lock at the open does not
// return.
// From https://github.com/openPMD/openPMD-api/pull/1106
// The fault is the file system's. `fixed` switches file locking off.
ranks(1);
let fixed = param("fixed", false);
profile("locks=silent");
existing_file("in.h5", #{ hdf5: true });
expect(if fixed { "clean" } else { "deadlock" });

let file = H5Fopen("in.h5", #{ serial: true, locking: !fixed }); // guilty
H5Fclose(file);
