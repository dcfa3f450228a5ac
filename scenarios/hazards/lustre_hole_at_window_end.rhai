// The Lustre driver sees a hole at the end of a stripe only by counting bytes. Two ranks write
// equal bytes to [0, 8), which makes up the count for the stripe of 16, so it writes its buffer
// over [8, 16) without reading that first.
// The fault is the MPI library's. `fixed` lets rank 0 alone write the shared bytes.
ranks(2);
let fixed = param("fixed", false);
profile("intel-2021.17", "lustre", "stripe_size=16");
existing_file("out.dat", #{ size: 32 });
expect(if fixed { "clean" } else { "wrong-data" });

let file = MPI_File_open("out.dat");
MPI_File_set_view(file, #{ blocks: [[0, 8]], extent: 16 });
let bytes = if rank == 0 { 16 } else if fixed { 0 } else { 8 };
MPI_File_write_all(file, #{ bytes: bytes, value: 1 }); // guilty
MPI_File_close(file);
