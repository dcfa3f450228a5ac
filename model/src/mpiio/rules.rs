//! What the standard forbids a program to do with an open file (MPI 4.1, sections 15.2 to 15.6).
//!
//! A library refuses some of it, and lets the rest pass. Both are faults.

use itertools::Itertools;

use super::FileType;
use super::api::OpenFile;
use crate::call::{AccessForm, Amode, Call, Direction, Pointer, Timing, args};
use crate::engine::{Error, IoResult, Rank};
use crate::fs::{Extent, size_of};
use crate::profile::MpiIo;

/// A misuse that the library lets pass.
fn misuse(rank: &Rank, error: Error) {
    rank.fail(error, true);
}

impl OpenFile {
    /// The checks of a call that is no read or write.
    pub fn check_call(&self, rank: &Rank, call: &Call) -> IoResult<()> {
        use Call::*;
        if let MPI_File_close(_)
        | MPI_File_sync(_)
        | MPI_File_set_view(_)
        | MPI_File_set_size(_)
        | MPI_File_preallocate(_) = call
        {
            self.check_quiet(rank);
        }
        let sequential = self.file.mode.has(Amode::Sequential);
        let complaint = match call {
            MPI_File_set_view(a) if a.current && !sequential => {
                return Err(rank.error("MPI_DISPLACEMENT_CURRENT needs MPI_MODE_SEQUENTIAL"));
            }
            MPI_File_set_view(a) if sequential && !a.current => {
                "the view of a sequential file must start at MPI_DISPLACEMENT_CURRENT"
            }
            MPI_File_seek(_)
            | MPI_File_seek_shared(_)
            | MPI_File_get_position_shared(_)
            | MPI_File_set_size(_)
            | MPI_File_preallocate(_)
                if sequential =>
            {
                "a sequential file has no position or size to use"
            }
            _ => return Ok(()),
        };
        let error = rank.error(complaint).help("open the file without MPI_MODE_SEQUENTIAL");
        if rank.profile().mpiio == MpiIo::Romio && !matches!(call, MPI_File_preallocate(_)) {
            return Err(error);
        }
        misuse(rank, error);
        Ok(())
    }

    /// A file must be quiet when it is synced, resized, closed or given a view.
    fn check_quiet(&self, rank: &Rank) {
        let split = self.split.as_ref().map(|split| &split.1);
        if let Some(pending) = self.outstanding.values().chain(split).next() {
            let error = rank
                .error("a nonblocking or split access of this file has not completed")
                .help("wait for the access first");
            misuse(rank, error.cause(pending.place, "started here"));
        }
    }

    /// The local checks of a read or write. A rank that fails one returns at once, whoever waits for it.
    pub fn check_access(&self, rank: &Rank, form: AccessForm, a: &args::Access) -> IoResult<()> {
        self.file.check_direction(rank, form.direction)?;
        let complaint = if a.offset < 0 {
            "the offset is negative"
        } else if !a.bytes.is_multiple_of(self.view.etype) {
            "the data is not a whole number of elementary types"
        } else if form.pointer != Pointer::Shared && self.file.mode.has(Amode::Sequential) {
            "a sequential file allows only the shared pointer"
        } else if form.timing == Timing::Split && self.split.is_some() {
            "another split collective of this file is under way"
        } else {
            self.check_company(rank, form);
            return Ok(());
        };
        Err(rank.error(complaint))
    }

    /// What an access needs of the file's other accesses, and of the other ranks.
    fn check_company(&self, rank: &Rank, form: AccessForm) {
        if let Some((_, split)) = self.split.as_ref().filter(|_| form.collective) {
            let error = rank
                .error("a split collective of this file is under way")
                .help("end it before the next collective access");
            misuse(rank, error.cause(split.place, "started here"));
        }
        if form.pointer == Pointer::Shared && self.file.views_differ {
            let error = rank
                .error("the shared pointer needs the same view on all ranks")
                .help("give all ranks one view, or use offsets or each rank's own pointer");
            misuse(rank, error.cause(self.viewed, "the views differ"));
        }
    }

    /// The view must give each of the `bytes` of a write a place of its own, among `extents`.
    pub fn check_places(&self, rank: &Rank, direction: Direction, bytes: u64, extents: &[Extent]) {
        let overlap = || extents.iter().tuple_windows().any(|(a, b)| a.end() > b.offset);
        if direction == Direction::Read || (size_of(extents) == bytes && !overlap()) {
            return;
        }
        let error = if self.view.file_type == FileType::Empty {
            rank.error("the view is empty, so the data goes nowhere")
                .help("let a rank with an empty file type pass a count of 0")
        } else {
            rank.error("the view puts two parts of the data in one place")
                .help("keep the file type's blocks apart, and its extent at least their span")
        };
        misuse(rank, error.cause(self.viewed, "the view is set here"));
    }
}
