//! A researcher's steps and properties, through the public API alone, and `rankcheck compare`.

use std::sync::Arc;

use itertools::Itertools;
use rankcheck::model::call::SendMode;
use rankcheck::model::engine::{Happening, IoResult, Rank, Run, Steps, Value};
use rankcheck::model::fs::{Extent, overlay, size_of};
use rankcheck::model::hdf5::Flush;
use rankcheck::model::mpi::Message;
use rankcheck::model::mpiio::{File, Hints, romio};
use rankcheck::model::protocols::{Aggregators, Exchange, MetadataFlush};
use rankcheck::model::report::{Finding, Kind, Owner, Report, SystemCallName, Verdict};
use rankcheck::properties::compare::{Candidate, Case, Change, Error, compare};
use rankcheck::properties::{Property, finding, site};
use rankcheck::scenario::Scenario;
use serde_json::json;

use crate::support::{Folder, Ran};

#[path = "../../examples/no_closing_collective.rs"]
#[expect(dead_code, reason = "its `main` only prints")]
mod no_closing_collective;
#[path = "../../examples/polite_locks.rs"]
#[expect(dead_code, reason = "its `main` only prints")]
mod polite_locks;

const MANUAL: &str = include_str!("../../docs/protocols.md");

fn cause(report: &Report) -> (Kind, Owner, &str) {
    let first = &report.findings[0];
    (first.kind, first.owner, &first.sites[0].call)
}

#[track_caller]
fn assert_shown(printed: &str) {
    assert!(MANUAL.contains(printed), "docs/protocols.md lacks:\n{printed}");
}

/// The part of this file that starts with `first` and ends before `next`.
fn between(first: &str, next: &str) -> &'static str {
    let source = include_str!("protocols.rs");
    let from = &source[source.find(&format!("\n{first}")).unwrap() + 1..];
    &from[..from.find(next).unwrap()]
}

#[test]
fn dropping_the_closing_collective_saves_one_and_loses_a_later_write() -> Result<(), Error> {
    let source = include_str!("../../examples/no_closing_collective.rs");
    assert!(source.lines().count() < 80 && MANUAL.contains(source));
    let comparison = no_closing_collective::experiment()?;
    let changes = comparison.cases.iter().map(|case| case.change).collect_vec();
    assert_eq!(changes, [Change::Unchanged, Change::Unchanged, Change::Broke, Change::Broke]);
    for Case { before, after, .. } in comparison.with(Change::Unchanged) {
        assert_eq!(before.counts.unwrap().collectives, after.counts.unwrap().collectives + 1);
    }
    for case in comparison.with(Change::Broke) {
        assert_eq!(cause(&case.after), (Kind::WrongData, Owner::MpiLibrary, "MPI_File_write_at"));
    }
    assert_shown(&comparison.to_string());
    Ok(())
}

#[test]
fn staggered_retries_can_livelock_and_one_order_cannot() -> Result<(), Error> {
    assert!(MANUAL.contains(include_str!("../../examples/polite_locks.rs")));
    let comparison = polite_locks::experiment()?;
    let case = comparison.cases.iter().exactly_one().unwrap();
    assert_eq!(case.change, Change::Mended);
    assert_eq!(cause(&case.before), (Kind::Livelock, Owner::MpiLibrary, "MPI_File_write"));
    assert_shown(&comparison.to_string());
    Ok(())
}

/// An exchange in one round. With `blocking`, a rank sends all its data before it receives any.
struct OneRound {
    blocking: bool,
}

