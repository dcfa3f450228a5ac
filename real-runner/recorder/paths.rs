//! Paths, in a form that is the same on all ranks, and the file systems that they lie on.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::call::Call;
use crate::digest::Shared;
use crate::format::Key;
use crate::log;

pub fn from_c(text: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(text))
}

/// The absolute path of the directory entry itself, which may be a symbolic link.
pub fn entry(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_default();
    let resolved = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    resolved().unwrap_or(path)
}

/// The absolute path of the file that `path` leads to.
pub fn target(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| entry(path))
}

/// Logs `path` behind `prefix`, and what is there before the call.
pub fn describe(call: &mut Call, prefix: &[u8], path: &Path) {
    call.fields.text(Key::Path, [prefix, path.as_os_str().as_bytes()].concat());
    if call.by_user() {
        call.fields.int(Key::Before, path.metadata().map_or(-1, |file| file.len() as i64));
        call.fields.int(Key::Time, UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as i64));
    }
}

/// A path for MPI-IO or HDF5, which may begin with a driver's name as in `lustre:out.h5`.
pub fn library_path(call: &mut Call) {
    let text = call.take().text();
    let letters = text.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
    let drivers = ["ufs", "nfs", "lustre", "gpfs", "xfs", "panfs", "pvfs2", "daos", "testfs"];
    let prefixed = text.get(letters) == Some(&b':')
        && drivers.iter().any(|driver| text[..letters].eq_ignore_ascii_case(driver.as_bytes()));
    let (prefix, path) = text.split_at(if prefixed { letters + 1 } else { 0 });
    let path = target(from_c(path));
    describe(call, prefix, &path);
    note_mounts(path.parent().unwrap_or(&path));
    OF_LIBRARIES.lock().insert(path, ());
}

static OF_LIBRARIES: Shared<PathBuf, ()> = Shared::new();

pub fn is_used_by_library(path: &Path) -> bool {
    OF_LIBRARIES.lock().contains_key(path)
}

/// Notes the mounts above `folder`, without their servers and of their options only those for locks.
fn note_mounts(folder: &Path) {
    const MOST_FOLDERS: usize = 16;
    static NOTED: Shared<PathBuf, ()> = Shared::new();
    let mut noted = NOTED.lock();
    if noted.len() == MOST_FOLDERS || noted.insert(folder.into(), ()).is_some() {
        return;
    }
    let mounts = fs::read("/proc/self/mounts").unwrap_or_default();
    let mut table = format!("{}\n", folder.display());
    for line in String::from_utf8_lossy(&mounts).lines() {
        if let [_, point, kind, options, ..] = line.split(' ').collect::<Vec<_>>()[..]
            && folder.starts_with(point.replace("\\040", " "))
        {
            let locks: Vec<_> = options.split(',').filter(|name| name.contains("lock")).collect();
            table += &format!("- {point} {kind} {}\n", locks.join(","));
        }
    }
    log::fact("mounts", table);
}
