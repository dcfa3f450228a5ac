//! Names, bytes and locks of the file system.

cases! {
    all_create_one_file: "clean" => r#"ranks(40); close(open("f", #{ create: true })); close(open("f"));"#,
    open_races_with_create: "library-error open application error" => r#"close(open("f", #{ create: rank == 0 }));"#,
    all_delete_and_ignore_the_result: "clean" =>
        r#"ranks(40); existing_file("f"); on_error("expected"); unlink("f"); MPI_Barrier();"#,
    answers_to_access_differ: "collective-mismatch MPI_Barrier application hang" =>
        r#"if access("f") { MPI_Barrier(); } else { close(open("f", #{ create: true })); }"#,
    all_truncate_and_write: "data-race open application pass" =>
        r#"pwrite(open("f", #{ create: true, truncate: true }), #{ offset: 4 * rank });"#,
    all_truncate_before_a_barrier: "clean" =>
        r#"ranks(40); let f = open("f", #{ create: true, truncate: true }); MPI_Barrier(); pwrite(f, #{ offset: 4 * rank });"#,
    overlapping_writes: "data-race pwrite application pass" => r#"pwrite(open("f", #{ create: true }), #{ offset: 2 * rank });"#,
    equal_writes: "clean" => r#"ranks(40); pwrite(open("f", #{ create: true }), #{ value: 7 });"#,
    message_orders_a_write_and_a_read: "clean" =>
        r#"let f = open("f", #{ create: true }); if rank == 0 { pwrite(f); MPI_Send(1); } else { MPI_Recv(0); pread(f); }"#,
    standard_send_orders_nothing_backwards: "data-race pread application pass" =>
        r#"let f = open("f", #{ create: true }); if rank == 0 { pwrite(f); MPI_Recv(1); } else { MPI_Send(0); pread(f); }"#,
    broadcast_orders_only_from_its_root: "data-race pread application pass" =>
        r#"let f = open("f", #{ create: true }); if rank == 1 { pwrite(f); } MPI_Bcast(); if rank == 0 { pread(f); }"#,
    reads_between_wildcards_are_not_ordered: "data-race pread application pass" =>
        r#"ranks(3); let f = open("f", #{ create: true });
           if rank > 0 { pwrite(f, #{ offset: 4 * rank }); MPI_Send(0); }
           else { for from in 1..size { MPI_Recv(MPI_ANY_SOURCE); pread(f, #{ offset: 4 * from }); } }"#,
    reads_between_wildcards_of_one_sender_are: "clean" =>
        r#"let f = open("f", #{ create: true });
           for i in 0..3 { if rank > 0 { pwrite(f, #{ offset: 4 * i }); MPI_Send(0); } else { MPI_Recv(MPI_ANY_SOURCE); pread(f, #{ offset: 4 * i }); } }"#,
    wait_under_a_lock_that_the_sender_needs_first: "deadlock fcntl application hang" =>
        r#"let f = open("f", #{ create: true }); let request = if rank == 1 { MPI_Irecv(0) };
           fcntl(f, "write"); if rank == 1 { MPI_Wait(request); } fcntl(f, "unlock"); if rank == 0 { MPI_Bsend(1); }"#,
    holder_waits_for_the_earlier_of_two_sections: "deadlock fcntl application hang" =>
        r#"let f = open("f", #{ create: true });
           if rank == 1 { fcntl(f, "write"); MPI_Recv(0); fcntl(f, "unlock"); }
           else { for i in 0..3 { fcntl(f, "write"); fcntl(f, "unlock"); if i == 0 { MPI_Bsend(1); } } }"#,
    rewritten_values_race_with_an_equal_one: "data-race pwrite application pass" =>
        r#"let f = open("f", #{ create: true }); if rank == 0 { pwrite(f, #{ value: 1 }); } pwrite(f, #{ value: 2 });"#,
    write_after_a_downgrade: "data-race pread application pass" =>
        r#"let f = open("f", #{ create: true });
           if rank == 0 { fcntl(f, "write"); fcntl(f, "read"); pwrite(f); } else { fcntl(f, "read"); pread(f); } fcntl(f, "unlock");"#,
    write_under_the_rest_of_a_lock: "clean" =>
        r#"let f = open("f", #{ create: true }); fcntl(f, "write"); fcntl(f, "unlock", #{ start: 4 }); pwrite(f); fcntl(f, "unlock");"#,
    descriptors_of_one_nfs_client_share_its_cache: "clean" =>
        r#"profile("nfs"); let path = `f${rank}`; let f = open(path, #{ create: true }); let g = open(path); pwrite(g); pread(f); pwrite(f);"#,
    unlocked_write_before_a_locked_one: "data-race pwrite application pass" =>
        r#"profile("nfs"); let f = open("f", #{ create: true }); let lock = open("lock", #{ create: true });
           if rank == 0 { pwrite(f); } flock(lock, "write"); pwrite(f); flock(lock, "unlock");"#,
    size_before_the_first_of_two_writes: "deadlock MPI_Recv application hang" =>
        r#"let f = open("f", #{ create: true }); if rank == 0 { pwrite(f); pwrite(f); } else if stat("f") == 0 { MPI_Recv(0); }"#,
    equal_writes_are_read_back: "clean" => r#"ranks(3); let f = open("f", #{ create: true }); pwrite(f, #{ value: 7 }); pread(f);"#,
    equal_writes_are_read_by_a_third: "data-race pread application pass" =>
        r#"ranks(3); let f = open("f", #{ create: true }); if rank < 2 { pwrite(f, #{ value: 7 }); } else { pread(f); }"#,
    locked_updates: "clean" =>
        r#"ranks(64); let f = open("f", #{ create: true }); let range = #{ start: rank, len: 100 }; let bytes = #{ offset: rank, bytes: 100 };
           fcntl(f, "write", range); pread(f, bytes); pwrite(f, bytes); fcntl(f, "unlock", range);"#,
    updates_under_a_lock_file: "clean" =>
        r#"ranks(64); let lock = open("lock", #{ create: true }); flock(lock, "write");
           let f = open("f", #{ create: true }); pread(f); pwrite(f); close(f); close(lock);"#,
    updates_under_different_locks: "data-race pwrite application pass" =>
        r#"let f = open("f", #{ create: true }); fcntl(f, "write", #{ start: 8 + rank, len: 1 }); pwrite(f); close(f);"#,
    locked_updates_across_localflock_nodes: "data-race pread application pass" =>
        r#"profile("lustre-localflock"); let f = open("f", #{ create: true }); fcntl(f, "write"); pread(f); pwrite(f); fcntl(f, "unlock");"#,
    locks_in_opposite_order: "deadlock fcntl application hang" =>
        r#"let f = open("f", #{ create: true }); for at in [rank, 1 - rank] { fcntl(f, "write", #{ start: at, len: 1 }); } close(f);"#,
    lock_held_over_a_barrier: "deadlock flock application hang" =>
        r#"let f = open("f", #{ create: true }); flock(f, "write"); MPI_Barrier(); close(f);"#,
    shared_locks_held_over_a_barrier: "clean" =>
        r#"ranks(40); let f = open("f", #{ create: true }); flock(f, "read", #{ wait: false }); MPI_Barrier(); close(f);"#,
    flock_and_fcntl_are_apart_on_a_disk: "clean" =>
        r#"let f = open("f", #{ create: true }); if rank == 0 { flock(f, "write"); } else { fcntl(f, "write"); } MPI_Barrier();"#,
    flock_and_fcntl_meet_on_lustre: "deadlock fcntl application hang" =>
        r#"profile("lustre"); let f = open("f", #{ create: true }); if rank == 0 { flock(f, "write"); } else { fcntl(f, "write"); } MPI_Barrier();"#,
    polling_for_a_lock_that_is_given_back: "clean" =>
        r#"let f = open("f", #{ create: true }); on_error("retry"); flock(f, "write", #{ wait: false }); close(f);"#,
    polling_for_a_lock_that_is_not: "livelock flock application hang" =>
        r#"let f = open("f", #{ create: true }); on_error("retry"); flock(f, "write", #{ wait: false }); MPI_Barrier();"#,
    appends: "clean" => r#"ranks(40); let f = open("f", #{ create: true, append: true }); write(f); write(f);"#,
    nfs_client_keeps_its_writes: "wrong-data pread file-system corrupt" =>
        r#"profile("nfs"); let f = open("f", #{ create: true }); if rank == 0 { pwrite(f); } MPI_Barrier(); if rank == 1 { pread(f); } MPI_Barrier();"#,
    nfs_close_to_open: "clean" =>
        r#"profile("nfs"); if rank == 0 { let f = open("f", #{ create: true }); pwrite(f); close(f); } MPI_Barrier(); pread(open("f"));"#,
}
