//! Which of the calls that failed in the real run were meant to.

use rankcheck_model::program::OnError;

use super::draft::Draft;
use crate::recording::format::{Api, Key, Origin};
use crate::recording::log::Logged;

/// How many calls after a failure show whether the program noticed it.
const FOLLOWED: usize = 2;

/// Whether `call` is given the negative identifier that a failed call returns.
pub(super) fn uses_failed_result(call: Logged) -> bool {
    call.entry.int(Key::Id) < 0
}

pub(super) fn is_closing(call: Logged) -> bool {
    call.family().ends_with("close")
}

/// Whether programs make such a call to find out whether something is there.
fn is_probe(draft: &Draft, call: Logged) -> bool {
    const PROBES: [&str; 8] =
        ["open", "create", "exists", "delete", "get_info", "H5Fis_", "lookup", "H5Glink"];
    let family = call.family();
    // A file that the job has made should open.
    let is_ours = || call.entry.int(Key::Before) >= 0 && draft.shared.files.is_made_by_hdf5(call);
    match call.api() {
        Api::Posix => true,
        Api::Hdf5 if family == "H5Fopen" => !is_ours(),
        Api::Hdf5 => PROBES.iter().any(|probe| family.contains(probe)),
        Api::Mpi => matches!(family, "MPI_File_open" | "MPI_File_delete"),
    }
}

/// What the rank does if `call` fails. Of a call that succeeded, nobody knows.
pub(super) fn reaction(draft: &mut Draft, call: Logged) -> OnError {
    if !call.failed() {
        // Where all ranks delete a file, any one may be the first.
        let deletes = matches!(call.family(), "unlink" | "MPI_File_delete");
        return if deletes { OnError::Expected } else { OnError::Abort };
    }
    let log = draft.log;
    let later_calls = || {
        let later = (call.index + 1..log.calls().len() as u32).map(|index| log.call(index));
        later.filter(|next| next.origin == Origin::User && next.api() != Api::Posix)
    };
    let mut later = later_calls();
    let next = later.next().map(|next| next.family());
    let inspects = next == Some("MPI_Error_class");
    let next = if inspects { later.next().map(|next| next.family()) } else { next };
    let goes_on = next.map_or(call.api() == Api::Posix, |next| next != "MPI_Abort");
    // A program that goes on to use what a failed call gave has not noticed the failure.
    let overlooks =
        later_calls().take(FOLLOWED).any(|next| uses_failed_result(next) && !is_closing(next));
    if goes_on && (inspects || is_probe(draft, call) && !overlooks) {
        return OnError::Expected;
    }
    // A C library looks for files of its own on the way to an abort.
    if call.api() != Api::Posix {
        draft.failure.get_or_insert(call.index);
    }
    if goes_on { OnError::Continue } else { OnError::Abort }
}
