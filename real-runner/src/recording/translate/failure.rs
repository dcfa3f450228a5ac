//! Which of the calls that failed in the real run were meant to.

use rankcheck_model::program::OnError;

use super::draft::Draft;
use crate::recording::Ending;
use crate::recording::format::{Api, Key, Origin};
use crate::recording::log::Logged;

/// How many calls after a failure show whether the program noticed it.
const FOLLOWED: usize = 4;

/// Whether `call` is given the negative identifier that a failed call returns.
pub(super) fn uses_failed_result(call: Logged) -> bool {
    call.entry.int(Key::Id) < 0
}

pub(super) fn is_closing(call: Logged) -> bool {
    call.family().ends_with("close")
}

/// The application's later calls of MPI and HDF5.
fn later<'a>(draft: &Draft<'a, '_>, call: Logged) -> impl Iterator<Item = Logged<'a>> + use<'a> {
    let log = draft.log;
    let all = (call.index + 1..log.calls().len() as u32).map(|index| log.call(index));
    all.filter(|next| next.origin == Origin::User && next.api() != Api::Posix)
}

/// Whether the program soon does something else with the same name, and succeeds.
fn falls_back(draft: &Draft, call: Logged) -> bool {
    let name = |call: Logged| {
        let text = [Key::Path, Key::To, Key::Name].into_iter().find(|&key| call.entry.has(key));
        text.map(|key| call.entry.text(key).into_owned())
    };
    later(draft, call).take(FOLLOWED).any(|next| !next.failed() && name(next) == name(call))
}

/// Whether programs make such a call to find out whether something is there.
fn is_probe(draft: &Draft, call: Logged) -> bool {
    const LOOKUPS: [&str; 5] = ["open", "exists", "get_info", "H5Fis_", "lookup"];
    const ATTEMPTS: [&str; 3] = ["create", "delete", "H5Glink"];
    const H5F_ACC_TRUNC: i64 = 2;
    const MPI_MODE_CREATE: i64 = 1;
    const MPI_MODE_EXCL: i64 = 64;
    let is = |parts: &[&str]| parts.iter().any(|part| call.family().contains(part));
    let (exists, has) =
        (call.entry.int(Key::Before) >= 0, |flag| call.entry.int(Key::Flags) & flag != 0);
    let silent = !call.results().flag(Key::Printed);
    match (call.api(), call.family()) {
        (Api::Posix, _) | (_, "MPI_File_delete") => true,
        // A file that the job has made should open.
        (_, "H5Fopen") => !(exists && draft.shared.files.is_made_by_hdf5(call)),
        (_, "H5Fcreate") => exists && !has(H5F_ACC_TRUNC) && silent || falls_back(draft, call),
        (_, "MPI_File_open") if exists => has(MPI_MODE_EXCL) || falls_back(draft, call),
        (_, "MPI_File_open") => !has(MPI_MODE_CREATE) || falls_back(draft, call),
        (Api::Hdf5, _) => is(&LOOKUPS) || is(&ATTEMPTS) && (silent || falls_back(draft, call)),
        (Api::Mpi, _) => false,
    }
}

/// Whether the program goes on to use what `call` should have made.
fn overlooks(draft: &Draft, call: Logged) -> bool {
    let mut next = later(draft, call).take(FOLLOWED / 2).filter(|&next| !is_closing(next));
    next.any(|next| {
        uses_failed_result(next)
            || call.api() == Api::Mpi && next.failed() && next.entry.has(Key::File)
    })
}

/// Whether the program does more after `call` than clean up and exit with an error.
fn goes_on(draft: &Draft, call: Logged) -> bool {
    let cleans_up = |next: &Logged| {
        let family = next.family();
        is_closing(*next)
            || family.starts_with("H5I")
            || matches!(family, "MPI_Error_class" | "MPI_Comm_free" | "MPI_Finalize")
    };
    let mut rest = later(draft, call).peekable();
    let ends_here = rest.peek().is_none() && call.api() != Api::Posix;
    match rest.find(|next| !cleans_up(next)) {
        Some(next) => next.family() != "MPI_Abort",
        None => {
            !ends_here
                && (call.api() == Api::Posix
                    || !matches!(draft.recording.ending(), Ending::Exited(1..)))
        }
    }
}

/// What the rank does if `call` fails. Of a call that succeeded, nobody knows.
pub(super) fn reaction(draft: &mut Draft, call: Logged) -> OnError {
    if !call.failed() {
        // Where all ranks delete a file, any one may be the first.
        let deletes = matches!(call.family(), "unlink" | "MPI_File_delete");
        return if deletes { OnError::Expected } else { OnError::Abort };
    }
    let next = later(draft, call).next().map(|next| next.family());
    let inspects = next == Some("MPI_Error_class");
    if goes_on(draft, call) && (inspects || is_probe(draft, call) && !overlooks(draft, call)) {
        return OnError::Expected;
    }
    // A C library looks for files of its own on the way to an abort.
    if call.api() != Api::Posix {
        draft.failure.get_or_insert(call.index);
    }
    if next.is_some_and(|next| next != "MPI_Abort") { OnError::Continue } else { OnError::Abort }
}
