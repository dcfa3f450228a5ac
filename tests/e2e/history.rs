//! The reports, the libraries' old bugs, today's hazards and the field reports.

use anyhow::{Context, Result};
use itertools::Itertools;
use rankcheck::model::profile::Defect;
use rankcheck::model::report::{Owner, Report, Verdict};
use rankcheck::scenario::{Expectation, Settings};

use crate::support::{Folder, Ran};

#[path = "../../examples/history.rs"]
#[expect(dead_code, reason = "its `main` rewrites the page")]
mod page;

use page::{FOLDERS, Row, path};

/// Runs `rankcheck check scenarios/WORDS --json`.
fn check(words: &str) -> Ran {
    Folder::new().run(&format!("check scenarios/{words} --json"))
}

/// The owner that a scenario's opening comment names.
fn stated_owner(source: &str) -> Option<Owner> {
    let comment = source.lines().map_while(|line| line.strip_prefix("// ")).join(" ");
    let owners = [
        ("the application's", Owner::Application),
        ("HDF5's", Owner::Hdf5),
        ("the MPI library's", Owner::MpiLibrary),
        ("the file system's", Owner::FileSystem),
    ];
    let stated = |words: &str| comment.contains(&format!("The fault is {words}."));
    owners.into_iter().find(|(words, _)| stated(words)).map(|(_, owner)| owner)
}

/// The line that is marked as guilty, or else the last that has the report's guilty call.
fn stated_line(name: &str, source: &str) -> Option<u32> {
    let mark = match name {
        "leaked_id" => "H5Iget_file_id(",
        "lustre_close" => "H5Fclose(",
        "lustre_tag_overflow" => "MPI_File_write_at_all(",
        "nfs_lock" => "H5Fcreate(",
        "set_size" | "zero_chunk" => "H5Dcreate(",
        _ => "// guilty",
    };
    (1..).zip(source.lines()).filter(|(_, line)| line.contains(mark)).last().map(|(at, _)| at)
}

