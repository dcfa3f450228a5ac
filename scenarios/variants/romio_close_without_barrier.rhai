// A fast rank deleted the shared pointer's hidden file while a slow one was still opening it.
// MPICH commit ef1cf141c1.
// The fault is the MPI library's. `fixed` starts the close with a barrier.
ranks(2);
let fixed = param("fixed", false);
profile("romio-close-without-barrier");
if fixed { profile("mended=romio-close-without-barrier"); }
existing_file("in.dat", #{ size: 4096 });
expect(if fixed { "clean" } else { "library-error" });

let file = MPI_File_open("in.dat", #{ mode: ["rdonly"] });
MPI_File_read_shared(file, #{ bytes: 8 }); // guilty
MPI_File_close(file);
