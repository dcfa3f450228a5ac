//! HDF5's releases, its two drivers side by side, and its shutdown.

/// Rank 0 alone makes a dataset for each rank, and then each rank opens and writes its own.
macro_rules! prepared {
    ($options:literal, $serial:literal, $parallel:literal) => {
        concat!(
            r#"if rank == 0 { let f = H5Fcreate("f.h5", #{ serial: true });
               for i in 0..size { let d = H5Dcreate(f, `d${i}`, #{ dims: [1000], "#,
            $options,
            "}); ",
            $serial,
            r#" H5Dclose(d); } H5Fclose(f); } MPI_Barrier(); let f = H5Fopen("f.h5", #{ write: true }); "#,
            $parallel,
            " let d = H5Dopen(f, `d${rank}`); H5Dwrite(d); H5Dclose(d); H5Fclose(f);"
        )
    };
}

twins! {
    the_first_chunk_index_fills_a_small_cache on "hdf5-1.14 hdf5-2": "library-error H5Dcreate hdf5 error" =>
        r#"let f = H5Fcreate("f.h5", #{ strategy: "process0", dirty_threshold: 512, cache_size: if fixed { 1 << 20 } else { 4096 } });
           H5Dclose(H5Dcreate(f, "d", #{ dims: [4, 3], chunk: [2, 2] })); H5Fclose(f);"#,
    chunk_cache_outlives_a_compressed_write on "hdf5-1.10 hdf5-1.14 hdf5-2": "wrong-data H5Dread hdf5 corrupt" =>
        r#"let f = H5Fcreate("f.h5"); let d = H5Dcreate(f, "d", #{ dims: [8], chunk: [4], filter: true });
           for step in 0..2 { H5Dwrite(d, #{ start: [4 * rank], count: [4], collective: true }); H5Dread(d, #{ collective: fixed }); }
           H5Dclose(d); H5Fclose(f);"#,
    cached_chunk_misdirects_a_later_write on "hdf5-1.10 hdf5-1.14": "wrong-data H5Dwrite hdf5 corrupt" =>
        r#"let f = H5Fcreate("f.h5"); let d = H5Dcreate(f, "d", #{ dims: [8], chunk: [4], filter: true });
           let mine = #{ start: [4 * rank], count: [4], collective: true };
           H5Dwrite(d, mine); H5Dread(d); if fixed { H5Dclose(d); d = H5Dopen(f, "d"); }
           H5Dwrite(d, mine); H5Dwrite(d, mine); H5Dclose(d); H5Fclose(f);"#,
    cut_chunk_is_written_back_over_later_data on "hdf5-1.10 hdf5-1.14 hdf5-2": "wrong-data H5Dwrite hdf5 corrupt" =>
        r#"let f = H5Fcreate("f.h5"); let d = H5Dcreate(f, "d", #{ dims: [8], maxdims: [H5S_UNLIMITED], chunk: [4] });
           H5Dset_extent(d, [6]); if fixed { H5Fflush(f); }
           H5Dwrite(d, #{ start: [3 * rank], count: [3], collective: true }); H5Dclose(d); H5Fclose(f);"#,
    short_read_zeroes_written_chunks on "hdf5-1.10+openmpi hdf5-2+openmpi hdf5-1.14+mpich-5": "wrong-data H5Dread hdf5 corrupt" =>
        r#"let f = H5Fcreate("f.h5"); let d = H5Dcreate(f, "d", #{ dims: [4, 512], chunk: [4, 256], fill: "never" });
           if rank == 0 { H5Dwrite(d, #{ count: [4, 256] }); } if fixed { H5Fflush(f); }
           H5Dread(d, #{ collective: true }); H5Dclose(d); H5Fclose(f);"#,
    idle_rank_reads_a_dataset_with_no_storage on "hdf5-1.14 hdf5-2": "collective-mismatch H5Dread hdf5 hang" =>
        r#"let f = H5Fcreate("f.h5"); let d = H5Dcreate(f, "d", #{ dims: [8], chunk: [4], filter: true, alloc_early: fixed });
           H5Dread(d, #{ none: rank == 1, collective: true }); H5Dclose(d); H5Fclose(f);"#,
    one_rank_has_read_what_a_create_broadcasts on "hdf5-1.10 hdf5-1.14+openmpi hdf5-2": "library-error H5Gcreate hdf5 error" =>
        r#"let f = H5Fcreate("f.h5"); H5Gclose(H5Gcreate(f, "a")); H5Fclose(f); let f = H5Fopen("f.h5", #{ write: true });
           if rank == 1 || fixed { H5Lexists(f, "a/b"); } H5Gclose(H5Gcreate(f, "a/b")); H5Fclose(f);"#,
    mpich_refuses_a_short_metadata_broadcast on "hdf5-1.10 hdf5-1.14": "library-error H5Gcreate hdf5 error" =>
        r#"if fixed { profile("openmpi"); }
           let f = H5Fcreate("f.h5"); H5Gclose(H5Gcreate(f, "a")); H5Fclose(f); let f = H5Fopen("f.h5", #{ write: true });
           if rank == 0 { H5Lexists(f, "a/b"); } H5Gclose(H5Gcreate(f, "a/b")); H5Fclose(f);"#,
    rank_0_alone_evicts_from_a_full_cache on "hdf5-1.10 hdf5-2": "library-error H5Gcreate hdf5 error" =>
        r#"let f = H5Fcreate("f.h5", #{ strategy: if fixed { "distributed" } else { "process0" }, dirty_threshold: 512, cache_size: 4096 });
           for i in 0..24 { H5Gclose(H5Gcreate(f, `g${i}`)); } H5Fclose(f);"#,
    one_rank_writes_compressed_data_independently on "hdf5-1.10": "library-error H5Dwrite application error" =>
        r#"ranks(1); if fixed { profile("hdf5-1.14"); } let f = H5Fcreate("f.h5");
           let d = H5Dcreate(f, "d", #{ dims: [8], chunk: [4], filter: true }); H5Dwrite(d); H5Dread(d); H5Dclose(d); H5Fclose(f);"#,
    sync_point_takes_the_types_of_one_ranks_write on "hdf5-1.10": "library-error H5Dwrite hdf5 error" =>
        r#"ranks(1); let f = H5Fcreate("f.h5", #{ dirty_threshold: 512, cache_size: 2048, coll_metadata_write: fixed });
           let d = H5Dcreate(f, "d", #{ dims: [3], chunk: [2], filter: true }); H5Dwrite(d, #{ collective: true }); H5Dclose(d); H5Fclose(f);"#,
    idle_rank_keeps_what_the_others_evict on "hdf5-1.10 hdf5-2": "library-error H5Gcreate hdf5 error" =>
        r#"let f = H5Fcreate("f.h5", #{ dirty_threshold: 512, cache_size: 2048 }); let d = H5Dcreate(f, "d", #{ dims: [4], chunk: [2] });
           H5Dread(d, #{ none: rank == 1 && !fixed }); H5Gclose(H5Gcreate(f, "g")); H5Dclose(d); H5Fclose(f);"#,
    only_chunked_storage_takes_an_extent on "hdf5-1.14": "library-error H5Dset_extent application error" =>
        r#"let f = H5Fcreate("f.h5"); let d = H5Dcreate(f, "d", #{ dims: [8], chunk: if fixed { [4] } else { [] } });
           H5Dset_extent(d, [8]); H5Dclose(d); H5Fclose(f);"#,
    open_allocates_unless_creation_has on "hdf5-1.8 hdf5-1.10 hdf5-1.14 hdf5-2": "argument-mismatch H5Dopen application mismatch" =>
        prepared!("alloc_early: fixed", "", ""),
    open_allocates_unless_a_write_has on "hdf5-1.10 hdf5-1.14": "argument-mismatch H5Dopen application mismatch" =>
        prepared!("", "if fixed { H5Dwrite(d); }", ""),
    open_allocates_only_once on "hdf5-1.10 hdf5-1.14": "argument-mismatch H5Dopen application mismatch" =>
        prepared!("chunk: [100]", "", "if fixed { for i in 0..size { H5Dclose(H5Dopen(f, `d${i}`)); } }"),
    file_outlives_mpi on "hdf5-1.8 hdf5-shutdown-at-exit": "library-error H5Fcreate application error" =>
        r#"H5Fcreate("f.h5"); if fixed { H5close(); }"#,
    access_list_outlives_mpi on "hdf5-1.8": "library-error H5Pset_fapl_mpio application error" =>
        r#"let list = H5Pset_fapl_mpio(); H5Fclose(H5Fcreate("f.h5", #{ comm: list })); if fixed { H5Pclose(list); }"#,
    finalize_closes_a_serial_file on "hdf5-1.10": "library-error H5Fclose application error" =>
        r#"ranks(1); if fixed { profile("hdf5-1.8"); } let f = H5Fcreate("f.h5", #{ serial: true }); MPI_Finalize(); H5Fclose(f);"#,
    serial_reader_beside_the_writers on "hdf5-1.8 hdf5-1.10 hdf5-1.14 lustre": "unflushed-file H5Fopen application pass" =>
        r#"let f = H5Fcreate("f.h5"); H5Fflush(f); H5Gclose(H5Gcreate(f, "g")); if fixed { H5Fflush(f); } MPI_Barrier();
           if rank == 1 { H5Fclose(H5Fopen("f.h5", #{ serial: true })); } H5Fclose(f);"#,
    open_for_writing_twice on "hdf5-1.14": "data-race H5Gcreate application pass" =>
        r#"existing_file("f.h5", #{ hdf5: true }); let f = H5Fopen("f.h5", #{ write: true }); H5Gclose(H5Gcreate(f, "a")); if fixed { H5Fclose(f); }
           let g = H5Fopen("f.h5", #{ write: true }); H5Gclose(H5Gcreate(g, "b")); H5Fclose(g); if !fixed { H5Fclose(f); }"#,
    read_beside_a_write_needs_atomic_mode on "hdf5-1.10 hdf5-1.14": "data-race H5Dread application pass" =>
        r#"let f = H5Fcreate("f.h5"); let d = H5Dcreate(f, "d", #{ dims: [4] }); H5Fset_mpi_atomicity(f, fixed);
           if rank == 0 { H5Dwrite(d); } else { H5Dread(d); } H5Dclose(d); H5Fclose(f);"#,
    flush_on_one_rank_under_each_strategy on "hdf5-1.8 hdf5-1.10 hdf5-2": "collective-mismatch H5Fflush application hang" =>
        r#"for strategy in ["process0", "distributed"] { let f = H5Fcreate("f.h5", #{ strategy: strategy, dirty_threshold: 512 });
           H5Gclose(H5Gcreate(f, "g")); H5Fflush(f); if rank == 0 || fixed { H5Fflush(f); } H5Fclose(f); }"#,
    datasets_of_one_transfer_differ on "hdf5-1.14 hdf5-2": "argument-mismatch H5Dwrite_multi application mismatch" =>
        r#"let f = H5Fcreate("f.h5"); let all = ["a", "b", "c"].map(|name| H5Dcreate(f, name, #{ dims: [2], chunk: [1] }));
           let parts = [all[0], all[if fixed { 1 } else { 1 + rank }]].map(|d| #{ dataset: d, start: [rank], count: [1] });
           H5Dwrite_multi(parts, #{ collective: true }); for d in all { H5Dclose(d); } H5Fclose(f);"#,
    weak_close_ends_in_another_call on "hdf5-1.10 hdf5-1.14": "unflushed-file H5Dcreate application hang" =>
        r#"let f = H5Fcreate("f.h5", #{ close_degree: "weak" }); let d = H5Dcreate(f, "d"); let early = rank == 0 || fixed;
           if early { H5Dclose(d); } H5Fclose(f); MPI_Barrier(); if !early { H5Dclose(d); }"#,
    serial_writer_buffers_its_data on "hdf5-1.14": "unflushed-file H5Fopen application pass" =>
        r#"if rank == 0 { let f = H5Fcreate("f.h5", #{ serial: true }); let d = H5Dcreate(f, "d"); H5Dwrite(d); H5Fflush(f); H5Dwrite(d); if fixed { H5Fflush(f); } }
           MPI_Barrier(); if rank == 1 { H5Dread(H5Dopen(H5Fopen("f.h5", #{ serial: true, locking: false }), "d")); H5close(); } MPI_Barrier();"#,
    reserved_hint_on_one_rank on "mpich openmpi": "argument-mismatch H5Fcreate application mismatch" =>
        r#"H5Fclose(H5Fcreate("f.h5", #{ hints: if rank == 0 || fixed { #{ cb_nodes: 1 } } else { #{} } }));"#,
    chunk_of_4_gib on "hdf5-1.10 hdf5-1.14": "library-error H5Dcreate application error" =>
        r#"if fixed { profile("hdf5-2"); } let f = H5Fcreate("f.h5");
           H5Dclose(H5Dcreate(f, "d", #{ dims: [1 << 30], chunk: [1 << 30], fill: "never" })); H5Fclose(f);"#,
}