#[test]
fn each_fault_has_its_kind_line_and_owner_and_each_fix_is_clean() -> Result<()> {
    let page = std::fs::read_to_string(path("results/history.md"))?;
    let mut wrong = Vec::new();
    for ((folder, _), least) in FOLDERS.into_iter().zip([6, 20, 19, 32]) {
        let rows = Row::all(folder)?;
        assert!(rows.len() >= least, "scenarios/{folder} has lost a scenario");
        for row in rows {
            let name = row.file.file_stem().unwrap().to_string_lossy();
            let scenario = rankcheck::input::scenario(&row.file)?;
            let (kind, source) =
                (scenario.instantiate(&Settings::default())?.expected, scenario.source());
            let stated = (kind, stated_owner(source), stated_line(&name, source), Verdict::Clean);
            let first = row.old.findings.first();
            let found = (
                first.map(|first| Expectation::Kind(first.kind)),
                first.map(|first| first.owner),
                first.and_then(|first| first.sites[0].line),
                row.fixed.verdict,
            );
            if found != stated {
                wrong.push(format!("{name}: {found:?}, not {stated:?}"));
            } else if !page.contains(&row.outcome()) {
                wrong.push(format!("results/history.md lacks {}", row.outcome()));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    Ok(())
}

#[test]
fn three_more_ranks_change_no_cause() -> Result<()> {
    let cause = |report: &Report| {
        report.findings.first().map(|first| (first.kind, first.owner, first.sites[0].line))
    };
    for (folder, _) in FOLDERS {
        for Row { file, old, .. } in Row::all(folder)? {
            let scenario = rankcheck::input::scenario(&file)?;
            let [faulty, fixed] =
                [false, true].map(|fixed| page::check(&scenario, Some(old.ranks + 3), fixed));
            assert_eq!(
                (cause(&faulty?), fixed?.verdict),
                (cause(&old), Verdict::Clean),
                "{}",
                file.display()
            );
        }
    }
    Ok(())
}

#[test]
fn a_variant_alone_separates_its_fault_from_its_fix() -> Result<()> {
    for Row { file, old, fixed, .. } in Row::all("variants")? {
        let differing = Defect::all().filter(|&d| old.profile.has(d) != fixed.profile.has(d));
        let names = differing.map(|defect| defect.name().replace('-', "_")).collect_vec();
        assert_eq!(names, [file.file_stem().unwrap().to_string_lossy()]);
        let source = std::fs::read_to_string(&file)?;
        let (_, calls) = source.split_once("\n\n").context("a blank line ends the statements")?;
        assert!(!calls.contains("fixed"), "{} repairs the program too", file.display());
    }
    Ok(())
}

#[test]
fn each_variant_goes_wrong_in_the_function_that_was_fixed() {
    check("field/hdf5_chunk_owners.rhai").exits(1).says("H5D__chunk_redistribute_shared_chunks");
    check("field/mpich_tuning_differs.rhai").exits(1).says("rank 1 enters MPI_Allgather");
    for (name, function) in [
        ("romio_tag_overflow", "ADIOI_W_Exchange_data"),
        ("romio_one_sided_size_check", "ADIOI_GEN_Resize"),
        ("romio_local_info_check", "MPI_Comm_dup"),
        ("romio_unchecked_amode", "waits in MPI_Bcast"),
        ("romio_close_without_barrier", "ADIO_Get_shared_fp"),
        ("romio_deferred_striping", "ADIOI_LUSTRE_Get_striping_info"),
        ("romio_unbounded_sends", "ADIOI_LUSTRE_W_Exchange_data"),
        ("romio_create_communicator", "MPI_Barrier in ADIOI_GEN_OpenColl"),
        ("romio_deferred_excl", "ADIO_ImmediateOpen"),
        ("hdf5_empty_transfer_returns", "MPI_File_set_view"),
        ("hdf5_lazy_view_reset", "MPI_File_set_view"),
        ("hdf5_independent_eviction", "H5AC__run_sync_point"),
        ("hdf5_idle_rank_info", "MPI_File_set_view"),
        ("hdf5_idle_chunk_lookup", "rank 1 enters MPI_Bcast"),
        ("hdf5_collective_chunk_lookup", "rank 0 enters MPI_Bcast"),
        ("hdf5_read_flag_left_off", "H5C_protect"),
        ("hdf5_rank_zero_reads_collectively", "H5D__multi_chunk_collective_io"),
        ("hdf5_skipped_broadcast", "H5FD__mpio_close"),
        ("hdf5_sync_point_in_transfer", "H5AC__run_sync_point"),
    ] {
        check(&format!("variants/{name}.rhai")).exits(1).says(function);
    }
}

#[test]
fn the_tags_overflow_where_the_real_library_s_do() {
    // Round 5,243 is the first whose tags pass 524,287. Rounds are stripes here.
    for (stripe_kib, last_clean) in [(1024, 5242), (4096, 20971), (256, 1310)] {
        let spanning = |span_mib: u32| {
            let settings = format!("--set stripe_kib={stripe_kib} --set span_mib={span_mib}");
            check(&format!("reports/lustre_tag_overflow.rhai {settings}"))
        };
        spanning(last_clean).exits(0);
        let report = spanning(last_clean + 1).exits(1).json();
        for (rank, count) in [2, 1, 1].into_iter().enumerate() {
            let note = report["findings"][0]["notes"][1 + rank].as_str().unwrap_or_default();
            let wanted = format!("rank {rank}: MPI_Waitall(count={count})");
            assert!(note.starts_with(&wanted), "{note}");
        }
    }
}

#[test]
fn the_repaired_set_size_is_clean_from_2_to_64_ranks() {
    let report = check("reports/set_size.rhai --ranks 2..64 --set fixed=true").exits(0).json();
    assert_eq!(report["checked"], serde_json::json!([[2, 64]]));
}

#[test]
fn a_search_that_is_cut_short_is_inconclusive() {
    let fixed = "variants/hdf5_skipped_broadcast.rhai --set fixed=true";
    check(fixed).exits(0);
    check(&format!("{fixed} --max-states 2")).exits(3).says("2 states");
}
