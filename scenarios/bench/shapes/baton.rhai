// Ranks take turns at one HDF5 file with the serial driver, passing a baton.

let scale = param("scale", 1);
ranks(1024 * scale);
expect("clean");

if rank > 0 { MPI_Recv(rank - 1); }
let options = #{ serial: true, write: true };
let file = if rank == 0 { H5Fcreate("plot.h5", options) } else { H5Fopen("plot.h5", options) };
let block = H5Dcreate(file, `block${rank}`, #{ dims: [100] });
H5Dwrite(block);
H5Dclose(block);
H5Fclose(file);
if rank < size - 1 { MPI_Send(rank + 1); }
