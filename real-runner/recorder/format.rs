//! The log format, shared by the recorder and the reader. `docs/recording.md` describes it.

// The recorder and the reader each use their own half.
#![allow(dead_code)]

/// A log's first bytes.
pub const MAGIC: [u8; 8] = *b"rankchk\n";
/// The format's version.
pub const VERSION: u64 = 1;

/// With a file of this name beside it, the recorder logs all calls that the libraries make.
pub const INNER_SWITCH: &str = "inner-calls";

/// The header's little-endian words, by index. Word 0 is [`MAGIC`].
pub mod header {
    /// The format's version.
    pub const VERSION: usize = 1;
    /// How many bytes of the file are complete, the header included.
    pub const LENGTH: usize = 2;
    /// How many tests and probes have found nothing.
    pub const POLLS: usize = 3;
    /// How many of those followed other work, and not at once the poll before.
    pub const SLOW_POLLS: usize = 4;
    /// How many reads and writes of the libraries have begun that are not logged.
    pub const IO_BEGUN: usize = 5;
    /// How many of those have ended.
    pub const IO_ENDED: usize = 6;
    /// The header's size in bytes.
    pub const BYTES: usize = 64;
}

/// The low two bits of a field's tag: how its value is written.
pub mod shape {
    /// A zigzag varint.
    pub const INT: u64 = 0;
    /// A length, then bytes.
    pub const TEXT: u64 = 1;
    /// A length in bytes, then zigzag varints.
    pub const LIST: u64 = 2;
}

/// `MPI_COMM_WORLD`, whatever the ABI.
pub const WORLD: i64 = 0;
/// `MPI_COMM_SELF`.
pub const SELF: i64 = 1;
/// A null communicator or request.
pub const NULL: i64 = -1;
/// `MPI_ANY_SOURCE` and `MPI_ANY_TAG`.
pub const ANY: i64 = -1;
/// `MPI_PROC_NULL`.
pub const NOBODY: i64 = -2;
/// The source in the status of a cancelled request.
pub const CANCELLED: i64 = -3;

