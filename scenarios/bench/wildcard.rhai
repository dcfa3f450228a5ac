// Every other rank sends to rank 0, which takes the messages in any order.
// With `status` it also looks at who sent each.

ranks(33);
let status = param("status", false);
expect("clean");

if rank == 0 {
    for message in 1..size { MPI_Recv(MPI_ANY_SOURCE, #{ status: status }); }
} else {
    MPI_Send(0, #{ value: rank });
}
MPI_Barrier();
