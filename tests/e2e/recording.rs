//! `run`, `record`, `show` and `check DIR`, on real jobs.

use std::fs;
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rankcheck_real_runner::Stack;
use rankcheck_real_runner::process::{ProcessTree, output_of};
use rankcheck_real_runner::stack::Launcher;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Folder, RANKCHECK, Ran, mpi_lock, source};

/// A program of `tests/jobs`, built in a folder of its own.
struct Job {
    stack: Stack,
    folder: TempDir,
    _lock: fs::File,
}

impl Job {
    fn build(stack: &str, name: &str, options: &[&str]) -> Result<Self> {
        let (stack, folder) = (Stack::find(Some(stack))?, TempDir::new()?);
        let mut build = stack.command(&stack.h5pcc);
        build.current_dir(&folder).arg("-g").arg(source("tests/jobs").join(name));
        output_of(build.args(["-o", "job"]).args(options))?;
        Ok(Self { stack, folder, _lock: mpi_lock() })
    }

    fn rankcheck(&self, words: &str) -> Command {
        let mut command = Command::new(RANKCHECK);
        command.current_dir(&self.folder).args(shlex::split(words).unwrap());
        command
    }

    /// `rankcheck WORDS -- mpiexec -n 3 ./job MODES`.
    fn around(&self, words: &str, modes: &str) -> Result<Command> {
        let (launch, mut command) =
            (self.stack.launch(&Launcher::Local, 3)?, self.rankcheck(words));
        command.envs(launch.get_envs().filter_map(|(key, value)| Some((key, value?))));
        command.arg("--").arg(launch.get_program()).args(launch.get_args());
        command.arg("./job").args(modes.split_whitespace());
        Ok(command)
    }

    fn run(&self, modes: &str) -> Result<String> {
        summary(self.around("run --json --timeout 100", modes)?.output()?)
    }

    fn check(&self, words: &str) -> Result<String> {
        summary(self.rankcheck(&format!("check --json {words}")).output()?)
    }

    /// Runs each of `modes`, whose summary must contain the text beside it.
    fn expect(&self, modes: &[(&str, &str)]) -> Result<()> {
        modes.iter().try_for_each(|(modes, expected)| {
            let found = self.run(modes)?;
            ensure!(found.contains(expected), "{modes}: expected `{expected}`, got `{found}`");
            Ok(())
        })
    }
}

/// The verdict, then the first finding's kind, first call and title, or else the reasons.
fn summary(output: Output) -> Result<String> {
    ensure!(!output.stdout.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout)?;
    let (first, verdict) = (&report["findings"][0], report["verdict"].as_str().unwrap());
    let status = ["clean", "fault", "", "inconclusive"].iter().position(|name| *name == verdict);
    assert_eq!(output.status.code(), status.map(|status| status as i32));
    let site = &first["sites"][0];
    let file = site["file"].as_str().and_then(|file| file.rsplit('/').next());
    let detail = match file {
        Some(file) => {
            format!("{} {} {file}:{} {}", first["kind"], site["call"], site["line"], first["title"])
        }
        None => report["reasons"].to_string(),
    };
    Ok(format!("{verdict}: {}", detail.replace('"', "")))
}

const CLEAN: &str = "clean: []";

/// The modes of the C job `name` that state that they are clean.
fn clean_modes(name: &str) -> Result<String> {
    let text = fs::read_to_string(source("tests/jobs").join(name))?;
    let modes =
        text.lines().filter_map(|line| line.strip_prefix("MODE(")?.split_once(", \"clean\")"));
    Ok(modes.map(|mode| mode.0).join(" "))
}

/// Runs `judge.py` in `tests` with `options`, on the cases whose names match `only`.
fn judge(stack: &str, options: &[&str], only: &str) -> Result<()> {
    let (stack, _lock) = (Stack::find(Some(stack))?, mpi_lock());
    let mut judge = Command::new("python3");
    judge
        .current_dir(source("tests"))
        .args(["cases/judge.py", RANKCHECK, "--only", only])
        .args(options);
    match stack.name.as_str() {
        name @ ("mpich" | "openmpi") => judge.args(["--mpi", name]),
        _ => judge.arg("--prefix").arg(stack.hdf5_lib.join("..")),
    };
    Ran::of(&mut judge).exits(0);
    Ok(())
}

#[test]
fn every_case_is_judged_right_on_mpich() -> Result<()> {
    judge("mpich", &[], "")
}

#[test]
fn some_cases_are_judged_right_on_the_other_stacks() -> Result<()> {
    judge("openmpi", &[], "h5py_attr_on_all|f90$|before_field")?;
    judge("hdf5-1.14", &[], "h5py_attr_on_rank0")?;
    judge("hdf5-2", &[], "multi_dataset|leaked|coll_md")
}

