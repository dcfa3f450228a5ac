//! Runs programs on real MPI and HDF5.

pub mod mount;
pub mod process;
pub mod spmd;
pub mod stack;

pub use stack::Stack;
