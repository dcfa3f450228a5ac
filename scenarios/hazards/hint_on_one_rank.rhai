// ROMIO broadcasts once for each hint that the rank itself was given, so a key on one rank only
// hangs the open. The standard asks for agreement only of the hints that it reserves.
// The fault is the MPI library's. `fixed` gives the hint to every rank.
ranks(2);
let fixed = param("fixed", false);
profile("mpich-5");
expect(if fixed { "clean" } else { "collective-mismatch" });

let hints = if rank == 0 || fixed { #{ romio_ds_write: "disable" } } else { #{} };
let file = MPI_File_open("out.dat", #{ hints: hints }); // guilty
MPI_File_close(file);
