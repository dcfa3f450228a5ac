//! Every function that a script may call.

// Scripts keep to calls that every HDF5 from 1.10 on has.
#![allow(deprecated)]

use std::ffi::{c_char, c_int, c_long, c_short};

use hdf5_metno_sys::h5::{H5close, herr_t};
use hdf5_metno_sys::{
    h5a::*, h5d::*, h5f::*, h5g::*, h5i::*, h5l::*, h5o::*, h5p::*, h5s::*, h5t::*,
};
use libc::{
    close, flock, fsync, ftruncate, lseek, off_t, pread, pwrite, read, rename, unlink, write,
};
use mpi::ffi::*;

/// An integer, a handle or a pointer.
pub type Word = i64;

unsafe extern "C" {
    fn open(path: *const c_char, flags: c_int, mode: c_int) -> c_int;
    // From helpers.c.
    fn attach_buffer(bytes: c_int) -> c_int;
    fn own_operator(op: *mut MPI_Op) -> c_int;
    fn wait_any(count: c_int, variables: *mut *mut MPI_Request, index: *mut c_int) -> c_int;
    fn lock_range(fd: c_int, command: c_int, kind: c_short, start: off_t, length: off_t) -> c_int;
    fn lock_group(fd: c_int, lock: c_int, group: c_long) -> c_int;
    fn file_exists(path: *const c_char) -> c_int;
    fn file_size(path: *const c_char) -> i64;
    fn set_cache(list: hid_t, dirty_threshold: usize, size: usize, strategy: c_int) -> herr_t;
    fn no_locking(list: hid_t) -> herr_t;
    fn object_info(location: hid_t, name: *const c_char, list: hid_t) -> herr_t;
    fn hold_lock(path: *const c_char);
    fn await_turn(path: *const c_char, turn: c_int);
    fn pass_turn(path: *const c_char, next: c_int);
    fn plan_call(path: *const c_char, kind: c_int, offset: c_long, turn: c_int, error: c_int);
    fn end_plan();
    fn answer_locks(answer: c_int);
}

#[cfg(multi_dataset)]
unsafe extern "C" {
    fn H5Dread_multi(
        count: usize,
        datasets: *mut hid_t,
        types: *mut hid_t,
        memory: *mut hid_t,
        spaces: *mut hid_t,
        list: hid_t,
        buffers: *mut *mut u8,
    ) -> herr_t;
    fn H5Dwrite_multi(
        count: usize,
        datasets: *mut hid_t,
        types: *mut hid_t,
        memory: *mut hid_t,
        spaces: *mut hid_t,
        list: hid_t,
        buffers: *mut *mut u8,
    ) -> herr_t;
}

/// The low bytes of `word`, which must be a valid `T`.
unsafe fn narrow<T>(word: Word) -> T {
    const { assert!(size_of::<T>() <= size_of::<Word>() && cfg!(target_endian = "little")) };
    // SAFETY: the size was checked, and the caller answers for the value.
    unsafe { std::mem::transmute_copy(&word) }
}

/// A function's result, which is nothing or a signed integer.
fn widen<T>(result: T) -> Word {
    // SAFETY: any bits are an integer of that size.
    unsafe {
        match size_of::<T>() {
            4 => std::mem::transmute_copy::<T, i32>(&result).into(),
            8 => std::mem::transmute_copy(&result),
            _ => 0,
        }
    }
}

/// Each row lists the functions that take its arguments. Their types come from the bindings.
macro_rules! dispatch {
    ($name:ident, $words:ident, $($arguments:tt $($function:ident)*;)*) => {
        match $name {
            $($(stringify!($function) => dispatch!(@call $function, $words, $arguments),)*)*
            _ => None,
        }
    };
    (@call $function:ident, $words:ident, [$($argument:ident)*]) => {
        match *$words {
            // SAFETY: the caller answers for the arguments.
            [$($argument),*] => Some(widen(unsafe { $function($(narrow($argument)),*) })),
            _ => None,
        }
    };
}

