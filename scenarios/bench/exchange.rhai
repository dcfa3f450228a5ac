// The skeleton of a two-phase write, in plain MPI, lock and write calls. In each round: a
// collective, a message from every rank to every other aggregator, and a locked update by each
// aggregator. With `contended` they all lock and update the same bytes. With `deadlock` the last rank
// leaves out its sends in the last round.

ranks(85);
let aggregators = param("aggregators", 2);
let rounds = param("rounds", 200);
let contended = param("contended", false);
let deadlock = param("deadlock", false);
expect(if deadlock { "deadlock" } else { "clean" });

let file = if rank < aggregators { open("exchange.dat", #{ create: true }) };
let offset = if contended { 0 } else { 8 * rank };
let locked = #{ start: offset, len: 8 };
for setup in 0..3 { MPI_Barrier(); }
for round in 0..rounds {
    MPI_Barrier();
    let sends = [];
    if !deadlock || rank < size - 1 || round < rounds - 1 {
        for to in 0..aggregators {
            if to != rank { sends.push(MPI_Isend(to)); }
        }
    }
    if rank < aggregators {
        for from in 0..size {
            if from != rank { MPI_Recv(from); }
        }
        fcntl(file, "write", locked);
        pwrite(file, #{ offset: offset, bytes: 8 });
        fcntl(file, "unlock", locked);
    }
    MPI_Waitall(sends);
}
for closing in 0..2 { MPI_Barrier(); }