impl Exchange for OneRound {
    fn write<'a>(
        &'a self,
        rank: &'a Rank,
        file: &'a mut File,
        plan: &'a romio::Plan,
    ) -> Steps<'a, IoResult<()>> {
        Box::pin(async move {
            let (_frame, comm) = (rank.enter("one_round"), file.comm().clone());
            let (mut sends, mut data) = (Vec::new(), Vec::new());
            for (to, pieces) in plan.my_requests() {
                let message = Message::new(0, size_of(pieces), Value::new(pieces.to_vec()));
                sends.push(rank.isend(&comm, to, SendMode::Standard, message).await);
                if self.blocking {
                    rank.waitall(std::mem::take(&mut sends)).await;
                }
            }
            for (from, _) in plan.others_requests() {
                let message = rank.recv(&comm, from as i32, 0).await?;
                data.extend_from_slice(message.value.items::<Extent>());
            }
            rank.waitall(sends).await;
            for run in overlay(&data).chunk_by(|a, b| a.end() == b.offset) {
                romio::write_contig(rank, file, run).await?;
            }
            romio::share_result(rank, file, Ok(())).await
        })
    }
}

#[test]
fn an_exchange_of_one_s_own_moves_the_data_unless_its_sends_block() -> Result<(), Error> {
    assert_shown(between("/// An exchange in one round", "\n#[test]"));
    let [started, blocking] = [false, true].map(|blocking| {
        let mut candidate = Candidate::default();
        candidate.protocols.exchange = Arc::new(OneRound { blocking });
        candidate
    });
    let cases = compare(&started, &blocking, &[Scenario::new("columns", COLUMNS)?], 2..=5)?.cases;
    assert_eq!(cases.len(), 4);
    for Case { before, after, .. } in cases {
        assert_eq!(before.counts.map(|counts| counts.writes), Some(1));
        assert_eq!(cause(&after), (Kind::Deadlock, Owner::MpiLibrary, "MPI_File_write_all"));
    }
    Ok(())
}

/// Every rank aggregates, the last one first.
struct Everyone;

impl Aggregators for Everyone {
    fn choose(&self, nodes: &[u32], _: &Hints) -> Vec<u32> {
        (0..nodes.len() as u32).rev().collect()
    }
}

/// Only rank 0 may write to the file system.
struct OneWriter;

impl Property for OneWriter {
    fn check(&self, run: &Run) -> Vec<Finding> {
        let stray = run.trace.iter().find(|event| {
            matches!(&event.what, Happening::System(call) if call.name == SystemCallName::Write)
                && event.place.rank.0 > 0
        });
        Vec::from_iter(stray.map(|event| {
            let sites = vec![site(run, &[event.place], "writes here")];
            finding(Kind::DataRace, Owner::MpiLibrary, "a second rank writes", sites, "")
        }))
    }

    fn needs_trace(&self) -> bool {
        true
    }
}

const COLUMNS: &str = r#"let file = MPI_File_open("out.dat", #{ hints: #{ cb_buffer_size: 16 } });
    MPI_File_set_view(file, #{ disp: 8 * rank, blocks: [[0, 8]], extent: 8 * size });
    MPI_File_write_all(file, #{ bytes: 16 });
    MPI_File_close(file);"#;

#[test]
fn more_aggregators_take_fewer_rounds_and_break_a_property_of_one_s_own() -> Result<(), Error> {
    assert_shown(between("/// Only rank 0 may", "\nconst"));
    let (mut library, mut everyone) = (Candidate::default(), Candidate::default());
    everyone.protocols.aggregators = Arc::new(Everyone);
    let scenarios = [Scenario::new("columns", COLUMNS)?];
    let case = compare(&library, &everyone, &scenarios, [4])?.cases.remove(0);
    assert_eq!([case.before, case.after].map(|report| report.counts.unwrap().rounds), [4, 1]);

    library.properties.push(Arc::new(OneWriter));
    everyone.properties.push(Arc::new(OneWriter));
    let case = compare(&library, &everyone, &scenarios, [4])?.cases.remove(0);
    assert_eq!(case.change, Change::Broke);
    let first = &serde_json::to_value(&case.after)?["findings"][0];
    assert_eq!(first["title"], "a second rank writes");
    assert_eq!((&first["kind"], &first["sites"][0]["line"]), (&json!("data-race"), &json!(3)));
    Ok(())
}

/// Writes its share of the entries. With `skips`, a rank that has none leaves out the barrier.
struct Shares {
    skips: bool,
}

impl MetadataFlush for Shares {
    fn flush<'a>(
        &'a self,
        rank: &'a Rank,
        mut flush: Flush<'a>,
        dirty: &'a [Extent],
    ) -> Steps<'a, IoResult<()>> {
        Box::pin(async move {
            let (_frame, mine) = (rank.enter("flush_shares"), flush.share(dirty));
            flush.write(rank, mine).await?;
            if !(self.skips && mine.is_empty()) {
                rank.barrier(flush.comm()).await;
            }
            Ok(())
        })
    }
}

