// A halo exchange between independent writes, with no collective to order them.

let scale = param("scale", 1);
ranks(1024 * scale);
expect("clean");

let file = MPI_File_open("field.dat");
let left = (rank + size - 1) % size;
let right = (rank + 1) % size;
for step in 0..20 {
    MPI_Waitall([MPI_Irecv(left), MPI_Irecv(right), MPI_Isend(left), MPI_Isend(right)]);
    MPI_File_write_at(file, #{ offset: 4096 * (step * size + rank), bytes: 4096 });
}
MPI_File_close(file);
