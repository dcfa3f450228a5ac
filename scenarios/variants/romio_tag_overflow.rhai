// The data tag grew by 100 a round, in the generic driver too. Under the least MPI_TAG_UB that the
// standard allows, round 328 has no valid tag. MPICH commit 7ce5d3e031.
// The fault is the MPI library's. `fixed` uses tag 0 in every round.
ranks(2);
let fixed = param("fixed", false);
profile("romio-tag-overflow", "local", "tag_ub=32767");
if fixed { profile("mended=romio-tag-overflow"); }
expect(if fixed { "clean" } else { "library-error" });

let file = MPI_File_open("out.dat", #{ hints: #{ romio_cb_write: "enable", cb_buffer_size: 4096 } });
let offset = if rank == 0 { 0 } else { 328 * 4096 + 8 * rank };
MPI_File_write_at_all(file, #{ offset: offset, bytes: 8 }); // guilty
MPI_File_close(file);
