// Every rank appends records of its own length to one log, through the shared file pointer.

ranks(64);
let records = param("records", 2);
expect("clean");

let log = MPI_File_open("events.log");
for record in 0..records {
    MPI_File_write_shared(log, #{ bytes: 16 + rank });
}
MPI_File_close(log);
