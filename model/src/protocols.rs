//! The protocol steps that another crate can replace.
//!
//! A replacement runs on one rank, through [`Rank`], and gets the same search and the same findings
//! as the built-in step. It must depend only on its arguments and on what `Rank` answers.

use std::ops::Range;
use std::sync::Arc;

use crate::call::LockKind;
use crate::engine::{IoResult, Rank, Steps};
use crate::fs::{Descriptor, Extent};
use crate::hdf5::{self, Flush};
use crate::mpiio::{File, Hints, romio};

/// The data exchange of ROMIO's two-phase write, with the collective that closes it.
pub trait Exchange: Send + Sync {
    /// Moves every rank's data to the aggregators, which write it.
    fn write<'a>(
        &'a self,
        rank: &'a Rank,
        file: &'a mut File,
        plan: &'a romio::Plan,
    ) -> Steps<'a, IoResult<()>>;
}

/// The choice of aggregators, made by rank 0 as a file is opened.
pub trait Aggregators: Send + Sync {
    /// Ranks of the file's communicator, given each one's node. The first also creates and resizes the file.
    fn choose(&self, nodes: &[u32], hints: &Hints) -> Vec<u32>;
}

/// How the generic driver shares out a collective access. All ranks must get the same answer.
pub trait Domains: Send + Sync {
    /// The size of each file domain, when `aggregators` share a span of `bytes`. It is then aligned to stripes.
    fn size(&self, bytes: u64, aggregators: u64, hints: &Hints) -> u64;
}

/// One flush of HDF5's metadata cache.
pub trait MetadataFlush: Send + Sync {
    /// Writes `dirty`, this rank's dirty entries by address. It is called even if there is none.
    fn flush<'a>(
        &'a self,
        rank: &'a Rank,
        flush: Flush<'a>,
        dirty: &'a [Extent],
    ) -> Steps<'a, IoResult<()>>;
}

/// How ROMIO takes and drops a byte-range lock.
pub trait Locking: Send + Sync {
    /// Returns once the lock is held, or dropped.
    fn lock<'a>(
        &'a self,
        rank: &'a Rank,
        file: &'a mut Descriptor,
        kind: LockKind,
        range: Range<u64>,
    ) -> Steps<'a, ()>;
}

/// The steps in use. The default is [`Library`] for all.
#[derive(Clone)]
#[non_exhaustive]
pub struct Protocols {
    /// See [`Exchange`].
    pub exchange: Arc<dyn Exchange>,
    /// See [`Aggregators`].
    pub aggregators: Arc<dyn Aggregators>,
    /// See [`Domains`].
    pub domains: Arc<dyn Domains>,
    /// See [`MetadataFlush`].
    pub metadata_flush: Arc<dyn MetadataFlush>,
    /// See [`Locking`].
    pub locking: Arc<dyn Locking>,
}

impl Default for Protocols {
    fn default() -> Self {
        Self {
            exchange: Arc::new(Library),
            aggregators: Arc::new(Library),
            domains: Arc::new(Library),
            metadata_flush: Arc::new(Library),
            locking: Arc::new(Library),
        }
    }
}

/// Each step as the profile's libraries take it.
pub struct Library;

impl Exchange for Library {
    fn write<'a>(
        &'a self,
        rank: &'a Rank,
        file: &'a mut File,
        plan: &'a romio::Plan,
    ) -> Steps<'a, IoResult<()>> {
        Box::pin(async move {
            let written = romio::exchange_and_write(rank, file, plan).await;
            romio::share_result(rank, file, written).await
        })
    }
}

impl Aggregators for Library {
    fn choose(&self, nodes: &[u32], hints: &Hints) -> Vec<u32> {
        hints.aggregators(nodes)
    }
}

impl Domains for Library {
    fn size(&self, bytes: u64, aggregators: u64, hints: &Hints) -> u64 {
        bytes.div_ceil(aggregators).max(hints.min_fdomain_size)
    }
}

impl MetadataFlush for Library {
    fn flush<'a>(
        &'a self,
        rank: &'a Rank,
        flush: Flush<'a>,
        dirty: &'a [Extent],
    ) -> Steps<'a, IoResult<()>> {
        Box::pin(hdf5::flush_entries(rank, flush, dirty))
    }
}

impl Locking for Library {
    fn lock<'a>(
        &'a self,
        rank: &'a Rank,
        file: &'a mut Descriptor,
        kind: LockKind,
        range: Range<u64>,
    ) -> Steps<'a, ()> {
        Box::pin(romio::set_lock(rank, file, kind, range))
    }
}
