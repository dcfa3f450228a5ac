//! Reads stored recordings, whole and damaged. They are of `tests/jobs`, under Debian's MPICH.

use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use rankcheck_model::call::Call;
use rankcheck_model::profile::Version;
use rankcheck_model::program::{End, OnError};

use super::*;

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("recordings").join(name)
}

/// The recording `name`, after `change` to the bytes of its first log.
fn changed(name: &str, change: impl FnOnce(&mut Vec<u8>)) -> Result<Recording> {
    let logs = headers(&folder(name))?.into_iter().map(|(path, _)| fs::read(path));
    let mut logs: Vec<_> = logs.try_collect()?;
    change(&mut logs[0]);
    let logs = logs.into_iter().map(Log::parse).try_collect()?;
    Ok(Recording::of(logs, Manifest::read(&folder(name))?))
}

#[test]
fn a_stored_recording_gives_its_calls_lines_and_libraries() -> Result<()> {
    let recording = Recording::open(&folder("hdf5"))?;
    let (profile, program) = (recording.profile(), recording.translate().program);
    assert_eq!((profile.hdf5, profile.romio), (Version(1, 10, 8), Version(4, 0, 2)));
    assert!(
        program.gaps.is_empty() && program.ranks.iter().all(|text| matches!(text.end, End::Finish))
    );

    let steps = &program.ranks[2].steps;
    let probe = steps.iter().find(|step| step.name() == "H5Fopen").unwrap();
    assert_eq!(probe.on_error, OnError::Expected);
    let write = steps.iter().find(|step| step.name() == "H5Dwrite").unwrap();
    assert_eq!(short_place(&write.site), "hdf5_modes.h:61");
    let Call::Transfer(_, a) = &*write.call else { panic!("not a transfer") };
    assert_eq!((&a.start[..], &a.count[..], a.collective), (&[2][..], &[1][..], true));
    Ok(())
}

#[test]
fn a_log_that_is_cut_anywhere_never_reads_as_finished() -> Result<()> {
    let length = folder("mpi").join("rank-0.log").metadata()?.len() as usize;
    for cut in (format::header::BYTES..length).step_by(61).chain([length - 1]) {
        let program = changed("mpi", |log| log.truncate(cut))?.translate().program;
        assert!(matches!(program.ranks[0].end, End::Unknown(_)), "cut at {cut}");
    }
    Ok(())
}

#[test]
fn a_later_format_is_refused() {
    let error = changed("mpi", |log| log[8] = 2).err().unwrap();
    assert_eq!(error.to_string(), "its format is 2; this release reads 1");
}

proptest! {
    #![proptest_config(Config { cases: 600, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_log_gives_a_valid_program(
        name in prop::sample::select(&["mpi", "hdf5"][..]),
        edits in prop::collection::vec((any::<Index>(), prop_oneof![0..8u8, any::<u8>()], 1..10usize), 1..4),
    ) {
        let damage = |log: &mut Vec<u8>| {
            let body = &mut log[format::header::BYTES..];
            for (place, byte, run) in edits {
                let start = place.index(body.len());
                body[start..].iter_mut().take(if byte < 0xf0 { 1 } else { run }).for_each(|old| *old = byte);
            }
        };
        let recording = changed(name, damage).unwrap();
        let translation = recording.translate();
        recording.evidence(&translation);
        traffic::Traffic::of(&recording).is_stalled();
        prop_assert!(translation.program.validate().is_ok() && recording.profile().validate().is_ok());
    }
}
