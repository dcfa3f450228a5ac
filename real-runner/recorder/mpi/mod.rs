//! MPI and MPI-IO, under the ABIs of the MPICH family and of Open MPI.

mod abi;
mod collectives;
mod datatypes;
mod files;
mod messages;
mod table;
mod world;

pub use abi::is_understood;
pub use files::info;
pub use world::{comm, new_comm};
