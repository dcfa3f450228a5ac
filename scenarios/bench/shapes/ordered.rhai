// Ordered writes: a token goes through all ranks for each.

let scale = param("scale", 1);
ranks(1024 * scale);
expect("clean");

let file = MPI_File_open("table.txt");
for line in 0..4 { MPI_File_write_ordered(file, #{ bytes: 8 + rank % 3 }); }
MPI_File_close(file);
