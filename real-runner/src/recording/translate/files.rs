//! The files that a job names: which were there before it, and which can matter.

use rankcheck_model::RankId;
use rankcheck_model::call::Name;
use rankcheck_model::program::{ExistingFile, MAX_OFFSET};
use rustc_hash::FxHashMap;

use super::posix::{O_ACCMODE, O_CREAT, O_EXCL};
use crate::recording::Recording;
use crate::recording::format::{Api, Key, Origin};
use crate::recording::log::Logged;

#[derive(Default)]
struct File {
    /// When a rank first looked, and the size that it found.
    first: Option<(i64, i64)>,
    user: Option<RankId>,
    /// Several ranks use it.
    shared: bool,
    /// A call of POSIX may change it.
    changed: bool,
    /// It is locked, or MPI-IO or HDF5 uses it, or it takes the place of such a file.
    watched: bool,
    /// An exclusive open of it failed.
    contested: bool,
    opened_by_hdf5: bool,
    made_by_hdf5: bool,
    /// A process made it with the serial driver.
    made_alone: bool,
}

pub(super) struct Files(FxHashMap<Name, File>);

/// `path` without a prefix such as `lustre:`. The recorder makes every path absolute.
pub(super) fn bare(path: &str) -> &str {
    &path[path.find('/').unwrap_or(0)..]
}

impl Files {
    pub fn of(recording: &Recording) -> Self {
        let (mut files, mut renames) = (Self(FxHashMap::default()), Vec::new());
        for (rank, log) in recording.logs() {
            let mut paths = FxHashMap::default();
            for call in log.select(|_, origin| origin == Origin::User) {
                let descriptor = call.results().get(Key::Made).or(call.entry.get(Key::File));
                if let Some(path) = call.entry.texts(Key::Path).next() {
                    files.name(rank, call, &path);
                    if call.family() == "rename" {
                        files.entry(rank, &call.entry.text(Key::To)).changed = true;
                        renames.push([path.clone(), call.entry.text(Key::To)]);
                    }
                    paths.insert(descriptor, path);
                }
                if matches!(call.family(), "fcntl" | "flock" | "llapi_group_lock")
                    && let Some(path) = paths.get(&descriptor)
                {
                    files.entry(rank, path).watched = true;
                }
            }
        }
        for pair in renames.iter().chain(renames.iter().rev()) {
            if pair.iter().any(|path| files.matters(path)) {
                pair.iter()
                    .for_each(|path| files.0.entry(bare(path).into()).or_default().watched = true);
            }
        }
        files
    }

    fn entry(&mut self, rank: RankId, path: &str) -> &mut File {
        let file = self.0.entry(bare(path).into()).or_default();
        file.shared |= *file.user.get_or_insert(rank) != rank;
        file
    }

    fn name(&mut self, rank: RankId, call: Logged, path: &str) {
        let (file, flags) = (self.entry(rank, path), call.entry.int(Key::Flags));
        let seen = (call.entry.int(Key::Time), call.entry.int(Key::Before));
        file.first = Some(file.first.map_or(seen, |first| first.min(seen)));
        file.watched |= call.api() != Api::Posix;
        file.changed |= !call.entry.has(Key::Flags) || flags & (O_ACCMODE | O_CREAT) != 0;
        file.contested |= call.family() == "open" && call.failed() && flags & O_EXCL != 0;
        file.made_by_hdf5 |= call.family() == "H5Fcreate" && call.succeeded();
        file.made_alone |= call.family() == "H5Fcreate" && !call.entry.flag(Key::OtherDriver);
        file.opened_by_hdf5 |= match call.family() {
            "H5Fopen" => !call.failed(),
            "H5Fis_accessible" => call.results().int(Key::Result) > 0,
            _ => false,
        };
    }

    fn test(&self, path: &str, test: impl FnOnce(&File) -> bool) -> bool {
        self.0.get(bare(path)).is_some_and(test)
    }

    /// Whether POSIX calls on `path` can affect another rank or a library.
    pub fn matters(&self, path: &str) -> bool {
        self.test(path, |file| file.watched || (file.shared && file.changed))
    }

    /// Whether ranks take turns by creating `path`.
    pub fn is_lock_file(&self, path: &str) -> bool {
        self.test(path, |file| file.contested)
    }

    pub fn is_made_by_hdf5(&self, call: Logged) -> bool {
        self.test(&call.entry.text(Key::Path), |file| file.made_by_hdf5)
    }

    /// Whether the job makes this HDF5 file. If no call names it, it was there before.
    pub fn is_new_or_else_existing(&mut self, path: &str) -> bool {
        const SOME_SIZE: i64 = 2048;
        let file = self.0.entry(bare(path).into()).or_default();
        (file.watched, file.opened_by_hdf5) = (true, true);
        file.first.get_or_insert((0, SOME_SIZE));
        file.made_by_hdf5
    }

    /// Whether some process makes the HDF5 file with the serial driver, unseen by the others.
    pub fn is_made_alone(&self, path: &str) -> bool {
        self.test(path, |file| file.made_alone)
    }

    /// Whether a library uses the file, or it is locked.
    pub fn is_watched(&self, path: &str) -> bool {
        self.test(path, |file| file.watched)
    }

    pub fn existing(&self) -> Vec<ExistingFile> {
        let found =
            self.0.iter().filter(|(path, _)| self.matters(path)).filter_map(|(path, file)| {
                let size = u64::try_from(file.first?.1).ok()?.min(MAX_OFFSET);
                Some(ExistingFile {
                    path: path.clone(),
                    size,
                    hdf5: file.opened_by_hdf5 && size > 0,
                })
            });
        let mut found: Vec<_> = found.collect();
        found.sort_by(|a, b| a.path.cmp(&b.path));
        found
    }
}
