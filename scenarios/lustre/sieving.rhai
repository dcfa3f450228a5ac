// Ranks write interleaved blocks independently. ROMIO sieves: each locks its whole span, reads it,
// puts its blocks in and writes it back. What then happens is up to the mount's locks.
// The fault is the file system's. `fixed` switches sieving off, so that no lock is needed.
//
//   locks=unsupported   noflock: ROMIO aborts the job
//   locks=node-local    localflock: ranks on two nodes lose each other's blocks
//   locks=held          flock, and another process holds one on the file: the job stalls

ranks(2);
let fixed = param("fixed", false);
let locks = param("locks", "node-local");
profile("lustre", `locks=${locks}`);
expect(switch locks {
    "unsupported" if !fixed => "library-error",
    "node-local" if !fixed => "wrong-data",
    "held" if !fixed => "deadlock",
    _ => "clean",
});

let file = MPI_File_open("blocks.dat", #{ hints: if fixed { #{ romio_ds_write: "disable" } } else { #{} } });
MPI_File_set_view(file, #{ disp: 64 * rank, blocks: [[0, 64]], extent: 64 * size });
MPI_File_write(file, #{ bytes: 4 * 64 });
MPI_File_close(file);
