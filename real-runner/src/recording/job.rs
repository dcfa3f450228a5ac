//! Runs a command with the recorder preloaded.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::format::INNER_SWITCH;
use super::watch::Watch;
use super::{Ending, MANIFEST, Manifest, Recording, headers};
use crate::process::{ProcessTree, interrupted};
use crate::stack::{Family, launcher_release};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/librankcheck.so"));
const LIBRARY_NAME: &str = "librankcheck.so";
const PRELOAD: &str = "LD_PRELOAD";

/// A folder that is ready for one job's logs.
pub struct Recorder {
    folder: PathBuf,
    /// The recorder's library, by a path that `LD_PRELOAD` can hold.
    library: PathBuf,
    _alias: Option<TempDir>,
    /// End the job when its ranks wait for each other.
    pub ends_stalls: bool,
    /// End the job after this long.
    pub limit: Option<Duration>,
}

/// Removes an earlier recording, and refuses a folder where ours would replace other files.
fn clear(folder: &Path) -> Result<()> {
    let ours = [LIBRARY_NAME, INNER_SWITCH].map(|name| folder.join(name));
    if Manifest::read(folder).is_ok() {
        let logs = headers(folder)?.into_iter().map(|(path, _)| path);
        return Ok(logs.chain(ours).filter(|path| path.exists()).try_for_each(fs::remove_file)?);
    }
    let logs = headers(folder)?.into_iter().map(|(path, _)| path);
    let mut taken = logs.chain(ours).chain([folder.join(MANIFEST)]);
    taken.try_for_each(|path| {
        let free = path.symlink_metadata().is_err();
        ensure!(free, "{} is in the way; move it, or choose another folder", path.display());
        Ok(())
    })
}

impl Recorder {
    /// Prepares `folder`, which every node of the job must see. An earlier recording is replaced.
    /// With `inner_calls`, the MPI and system calls that MPI-IO makes are logged too.
    pub fn new(folder: &Path, inner_calls: bool) -> Result<Self> {
        let prepare = || {
            ensure!(cfg!(target_os = "linux"), "recording needs Linux");
            fs::create_dir_all(folder)?;
            let folder = folder.canonicalize()?;
            clear(&folder)?;
            Manifest::new(Ending::Unknown).write(&folder)?;
            fs::write(folder.join(LIBRARY_NAME), LIBRARY)?;
            if inner_calls {
                fs::write(folder.join(INNER_SWITCH), "")?;
            }
            // The loader splits `LD_PRELOAD` at spaces and colons, and expands `$LIB` and the like.
            let plain = !folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte));
            let alias = (!plain).then(TempDir::new).transpose()?;
            let link = alias.as_ref().map(|alias| alias.path().join("recording"));
            link.iter().try_for_each(|link| std::os::unix::fs::symlink(&folder, link))?;
            let library = link.as_ref().unwrap_or(&folder).join(LIBRARY_NAME);
            Ok(Self { folder, library, _alias: alias, ends_stalls: false, limit: None })
        };
        prepare().with_context(|| format!("cannot record in {}", folder.display()))
    }

    /// `others` with the recorder before them.
    pub(crate) fn preload(&self, others: &OsStr) -> OsString {
        let libraries = [self.library.as_os_str(), others];
        libraries[..if others.is_empty() { 1 } else { 2 }].join(OsStr::new(":"))
    }

    /// The command `words`, such that the recorder reaches every rank, even where the words set
    /// `LD_PRELOAD` themselves or start Open MPI, which sends other nodes only what it is told to.
    pub fn command(&self, words: &[OsString]) -> Result<Command> {
        let (program, arguments) = words.split_first().context("no command is given")?;
        let mut command = Command::new(program);
        const LISTED: &str = "OMPI_MCA_mca_base_env_list";
        let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
        if ["mpiexec", "mpirun", "orterun"].iter().any(|launcher| name.starts_with(launcher))
            && let Some((Family::OpenMpi, _)) = launcher_release(program.as_ref(), &[].into())
            && !arguments.iter().any(|word| word == "mca_base_env_list")
        {
            match std::env::var(LISTED) {
                Ok(list) => command.env(LISTED, format!("{list};{PRELOAD}")),
                Err(_) => command.args(["-x", PRELOAD]),
            };
        }
        for (index, word) in arguments.iter().enumerate() {
            let assigned = word.as_bytes().strip_prefix(b"LD_PRELOAD=").map(OsStr::from_bytes);
            let is_value = matches!(&arguments[..index], [.., option, name]
                if name == PRELOAD && option.as_bytes().ends_with(b"env"));
            command.arg(match assigned {
                Some(others) => [PRELOAD.into(), self.preload(others)].join(OsStr::new("=")),
                None if is_value => self.preload(word),
                None => word.clone(),
            });
        }
        Ok(command)
    }

    /// Runs `command` to its end, and reads what it left. `tell` gets news of ranks that wait.
    pub fn record(self, command: &mut Command, tell: impl FnMut(&str)) -> Result<Recording> {
        let set = command.get_envs().find(|(key, _)| *key == PRELOAD);
        let others = set.map_or(std::env::var_os(PRELOAD), |(_, value)| value.map(Into::into));
        command.env(PRELOAD, self.preload(&others.unwrap_or_default()));

        let (start, mut watch) = (Instant::now(), Watch::new(&self.folder, tell));
        let mut ending = Ending::Interrupted;
        let mut job = ProcessTree::spawn(command)?;
        let waited = job.wait_unless(|| {
            if self.limit.is_some_and(|limit| start.elapsed() >= limit) {
                ending = Ending::TimedOut;
            } else if self.ends_stalls && watch.is_stalled() {
                ending = Ending::Stalled;
            }
            Ok(ending != Ending::Interrupted)
        });
        match waited {
            Ok(Some(status)) => {
                ending =
                    Ending::Exited(status.code().unwrap_or(128 + status.signal().unwrap_or(0)));
            }
            Err(error) if !interrupted() => return Err(error),
            _ => {}
        }
        drop(job);
        let mut recording = Recording::read(&self.folder, Manifest::new(ending))?;
        recording.manifest.symbols.learn(recording.logs.values());
        recording.manifest.write(&self.folder)?;
        fs::remove_file(self.folder.join(LIBRARY_NAME))?;
        Ok(recording)
    }
}
