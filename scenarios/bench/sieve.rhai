// Every rank writes its own column of a table, alone. ROMIO sieves: it locks the whole span,
// reads it, patches it and writes it back, so all ranks contend for overlapping locks.

ranks(64);
let rows = param("rows", 16);
expect("clean");

let file = MPI_File_open("table.dat");
MPI_File_set_view(file, #{ disp: 64 * rank, blocks: [[0, 64]], extent: 64 * size });
MPI_File_write(file, #{ bytes: 64 * rows });
MPI_File_close(file);
