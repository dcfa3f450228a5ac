//! MPI-IO's rules, and what its implementations do.

macro_rules! on_file {
    ($header:literal, $calls:literal) => {
        concat!($header, r#" let f = MPI_File_open("f"); "#, $calls, " MPI_File_close(f);")
    };
}

cases! {
    the_nfs_driver_sieves_whatever_the_hint: "wrong-data MPI_File_write file-system corrupt" =>
        r#"profile("nfs-nolock"); let f = MPI_File_open("f", #{ hints: #{ romio_ds_write: "disable" } });
           MPI_File_set_view(f, #{ disp: 8 * rank, blocks: [[0, 8]], extent: 16 }); MPI_File_write(f, #{ bytes: 16 }); MPI_File_close(f);"#,
    open_mpi_refuses_an_invalid_info_alone: "collective-mismatch MPI_File_open mpi-library hang" =>
        r#"profile("openmpi-romio321"); on_error("expected"); MPI_File_open("f", #{ invalid_info: rank == 1 });"#,
    barrier_alone_is_not_enough: "data-race MPI_File_read_at application pass" =>
        on_file!("", "MPI_File_write_at(f, #{ offset: 4 * rank }); MPI_Barrier(); MPI_File_read_at(f, #{ offset: 4 - 4 * rank });"),
    one_sync_is_not_enough: "data-race MPI_File_read_at application pass" =>
        on_file!("", "MPI_File_write_at(f, #{ offset: 4 * rank }); MPI_File_sync(f); MPI_Barrier(); MPI_File_read_at(f, #{ offset: 4 - 4 * rank });"),
    sync_barrier_sync: "clean" =>
        on_file!("", "MPI_File_write_at(f, #{ offset: 4 * rank }); MPI_File_sync(f); MPI_Barrier(); MPI_File_sync(f); MPI_File_read_at(f, #{ offset: 4 - 4 * rank });"),
    close_and_open: "clean" =>
        on_file!("", r#"MPI_File_write_at(f, #{ offset: 4 * rank }); MPI_File_close(f); f = MPI_File_open("f"); MPI_File_read_at(f, #{ bytes: 8 });"#),
    atomic_overlap: "clean" =>
        on_file!("ranks(64);", "MPI_File_set_atomicity(f, true); MPI_File_set_view(f, #{ blocks: [[0, 4]], extent: 8 }); MPI_File_write(f, #{ bytes: 8 });"),
    ompio_tears_an_atomic_read: "wrong-data MPI_File_write mpi-library corrupt" =>
        on_file!(r#"ranks(4); profile("openmpi");"#, "MPI_File_set_atomicity(f, true); MPI_File_set_view(f, #{ blocks: [[0, 4]], extent: 8 });
                 if rank == 0 { MPI_File_write(f, #{ bytes: 4000 }); } else { MPI_File_read(f, #{ bytes: 4000 }); }"),
    ompio_does_not_keep_atomic_mode: "wrong-data MPI_File_write mpi-library corrupt" =>
        on_file!(r#"profile("openmpi");"#, "MPI_File_set_atomicity(f, true); MPI_File_set_view(f, #{ blocks: [[0, 4]], extent: 8 }); MPI_File_write(f, #{ bytes: 8 });"),
    sieving_under_locks: "clean" =>
        on_file!("ranks(40);", "MPI_File_set_view(f, #{ disp: 4 * rank, blocks: [[0, 4]], extent: 4 * size }); MPI_File_write(f, #{ bytes: 16 });"),
    sieving_without_shared_locks: "wrong-data MPI_File_write file-system corrupt" =>
        on_file!(r#"ranks(64); profile("lustre-localflock");"#, "MPI_File_set_view(f, #{ disp: 4 * rank, blocks: [[0, 4]], extent: 4 * size }); MPI_File_write(f, #{ bytes: 16 });"),
    sieving_without_locks: "library-error MPI_File_write file-system error" =>
        on_file!(r#"profile("lustre-noflock");"#, "MPI_File_set_view(f, #{ disp: 4 * rank, blocks: [[0, 4]], extent: 8 }); MPI_File_write(f, #{ bytes: 16 });"),
    two_phase_in_many_rounds: "clean" =>
        on_file!("ranks(7);", r#"MPI_File_set_view(f, #{ disp: 6 * rank, blocks: [[0, 5]], extent: 6 * size, hints: #{ cb_buffer_size: 16 } });
                               MPI_File_write_at_all(f, #{ bytes: 25 }); MPI_File_read_at_all(f, #{ bytes: 25 });"#),
    shared_pointer_across_localflock_nodes: "wrong-data MPI_File_write_shared file-system corrupt" =>
        on_file!(r#"profile("lustre-localflock");"#, "MPI_File_write_shared(f);"),
    reading_the_log_back_after_sync: "clean" =>
        on_file!("ranks(40);", "MPI_File_write_shared(f); MPI_File_sync(f); MPI_Barrier(); MPI_File_sync(f); MPI_File_read_at(f, #{ bytes: 4 * size });"),
    ordered_writes: "clean" => on_file!("ranks(40);", "MPI_File_write_ordered(f, #{ bytes: 1 + rank }); MPI_File_write_ordered(f);"),
    nonblocking_collective_beside_a_barrier: "clean" =>
        on_file!("ranks(3);", "let request = MPI_File_iwrite_at_all(f, #{ offset: 4 * rank }); MPI_Barrier(); MPI_Wait(request);"),
    reading_under_a_nonblocking_write: "data-race MPI_File_read_at application pass" =>
        on_file!("ranks(1);", "let request = MPI_File_iwrite_at(f); MPI_File_read_at(f); MPI_Wait(request);"),
    close_before_the_wait: "library-error MPI_File_iwrite_at application pass" => on_file!("ranks(1);", "MPI_File_iwrite_at(f);"),
    sync_may_synchronise: "deadlock MPI_File_sync application pass" =>
        on_file!("", "if rank == 0 { MPI_File_sync(f); MPI_Send(1); } else { MPI_Recv(0); MPI_File_sync(f); }"),
    sizes_differ_under_romio: "argument-mismatch MPI_File_set_size application error" => on_file!("", "MPI_File_set_size(f, 8 * rank);"),
    shrinking_drops_data: "clean" =>
        on_file!("", "MPI_File_write_at(f, #{ offset: 4 * rank }); MPI_File_set_size(f, 2); MPI_File_write_at(f, #{ offset: 8 + 4 * rank });"),
    file_left_open: "unflushed-file MPI_File_open application pass" => r#"MPI_File_write_at(MPI_File_open("f"), #{ offset: 4 * rank });"#,
    error_that_ends_the_job: "clean" => on_file!("faults(1);", "MPI_File_write_at(f, #{ offset: 4 * rank }); MPI_File_sync(f);"),
    error_that_skips_a_collective: "collective-mismatch MPI_File_sync application error" =>
        on_file!("faults(1);", r#"on_error("cleanup"); MPI_File_write_at(f, #{ offset: 4 * rank }); MPI_File_sync(f);"#),
}
