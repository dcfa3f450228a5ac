//! The calls on access lists, files and identifiers, and transfers.

use std::hash::{BuildHasher, Hasher};

use super::catalog::ObjectId;
use super::file::{Act, File};
use super::identifiers::{Library, Target};
use super::selection::Selected;
use super::transfer::Piece;
use crate::call::{Call, Direction, Handle, HandleKind, args};
use crate::engine::{IoResult, Rank, Tier};
use crate::mpi::Comm;
use crate::mpi::api::Comms;
use crate::profile::Version;
use crate::program::{Reply, Step};

impl Act {
    pub fn of(call: &Call, object: ObjectId) -> Self {
        let mut hasher = foldhash::quality::FixedState::with_seed(0).build_hasher();
        call.hash_agreed(&mut hasher);
        Self { name: call.name(), object, arguments: hasher.finish() }
    }
}

/// Announces `call` on `comm`. The `MPI_Comm_dup` that follows synchronises.
fn announce(rank: &Rank, comm: &Comm, call: &Call) {
    let _ = rank.announce(
        comm,
        Tier::Application,
        call.name(),
        Act::of(call, ObjectId::Root).arguments,
    );
}

async fn duplicate(rank: &Rank, comm: &Comm, call: &Call, tier: Tier) -> Comm {
    announce(rank, comm, call);
    rank.comm_dup(comm, tier).await
}

impl Library {
    /// Makes the call of `step`. Once MPI is `finalized`, only the serial driver works.
    pub async fn call(
        &mut self,
        rank: &Rank,
        step: &Step,
        comms: &mut Comms,
        finalized: bool,
    ) -> IoResult<Reply> {
        let call = &*step.call;
        match call {
            Call::H5Pset_fapl_mpio(_)
            | Call::H5Fcreate(args::FileAccess { serial: false, .. })
            | Call::H5Fopen(args::FileAccess { serial: false, .. })
                if finalized =>
            {
                return Err(rank
                    .error("the MPI-IO driver is used after MPI_Finalize")
                    .help("move the call before MPI_Finalize"));
            }
            Call::H5Pset_fapl_mpio(_)
            | Call::H5Pget_fapl_mpio(_)
            | Call::H5Pcopy(_)
            | Call::H5Fget_access_plist(_) => Box::pin(self.copy_list(rank, step, comms)).await?,
            Call::H5Fcreate(a) | Call::H5Fopen(a) => {
                Box::pin(self.open(rank, step, a, comms)).await?
            }
            Call::H5Freopen(a) => {
                let (file, location) = self.locate(rank, a.id, HandleKind::File)?;
                let _ = file.announce(rank, Act::of(call, location.object));
                self.register_file(rank, step.out, location.file);
            }
            Call::H5Fset_mpi_atomicity(a) => {
                let (file, location) = self.locate(rank, a.file, HandleKind::File)?;
                let meeting = file.announce(rank, Act::of(call, location.object));
                let (driver, meeting) = file
                    .driver
                    .mpio()
                    .zip(meeting)
                    .ok_or_else(|| rank.error("atomic mode needs the MPI-IO driver"))?;
                let set = Box::pin(driver.file.set_atomicity(rank, a.flag)).await;
                rank.synchronise(meeting).await;
                set?;
            }
            Call::H5Fflush(a) => {
                let (file, at) = self.locate(rank, a.id, HandleKind::Object)?;
                file.flush_call(rank, call.name(), at.top).await?;
            }
            Call::H5Iget_file_id(a) => {
                let (_, at) = self.locate(rank, a.id, HandleKind::Object)?;
                self.file_id(rank, &at, step.out)?;
            }
            Call::H5Iinc_ref(a) => self.add_reference(rank, a.id, a.id)?,
            Call::H5Pclose(a) => self.release(rank, a.id, HandleKind::AccessList).await?,
            Call::H5Fclose(a) => self.release(rank, a.id, HandleKind::File).await?,
            Call::H5Gclose(a) => self.release(rank, a.id, HandleKind::Group).await?,
            Call::H5Dclose(a) => self.release(rank, a.id, HandleKind::Dataset).await?,
            Call::H5Aclose(a) => self.release(rank, a.id, HandleKind::Attribute).await?,
            Call::H5Tclose(a) => self.release(rank, a.id, HandleKind::Datatype).await?,
            Call::H5Oclose(a) | Call::H5Idec_ref(a) => {
                self.release(rank, a.id, HandleKind::Object).await?
            }
            Call::H5close(_) => Box::pin(self.shut_down(rank)).await,
            Call::Transfer(direction, a) => {
                Box::pin(self.transfer(
                    rank,
                    call,
                    *direction,
                    std::slice::from_ref(a),
                    a.collective,
                ))
                .await?
            }
            Call::Transfers(..) if rank.profile().hdf5 < Version(1, 14, 0) => {
                return Err(rank.error(format!("{} needs HDF5 1.14", call.name())));
            }
            Call::Transfers(direction, a) => {
                Box::pin(self.transfer(rank, call, *direction, &a.parts, a.collective)).await?
            }
            _ => {
                return Box::pin(self.object_call(rank, step))
                    .await
                    .map(|flag| Reply { value: flag.into(), ..Reply::default() });
            }
        }
        Ok(Reply::default())
    }

