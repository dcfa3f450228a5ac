//! Lustre, NFS and their locks.

twins! {
    appends_across_nfs_clients on "nfs": "wrong-data write file-system corrupt" =>
        r#"let f = open("f", #{ create: true, append: true }); if fixed { fcntl(f, "write"); } write(f); close(f);"#,
    appends_in_turns_stay_in_the_nfs_cache on "nfs": "wrong-data write file-system corrupt" =>
        r#"let f = open("f", #{ create: true, append: true });
           for turn in 0..size { if turn == rank { write(f); if fixed { fsync(f); } } MPI_Barrier(); } close(f);"#,
    a_race_with_one_of_a_crowd_that_is_overwritten on "local": "data-race pwrite application pass" =>
        r#"ranks(102); let f = open("f", #{ create: true });
           if rank < 100 { pwrite(f, #{ value: 1 }); MPI_Send(100); if rank != 90 || fixed { MPI_Send(101); } }
           else { for from in 0..100 { if from != 90 || rank == 100 || fixed { MPI_Recv(from); } } pwrite(f, #{ value: 2 }); } close(f);"#,
    group_lock_on_one_rank on "lustre": "deadlock llapi_group_lock application hang" =>
        r#"let f = open("f", #{ create: true }); if rank == 0 || fixed { llapi_group_lock(f, 7); } pwrite(f, #{ offset: 4 * rank }); MPI_Barrier(); close(f);"#,
    closing_a_second_descriptor_drops_the_lock on "local lustre": "data-race pread application pass" =>
        r#"let f = open("f", #{ create: true }); fcntl(f, "write"); if !fixed { close(open("f")); } pread(f); pwrite(f); close(f);"#,
    nfs_driver_waits_for_a_lock on "nfs-lock-held nfs-lock-silent": "deadlock H5Fcreate file-system hang" =>
        r#"H5Fclose(H5Fcreate(if fixed { "ufs:f.h5" } else { "f.h5" }));"#,
    nfs_driver_is_refused_a_lock on "nfs-lock-failing": "library-error H5Fcreate file-system error" =>
        r#"H5Fclose(H5Fcreate(if fixed { "ufs:f.h5" } else { "f.h5" }));"#,
    shared_pointer_needs_locks on "lustre-noflock": "library-error MPI_File_write_shared file-system error" =>
        r#"let f = MPI_File_open("f"); if fixed { MPI_File_write_at_all(f, #{ offset: 4 * rank }); } else { MPI_File_write_shared(f); } MPI_File_close(f);"#,
    serial_flock_holds_up_romio on "lustre": "deadlock H5Fopen application hang" =>
        r#"existing_file("f.h5", #{ hdf5: true }); if rank == 0 { H5Fopen("f.h5", #{ serial: true, locking: !fixed }); }
           let f = MPI_File_open("f.h5"); MPI_File_set_atomicity(f, true); MPI_File_read_at(f); MPI_File_close(f);"#,
    generic_driver_reads_the_nfs_cache on "nfs+driver=ufs": "wrong-data MPI_File_read_at file-system corrupt" =>
        r#"let f = MPI_File_open(if fixed { "nfs:f" } else { "f" }); MPI_File_read_at(f); MPI_Barrier(); if rank == 0 { MPI_File_write_at(f); }
           MPI_File_sync(f); MPI_Barrier(); MPI_File_sync(f); MPI_File_read_at(f); MPI_File_close(f);"#,
    sieving_across_nodes_without_shared_locks on "nfs-nolock lustre-localflock": "wrong-data MPI_File_write file-system corrupt" =>
        r#"if fixed { profile("ranks_per_node=2"); } let f = MPI_File_open("f");
           MPI_File_set_view(f, #{ disp: 4 * rank, blocks: [[0, 4]], extent: 8 }); MPI_File_write(f, #{ bytes: 16 }); MPI_File_close(f);"#,
    atomic_write_across_stripes on "lustre-localflock+stripe_count=2+stripe_size=16": "wrong-data MPI_File_write_at file-system corrupt" =>
        r#"let f = MPI_File_open("f"); MPI_File_set_atomicity(f, true); MPI_File_write_at(f, #{ bytes: if fixed { 16 } else { 32 } }); MPI_File_close(f);"#,
    hdf5_hangs_on_a_lock_that_ompio_is_refused on "openmpi+nfs-lock-failing": "library-error H5Fclose file-system hang" =>
        r#"if fixed { profile("nfs"); } H5Fclose(H5Fcreate("f.h5"));"#,
}
