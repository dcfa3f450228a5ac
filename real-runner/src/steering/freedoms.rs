//! What the standards leave a library free to do with a call.

use rankcheck_model::call::{Call, Direction, Layer, LockKind, Pattern, Pointer, Timing};

/// Whether `call` is collective, and libraries let a rank leave it before all have entered it.
pub(crate) fn may_return_early(call: &Call) -> bool {
    use Call::*;
    match call {
        Collective((pattern, timing), _) => {
            *timing == Timing::Blocking && *pattern != Pattern::Barrier
        }
        Access(form, _) => form.collective && form.timing != Timing::Nonblocking,
        Transfer(_, a) => a.collective,
        Transfers(_, a) => a.collective,
        MPI_Comm_free(_)
        | MPI_File_close(_)
        | MPI_File_sync(_)
        | MPI_File_set_size(_)
        | MPI_File_preallocate(_)
        | MPI_File_set_atomicity(_)
        | MPI_File_set_info(_)
        | MPI_File_set_view(_)
        | MPI_File_seek_shared(_)
        | H5Fflush(_)
        | H5Fset_mpi_atomicity(_)
        | H5Gcreate(_)
        | H5Dcreate(_)
        | H5Dset_extent(_)
        | H5Acreate(_)
        | H5Awrite(_)
        | H5Arename(_)
        | H5Adelete(_)
        | H5Lcreate_hard(_)
        | H5Lcreate_soft(_)
        | H5Lmove(_)
        | H5Ldelete(_)
        | H5Ocopy(_)
        | H5Oset_comment(_)
        | H5Tcommit(_) => true,
        _ => false,
    }
}

/// Whether the call is one rank's own, and is over when it returns.
pub(crate) fn is_solitary(call: &Call) -> bool {
    match call {
        Call::Access(form, _) => !form.collective && form.timing == Timing::Blocking,
        Call::Transfer(_, a) => !a.collective,
        Call::H5Fopen(a) | Call::H5Fcreate(a) => a.serial,
        Call::MPI_File_get_size(_) | Call::MPI_File_delete(_) => true,
        _ => call.spec().layer == Layer::Posix,
    }
}

/// Whether a library may return from `call` with its data still in a buffer.
pub(crate) fn may_be_delayed(call: &Call) -> bool {
    matches!(call, Call::Access(form, _) if form.direction == Direction::Write && form.pointer != Pointer::Shared)
        && is_solitary(call)
}

pub(super) fn waits_for_lock(call: &Call) -> bool {
    match call {
        Call::fcntl(a) => a.wait && a.lock != LockKind::Unlock,
        Call::flock(a) => a.wait && a.lock != LockKind::Unlock,
        _ => matches!(call, Call::llapi_group_lock(_)),
    }
}
