//! MPI-IO's rules, drivers and implementations.

macro_rules! on_file {
    ($calls:literal) => {
        on_file!("", $calls)
    };
    ($options:literal, $calls:literal) => {
        concat!(r#"let f = MPI_File_open("f", #{"#, $options, "}); ", $calls, " MPI_File_close(f);")
    };
}

twins! {
    sync_of_a_read_only_file on "mpich openmpi": "library-error MPI_File_sync application error" =>
        r#"existing_file("f"); let f = MPI_File_open("f", #{ mode: [if fixed { "rdwr" } else { "rdonly" }] }); MPI_File_sync(f); MPI_File_close(f);"#,
    collective_inside_a_split on "mpich openmpi": "library-error MPI_File_write_at_all_begin application pass" =>
        on_file!("MPI_File_write_at_all_begin(f, #{ offset: 4 * rank }); let next = #{ offset: 8 + 4 * rank };
                  if fixed { MPI_File_write_at(f, next); } else { MPI_File_write_at_all(f, next); } MPI_File_write_at_all_end(f);"),
    split_on_one_rank on "mpich openmpi": "collective-mismatch MPI_File_write_at_all_end application mismatch" =>
        on_file!("if rank == 0 || fixed { MPI_File_write_at_all_begin(f, #{ offset: 4 * rank }); MPI_File_write_at_all_end(f); }
                  else { MPI_File_write_at_all(f, #{ offset: 4 }); }"),
    shared_pointer_under_unequal_views on "mpich openmpi": "library-error MPI_File_set_view application pass" =>
        on_file!("MPI_File_set_view(f, #{ disp: 100 * rank }); if fixed { MPI_File_set_view(f, #{ disp: 100 }); } MPI_File_write_shared(f);"),
    ordered_write_under_unequal_views on "mpich openmpi": "library-error MPI_File_set_view application pass" =>
        on_file!("MPI_File_set_view(f, #{ blocks: [[0, 4 + 4 * rank]], extent: if fixed { 0 } else { 16 } }); MPI_File_write_ordered(f);"),
    sequential_view_at_an_offset on "mpich": "library-error MPI_File_set_view application error" =>
        on_file!(r#"mode: ["wronly", "create", "sequential"]"#, "MPI_File_set_view(f, #{ current: fixed });"),
    sequential_file_is_resized on "openmpi": "library-error MPI_File_set_size application pass" =>
        on_file!(r#"mode: ["wronly", "create", if fixed { "unique_open" } else { "sequential" }]"#, "MPI_File_set_size(f, 0);"),
    current_displacement_of_a_plain_file on "mpich openmpi": "library-error MPI_File_set_view application error" =>
        on_file!("MPI_File_set_view(f, #{ current: !fixed });"),
    write_through_overlapping_tiles on "mpich": "library-error MPI_File_set_view application pass" =>
        on_file!("MPI_File_set_view(f, #{ disp: 100 * rank, blocks: [[0, 8]], extent: 4 }); MPI_File_write(f, #{ bytes: if fixed { 8 } else { 16 } });"),
    write_through_an_empty_view on "mpich": "library-error MPI_File_set_view application pass" =>
        on_file!("MPI_File_set_view(f, #{ blocks: [] }); MPI_File_write(f, #{ bytes: if fixed { 0 } else { 4 } });"),
    every_nfs_rank_truncates on "nfs": "wrong-data MPI_File_write_at mpi-library corrupt" =>
        on_file!("MPI_File_set_size(f, 0); if fixed { MPI_Barrier(); } MPI_File_write_at(f, #{ offset: 4 * rank });"),
    ompio_returns_before_its_aggregator_has_written on "openmpi": "wrong-data MPI_File_read_at mpi-library corrupt" =>
        concat!("ranks(3);", on_file!("MPI_File_write_at_all(f, #{ offset: 4 * rank }); if fixed { MPI_Barrier(); } MPI_File_read_at(f, #{ offset: 4 * rank });")),
    nonblocking_collectives_need_a_sync on "mpich lustre nfs nfs+driver=ufs openmpi": "data-race MPI_File_read_at_all application pass" =>
        on_file!("MPI_File_set_view(f, #{ disp: 4 * rank, blocks: [[0, 4]], extent: 4 * size });
                  MPI_Waitall([MPI_File_iwrite_at_all(f, #{ bytes: 8 }), MPI_File_iwrite_at_all(f, #{ offset: 8, bytes: 8 })]);
                  if fixed { MPI_File_sync(f); MPI_Barrier(); MPI_File_sync(f); } MPI_File_set_view(f); MPI_File_read_at_all(f, #{ bytes: 32 });"),
    nonblocking_collectives_out_of_order on "mpich openmpi": "collective-mismatch MPI_File_iwrite_at_all application mismatch" =>
        on_file!("let late = rank == 1 && !fixed; if late { MPI_File_write_at_all(f, #{ offset: 12 }); }
                  let request = MPI_File_iwrite_at_all(f, #{ offset: 4 * rank });
                  if !late { MPI_File_write_at_all(f, #{ offset: 8 + 4 * rank }); } MPI_Wait(request);"),
    deferred_open_needs_atomic_mode_too on "mpich mpich-3 lustre nfs": "data-race MPI_File_read_at application pass" =>
        on_file!("hints: #{ romio_no_indep_rw: true, cb_nodes: 1 }",
                 "MPI_File_set_atomicity(f, fixed); MPI_File_write_at_all(f, #{ offset: 4 * rank }); MPI_Barrier(); MPI_File_read_at(f, #{ bytes: 8 });"),
    all_write_at_the_end on "mpich nfs openmpi": "data-race MPI_File_write application pass" =>
        on_file!(r#"mode: ["wronly", "create", "append"]"#, "if fixed { MPI_File_write_ordered(f); } else { MPI_File_write(f); }"),
    exclusive_creation_twice on "mpich nfs openmpi": "library-error MPI_File_open application error" =>
        r#"for i in 0..2 { MPI_File_close(MPI_File_open("f", #{ mode: ["rdwr", "create", "excl", if fixed { "delete_on_close" } else { "unique_open" }] })); }"#,
    ompio_reads_to_preallocate on "openmpi openmpi-5": "library-error MPI_File_preallocate mpi-library error" =>
        concat!("ranks(1);", on_file!(r#"mode: [if fixed { "rdwr" } else { "wronly" }, "create"]"#, "MPI_File_write_at(f); MPI_File_preallocate(f, 64);")),
    ompio_ranks_race_to_preallocate on "openmpi": "library-error MPI_File_set_size mpi-library error" =>
        on_file!("if !fixed { MPI_File_preallocate(f, 64); } MPI_File_set_size(f, 128);"),
    a_group_inherits_the_host_names on "openmpi-romio321": "library-error MPI_File_open mpi-library error" =>
        r#"MPI_File_close(MPI_File_open("f")); let comm = MPI_Comm_create_group(MPI_COMM_WORLD, if fixed { [0, 1] } else { [1, 0] });
           MPI_File_close(MPI_File_open("g", #{ comm: comm }));"#,
    lustre_locks_only_a_blocks_last_stripe on "lustre+stripe_size=8+stripe_count=2": "wrong-data MPI_File_write mpi-library corrupt" =>
        on_file!("MPI_File_set_atomicity(f, true); MPI_File_set_view(f, #{ blocks: [[0, 16]], extent: 32 });
                  MPI_File_write(f, #{ bytes: if fixed { 32 } else { 16 } });"),
    a_deferred_open_moves_the_pointer_to_the_end on "mpich lustre": "wrong-data MPI_File_read mpi-library corrupt" =>
        r#"existing_file("f", #{ size: 64 }); let f = MPI_File_open("f", #{ mode: ["rdwr", "append"], hints: #{ romio_no_indep_rw: true, cb_nodes: 1 } });
           if fixed { MPI_File_get_size(f); } MPI_File_seek(f, 8); MPI_File_read(f); MPI_File_close(f);"#,
    failed_pointer_update_keeps_the_token on "mpich": "deadlock MPI_File_read_ordered mpi-library hang" =>
        concat!("faults(1);", on_file!(r#"on_error("continue"); if fixed { MPI_File_seek_shared(f, 0); } else { MPI_File_read_ordered(f); }"#)),
}
