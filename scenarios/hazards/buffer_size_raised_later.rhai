// ROMIO allocates its collective buffer at the open. A larger cb_buffer_size that comes later, with
// a view or with MPI_File_set_info, makes the aggregator write past the end of it.
// The fault is the MPI library's. `fixed` gives the size at the open.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "library-error" });

let size_at_open = if fixed { 1 << 20 } else { 4096 };
let file = MPI_File_open("out.dat", #{ hints: #{ cb_buffer_size: size_at_open, romio_cb_write: "enable" } });
MPI_File_set_info(file, #{ hints: #{ cb_buffer_size: 1 << 20 } });
MPI_File_write_at_all(file, #{ offset: rank << 19, bytes: 1 << 19 }); // guilty
MPI_File_close(file);
