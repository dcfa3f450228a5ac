//! Defects that releases have, or once had. Each is a small difference in a protocol's steps; the fault
//! that it causes is left to the search to find.

use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoEnumIterator};

use super::{Fork, MpiIo, Profile, Version};

/// A variant of a protocol, as it was before a fix.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
    strum::IntoStaticStr,
    strum::EnumMessage,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Defect {
    /// The data tag grows by 100 a round and can pass `MPI_TAG_UB` (fixed in MPICH 4.0).
    RomioTagOverflow,
    /// `set_size` and `preallocate` compare sizes by a broadcast, so only some ranks fail (3.0.2).
    RomioOneSidedSizeCheck,
    /// An invalid info object is refused locally (3.1).
    RomioLocalInfoCheck,
    /// Access modes are not compared (1.5).
    RomioUncheckedAmode,
    /// A write that fits one block of a strided view takes no lock (4.0).
    RomioMissingLock,
    /// Close has no barrier before the shared pointer's file is deleted (3.2).
    RomioCloseWithoutBarrier,
    /// Ranks that defer the open never learn the striping (3.3).
    RomioDeferredStriping,
    /// The Lustre driver sends with `MPI_Isend`, so messages pile up at a slow aggregator (3.4).
    RomioUnboundedSends,
    /// The creator closes the new file alone, but with the full communicator (after 5.0).
    RomioCreateCommunicator,
    /// A deferred open keeps `MPI_MODE_EXCL` (3.2.1).
    RomioDeferredExcl,
    /// An empty file type counts as non-contiguous, and flattening uses a block that it lacks (Open MPI's romio321).
    RomioEmptyType,
    /// Only the ranks that open the file read the driver's tuning variables, which pick its collectives (the GPFS driver's, put into the Lustre driver).
    RomioDeferredTuning,
    /// The collective buffer keeps the size that it had at the open, when `cb_buffer_size` is raised later (not fixed).
    RomioBufferNotRegrown,
    /// A deferred open of a write-only file does not ask to read, which sieving needs (not fixed).
    RomioDeferredWriteOnly,
    /// With `MPI_MODE_APPEND`, a deferred open moves the file pointer to the end when it is made at last (not fixed).
    RomioDeferredAppend,
    /// Without sieving, an access that ends a copy of the file type leaves the file pointer before the next block (4.1).
    RomioPointerBeforeBlock,
    /// A nonblocking collective access that falls back on independent I/O puts the file pointer back, whatever has moved it since (not fixed).
    RomioPointerRestoredLate,
    /// In atomic mode, a nonblocking collective write tests more requests than it has posted (Intel MPI 2021.17).
    RomioAtomicRequestCount,
    /// OMPIO's resize ends with no barrier, so a slow rank truncates late.
    OmpioResizeWithoutBarrier,
    /// A rank with no bytes to move returns early from a collective transfer (fixed in HDF5 1.4.0).
    Hdf5EmptyTransferReturns,
    /// The view is put back only by the next independent transfer (1.4.4).
    Hdf5LazyViewReset,
    /// Independent chunked I/O evicts dirty metadata, which starts a collective flush (1.4.5).
    Hdf5IndependentEviction,
    /// Ranks with no share of a collective metadata write pass another info object to the view (1.10.1).
    Hdf5IdleRankInfo,
    /// With collective reads on, ranks with no selection look up a chunk by broadcast, alone (1.10.4).
    Hdf5IdleChunkLookup,
    /// Ranks look up their own chunks with collective metadata reads (1.10.5).
    Hdf5CollectiveChunkLookup,
    /// A chunk look-up leaves collective metadata reads switched off (1.14.0).
    Hdf5ReadFlagLeftOff,
    /// Work that rank 0 does alone still reads metadata collectively (1.14.0).
    Hdf5RankZeroReadsCollectively,
    /// After a failure in work of its own, rank 0 skips the broadcast that the others wait in (1.14.0).
    Hdf5SkippedBroadcast,
    /// A sync point inside a collective write writes each entry with a collective call (1.14.3).
    Hdf5SyncPointInTransfer,
    /// The owners of compressed chunks wait for their parts in the loop that also sends their own.
    Hdf5InterleavedChunkMessages,
    /// HDF5 shuts down at exit, not inside `MPI_Finalize` (1.8.15). Any release does if it is called before `MPI_Init`.
    Hdf5ShutdownAtExit,
    /// Ranks with no chunk to fill pass an empty file type. That is legal; see `romio-empty-type` (1.10.0 to 1.10.6).
    Hdf5EmptyFillType,
    /// When a dataset shrinks, only the ranks that last used the first chunk to go read the index collectively (seen in 1.10.8).
    Hdf5PruneLookup,
    /// A collective write of compressed chunks leaves the chunk cache as an independent read filled it (not fixed in 2.2.0).
    Hdf5StaleChunkCache,
    /// A metadata broadcast has a guessed length on ranks that lack the entry, and the true one on those that have it (not fixed in 2.2.0).
    Hdf5GuessedEntryLength,
    /// Under the process-0 strategy, rank 0 writes entries with collective calls, alone, at a sync point inside a collective write (not fixed in 2.2.0).
    Hdf5ProcessZeroSyncPoint,
    /// Every rank keeps the chunks that `H5Dset_extent` cuts, and writes them back over later data (not fixed in 2.2.0).
    Hdf5CutChunkWriteBack,
    /// A collective read that passes the end of the file zeroes the buffer's tail, whichever chunks lie there (not fixed in 2.2.0).
    Hdf5ShortReadZeroes,
    /// Ranks with a selection return early from a collective read of a dataset that has no storage; the others wait (not fixed in 2.2.0).
    Hdf5UnallocatedReadReturns,
}