#[test]
fn a_flush_that_idle_ranks_skip_hangs_in_the_researcher_s_function() -> Result<(), Error> {
    let [all, busy] = [false, true].map(|skips| {
        let mut candidate = Candidate::default();
        candidate.protocols.metadata_flush = Arc::new(Shares { skips });
        candidate
    });
    let scenarios = [Scenario::new("empty", r#"H5Fclose(H5Fcreate("out.h5"));"#)?];
    let cases = compare(&all, &busy, &scenarios, [1, 2])?.cases;
    assert_eq!((cases[0].after.verdict, cases[1].change), (Verdict::Clean, Change::Broke));
    assert_eq!(cause(&cases[1].after), (Kind::Deadlock, Owner::Hdf5, "H5Fclose"));
    let symptom = cases[1].after.findings[0].symptom.as_ref().unwrap();
    assert_eq!(symptom.groups[0].stack.last().unwrap(), "flush_shares");
    Ok(())
}

fn changes(comparison: &serde_json::Value) -> Vec<&str> {
    let cases = comparison["cases"].as_array().unwrap();
    cases.iter().map(|case| case["change"].as_str().unwrap()).collect()
}

/// Runs `rankcheck compare scenarios/WORDS --json`.
fn command(words: &str) -> Ran {
    Folder::new().run(&format!("compare scenarios/{words} --json"))
}

#[test]
fn the_command_holds_a_variant_against_its_fix() {
    let scenarios = "variants/romio_missing_lock.rhai scenarios/starter.rhai --ranks 2..3";
    let broken = command(&format!("{scenarios} --after romio-missing-lock")).exits(1).json();
    assert_eq!(changes(&broken), ["broke", "broke", "unchanged", "unchanged"]);
    let checked = Folder::new().run("check scenarios/variants/romio_missing_lock.rhai --json");
    let mut findings = checked.exits(1).json()["findings"].take();
    // `check` alone adds a note that names the guilty call's file.
    findings[0]["notes"].as_array_mut().unwrap().remove(0);
    assert_eq!(broken["cases"][0]["after"]["findings"], findings);

    let mended = command(&format!("{scenarios} --before romio-missing-lock")).exits(0).json();
    assert_eq!(changes(&mended)[..2], ["mended"; 2]);

    // The variant's Lustre driver runs on both sides.
    let shared = command("starter.rhai --after romio-unbounded-sends").json();
    assert_eq!(shared["cases"][0]["before"]["profile"]["driver"], "lustre");
}

#[test]
fn the_command_counts_the_locks_of_two_profiles() {
    let comparison = command("starter.rhai --before openmpi --after nfs").exits(0).json();
    let locks = |side: &str| comparison["cases"][0][side]["counts"]["locks"].as_u64().unwrap();
    assert!(locks("before") < locks("after"), "{comparison}");
}

#[test]
fn the_command_decides_nothing_from_a_cut_search_and_refuses_bad_names() {
    let cut = "variants/hdf5_skipped_broadcast.rhai --set fixed=true --after nfs --max-states 2";
    assert_eq!(changes(&command(cut).exits(3).json()), ["undecided"]);
    for (words, complaint) in [
        ("--after lustr", "did you mean `lustre`"),
        ("--after nfs --set colour=1", "parameter `colour`"),
        ("--ranks 2", "--before"),
        ("missing.rhai --after nfs", "No such file"),
    ] {
        command(&format!("starter.rhai {words}")).exits(2).says(complaint);
    }
}
