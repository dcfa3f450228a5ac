//! ROMIO, as of MPICH 4.3. Each function names the C function that it stands for.
//!
//! Start at [`exchange_and_write`] for two-phase I/O. The steps that older releases took are in `old`.

mod control;
mod domains;
pub(super) mod forks;
mod fp_ind;
mod independent;
mod lustre;
mod old;
mod open;
mod two_phase;

pub(super) use control::{
    get_size, or_fatal, ordered_position, preallocate, result_of, same_as_rank_0, set_info,
    set_size, set_view, sync,
};
pub use domains::Plan;
pub(super) use domains::by_key;
pub(super) use fp_ind::{Route, differ};
pub(super) use independent::independent;
pub use independent::{read_contig, set_lock, write_contig};
pub(crate) use open::resolve_prefix;
pub(super) use open::{close, delete, immediate_open, open};
pub use two_phase::{exchange_and_write, share_result};
pub(super) use two_phase::{read_all, write_all};
