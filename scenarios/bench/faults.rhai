// Independent writes with a barrier after each. Any one system call may fail.

ranks(4);
faults(1);
let writes = param("writes", 100);
expect("clean");

let file = MPI_File_open("steps.dat");
for step in 0..writes {
    MPI_File_write_at(file, #{ offset: 8 * (step * size + rank), bytes: 8 });
    MPI_Barrier();
}
MPI_File_close(file);
