// Data sieving relies on locks that this file system grants and does not honour.
// From https://github.com/llnl/UnifyFS/issues/547
// The fault is the file system's. `fixed` switches data sieving off.
ranks(2);
let fixed = param("fixed", false);
profile("locks=node-local", "ranks_per_node=1");
expect(if fixed { "clean" } else { "wrong-data" });

let hints = #{ romio_ds_write: if fixed { "disable" } else { "automatic" } };
let file = MPI_File_open("out.dat", #{ hints: hints });
MPI_File_set_view(file, #{ disp: 4 * rank, blocks: [[0, 4]], extent: 4 * size });
MPI_File_write(file, #{ bytes: 8 }); // guilty
MPI_File_close(file);