#[test]
fn every_correct_mode_is_clean() -> Result<()> {
    let with_hdf5 = ["hdf5.c", "hdf5_data.c", "hdf5_files.c", "hdf5_objects.c"];
    for name in ["mpi.c", "messages.c"].iter().chain(&with_hdf5) {
        Job::build("mpich", name, &["-shlib"])?.expect(&[(&clean_modes(name)?, CLEAN)])?;
    }
    // In one job, the schedules of the modes that contend for a file would multiply.
    let job = Job::build("mpich", "mpiio.c", &["-shlib"])?;
    job.expect(&clean_modes("mpiio.c")?.split(' ').map(|mode| (mode, CLEAN)).collect_vec())?;
    drop(job);
    let collectively = "collective_metadata append objects points turns serial_then_parallel";
    Job::build("openmpi", "hdf5.c", &["-shlib"])?
        .expect(&[(collectively, CLEAN), ("restart", CLEAN)])?;
    Job::build("openmpi", "mpi.c", &["-shlib"])?.expect(&[(&clean_modes("mpi.c")?, CLEAN)])?;
    judge("openmpi", &["--modes", "jobs"], "h5py_modes.py slices")
}

#[test]
fn some_faulty_modes_name_their_calls() -> Result<()> {
    let picked = "ghost_columns|shared_point|left_open|group_per_rank|string_per_rank|one_sync_only|digest_name_per";
    judge("mpich", &["--modes", "jobs"], picked)
}

#[test]
fn a_recording_outlives_a_crash_an_abort_and_a_kill_of_a_rank() -> Result<()> {
    Job::build("mpich", "mpi.c", &["-shlib"])?.expect(&[
        ("killed", "inconclusive: [the log stops early"),
        ("crashes", "inconclusive: [the log stops early"),
        ("aborts", "fault: library-error MPI_Abort mpi.c:"),
        ("ghost_columns killed", "fault: data-race MPI_File_write_all"),
    ])
}

#[test]
fn a_failure_that_only_the_run_shows_ends_at_its_abort_and_blames_nobody() -> Result<()> {
    let job = Job::build("mpich", "mpi.c", &["-shlib"])?;
    let ran = Ran::of(&mut job.around("run --out job.rec --timeout 100", "outlives_abort")?);
    assert!(job.folder.path().join("outlived").exists());
    let ran = ran.exits(1).says("error[library-error]: MPI_File_set_view failed");
    ran.says("owner: not known").says("/outlives_abort`").says("ranks 0-2 in MPI_Abort");
    Ran::of(&mut job.around("run --out aborts --timeout 100", "aborts")?).exits(1);
    let stored = fs::read_to_string(job.folder.path().join("aborts/counterexample.json"))?;
    assert!(stored.contains("ended by MPI_Abort") && !stored.contains("crashed, was killed"));
    Ran::of(&mut job.rankcheck("reproduce job.rec --out bug")).exits(3).says("`--stack NAME`");
    Ran::of(&mut job.rankcheck("replay job.rec --stack mpich")).says("only the recorded run");
    Ok(())
}

#[test]
fn only_a_job_whose_ranks_wait_for_each_other_is_ended() -> Result<()> {
    Job::build("mpich", "mpi.c", &["-shlib"])?.expect(&[
        ("long_compute", CLEAN),
        ("receive_first", "fault: deadlock MPI_Recv"),
        ("polls_for_ever", "fault: deadlock MPI_Iprobe"),
    ])
}

#[test]
fn a_finding_beneath_netcdf_names_the_applications_line() -> Result<()> {
    let options =
        ["-shlib", "-I/usr/lib/x86_64-linux-gnu/netcdf/mpi/include", "-lnetcdf_mpi", "-lpnetcdf"];
    Job::build("openmpi", "netcdf.c", &options)?.expect(&[
        ("netcdf4 pnetcdf", CLEAN),
        ("netcdf4_title_on_rank0", " netcdf.c:17 "),
        ("pnetcdf_uneven_steps", " netcdf.c:4"),
    ])
}

#[test]
fn the_driver_the_stripes_and_the_tag_limit_come_from_the_job() -> Result<()> {
    let job = Job::build("intel-2021.1", "mpi.c", &["-shlib"])?;
    let (stand_in, mut build) = (job.folder.path().join("stripes.so"), Command::new("cc"));
    build
        .args(["-shared", "-fPIC", "-DSTRIPE_SIZE=524288", "-DSTRIPE_COUNT=1", "-o"])
        .arg(&stand_in);
    output_of(build.arg(source("real-runner/rank/c/stripes.c")))?;
    for (mebibytes, expected) in [("2621", CLEAN), ("2622", "MPI_TAG_UB is 524287")] {
        let mut run = job.around("run --json --timeout 100", "far_apart")?;
        run.env("I_MPI_EXTRA_FILESYSTEM", "1").env("I_MPI_EXTRA_FILESYSTEM_FORCE", "lustre");
        let found =
            summary(run.env("LD_PRELOAD", &stand_in).env("MEBIBYTES", mebibytes).output()?)?;
        assert!(found.contains(expected), "{found}");
    }
    Ok(())
}

