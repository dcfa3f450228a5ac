//! Messages, requests and collectives.

cases! {
    head_to_head_sends_pass_by_luck: "deadlock MPI_Send application pass" =>
        "MPI_Send(1 - rank); MPI_Recv(1 - rank);",
    large_head_to_head_sends_hang: "deadlock MPI_Send application hang" =>
        "MPI_Send(1 - rank, #{ count: 1 << 20 }); MPI_Recv(1 - rank, #{ count: 1 << 20 });",
    buffered_head_to_head_sends: "clean" => "MPI_Bsend(1 - rank); MPI_Recv(1 - rank);",
    ring_of_sendrecv: "clean" => "ranks(9); MPI_Sendrecv((rank + 1) % size, (rank + size - 1) % size);",
    tags_received_out_of_order: "deadlock MPI_Send application pass" =>
        "for tag in [1, 2] { if rank == 0 { MPI_Send(1, #{ tag: tag }); } else { MPI_Recv(0, #{ tag: 3 - tag }); } }",
    truncated_message: "argument-mismatch MPI_Recv application error" =>
        "if rank == 0 { MPI_Send(1, #{ count: 2 }); } else { MPI_Recv(0); }",
    roots_differ: "argument-mismatch MPI_Bcast application mismatch" => "MPI_Bcast(#{ root: rank });",
    operators_differ: "argument-mismatch MPI_Allreduce application mismatch" =>
        r#"MPI_Allreduce(#{ op: ["sum", "max"][rank] });"#,
    signatures_differ: "argument-mismatch MPI_Gather application mismatch" => "MPI_Gather(#{ count: 1 + rank });",
    blocking_does_not_meet_nonblocking: "collective-mismatch MPI_Barrier application mismatch" =>
        "if rank == 0 { MPI_Barrier(); } else { MPI_Wait(MPI_Ibarrier()); }",
    communicators_in_opposite_order: "deadlock MPI_Barrier application hang" =>
        "let c = [MPI_Comm_dup(), MPI_Comm_dup()]; MPI_Barrier(c[rank]); MPI_Barrier(c[1 - rank]);",
    nonblocking_communicators_in_opposite_order: "clean" =>
        "let c = [MPI_Comm_dup(), MPI_Comm_dup()]; MPI_Waitall([MPI_Ibarrier(c[rank]), MPI_Ibarrier(c[1 - rank])]);",
    broadcast_may_synchronise: "deadlock MPI_Bcast application pass" =>
        "if rank == 0 { MPI_Bcast(); MPI_Send(1); } else { MPI_Recv(0); MPI_Bcast(); }",
    teams_of_a_split_are_apart: "clean" =>
        "ranks(6); let team = MPI_Comm_split(MPI_COMM_WORLD, rank % 2); for i in 0..1 + rank % 2 { MPI_Barrier(team); }",
    wildcard_steals_a_named_message: "deadlock MPI_Recv application hang" =>
        "ranks(3); if rank == 0 { MPI_Recv(MPI_ANY_SOURCE); MPI_Recv(2); } else { MPI_Send(0); }",
    barrier_keeps_the_rival_away: "clean" =>
        "ranks(3); if rank == 0 { MPI_Recv(MPI_ANY_SOURCE); } if rank == 1 { MPI_Send(0); }
         MPI_Barrier(); if rank == 0 { MPI_Recv(2); } if rank == 2 { MPI_Send(0); }",
    broadcast_does_not_keep_the_rival_away: "deadlock MPI_Recv application hang" =>
        "ranks(3); if rank == 0 { MPI_Recv(MPI_ANY_SOURCE); } if rank == 1 { MPI_Send(0); }
         MPI_Bcast(#{ root: 1 }); if rank == 0 { MPI_Recv(2); } if rank == 2 { MPI_Send(0); }",
    buffering_lets_a_later_message_overtake: "deadlock MPI_Recv application hang" =>
        "ranks(3);
         if rank == 0 { MPI_Recv(MPI_ANY_SOURCE); MPI_Recv(2); }
         if rank == 1 { MPI_Send(0); MPI_Send(2); }
         if rank == 2 { MPI_Recv(1); MPI_Send(0); }",
    synchronous_send_does_not: "clean" =>
        "ranks(3);
         if rank == 0 { MPI_Recv(MPI_ANY_SOURCE); MPI_Recv(2); }
         if rank == 1 { MPI_Ssend(0); MPI_Send(2); }
         if rank == 2 { MPI_Recv(1); MPI_Send(0); }",
    work_queue: "clean" =>
        "ranks(4);
         if rank == 0 {
             for job in 0..3 + size - 1 {
                 let worker = MPI_Recv(MPI_ANY_SOURCE, #{ status: true }).source;
                 MPI_Send(worker, #{ value: if job < 3 { 1 } else { 0 } });
             }
         } else {
             loop { MPI_Send(0); if MPI_Recv(0, #{ status: true }).value == 0 { break; } }
         }",
    wait_any_can_return_either: "collective-mismatch MPI_Barrier application hang" =>
        "ranks(3);
         if rank == 0 {
             let requests = [MPI_Irecv(1), MPI_Irecv(2)];
             let first = MPI_Waitany(requests);
             MPI_Waitall(requests);
             if first == 1 { MPI_Barrier(); }
         } else { MPI_Send(0); }",
    test_can_fail_once: "collective-mismatch MPI_Barrier application hang" =>
        "if rank == 0 { let request = MPI_Irecv(1); if !MPI_Test(request) { MPI_Wait(request); MPI_Barrier(); } } else { MPI_Send(0); }",
    polling_ends: "clean" =>
        "if rank == 0 { let request = MPI_Irecv(1); while !MPI_Test(request) {} } else { MPI_Send(0); }",
    message_that_nobody_receives: "deadlock MPI_Send application pass" => "if rank == 0 { MPI_Send(1); }",
    tag_above_the_bound: "library-error MPI_Send application error" =>
        r#"profile("tag_ub=32767"); if rank == 0 { MPI_Send(1, #{ tag: 32768 }); }"#,
}
