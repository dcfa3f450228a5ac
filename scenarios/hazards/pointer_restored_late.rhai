// A nonblocking collective write whose ranks do not interleave falls back on independent I/O, and
// first puts ROMIO's file pointer back. That happens some time later, and undoes the header's write.
// The fault is the MPI library's. `fixed` waits before it uses the pointer.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "wrong-data" });

let file = MPI_File_open("out.dat");
let request = MPI_File_iwrite_at_all(file, #{ offset: 64 + 8 * rank, bytes: 8 });
if fixed { MPI_Wait(request); }
if rank == 0 { MPI_File_write(file, #{ bytes: 8 }); }
if !fixed { MPI_Wait(request); }
if rank == 0 { MPI_File_write(file, #{ bytes: 8 }); } // guilty
MPI_File_close(file);
