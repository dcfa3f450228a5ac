// The Lustre driver's rounds hold no collective, so buffered sends piled up at a slow aggregator.
// Here a rank has room for 4 messages, and there are 8 rounds. MPICH commit 8bb8b57c16.
// The fault is the MPI library's. `fixed` sends with MPI_Issend.
ranks(2);
let fixed = param("fixed", false);
profile("romio-unbounded-sends");
if fixed { profile("mended=romio-unbounded-sends"); }
expect(if fixed { "clean" } else { "library-error" });

let file = MPI_File_open("out.dat");
MPI_File_set_view(file, #{ disp: 8 * rank, blocks: [[0, 8]], extent: 1 << 20 });
MPI_File_write_all(file, #{ bytes: 8 * 8 }); // guilty
MPI_File_close(file);
