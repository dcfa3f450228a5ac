// Pieces that lie a tebibyte apart, on Lustre.

let scale = param("scale", 1);
ranks(64);
profile("lustre");
expect("clean");

let file = MPI_File_open("sparse.dat");
MPI_File_set_view(file, #{ disp: 8 * rank, blocks: [[0, 8]], extent: 1 << 40 });
MPI_File_write_all(file, #{ bytes: 8000 * scale });
MPI_File_close(file);
