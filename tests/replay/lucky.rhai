// Deadlocks that pass in almost every plain run.

let luck = param("luck", "send");
ranks(if luck == "wildcard" { 3 } else { 2 });
expect("deadlock");

let file = MPI_File_open("lucky.dat");
switch luck {
    // The message is small, so libraries buffer it.
    "send" => {
        if rank == 1 { MPI_Send(0); }
        MPI_File_close(file);
        if rank == 0 { MPI_Recv(1); }
        return;
    }
    // A broadcast's root does not wait for the others.
    "collective" => {
        if rank == 1 { MPI_Recv(0); }
        MPI_Bcast();
        if rank == 0 { MPI_Send(1); }
    }
    // Rank 2 is slower, so the wildcard matches rank 1.
    "wildcard" => {
        if rank == 0 { MPI_Recv(MPI_ANY_SOURCE); MPI_Recv(2); }
        if rank == 2 { MPI_File_write_at(file, #{ bytes: 1 << 22 }); }
        if rank > 0 { MPI_Send(0); }
    }
    // Rank 1 is slower, so rank 0 is done with the lock before rank 1 takes it.
    "lock" => {
        let fd = open("lucky.lock", #{ create: true });
        if rank == 1 { MPI_File_write_at(file, #{ bytes: 1 << 22 }); }
        fcntl(fd, "write");
        if rank == 1 { MPI_Recv(0); }
        fcntl(fd, "unlock");
        if rank == 0 { MPI_Send(1); }
        close(fd);
    }
}
MPI_File_close(file);