/// Calls the function `name`, or returns `None` if this stack has none that takes so many arguments.
///
/// # Safety
/// The arguments must be what the function's C declaration asks for.
pub unsafe fn call(name: &str, words: &[Word]) -> Option<Word> {
    #[cfg(multi_dataset)]
    if name.ends_with("_multi") {
        return dispatch! { name, words, [a b c d e f g] H5Dread_multi H5Dwrite_multi; };
    }
    dispatch! { name, words,
        [] MPI_Finalize H5close end_plan;
        [a] MPI_Barrier MPI_Comm_free MPI_Request_free MPI_Info_create MPI_Info_free MPI_Op_free
            MPI_Group_free MPI_Type_commit MPI_Type_free MPI_File_close MPI_File_sync close fsync unlink
            H5Pcreate H5Pcopy H5Pclose H5Freopen H5Fget_access_plist H5Fclose H5Iget_file_id
            H5Iinc_ref H5Idec_ref H5Gclose H5Dclose H5Dget_space H5Aclose H5Aget_type
            H5Aget_storage_size H5Oclose H5Tcopy H5Tclose H5Screate H5Sclose H5Sselect_none
            H5Sget_select_npoints attach_buffer own_operator file_exists file_size no_locking
            hold_lock answer_locks;
        [a b] MPI_Ibarrier MPI_Comm_dup MPI_Comm_set_errhandler MPI_Wait MPI_Abort MPI_File_delete
            MPI_File_set_size MPI_File_preallocate MPI_File_get_size MPI_File_set_atomicity
            MPI_File_set_info MPI_File_get_position_shared ftruncate flock rename H5Fflush
            H5Fset_mpi_atomicity H5Dset_extent H5Aexists H5Adelete H5Tcreate H5Pset_fclose_degree
            H5Pset_coll_metadata_write H5Pset_all_coll_metadata_ops H5Pset_deflate H5Pset_layout
            H5Pset_create_intermediate_group H5Pset_fill_time H5Pset_alloc_time H5Pset_dxpl_mpio
            MPI_Comm_group H5Pset_dxpl_mpio_chunk_opt H5Pset_dxpl_mpio_collective_opt await_turn pass_turn;
        [a b c] MPI_Waitall MPI_Test MPI_Info_set MPI_Type_contiguous MPI_File_seek
            MPI_File_seek_shared MPI_File_read_all_end MPI_File_read_at_all_end
            MPI_File_read_ordered_end MPI_File_write_all_end MPI_File_write_at_all_end
            MPI_File_write_ordered_end open read write lseek H5Pset_fapl_mpio H5Pget_fapl_mpio
            H5Pset_chunk H5Pset_fill_value H5Pset_alignment H5Pset_attr_phase_change H5Fopen
            H5Gopen2 H5Dopen2 H5Topen2 H5Oopen H5Aopen H5Aread H5Awrite H5Arename H5Ldelete
            H5Lexists H5Screate_simple wait_any lock_group object_info;
        [a b c d] MPI_Comm_split MPI_Probe MPI_Type_create_resized MPI_File_read_all_begin
            MPI_File_write_all_begin MPI_File_read_ordered_begin MPI_File_write_ordered_begin
            pread pwrite H5Fcreate H5Aexists_by_name H5Adelete_by_name H5Oset_comment_by_name
            MPI_Group_incl MPI_Comm_create_group set_cache;
        [a b c d e] MPI_Bcast MPI_Type_create_hindexed MPI_File_open MPI_File_read MPI_File_iread
            MPI_File_read_shared MPI_File_iread_shared MPI_File_read_all MPI_File_iread_all
            MPI_File_read_ordered MPI_File_read_at_all_begin MPI_File_write MPI_File_iwrite
            MPI_File_write_shared MPI_File_iwrite_shared MPI_File_write_all MPI_File_iwrite_all
            MPI_File_write_ordered MPI_File_write_at_all_begin H5Gcreate2 H5Dcreate_anon
            H5Aopen_by_name H5Arename_by_name H5Lcreate_soft lock_range plan_call;
        [a b c d e f] MPI_Send MPI_Ssend MPI_Bsend MPI_Ibcast MPI_Allreduce MPI_Scan MPI_Exscan
            MPI_Reduce_scatter MPI_Reduce_scatter_block MPI_File_set_view MPI_File_read_at
            MPI_File_iread_at MPI_File_read_at_all MPI_File_iread_at_all MPI_File_write_at
            MPI_File_iwrite_at MPI_File_write_at_all MPI_File_iwrite_at_all H5Dread H5Dwrite
            H5Acreate2 H5Lcreate_hard H5Lmove H5Ocopy H5Tcommit2 H5Sselect_hyperslab;
        [a b c d e f g] MPI_Isend MPI_Issend MPI_Ibsend MPI_Recv MPI_Irecv MPI_Reduce
            MPI_Allgather MPI_Alltoall MPI_Iallreduce MPI_Iscan MPI_Iexscan MPI_Ireduce_scatter
            MPI_Ireduce_scatter_block H5Dcreate2;
        [a b c d e f g h] MPI_Gather MPI_Scatter MPI_Allgatherv MPI_Ireduce MPI_Iallgather
            MPI_Ialltoall H5Acreate_by_name;
        [a b c d e f g h i] MPI_Gatherv MPI_Scatterv MPI_Alltoallv MPI_Alltoallw MPI_Igather
            MPI_Iscatter MPI_Iallgatherv;
        [a b c d e f g h i j] MPI_Igatherv MPI_Iscatterv MPI_Ialltoallv MPI_Ialltoallw;
        [a b c d e f g h i j k l] MPI_Sendrecv;
    }
}
