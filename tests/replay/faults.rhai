// Faults that only steering or a look at the files brings out.

ranks(2);
let fault = param("fault", "io");
if fault == "io" { faults(1); }

switch fault {
    // A rank whose write fails leaves, and the other waits for it.
    "io" => {
        let file = MPI_File_open("faults.dat");
        on_error("expected");
        MPI_File_write_at(file, #{ offset: 4 * rank });
        if !failed() { MPI_Barrier(); }
        MPI_File_close(file);
    }
    "race" => {
        let file = MPI_File_open("faults.dat");
        MPI_File_write_at(file);
        MPI_File_close(file);
    }
    "overlap" => {
        let file = MPI_File_open("faults.dat");
        MPI_File_write_at_all(file, #{ offset: 4 * rank, bytes: 8 });
        MPI_File_close(file);
    }
    // The next record begins inside the last rank's trailer, long after that was written.
    "trailer" => {
        let file = MPI_File_open("faults.dat");
        if rank == 1 { MPI_File_write_at(file, #{ offset: 0, bytes: 16 }); }
        MPI_Barrier();
        MPI_File_write_at_all(file, #{ offset: 8 + 8 * rank, bytes: 8 });
        MPI_File_close(file);
    }
    "dataset" => {
        let file = H5Fcreate("faults.h5");
        let field = H5Dcreate(file, "field", #{ dims: [3] });
        H5Dwrite(field, #{ start: [rank], count: [2] });
        H5Dclose(field);
        H5Fclose(file);
    }
    // A barrier without syncs does not make the write visible.
    "unsynced" => {
        let file = MPI_File_open("faults.dat");
        MPI_File_write_at(file, #{ offset: 4 * rank });
        MPI_Barrier();
        MPI_File_read_at(file, #{ offset: 4 - 4 * rank });
        MPI_File_close(file);
    }
    "attribute" => {
        let file = H5Fcreate("faults.h5");
        let count = H5Acreate(file, "count");
        H5Awrite(count, #{ value: 1 + rank });
        H5Aclose(count);
        H5Fclose(file);
    }
    "flush" => {
        let file = H5Fcreate("faults.h5");
        H5Fflush(file);
        if rank == 0 { H5Fflush(file); }
        H5Fclose(file);
    }
}
