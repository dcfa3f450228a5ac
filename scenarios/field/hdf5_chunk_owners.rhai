// The sends and receives that settle who owns a chunk alternate in one loop, and can block each
// other. This is a stand-in: the report gives no trigger, so the scenario makes the library's
// messages itself and takes the blame for them.
// From https://github.com/HDFGroup/hdf5/pull/138
// The fault is the application's. `fixed` starts every send before the first receive.
ranks(2);
let fixed = param("fixed", false);
expect(if fixed { "clean" } else { "deadlock" });

// Each rank lends its part of one chunk to the next rank, and owns the chunk after that.
let owner = (rank + 1) % size;
let sends = [];
if fixed { sends.push(MPI_Isend(owner, #{ count: 65536 })); }
if !fixed { MPI_Send(owner, #{ count: 65536 }); } // guilty
MPI_Recv((rank + size - 1) % size, #{ count: 65536 });
MPI_Waitall(sends);
