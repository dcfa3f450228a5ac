//! The shared file pointer: 8 bytes in a hidden file, under a lock (`ad_get_sh_fp.c`).
//!
//! OMPIO's `lockedfile` component does the same. On one node OMPIO uses shared memory and a
//! semaphore, which this stands in for.

use std::sync::Arc;

use super::File;
use super::romio::forks;
use crate::call::{LockKind, Name};
use crate::engine::{IoResult, Rank, Value};
use crate::fs::{Descriptor, Errno, Extent, Label, OpenFlags, Purpose};
use crate::profile::Driver;
use crate::report::Owner;

const POINTER: std::ops::Range<u64> = 0..8;

impl File {
    fn pointer_path(&self) -> Name {
        format!("{}.shfp.{:x}", self.path, self.comm.id.0).into()
    }

    /// Each rank opens it on first use, as ROMIO opens any file: create, close, open, or on NFS only create.
    async fn pointer_file(&mut self, rank: &Rank) -> IoResult<&mut Descriptor> {
        let descriptor = match self.pointer_file.take() {
            Some(descriptor) => descriptor,
            None => {
                let (path, flags) =
                    (self.pointer_path(), OpenFlags { write: true, ..OpenFlags::default() });
                let creating = OpenFlags { create: true, ..flags };
                if forks::is_intels_lustre(rank, self.driver) {
                    Box::pin(forks::probe_stripe_count(rank, &path, creating)).await;
                }
                rank.effect(|world, task| world[task].has_own_host_name = true);
                let mut created = rank.open(&path, creating).await?;
                if self.driver == Driver::Nfs {
                    return Ok(self.pointer_file.insert(Box::new(created)));
                }
                created.close(rank).await;
                Box::new(rank.open(&path, flags).await.map_err(|error| {
                    match error.errno {
                        Some(Errno::NoEntry) => error.owner(Owner::MpiLibrary).help(
                            "another rank's close has deleted the shared pointer's file: update the MPI library, or put a barrier before MPI_File_close",
                        ),
                        _ => error,
                    }
                })?)
            }
        };
        Ok(self.pointer_file.insert(descriptor))
    }

    /// `ADIO_Get_shared_fp`: adds `increment` to the pointer, and returns its old value.
    pub(super) async fn advance_shared(
        &mut self,
        rank: &Rank,
        increment: u64,
        purpose: Purpose<'_>,
    ) -> IoResult<u64> {
        let _frame = rank.enter("ADIO_Get_shared_fp");
        let file = self.pointer_file(rank).await?;
        rank.protocols().locking.lock(rank, file, LockKind::Write, POINTER).await;
        let old = async {
            let old = file.read(rank, POINTER, purpose).await?[0].label.record().int() as u64;
            if increment > 0 {
                file.write(rank, &[stored(old.saturating_add(increment))], purpose).await?;
            }
            Ok(old)
        };
        let old = old.await;
        rank.protocols().locking.lock(rank, file, LockKind::Unlock, POINTER).await;
        old
    }

    /// `ADIO_Set_shared_fp`.
    pub(super) async fn set_shared(&mut self, rank: &Rank, position: u64) -> IoResult<()> {
        let _frame = rank.enter("ADIO_Set_shared_fp");
        let file = self.pointer_file(rank).await?;
        rank.protocols().locking.lock(rank, file, LockKind::Write, POINTER).await;
        let written = file.write(rank, &[stored(position)], Purpose::Plain).await;
        rank.protocols().locking.lock(rank, file, LockKind::Unlock, POINTER).await;
        written
    }

    /// Every rank that opened the hidden file deletes it as it closes.
    pub(super) async fn close_pointer_file(&mut self, rank: &Rank) {
        if let Some(mut file) = self.pointer_file.take() {
            file.close(rank).await;
            rank.discard(&self.pointer_path()).await;
        }
    }
}

fn stored(position: u64) -> Extent {
    Extent::new(POINTER, Label::Record(Arc::new(Value::Int(position as i64))))
}
