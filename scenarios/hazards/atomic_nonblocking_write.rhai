// In atomic mode an aggregator keeps its receives apart from its sends. Intel MPI's nonblocking
// collective write still tests them as one array, which is too short.
// The fault is the MPI library's. `fixed` uses the blocking call.
ranks(2);
let fixed = param("fixed", false);
profile("intel-2021.17");
expect(if fixed { "clean" } else { "library-error" });

let file = MPI_File_open("out.dat", #{ hints: #{ romio_cb_write: "enable" } });
MPI_File_set_atomicity(file, true);
let access = #{ offset: 8 * rank, bytes: 8 };
if fixed {
    MPI_File_write_at_all(file, access);
} else {
    let request = MPI_File_iwrite_at_all(file, access); // guilty
    MPI_Wait(request);
}
MPI_File_close(file);
