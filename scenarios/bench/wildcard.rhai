// Every other rank sends to rank 0, which takes the messages in any order.
// With `log` it writes each to a file before it takes the next.

ranks(33);
let log = param("log", false);
expect("clean");

if rank == 0 {
    let file = open("results.log", #{ create: true });
    for message in 1..size {
        MPI_Recv(MPI_ANY_SOURCE);
        if log { write(file); }
    }
    close(file);
} else {
    MPI_Send(0, #{ value: rank });
}
MPI_Barrier();