#[test]
fn under_static_hdf5_only_the_mpi_level_is_checked() -> Result<()> {
    Job::build("mpich", "hdf5.c", &["-noshlib"])?.expect(&[
        ("append", "inconclusive: [HDF5 is linked statically"),
        ("mixed_transfer_modes", "fault: collective-mismatch MPI_"),
    ])
}

#[test]
fn a_recording_is_checked_later_elsewhere_and_under_another_profile() -> Result<()> {
    let job = Job::build("mpich", "mpi.c", &["-shlib"])?;
    let at = |name| job.folder.path().join(name);
    output_of(&mut job.around("record --out 'first: place'", "columns shared_logs")?)?;
    fs::rename(at("first: place"), at("moved"))?;
    fs::remove_file(at("job"))?;
    assert_eq!(job.check("moved")?, CLEAN);
    let without_locks = job.check("moved --profile lustre-noflock")?;
    assert!(without_locks.starts_with("fault: library-error") && without_locks.contains(" mpi.c:"));

    let listing = output_of(&mut job.rankcheck("show moved"))?;
    assert!(listing.contains("[8 * rank + 28, 8]"), "{listing}");
    fs::remove_file(at("moved/rank-1.log"))?;
    assert!(job.check("moved")?.starts_with("inconclusive: [rank 1 left no log"));
    Ok(())
}

#[test]
fn a_recording_outlives_an_interrupt_and_a_kill_of_rankcheck() -> Result<()> {
    let job = Job::build("mpich", "mpi.c", &["-shlib"])?;
    let recorder = job.around("record --out logs", "sleeps")?;
    // A command in the background would ignore SIGINT, so the shell becomes rankcheck.
    let script = r#"(until [ -e asleep ]; do sleep 0.1; done; kill -$0 $$) & exec "$@""#;
    for (signal, reason) in [("INT", "the job was interrupted"), ("KILL", "the log stops early")] {
        let _ = fs::remove_file(job.folder.path().join("asleep"));
        let mut killer = Command::new("sh");
        killer
            .current_dir(&job.folder)
            .args(["-c", script, signal, RANKCHECK])
            .args(recorder.get_args());
        assert!(ProcessTree::spawn(&mut killer)?.wait_for(Duration::from_secs(100))?.is_some());
        let found = job.check("logs")?;
        assert!(found.starts_with(&format!("inconclusive: [{reason}")), "{found}");
        assert!(output_of(&mut job.rankcheck("show logs"))?.contains("MPI_Barrier()  // mpi.c:"));
    }
    Ok(())
}

#[test]
fn a_damaged_recording_is_refused_or_inconclusive() -> Result<()> {
    type Damage = fn(&mut Vec<u8>);
    let damages: [(&str, Damage, i32); 7] = [
        ("rank-1.log", |_| {}, 0),
        ("rank-1.log", Vec::clear, 3),
        ("rank-1.log", |bytes| bytes.truncate(bytes.len() / 2), 3),
        ("rank-1.log", |bytes| bytes[900..].fill(0xff), 3),
        ("rank-1.log", |bytes| bytes[16..24].fill(0xff), 2),
        ("rank-1.log", |bytes| bytes[8] = 99, 2),
        ("recording.json", |bytes| bytes.truncate(40), 2),
    ];
    for (damaged, damage, status) in damages {
        let folder = Folder::new();
        for entry in fs::read_dir(source("real-runner/recordings/hdf5"))? {
            let entry = entry?;
            let mut bytes = fs::read(entry.path())?;
            if entry.file_name() == damaged {
                damage(&mut bytes);
            }
            folder.write(&format!("logs/{}", entry.file_name().display()), bytes);
        }
        folder.run("check logs").exits(status);
    }
    Ok(())
}

#[test]
fn a_command_without_mpi_is_inconclusive_and_foreign_files_are_kept() -> Result<()> {
    let folder = TempDir::new()?;
    let rankcheck =
        |words: &str| Command::new(RANKCHECK).current_dir(&folder).args(words.split(' ')).output();
    let found = summary(rankcheck("run --json -- echo hello")?)?;
    assert!(found.starts_with("inconclusive: [no process of the job got through MPI_Init"));
    assert_eq!(fs::read_dir(&folder)?.count(), 0);
    assert_eq!(rankcheck("run -- ./absent")?.status.code(), Some(2));
    assert_eq!(rankcheck("record --out a -- false")?.status.code(), Some(1));
    assert_eq!(rankcheck("record --out a --timeout 0.1 -- sleep 600")?.status.code(), Some(124));

    fs::write(folder.path().join("recording.json"), "mine")?;
    assert_eq!(rankcheck("record --out . -- true")?.status.code(), Some(2));
    assert_eq!(fs::read_to_string(folder.path().join("recording.json"))?, "mine");
    Ok(())
}