    /// Each access list has a duplicate of the communicator, so making one is collective.
    async fn copy_list(&mut self, rank: &Rank, step: &Step, comms: &mut Comms) -> IoResult<()> {
        let list = |handle| {
            self.list(handle).ok_or_else(|| rank.error("not an access list of the MPI-IO driver"))
        };
        let source = match &*step.call {
            Call::H5Pset_fapl_mpio(a) => comms.get(rank, a.comm)?,
            Call::H5Pcopy(a) => list(a.id)?,
            Call::H5Pget_fapl_mpio(a) => {
                comms.insert(
                    step.out,
                    duplicate(rank, &list(a.id)?, &step.call, Tier::Application).await,
                );
                return Ok(());
            }
            Call::H5Fget_access_plist(a) => {
                match self.locate(rank, a.id, HandleKind::File)?.0.driver.comm() {
                    Some(comm) => comm.clone(),
                    None => Comm::own(rank.id()),
                }
            }
            _ => unreachable!("not a call that makes a list"),
        };
        let mut comm = duplicate(rank, &source, &step.call, Tier::Hdf5).await;
        if matches!(*step.call, Call::H5Fget_access_plist(_))
            && rank.profile().hdf5 < Version(1, 12, 0)
        {
            // The list copies the driver's copy.
            let first = comm;
            comm = rank.comm_dup(&first, Tier::Hdf5).await;
            rank.comm_free(&first);
        }
        self.register(rank, step.out, HandleKind::AccessList, Target::List(comm));
        Ok(())
    }

    async fn open(
        &mut self,
        rank: &Rank,
        step: &Step,
        a: &args::FileAccess,
        comms: &Comms,
    ) -> IoResult<()> {
        let create = matches!(*step.call, Call::H5Fcreate(_));
        let file = match (self.shared_file(rank, a), self.list(a.comm)) {
            (Some((_, writable)), _) if create || (a.write && !writable) => {
                return Err(rank.error(format!("`{}` is already open in this process, so it cannot be truncated or opened for writing", a.path)));
            }
            (Some((key, _)), _) => {
                self.register_file(rank, step.out, key);
                return Ok(());
            }
            _ if a.serial => File::open(rank, None, a, create).await,
            (_, Some(list)) => {
                announce(rank, &list, &step.call);
                File::open(rank, Some(&list), a, create).await
            }
            // A communicator stands for a list that is made, used and closed.
            (_, None) => {
                let list = duplicate(rank, &comms.get(rank, a.comm)?, &step.call, Tier::Hdf5).await;
                let file = File::open(rank, Some(&list), a, create).await;
                rank.comm_free(&list);
                file
            }
        };
        self.add_file(rank, step.out, file?);
        Ok(())
    }

    async fn transfer(
        &mut self,
        rank: &Rank,
        call: &Call,
        direction: Direction,
        parts: &[args::Transfer],
        collective: bool,
    ) -> IoResult<()> {
        let (mut pieces, mut first) = (Vec::with_capacity(parts.len()), None::<(Handle, _)>);
        for options in parts {
            let (file, location) = self.locate(rank, options.dataset, HandleKind::Dataset)?;
            if first.get_or_insert((options.dataset, location.file)).1 != location.file {
                return Err(rank.error("the datasets of one transfer must be in one file"));
            }
            let storage = file.storage(rank, &location).await?;
            pieces.push(Piece {
                object: location.object,
                top: location.top,
                selected: Selected::new(rank, &storage, options).await?,
                storage,
                options,
            });
        }
        let Some((dataset, _)) = first else { return Ok(()) };
        self.locate(rank, dataset, HandleKind::Dataset)?
            .0
            .transfer(rank, call.name(), direction, &pieces, collective)
            .await
    }
}