/// Declares an enum whose members are stored by position. New members go at the end.
macro_rules! numbered {
    ($( $(#[doc = $doc:literal])* $name:ident { $( $(#[doc = $member_doc:literal])* $member:ident, )* } )*) => { $(
        $(#[doc = $doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $( $(#[doc = $member_doc])* $member, )* }

        impl $name {
            /// The member that is stored as `number`.
            pub fn numbered(number: i64) -> Option<Self> {
                const ALL: &[$name] = &[$( $name::$member, )*];
                ALL.get(usize::try_from(number).ok()?).copied()
            }
        }
    )* };
}

numbered! {
    /// What a record says.
    Record {
        /// A call begins.
        Enter,
        /// The thread's innermost call returns.
        Leave,
        /// Gives a function its number.
        Function,
        /// Gives a call site its number.
        Site,
        /// One fact about the process, its libraries or its file system.
        Fact,
    }
    /// Who made a call.
    Origin {
        /// The application, or a wrapper such as netCDF on its behalf.
        User,
        /// HDF5, beneath a recorded call.
        Hdf5,
        /// HDF5, beneath a call that is not recorded.
        Stray,
        /// The MPI library.
        Mpi,
    }
    /// The library that a function belongs to.
    Api {
        /// HDF5.
        Hdf5,
        /// MPI, with MPI-IO.
        Mpi,
        /// The C library.
        Posix,
    }
    /// The class of a datatype's elements. An element is stored as `size * 8 + class`.
    Class {
        /// Several types, or packed data.
        Mixed,
        /// `MPI_BYTE`.
        Byte,
        /// Characters.
        Char,
        /// Integers and truth values.
        Integer,
        /// Floating-point numbers.
        Real,
        /// Anything else.
        Other,
    }
    /// The kind of a dataspace's selection.
    Selection {
        /// Nothing.
        None,
        /// `Coordinates` holds each point.
        Points,
        /// `Coordinates` holds start, stride, count and block.
        Regular,
        /// The whole of `Dims`.
        All,
        /// `Coordinates` holds two opposite corners of each block.
        Blocks,
        /// Too large to store, or not given as a dataspace.
        Unknown,
    }
    /// The name of a field. The first 32 take one byte.
    Key {
        /// The function's number.
        Function,
        /// The call site's number.
        Site,
        /// An [`Origin`], if not the user.
        Origin,
        /// What the call returned, if not 0.
        Result,
        /// The call failed: `errno` for POSIX, else 1.
        Failed,
        /// The HDF5 identifier that the call works on. Each one begins a part of a multi-dataset transfer.
        Id,
        /// A communicator or window.
        Comm,
        /// An MPI file or a descriptor.
        File,
        /// The handle that the call made.
        Made,
        /// Where an access, a lock or a view starts; a call site's address in its binary.
        Offset,
        /// Bytes sent, read, written or locked; a new size.
        Bytes,
        /// The element of the data sent.
        Element,
        /// Bytes that a receive has room for.
        Room,
        /// The element of the data received.
        RoomElement,
        /// Stands for the bytes written.
        Digest,
        /// The root of a collective call.
        Root,
        /// The receiver.
        Dest,
        /// The tag sent.
        Tag,
        /// The sender asked for.
        Source,
        /// The tag asked for.
        SourceTag,
        /// Request handles.
        Requests,
        /// The address of the first request's variable, and the size of one.
        Variable,
        /// Index, source and tag of each request or message that completed.
        Completed,
        /// The program asked for the status.
        Status,
        /// A `Selection`.
        Selection,
        /// The numbers of a selection.
        Coordinates,
        /// The lowest corner of a selection, with its offset applied.
        Corner,
        /// A dataspace's extent.
        Dims,
        /// Collective transfer.
        Collective,
        /// A name within a file; the name of a function or a fact.
        Name,
        /// A reduction operator, in MPICH's order from `MPI_MAX` = 1; 0 for any other.
        Operator,
        /// Open flags, an access mode, a seek's origin or a switch, as the call takes it.
        Flags,
        /// The thread's number, if not the first.
        Thread,
        /// The function whose arguments this one shares.
        Family,
        /// An [`Api`].
        Api,
        /// An absolute path.
        Path,
        /// A second name or path.
        To,
        /// A second HDF5 location.
        ToId,
        /// The path from `Id` to an attribute's object.
        Object,
        /// The file's size on entry, or -1 if there was no file.
        Before,
        /// When `Before` was read, or a binary was changed: nanoseconds since 1970.
        Time,
        /// A Python line.
        Line,
        /// A fact's value; an HDF5 object's address.
        Value,
        /// Bytes for each rank.
        SentEach,
        /// Bytes from each rank.
        ReceivedEach,
        /// The world ranks of a new communicator; on entry, a group's ranks in `Comm`.
        Members,
        /// `MPI_Comm_split`'s colour.
        Color,
        /// `MPI_Comm_split`'s key.
        Order,
        /// One hint, as `key=value`.
        Hint,
        /// The info handle is not valid.
        InvalidInfo,
        /// A file type: combiner, size, extent, two counts, then so many numbers and so many types.
        FileType,
        /// A lock: 0 shared, 1 exclusive, 2 unlock.
        Lock,
        /// The lock call waits.
        Waits,
        /// An HDF5 file access list.
        List,
        /// The list names another driver than the default one.
        OtherDriver,
        /// Collective metadata reads.
        CollectiveReads,
        /// Collective metadata writes.
        CollectiveWrites,
        /// The metadata cache: its size, its dirty threshold or 0, and its write strategy.
        Cache,
        /// `H5F_close_degree_t`.
        CloseDegree,
        /// The serial driver takes no lock.
        Unlocked,
        /// Missing groups are created.
        Intermediate,
        /// Stands for a datatype or a property list.
        Properties,
        /// A dataspace's largest extent; -1 is unlimited.
        MaxDims,
        /// A chunk's extent.
        Chunk,
        /// `H5D_layout_t`.
        Layout,
        /// The dataset has filters.
        Filtered,
        /// 1: never filled. 2: filled with the user's value.
        Fill,
        /// The memory type differs from the dataset's.
        Convert,
        /// `H5FD_MPIO_CHUNK_MULTI_IO`.
        MultiChunk,
        /// `H5FD_MPIO_INDIVIDUAL_IO`.
        Individual,
        /// The descriptor was opened by a call that is not recorded.
        Adopted,
        /// The number of the site in a wrapper, such as netCDF, that made the call for the user.
        Caller,
        /// HDF5 printed the error: the program had not switched that off.
        Printed,
        /// The world ranks of an intercommunicator's other group.
        Remote,
        /// A window, in a call that is not collective.
        Window,
        /// `H5D_ALLOC_TIME_EARLY`.
        AllocEarly,
    }
}
