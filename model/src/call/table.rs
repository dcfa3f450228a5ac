//! The rows of the call table.

use super::Direction::{Read, Write};
use super::Effect::{Drops, Makes, Returns};
use super::HandleKind::*;
use super::Pointer::{Explicit, Individual, Shared};
use super::Returns::{Flag, Number, Status, Value};
use super::SendMode::{Buffered, Standard, Synchronous};
use super::Timing::{Blocking, Nonblocking, Split};
use super::{
    AccessForm, Arguments, Direction, Handle, Handles, Layer, Pattern, Pointer, SendMode, Spec,
    Timing, args,
};

const fn independent(direction: Direction, pointer: Pointer, timing: Timing) -> AccessForm {
    AccessForm { direction, pointer, collective: false, timing }
}

const fn collective(direction: Direction, pointer: Pointer, timing: Timing) -> AccessForm {
    AccessForm { direction, pointer, collective: true, timing }
}

calls! {
    families {
        /// A collective operation of MPI.
        Collective((Pattern, Timing), args::Collective) in Mpi {
            MPI_Barrier = (Pattern::Barrier, Blocking);
            MPI_Bcast = (Pattern::Bcast, Blocking), [Returns(Value)];
            MPI_Gather = (Pattern::Gather, Blocking);
            MPI_Gatherv = (Pattern::Gatherv, Blocking);
            MPI_Scatter = (Pattern::Scatter, Blocking);
            MPI_Scatterv = (Pattern::Scatterv, Blocking);
            MPI_Allgather = (Pattern::Allgather, Blocking);
            MPI_Allgatherv = (Pattern::Allgatherv, Blocking);
            MPI_Alltoall = (Pattern::Alltoall, Blocking);
            MPI_Alltoallv = (Pattern::Alltoallv, Blocking);
            MPI_Alltoallw = (Pattern::Alltoallw, Blocking);
            MPI_Reduce = (Pattern::Reduce, Blocking);
            MPI_Allreduce = (Pattern::Allreduce, Blocking), [Returns(Value)];
            MPI_Reduce_scatter = (Pattern::Reduce_scatter, Blocking);
            MPI_Reduce_scatter_block = (Pattern::Reduce_scatter_block, Blocking);
            MPI_Scan = (Pattern::Scan, Blocking);
            MPI_Exscan = (Pattern::Exscan, Blocking);
            MPI_Ibarrier = (Pattern::Barrier, Nonblocking), [Makes(Request)];
            MPI_Ibcast = (Pattern::Bcast, Nonblocking), [Makes(Request)];
            MPI_Igather = (Pattern::Gather, Nonblocking), [Makes(Request)];
            MPI_Igatherv = (Pattern::Gatherv, Nonblocking), [Makes(Request)];
            MPI_Iscatter = (Pattern::Scatter, Nonblocking), [Makes(Request)];
            MPI_Iscatterv = (Pattern::Scatterv, Nonblocking), [Makes(Request)];
            MPI_Iallgather = (Pattern::Allgather, Nonblocking), [Makes(Request)];
            MPI_Iallgatherv = (Pattern::Allgatherv, Nonblocking), [Makes(Request)];
            MPI_Ialltoall = (Pattern::Alltoall, Nonblocking), [Makes(Request)];
            MPI_Ialltoallv = (Pattern::Alltoallv, Nonblocking), [Makes(Request)];
            MPI_Ialltoallw = (Pattern::Alltoallw, Nonblocking), [Makes(Request)];
            MPI_Ireduce = (Pattern::Reduce, Nonblocking), [Makes(Request)];
            MPI_Iallreduce = (Pattern::Allreduce, Nonblocking), [Makes(Request)];
            MPI_Ireduce_scatter = (Pattern::Reduce_scatter, Nonblocking), [Makes(Request)];
            MPI_Ireduce_scatter_block = (Pattern::Reduce_scatter_block, Nonblocking), [Makes(Request)];
            MPI_Iscan = (Pattern::Scan, Nonblocking), [Makes(Request)];
            MPI_Iexscan = (Pattern::Exscan, Nonblocking), [Makes(Request)];
        }
        /// A send.
        Send((SendMode, Timing), args::Send) in Mpi {
            MPI_Send = (Standard, Blocking);
            MPI_Ssend = (Synchronous, Blocking);
            MPI_Bsend = (Buffered, Blocking);
            MPI_Isend = (Standard, Nonblocking), [Makes(Request)];
            MPI_Issend = (Synchronous, Nonblocking), [Makes(Request)];
            MPI_Ibsend = (Buffered, Nonblocking), [Makes(Request)];
        }
        /// A read or write of MPI-IO.
        Access(AccessForm, args::Access) in MpiIo {
            MPI_File_read = independent(Read, Individual, Blocking);
            MPI_File_iread = independent(Read, Individual, Nonblocking), [Makes(Request)];
            MPI_File_read_at = independent(Read, Explicit, Blocking);
            MPI_File_iread_at = independent(Read, Explicit, Nonblocking), [Makes(Request)];
            MPI_File_read_shared = independent(Read, Shared, Blocking);
            MPI_File_iread_shared = independent(Read, Shared, Nonblocking), [Makes(Request)];
            MPI_File_read_all = collective(Read, Individual, Blocking);
            MPI_File_iread_all = collective(Read, Individual, Nonblocking), [Makes(Request)];
            MPI_File_read_all_begin = collective(Read, Individual, Split);
            MPI_File_read_at_all = collective(Read, Explicit, Blocking);
            MPI_File_iread_at_all = collective(Read, Explicit, Nonblocking), [Makes(Request)];
            MPI_File_read_at_all_begin = collective(Read, Explicit, Split);
            MPI_File_read_ordered = collective(Read, Shared, Blocking);
            MPI_File_read_ordered_begin = collective(Read, Shared, Split);
            MPI_File_write = independent(Write, Individual, Blocking);
            MPI_File_iwrite = independent(Write, Individual, Nonblocking), [Makes(Request)];
            MPI_File_write_at = independent(Write, Explicit, Blocking);
            MPI_File_iwrite_at = independent(Write, Explicit, Nonblocking), [Makes(Request)];
            MPI_File_write_shared = independent(Write, Shared, Blocking);
            MPI_File_iwrite_shared = independent(Write, Shared, Nonblocking), [Makes(Request)];
            MPI_File_write_all = collective(Write, Individual, Blocking);
            MPI_File_iwrite_all = collective(Write, Individual, Nonblocking), [Makes(Request)];
            MPI_File_write_all_begin = collective(Write, Individual, Split);
            MPI_File_write_at_all = collective(Write, Explicit, Blocking);
            MPI_File_iwrite_at_all = collective(Write, Explicit, Nonblocking), [Makes(Request)];
            MPI_File_write_at_all_begin = collective(Write, Explicit, Split);
            MPI_File_write_ordered = collective(Write, Shared, Blocking);
            MPI_File_write_ordered_begin = collective(Write, Shared, Split);
        }
        /// The second half of a split collective.
        SplitEnd((Direction, Pointer), args::File) in MpiIo {
            MPI_File_read_all_end = (Read, Individual);
            MPI_File_read_at_all_end = (Read, Explicit);
            MPI_File_read_ordered_end = (Read, Shared);
            MPI_File_write_all_end = (Write, Individual);
            MPI_File_write_at_all_end = (Write, Explicit);
            MPI_File_write_ordered_end = (Write, Shared);
        }
        /// A read or write of POSIX.
        PosixAccess((Direction, Pointer), args::Access) in Posix {
            read = (Read, Individual);
            pread = (Read, Explicit);
            write = (Write, Individual);
            pwrite = (Write, Explicit);
        }
        /// A dataset transfer.
        Transfer(Direction, args::Transfer) in Hdf5 {
            H5Dread = Read;
            H5Dwrite = Write;
        }
        /// A transfer of several datasets (HDF5 1.14 and later).
        Transfers(Direction, args::Transfers) in Hdf5 {
            H5Dread_multi = Read;
            H5Dwrite_multi = Write;
        }
    }
    singles {
        in Mpi {
            /// Duplicates a communicator.
            MPI_Comm_dup(args::Comm) [Makes(Comm)];
            /// Splits a communicator.
            MPI_Comm_split(args::Split) [Makes(Comm)];
            /// Makes a communicator of some ranks, without the others.
            MPI_Comm_create_group(args::Members) [Makes(Comm)];
            /// Frees a communicator.
            MPI_Comm_free(args::Comm) [Drops];
            /// Receives a message.
            MPI_Recv(args::Recv) [Returns(Status)];
            /// Starts a receive.
            MPI_Irecv(args::Recv) [Makes(Request)];
            /// Waits for a message without receiving it.
            MPI_Probe(args::Recv) [Returns(Status)];
            /// Sends and receives at once.
            MPI_Sendrecv(args::Sendrecv) [Returns(Status)];
            /// Waits for a request.
            MPI_Wait(args::Wait) [Drops, Returns(Status)];
            /// Waits for all requests.
            MPI_Waitall(args::Requests) [Drops];
            /// Waits for one request and returns its index, or -1 if none is active.
            MPI_Waitany(args::Requests) [Returns(Number)];
            /// Returns whether a request has completed, and completes it if so.
            MPI_Test(args::Request) [Returns(Flag)];
            /// Gives up a request without waiting for it.
            MPI_Request_free(args::Request) [Drops];
            /// Shuts down HDF5 and MPI. A rank that does not call it does so at its end.
            MPI_Finalize(args::Nothing);
            /// Ends the job.
            MPI_Abort(args::Nothing);
        }
        in MpiIo {
            /// Opens a file on a communicator.
            MPI_File_open(args::FileOpen) [Makes(MpiFile)];
            /// Closes a file.
            MPI_File_close(args::File) [Drops];
            /// Deletes a file. Not collective.
            MPI_File_delete(args::Path);
            /// Truncates or extends a file.
            MPI_File_set_size(args::Size);
            /// Allocates space.
            MPI_File_preallocate(args::Size);
            /// Returns the file's size.
            MPI_File_get_size(args::File) [Returns(Number)];
            /// Makes this rank's writes visible, and others' writes visible to it.
            MPI_File_sync(args::File);
            /// Switches atomic mode.
            MPI_File_set_atomicity(args::Atomicity);
            /// Changes hints.
            MPI_File_set_info(args::Info);
            /// Sets this rank's view and resets the file pointers.
            MPI_File_set_view(args::View);
            /// Moves this rank's file pointer.
            MPI_File_seek(args::Seek);
            /// Moves the shared file pointer.
            MPI_File_seek_shared(args::Seek);
            /// Returns the shared file pointer.
            MPI_File_get_position_shared(args::File) [Returns(Number)];
        }
        in Posix {
            /// Opens a file.
            open(args::Open) [Makes(Descriptor)];
            /// Closes a descriptor, which drops all of the process's `fcntl` locks on the file.
            close(args::File) [Drops];
            /// Moves the descriptor's position.
            lseek(args::Seek);
            /// Truncates or extends a file.
            ftruncate(args::Size);
            /// Writes cached data to the server.
            fsync(args::File);
            /// Takes or drops a byte-range lock.
            fcntl(args::RangeLock);
            /// Takes or drops a whole-file lock.
            flock(args::FileLock);
            /// Takes or drops a Lustre group lock, which blocks all I/O from outside the group.
            llapi_group_lock(args::GroupLock);
            /// Returns whether a file exists.
            access(args::Path) [Returns(Flag)];
            /// Returns a file's size, or -1 if it does not exist.
            stat(args::Path) [Returns(Number)];
            /// Deletes a file.
            unlink(args::Path);
            /// Renames a file.
            rename(args::Rename);
        }
        in Hdf5 {
            /// Makes a file access list for a communicator. Collective.
            H5Pset_fapl_mpio(args::Comm) [Makes(AccessList)];
            /// Returns a duplicate of an access list's communicator. Collective.
            H5Pget_fapl_mpio(args::Id) [Makes(Comm)];
            /// Copies an access list. Collective.
            H5Pcopy(args::Id) [Makes(AccessList)];
            /// Closes an access list.
            H5Pclose(args::Id) [Drops];
            /// Creates a file.
            H5Fcreate(args::FileAccess) [Makes(File)];
            /// Opens a file.
            H5Fopen(args::FileAccess) [Makes(File)];
            /// Makes a second identifier for an open file.
            H5Freopen(args::Id) [Makes(File)];
            /// Returns a copy of the file's access list. Collective.
            H5Fget_access_plist(args::Id) [Makes(AccessList)];
            /// Switches MPI-IO's atomic mode.
            H5Fset_mpi_atomicity(args::Atomicity);
            /// Flushes the file that an identifier belongs to.
            H5Fflush(args::Id);
            /// Gives up a file identifier; the last one closes the file.
            H5Fclose(args::Id) [Drops];
            /// Returns the file of an object, as one more reference that must be closed.
            H5Iget_file_id(args::Id) [Makes(File)];
            /// Adds a reference to an identifier.
            H5Iinc_ref(args::Id);
            /// Drops a reference to an identifier; the last one closes it.
            H5Idec_ref(args::Id) [Drops];
            /// Creates a group.
            H5Gcreate(args::Named) [Makes(Group)];
            /// Opens a group.
            H5Gopen(args::Named) [Makes(Group)];
            /// Closes a group.
            H5Gclose(args::Id) [Drops];
            /// Creates a dataset.
            H5Dcreate(args::Dataset) [Makes(Dataset)];
            /// Opens a dataset.
            H5Dopen(args::Named) [Makes(Dataset)];
            /// Changes a chunked dataset's extent.
            H5Dset_extent(args::Extent);
            /// Closes a dataset.
            H5Dclose(args::Id) [Drops];
            /// Creates an attribute.
            H5Acreate(args::Attribute) [Makes(Attribute)];
            /// Opens an attribute.
            H5Aopen(args::Attribute) [Makes(Attribute)];
            /// Returns whether an attribute exists.
            H5Aexists(args::Attribute) [Returns(Flag)];
            /// Writes an attribute. Collective, with one value.
            H5Awrite(args::AttributeValue);
            /// Reads an attribute.
            H5Aread(args::Id);
            /// Renames an attribute.
            H5Arename(args::Attribute);
            /// Deletes an attribute.
            H5Adelete(args::Attribute);
            /// Closes an attribute.
            H5Aclose(args::Id) [Drops];
            /// Gives an object a second name.
            H5Lcreate_hard(args::Link);
            /// Creates a soft link.
            H5Lcreate_soft(args::Link);
            /// Moves a link.
            H5Lmove(args::Link);
            /// Deletes a link.
            H5Ldelete(args::Named);
            /// Returns whether a link exists.
            H5Lexists(args::Named) [Returns(Flag)];
            /// Opens a group, dataset or datatype.
            H5Oopen(args::Named) [Makes(Object)];
            /// Reads an object's metadata. Stands for every such query and iteration.
            H5Oget_info(args::Named);
            /// Copies an object.
            H5Ocopy(args::Link);
            /// Changes an object's header. Stands for every such change.
            H5Oset_comment(args::Named);
            /// Closes a group, dataset or datatype.
            H5Oclose(args::Id) [Drops];
            /// Stores a datatype under a name.
            H5Tcommit(args::Named) [Makes(Datatype)];
            /// Opens a stored datatype.
            H5Topen(args::Named) [Makes(Datatype)];
            /// Closes a stored datatype.
            H5Tclose(args::Id) [Drops];
            /// Shuts HDF5 down, closing all that is open.
            H5close(args::Nothing);
        }
    }
}
