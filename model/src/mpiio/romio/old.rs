//! Steps that older releases took, where they are more than a line. See [`Defect`].

use crate::engine::{IoResult, Rank};
use crate::fs::Descriptor;
use crate::mpiio::File;
use crate::profile::{Defect, Version};
use crate::report::Owner;

pub const EMPTY_TYPE_HELP: &str = "let a rank with no data pass MPI_BYTE and count 0, as HDF5 does from 1.10.7, or use another MPI-IO component";

/// The tag grew with the round, in a C `int`.
pub fn data_tag(me: u32, peer: u32, round: u64) -> i32 {
    (u64::from(me + peer).wrapping_add(round.wrapping_mul(100))) as i32
}

/// The driver's open gave the tuning variables their values, so a rank that deferred it kept zeros.
pub fn is_untuned(rank: &Rank, file: &File) -> bool {
    rank.has(Defect::RomioDeferredTuning) && file.descriptor.is_none()
}

/// The late open used the mode that the user gave, though the file has been created since.
pub async fn immediate_open(rank: &Rank, file: &File) -> IoResult<Descriptor> {
    let opened = rank.open(&file.path, file.mode.creating()).await;
    opened.map_err(|error| {
        error
            .owner(Owner::MpiLibrary)
            .help("update the MPI library, or do not combine MPI_MODE_EXCL with romio_no_indep_rw")
    })
}

/// `ADIOI_Flatten_datatype` counted no block, allocated nothing, and then used block 0. Up to
/// ROMIO 3.1 that was a null pointer; later it lay in another allocation, which is freed later.
pub async fn flatten_empty_type(rank: &Rank, file: &mut File) {
    let _frame = rank.enter("ADIOI_Flatten_datatype");
    if rank.profile().romio < Version(3, 2, 0) {
        let error = rank
            .error("segmentation fault at address 0: block 0 of a file type that has none")
            .owner(Owner::MpiLibrary);
        rank.crash::<()>(error.help(EMPTY_TYPE_HELP)).await;
    }
    file.heap_corrupted = true;
}

/// The next view, or the close, frees the flattened type of the view before.
pub async fn delete_flattened(rank: &Rank) {
    let _frame = rank.enter("ADIOI_Delete_flattened");
    let error = rank
        .error("free(): invalid pointer, for the flattened file type of a view with no block")
        .owner(Owner::MpiLibrary);
    rank.crash::<()>(error.help(EMPTY_TYPE_HELP)).await;
}
