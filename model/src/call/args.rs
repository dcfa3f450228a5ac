//! The arguments of the calls. Dataspaces, datatypes and property lists appear as options.

use super::*;

arguments! {
    /// No arguments.
    Nothing {}

    /// A communicator.
    Comm {
        /// The communicator (default `MPI_COMM_WORLD`).
        leading(comm: Handle),
    }

    /// `MPI_Comm_split`.
    Split {
        /// The communicator to split.
        required(comm: Handle),
        /// Ranks of one colour share the new communicator; a negative one is `MPI_UNDEFINED`.
        required(color: i64),
        /// Orders the new communicator; ties keep the old order.
        leading(key: i64),
    }

    /// `MPI_Comm_create_group`.
    Members {
        /// The communicator that they belong to.
        required(comm: Handle),
        /// Their ranks in it, in their new order. Only they make the call.
        required(members: Vec<u32>),
    }

    /// A collective operation of MPI.
    Collective {
        /// The communicator (default `MPI_COMM_WORLD`).
        leading(comm: Handle),
        /// The root, where the call has one (default 0).
        option agree(root: u32),
        /// The operator of a reduction (default `"sum"`).
        option agree(op: Operator),
        /// Elements that go to or come from each rank (default 1).
        option(count: u64 = 1),
        /// Their type (default `"int"`).
        option(datatype: Datatype),
        /// Elements for each rank: `MPI_Scatterv` at the root, `MPI_Alltoallv` and `w` (default: `count` each).
        option(sendcounts: Vec<u64>),
        /// Elements from each rank: `MPI_Gatherv` at the root, `MPI_Allgatherv`, `MPI_Alltoallv` and `w`,
        /// `MPI_Reduce_scatter` (default: `count` each).
        option(recvcounts: Vec<u64>),
        /// This rank's integer in `MPI_Bcast` or `MPI_Allreduce`, which then returns the result.
        option(value: Option<i64>),
    }

    /// A send.
    Send {
        /// The receiver's rank in `comm`.
        required(dest: u32),
        /// The tag (default 0).
        option(tag: i32),
        /// The communicator (default `MPI_COMM_WORLD`).
        option(comm: Handle),
        /// Elements sent (default 1).
        option(count: u64 = 1),
        /// Their type (default `"int"`).
        option(datatype: Datatype),
        /// An integer that the receiver finds in its status.
        option(value: i64),
    }

    /// A receive or a probe.
    Recv {
        /// The sender's rank in `comm`, or `MPI_ANY_SOURCE`.
        required(source: i32),
        /// The tag, or `MPI_ANY_TAG` (default 0).
        option(tag: i32),
        /// The communicator (default `MPI_COMM_WORLD`).
        option(comm: Handle),
        /// Room in elements (default 1).
        option(count: u64 = 1),
        /// Their type (default `"int"`).
        option(datatype: Datatype),
        /// Return the message's `source`, `tag` and `value`.
        option(status: bool),
    }

    /// `MPI_Sendrecv`.
    Sendrecv {
        /// The receiver's rank in `comm`.
        required(dest: u32),
        /// The sender's rank in `comm`, or `MPI_ANY_SOURCE`.
        required(source: i32),
        /// The tag sent (default 0).
        option(sendtag: i32),
        /// The tag received, or `MPI_ANY_TAG` (default 0).
        option(recvtag: i32),
        /// The communicator (default `MPI_COMM_WORLD`).
        option(comm: Handle),
        /// Elements sent (default 1).
        option(sendcount: u64 = 1),
        /// Room in elements (default 1).
        option(recvcount: u64 = 1),
        /// The type of both (default `"int"`).
        option(datatype: Datatype),
        /// An integer that the receiver finds in its status.
        option(value: i64),
        /// Return the received message's `source`, `tag` and `value`.
        option(status: bool),
    }

    /// `MPI_Wait`.
    Wait {
        /// The request.
        required(request: Handle),
        /// Return the received message's `source`, `tag` and `value`.
        option(status: bool),
    }

    /// A request.
    Request {
        /// The request.
        required(request: Handle),
    }

    /// Several requests.
    Requests {
        /// The requests. Those that have completed earlier are skipped.
        required(requests: Vec<Handle>),
    }

    /// An open file.
    File {
        /// The file.
        required(file: Handle),
    }

    /// A path.
    Path {
        /// The file's path.
        required(path: Name),
    }

    /// `MPI_File_open`.
    FileOpen {
        /// The file's path, with or without a prefix such as `nfs:`.
        required agree(path: Name),
        /// The communicator (default `MPI_COMM_WORLD`).
        option(comm: Handle),
        /// Flags: `"rdonly"`, `"rdwr"`, `"wronly"`, `"create"`, `"excl"`, `"delete_on_close"`, `"unique_open"`,
        /// `"sequential"`, `"append"` (default `["rdwr", "create"]`).
        option(mode: Vec<Amode> = vec![Amode::Rdwr, Amode::Create]),
        /// Hints, such as `#{ cb_nodes: 2 }`.
        option(hints: Hints),
        /// Pass a handle that is no info object. Unless `on_error` is `abort`, errors on the world return too.
        option(invalid_info: bool),
        /// A library such as PnetCDF makes the calls on it: as beneath HDF5, ordered accesses need no sync.
        option(by_library: bool),
    }

    /// A file and a size.
    Size {
        /// The file.
        required(file: Handle),
        /// The size in bytes.
        required agree(size: i64),
    }

    /// A file and a switch.
    Atomicity {
        /// The file.
        required(file: Handle),
        /// Atomic mode on or off.
        required agree(flag: bool),
    }

    /// `MPI_File_set_info`.
    Info {
        /// The file.
        required(file: Handle),
        /// Hints, such as `#{ romio_cb_write: "enable" }`.
        option(hints: Hints),
    }

    /// `MPI_File_set_view`.
    View {
        /// The file.
        required(file: Handle),
        /// Where the view starts, in bytes.
        option(disp: i64),
        /// Start at the shared pointer (`MPI_DISPLACEMENT_CURRENT`).
        option agree(current: bool),
        /// The size of the elementary type in bytes (default 1).
        option agree(etype: u64 = 1),
        /// The data representation, if not `"native"`. It is compared, and changes no size.
        option agree(datarep: Name),
        /// The file type as `[offset, length]` pairs in bytes (default: contiguous). `[]` is the empty type.
        option(blocks: Option<Vec<(u64, u64)>>),
        /// The distance at which the file type repeats (default: the end of its last block).
        option(extent: u64),
        /// Hints.
        option(hints: Hints),
    }

    /// A move of a file pointer.
    Seek {
        /// The file.
        required(file: Handle),
        /// The distance, in elementary types under MPI-IO.
        required agree(offset: i64),
        /// `"set"` (default), `"cur"` or `"end"`.
        option agree(whence: Whence),
    }

    /// A read or a write, through MPI-IO or POSIX.
    Access {
        /// The file.
        required(file: Handle),
        /// Where it starts, for the calls that take an offset; in elementary types of the view under MPI-IO.
        option(offset: i64),
        /// How many bytes (default 4).
        option(bytes: u64 = 4),
        /// Every byte written has this value. Without `value` or `digest`, the bytes are like no others.
        option(value: Option<u8>),
        /// Stands for the bytes written: equal digests at the same place are equal bytes.
        option(digest: Option<u64>),
    }

    /// POSIX `open`.
    Open {
        /// The file's path.
        required(path: Name),
        /// Open for writing too (default true).
        option(write: bool = true),
        /// `O_CREAT`.
        option(create: bool),
        /// `O_EXCL`.
        option(exclusive: bool),
        /// `O_TRUNC`.
        option(truncate: bool),
        /// `O_APPEND`.
        option(append: bool),
    }

    /// POSIX `rename`.
    Rename {
        /// The old path.
        required(path: Name),
        /// The new path.
        required(to: Name),
    }

    /// A byte-range lock.
    RangeLock {
        /// The descriptor.
        required(file: Handle),
        /// `"write"`, `"read"` or `"unlock"`.
        required(lock: LockKind),
        /// The first byte (default 0).
        option(start: u64),
        /// How many bytes; 0 (default) is all that follow.
        option(len: u64),
        /// Wait for the lock (default), or fail at once: see `failed()`.
        option(wait: bool = true),
    }

    /// A whole-file lock.
    FileLock {
        /// The descriptor.
        required(file: Handle),
        /// `"write"` (exclusive), `"read"` (shared) or `"unlock"`.
        required(lock: LockKind),
        /// Wait for the lock (default), or fail at once: see `failed()`.
        option(wait: bool = true),
    }

    /// Lustre's group lock.
    GroupLock {
        /// The descriptor.
        required(file: Handle),
        /// The group's id; 0 gives the lock back.
        required(group: u32),
    }

    /// An HDF5 identifier.
    Id {
        /// The identifier.
        required(id: Handle),
    }

    /// `H5Fcreate` and `H5Fopen`.
    FileAccess {
        /// The file's path.
        required agree(path: Name),
        /// A communicator (default `MPI_COMM_WORLD`), or an access list from `H5Pset_fapl_mpio`.
        option(comm: Handle),
        /// Use the default, serial driver in place of the MPI-IO driver.
        option(serial: bool),
        /// `H5Fopen`: read-write in place of read-only.
        option agree(write: bool),
        /// `H5Fcreate`: `H5F_ACC_EXCL` in place of `H5F_ACC_TRUNC`.
        option agree(exclusive: bool),
        /// MPI-IO hints.
        option(hints: Hints),
        /// `H5Pset_coll_metadata_write`.
        option agree(coll_metadata_write: bool),
        /// `H5Pset_all_coll_metadata_ops`.
        option agree(coll_metadata_read: bool),
        /// The metadata write strategy: `"distributed"` (default) or `"process0"`.
        option agree(strategy: Strategy),
        /// Dirty bytes that start a sync point (default 262144, least 512; 0 switches evictions and sync points off).
        option agree(dirty_threshold: u64 = 256 << 10),
        /// The size of the metadata cache in bytes (default 2 MiB).
        option agree(cache_size: u64 = 2 << 20),
        /// `"weak"`, `"semi"` or `"strong"` (default: semi in parallel, weak in serial).
        option agree(close_degree: CloseDegree),
        /// The serial driver takes a `flock` (default true).
        option(locking: bool = true),
        /// Stands for the other creation and access properties that must agree.
        option agree(digest: u64),
    }

    /// A named object, link or attribute.
    Named {
        /// The file or object that the name starts from.
        required(loc: Handle),
        /// The name or path.
        required agree(name: Name),
        /// Read metadata collectively in this call (`H5Pset_all_coll_metadata_ops` on its access list).
        option(coll_metadata_read: bool),
        /// Create missing groups along the path.
        option agree(intermediate: bool),
        /// Stands for the other arguments and properties that must agree.
        option agree(digest: u64),
        /// What a dataset looks like that the program opens but did not create.
        option(shape: Option<Box<Dataset>>),
    }

    /// `H5Dcreate`.
    Dataset {
        /// The file or group.
        required(loc: Handle),
        /// The name or path; empty for an anonymous dataset.
        required agree(name: Name),
        /// The extent (default: a scalar).
        option agree(dims: Dims),
        /// The largest extent, with `H5S_UNLIMITED` for no limit (default: `dims`).
        option agree(maxdims: Dims),
        /// The chunk's extent (default: contiguous storage).
        option agree(chunk: Dims),
        /// The element type (default `"int"`).
        option agree(datatype: Datatype),
        /// Compress the chunks.
        option agree(filter: bool),
        /// Keep the data in the object header.
        option agree(compact: bool),
        /// `"never"`, or `"value"` for a fill value of the user's.
        option agree(fill: Fill),
        /// `H5D_ALLOC_TIME_EARLY` under the serial driver, which else allocates at the first write.
        option(alloc_early: bool),
        /// Create missing groups along the path.
        option agree(intermediate: bool),
        /// Stands for the other properties that must agree.
        option agree(digest: u64),
    }

    /// `H5Dset_extent`.
    Extent {
        /// The dataset.
        required(dataset: Handle),
        /// The new extent.
        required agree(dims: Dims),
    }

    /// One regular hyperslab.
    Slab {
        /// The first element (default: the origin).
        option(start: Dims),
        /// How many blocks.
        option(count: Dims),
        /// From block to block (default 1).
        option(stride: Dims),
        /// A block's extent (default 1).
        option(block: Dims),
    }

    /// `H5Dwrite` and `H5Dread`.
    Transfer {
        /// The dataset.
        required(dataset: Handle),
        /// The selection's first element (default: the origin).
        option(start: Dims),
        /// How many blocks; a 0 selects nothing. Without `count` and `slabs`, the whole dataset (`H5S_ALL`).
        option(count: Dims),
        /// From block to block (default 1).
        option(stride: Dims),
        /// A block's extent (default 1).
        option(block: Dims),
        /// More hyperslabs to select, each with `start`, `count`, `stride` and `block`.
        option(slabs: Vec<Slab>),
        /// Select nothing (`H5Sselect_none`).
        option(none: bool),
        /// `H5FD_MPIO_COLLECTIVE` in place of independent transfer.
        option(collective: bool),
        /// The memory type differs from the dataset's.
        option(convert: bool),
        /// `H5FD_MPIO_CHUNK_MULTI_IO` in place of one linked transfer.
        option agree(multi_chunk: bool),
        /// `H5FD_MPIO_INDIVIDUAL_IO`.
        option agree(individual_io: bool),
        /// Every byte written has this value. Without `value` or `digest`, the bytes are like no others.
        option(value: Option<u8>),
        /// Stands for the bytes written: equal digests at the same place are equal bytes.
        option(digest: Option<u64>),
    }

    /// `H5Dwrite_multi` and `H5Dread_multi`.
    Transfers {
        /// For each dataset a map with `dataset` and the options of `H5Dwrite`.
        required(parts: Vec<Transfer>),
        /// `H5FD_MPIO_COLLECTIVE` in place of independent transfer.
        option(collective: bool),
    }

    /// An attribute, by name.
    Attribute {
        /// The object that carries it, or that `object` starts from.
        required(loc: Handle),
        /// The attribute's name.
        required agree(name: Name),
        /// `H5Arename`: the new name.
        leading agree(to: Name),
        /// The path from `loc` to the object that carries it, as in the `_by_name` calls.
        option(object: Name),
        /// `H5Acreate`: the extent (default: a scalar).
        option agree(dims: Dims),
        /// `H5Acreate`: the element type (default `"int"`).
        option agree(datatype: Datatype),
        /// Stands for the other properties that must agree.
        option agree(digest: u64),
    }

    /// `H5Awrite`.
    AttributeValue {
        /// The attribute.
        required(attribute: Handle),
        /// Stands for the value written (default 0).
        option agree(value: u64),
    }

    /// A link from one name to another.
    Link {
        /// The file or group that `name` starts from.
        required(loc: Handle),
        /// The existing name; for a soft link, its text.
        required agree(name: Name),
        /// The file or group that `to` starts from.
        required(to_loc: Handle),
        /// The new name.
        required agree(to: Name),
        /// Create missing groups along the new path.
        option agree(intermediate: bool),
    }
}

impl Sendrecv {
    /// Its send and its receive.
    pub fn halves(&self) -> (Send, Recv) {
        let &Self { dest, source, comm, datatype, value, status, .. } = self;
        let send = Send { dest, tag: self.sendtag, comm, count: self.sendcount, datatype, value };
        (send, Recv { source, tag: self.recvtag, comm, count: self.recvcount, datatype, status })
    }
}

impl FileAccess {
    /// The least `dirty_threshold` that HDF5 takes.
    pub const LEAST_THRESHOLD: u64 = 512;
}
