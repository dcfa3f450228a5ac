//! HDF5's rules and protocols.

macro_rules! in_file {
    ($header:literal, $calls:literal) => {
        concat!($header, r#" let f = H5Fcreate("f.h5"); "#, $calls, " H5Fclose(f);")
    };
}

cases! {
    shrinking_and_growing_along_both_axes: "clean" => in_file!("ranks(3);",
        r#"let d = H5Dcreate(f, "d", #{ dims: [6, 6], maxdims: [H5S_UNLIMITED, H5S_UNLIMITED], chunk: [2, 3] });
           for dims in [[2, 9], [8, 3], [4, 12]] { H5Dset_extent(d, dims);
               H5Dwrite(d, #{ start: [0, rank * dims[1] / 3], count: [dims[0], dims[1] / 3], collective: true }); H5Dread(d, #{ collective: true }); }
           H5Dclose(d);"#),
    many_ranks_cut_a_chunk_and_close: "clean" => in_file!("ranks(32);",
        r#"let d = H5Dcreate(f, "d", #{ dims: [size], maxdims: [H5S_UNLIMITED], chunk: [8] });
           H5Dwrite(d, #{ start: [rank], count: [1], collective: true }); H5Dset_extent(d, [size - 3]); H5Dread(d); H5Dclose(d);"#),
    compact_datasets_close_in_any_order: "clean" => in_file!("",
        r#"let d = [0, 1].map(|i| H5Dcreate(f, `d${i}`, #{ dims: [2], compact: true })); H5Fflush(f);
           for i in 0..2 { H5Dwrite(d[i], #{ value: 1 }); } H5Dclose(d[rank]); H5Fflush(f); H5Dclose(d[1 - rank]);"#),
    cutting_a_compressed_chunk: "inconclusive" =>
        r#"let f = H5Fcreate("f"); let d = H5Dcreate(f, "d", #{ dims: [4], maxdims: [H5S_UNLIMITED], chunk: [4], filter: true });
           H5Dset_extent(d, [3]); H5Dclose(d); H5Fclose(f);"#,
    rank_0_alone_writes_a_full_cache_inside_a_compressed_write: "deadlock H5Dwrite hdf5 hang" =>
        r#"profile("mended=hdf5-guessed-entry-length");
           let f = H5Fcreate("f", #{ strategy: "process0", dirty_threshold: 512, cache_size: 2048 });
           let d = H5Dcreate(f, "d", #{ dims: [4], chunk: [2], filter: true });
           H5Dwrite(d, #{ start: [2 * rank], count: [2], collective: true }); H5Dclose(d); H5Fclose(f);"#,
    write_left_out_in_one_turn_of_a_loop: "collective-mismatch H5Dwrite application hang" =>
        r#"ranks(4); let f = H5Fcreate("f");
           for i in 0..4 { let d = H5Dcreate(f, `d${i}`, #{ dims: [size] });
               if rank != 2 || i != 1 { H5Dwrite(d, #{ start: [rank], count: [1], collective: true }); } H5Dclose(d); }
           H5Fclose(f);"#,
    blocks_of_a_chunked_dataset: "clean" => in_file!("ranks(4);",
        r#"let d = H5Dcreate(f, "d", #{ dims: [10, 14], chunk: [3, 4] });
           H5Dwrite(d, #{ start: [5 * (rank / 2), 7 * (rank % 2)], count: [5, 7], collective: true }); H5Dread(d); H5Dclose(d);"#),
    blocks_that_overlap: "data-race H5Dwrite application pass" => in_file!("",
        r#"let d = H5Dcreate(f, "d", #{ dims: [10, 14], chunk: [3, 4] });
           H5Dwrite(d, #{ start: [0, 6 * rank], count: [10, 7], collective: true }); H5Dclose(d);"#),
    a_closed_second_identifier_is_no_leak: "collective-mismatch H5Dwrite application hang" => in_file!("",
        r#"H5Fclose(H5Freopen(f)); let d = H5Dcreate(f, "d", #{ dims: [4] });
           if rank == 0 { H5Dwrite(d, #{ collective: true }); } H5Dclose(d);"#),
    growing_in_two_dimensions: "clean" => in_file!("ranks(3);",
        r#"let d = H5Dcreate(f, "d", #{ dims: [0, 0], maxdims: [H5S_UNLIMITED, H5S_UNLIMITED], chunk: [1, 2] });
           for n in 1..5 { H5Dset_extent(d, [n, 3 * n]); H5Dwrite(d, #{ start: [n - 1, rank], stride: [1, 3], count: [1, n] }); }
           MPI_Barrier(); H5Dread(d); H5Dclose(d);"#),
    shared_compressed_chunks: "clean" => in_file!("ranks(5);",
        r#"let d = H5Dcreate(f, "d", #{ dims: [30], chunk: [7], filter: true });
           for half in 0..2 { H5Dwrite(d, #{ start: [6 * rank + 3 * half], count: [3], collective: true }); }
           H5Dread(d, #{ collective: true }); H5Dclose(d);"#),
    compressed_with_a_conversion: "library-error H5Dwrite application error" => in_file!("",
        r#"let d = H5Dcreate(f, "d", #{ dims: [8], chunk: [4], filter: true });
           H5Dwrite(d, #{ start: [4 * rank], count: [4], collective: true, convert: rank == 1 }); H5Dclose(d);"#),
    chunk_by_chunk: "clean" => in_file!(r#"ranks(3); profile("hdf5-1.10");"#,
        r#"let d = H5Dcreate(f, "d", #{ dims: [12], chunk: [5] });
           H5Dwrite(d, #{ start: [4 * rank], count: [4], collective: true, multi_chunk: true }); H5Dread(d); H5Dclose(d);"#),
    independent_write_then_read: "data-race H5Dread application pass" => in_file!("",
        r#"let d = H5Dcreate(f, "d", #{ dims: [2] }); H5Dwrite(d, #{ start: [rank], count: [1] }); H5Dread(d); H5Dclose(d);"#),
    transfer_modes_differ: "collective-mismatch H5Dwrite application hang" => in_file!("",
        r#"let d = H5Dcreate(f, "d", #{ dims: [2] }); H5Dwrite(d, #{ start: [rank], count: [1], collective: rank == 0 }); H5Dclose(d);"#),
    selection_past_the_extent: "library-error H5Dwrite application error" => in_file!("",
        r#"let d = H5Dcreate(f, "d", #{ dims: [1] }); H5Dwrite(d, #{ start: [rank], count: [1] }); H5Dclose(d);"#),
    compact_data_is_metadata: "argument-mismatch H5Dwrite application mismatch" => in_file!("",
        r#"let d = H5Dcreate(f, "d", #{ dims: [2], compact: true }); H5Dwrite(d, #{ value: rank }); H5Dclose(d);"#),
    same_call_on_different_objects: "argument-mismatch H5Acreate application mismatch" => in_file!("",
        r#"let g = [H5Gcreate(f, "a"), H5Gcreate(f, "b")]; H5Aclose(H5Acreate(g[rank], "x")); for group in g { H5Gclose(group); }"#),
    one_object_by_two_paths: "clean" => in_file!("",
        r#"H5Gclose(H5Gcreate(f, "a/b", #{ intermediate: true })); H5Lcreate_soft(f, "/a/b", f, "s");
           let g = H5Gopen(f, ["a/b", "s"][rank]); H5Aclose(H5Acreate(g, "x")); H5Gclose(g);"#),
    moved_link_is_gone: "library-error H5Gopen application error" => in_file!("",
        r#"H5Gclose(H5Gcreate(f, "a")); H5Lmove(f, "a", f, "b"); H5Gclose(H5Gopen(f, "b")); H5Gclose(H5Gopen(f, "a"));"#),
    few_creates_in_turns: "clean" => in_file!("",
        r#"if rank == 1 { MPI_Recv(0); } for i in 0..5 { H5Gclose(H5Gcreate(f, `g${i}`)); } if rank == 0 { MPI_Send(1); }"#),
    many_creates_in_turns: "deadlock H5Gcreate application hang" => in_file!("",
        r#"if rank == 1 { MPI_Recv(0); } for i in 0..400 { H5Gclose(H5Gcreate(f, `g${i}`)); } if rank == 0 { MPI_Send(1); }"#),
    create_in_turns_after_a_flush: "deadlock H5Gcreate application pass" => in_file!("",
        r#"H5Fflush(f); if rank == 1 { MPI_Recv(0); } H5Gclose(H5Gcreate(f, "g")); if rank == 0 { MPI_Send(1); }"#),
    dataset_open_at_close: "library-error H5Dcreate application error" => in_file!("", r#"H5Dcreate(f, "d");"#),
    weak_close_ends_with_the_last_object: "clean" =>
        r#"let f = H5Fcreate("f.h5", #{ close_degree: "weak" }); let d = H5Dcreate(f, "d"); H5Fclose(f); H5Dclose(d); H5Fclose(H5Fopen("f.h5"));"#,
    strong_close_takes_the_objects: "clean" =>
        r#"let f = H5Fcreate("f.h5", #{ close_degree: "strong" }); H5Dcreate(f, "d"); H5Fclose(f); H5Fclose(H5Fopen("f.h5"));"#,
    leak_on_one_rank: "unflushed-file H5Iget_file_id application hang" =>
        r#"let f = H5Fcreate("f.h5"); if rank == 0 { H5Iget_file_id(f); } H5Fclose(f); MPI_Barrier();"#,
    leak_until_finalize: "unflushed-file H5Iinc_ref application pass" => in_file!("", "H5Iinc_ref(f);"),
    finalize_closes_what_is_open: "clean" => r#"H5Gcreate(H5Fcreate("f.h5"), "g");"#,
    access_list_copied_by_one_rank: "collective-mismatch H5Pcopy application hang" =>
        r#"let list = H5Pset_fapl_mpio(); if rank == 0 { H5Pclose(H5Pcopy(list)); } H5Fclose(H5Fcreate("f.h5", #{ comm: list })); H5Pclose(list);"#,
    serial_readers_after_a_parallel_close: "clean" => in_file!("ranks(40);",
        r#"let d = H5Dcreate(f, "d", #{ dims: [size] }); H5Dwrite(d, #{ start: [rank], count: [1] }); H5Dclose(d); H5Fclose(f);
           f = H5Fopen("f.h5", #{ serial: true }); d = H5Dopen(f, "d"); H5Dread(d); H5Dclose(d);"#),
    serial_writers_in_turns: "clean" =>
        r#"ranks(4); for turn in 0..size { if turn == rank {
               let f = if rank == 0 { H5Fcreate("f.h5", #{ serial: true }) } else { H5Fopen("f.h5", #{ serial: true, write: true }) };
               H5Gclose(H5Gcreate(f, `g${rank}`)); H5Gclose(H5Gopen(f, "g0")); H5Fclose(f);
           } MPI_Barrier(); }"#,
    serial_writer_beside_a_reader: "library-error H5Fopen application error" =>
        r#"existing_file("f.h5", #{ hdf5: true }); H5Fclose(H5Fopen("f.h5", #{ serial: true, write: rank == 0 }));"#,
    reader_does_not_wait_for_the_writer: "unflushed-file H5Fopen application pass" =>
        r#"existing_file("f.h5", #{ hdf5: true }); let f = H5Fopen("f.h5", #{ comm: MPI_COMM_SELF, write: rank == 0 });
           if rank == 0 { H5Gclose(H5Gcreate(f, "g")); } H5Fclose(f);"#,
    dataset_from_before_the_job: "clean" =>
        r#"existing_file("f.h5", #{ hdf5: true }); let f = H5Fopen("f.h5", #{ write: true });
           let d = H5Dopen(f, "a/d", #{ shape: #{ dims: [2], maxdims: [4], chunk: [1] } }); H5Dset_extent(d, [4]);
           H5Dwrite(d, #{ start: [2 * rank], count: [2], collective: true }); H5Dread(d); H5Dclose(d); H5Fclose(f);"#,
    dataset_of_unknown_shape: "inconclusive" =>
        r#"existing_file("f.h5", #{ hdf5: true }); H5Dread(H5Dopen(H5Fopen("f.h5"), "d"));"#,
    independent_write_on_nfs: "library-error H5Dwrite hdf5 error" => in_file!(r#"profile("nfs");"#,
        r#"let d = H5Dcreate(f, "d", #{ dims: [2] }); H5Dwrite(d, #{ start: [rank], count: [1] }); H5Dclose(d);"#),
}

#[test]
fn a_stale_chunk_is_reported_though_the_job_then_aborts() {
    let report = crate::check(
        r#"let d = H5Dcreate(H5Fcreate("f.h5"), "d", #{ dims: [4 * size], chunk: [4], filter: true });
           for step in 1..=2 { H5Dwrite(d, #{ start: [4 * rank], count: [4], collective: true, value: step }); H5Dread(d); }
           MPI_Barrier(); MPI_Abort();"#,
    );
    let mut all =
        report.findings.iter().map(|finding| format!("{} {}", finding.kind, finding.owner));
    assert!(all.any(|found| found == "wrong-data hdf5"), "{:#?}", report.findings);
}