impl Defect {
    /// Every defect.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    /// The name that `--profile` takes.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// What differs, and the release that fixed it.
    pub fn description(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }

    /// Whether the newest releases still have it.
    pub fn is_open(self) -> bool {
        self.shipped_in(&Profile::default())
    }

    /// The profile names and settings under which the old steps run. Naming the variant applies them.
    pub fn habitat(self) -> &'static [&'static str] {
        match self {
            Self::RomioTagOverflow => &["mpiio=romio", "lustre", "tag_ub=524287"],
            Self::RomioDeferredStriping => &["mpiio=romio", "lustre", "stripe_count=2"],
            Self::RomioDeferredTuning => &["mpiio=romio", "lustre"],
            Self::RomioUnboundedSends => &["mpiio=romio", "lustre", "message_queue=4"],
            Self::RomioCreateCommunicator => &["mpiio=romio", "collective_close=true"],
            Self::OmpioResizeWithoutBarrier => &["mpiio=ompio"],
            Self::Hdf5RankZeroReadsCollectively => &["hdf5=1.12.2"],
            Self::Hdf5InterleavedChunkMessages | Self::Hdf5PruneLookup => &["hdf5=1.10.8"],
            Self::Hdf5ShortReadZeroes => &["mpiio=ompio"],
            Self::Hdf5EmptyFillType => &["hdf5=1.10.5"],
            _ if self.name().starts_with("romio") => &["mpiio=romio"],
            _ => &[],
        }
    }

    /// Whether the profile's releases have the defect. One whose first release or exact trigger is
    /// not established belongs to no release, and is modelled only when named.
    pub(super) fn shipped_in(self, profile: &Profile) -> bool {
        let romio = profile.mpiio == MpiIo::Romio;
        let romio_before = |fix| romio && profile.romio < fix;
        let hdf5_in = |first, fix| (first..fix).contains(&profile.hdf5);
        match self {
            Self::RomioTagOverflow | Self::RomioMissingLock => romio_before(Version(4, 0, 0)),
            Self::RomioPointerBeforeBlock => romio_before(Version(4, 1, 0)),
            Self::RomioAtomicRequestCount => romio && profile.fork == Fork::Intel,
            Self::RomioOneSidedSizeCheck => romio_before(Version(3, 0, 2)),
            Self::RomioLocalInfoCheck => romio_before(Version(3, 1, 0)),
            Self::RomioUncheckedAmode => romio_before(Version(1, 5, 0)),
            Self::RomioDeferredStriping => romio_before(Version(3, 3, 0)),
            Self::RomioDeferredExcl => romio_before(Version(3, 2, 1)),
            Self::RomioUnboundedSends => romio_before(Version(3, 4, 0)),
            Self::RomioBufferNotRegrown => romio && !romio_before(Version(3, 2, 0)),
            Self::RomioDeferredWriteOnly
            | Self::RomioDeferredAppend
            | Self::RomioPointerRestoredLate => romio,
            Self::Hdf5IdleChunkLookup => hdf5_in(Version(1, 10, 0), Version(1, 10, 4)),
            Self::Hdf5SkippedBroadcast => hdf5_in(Version(1, 8, 0), Version(1, 14, 0)),
            Self::Hdf5SyncPointInTransfer => hdf5_in(Version(1, 10, 2), Version(1, 14, 3)),
            Self::Hdf5ShutdownAtExit => profile.hdf5 < Version(1, 8, 15),
            Self::Hdf5PruneLookup => hdf5_in(Version(1, 10, 5), Version(1, 14, 0)),
            Self::Hdf5EmptyFillType => hdf5_in(Version(1, 10, 0), Version(1, 10, 7)),
            Self::Hdf5GuessedEntryLength => profile.hdf5 >= Version(1, 10, 2),
            Self::Hdf5StaleChunkCache
            | Self::Hdf5ProcessZeroSyncPoint
            | Self::Hdf5CutChunkWriteBack
            | Self::Hdf5ShortReadZeroes
            | Self::Hdf5UnallocatedReadReturns => profile.hdf5 >= Version(1, 10, 0),
            _ => false,
        }
    }
}
