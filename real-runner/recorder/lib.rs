//! The recorder: a library that is preloaded into a job and logs each rank's calls.
//!
//! It links no MPI and no HDF5. `build.rs` compiles it with `rustc` alone and the command embeds
//! it, so it uses only `std`. It writes beside the copy of itself that was loaded.
//!
//! Every wrapped call takes only integers and pointers, so one wrapper serves all: it passes on
//! twelve machine words. A row of a table says what the words mean. The tables are what makes
//! reading through those words sound; each row must follow the call's C declaration.
//!
//! The recorder asks the libraries only questions that involve no other rank, and gives back
//! every identifier that it takes. What the answers mean is left to the reader.

#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

#[macro_use]
mod foreign;
#[macro_use]
mod intercept;

mod call;
mod digest;
mod format;
mod hdf5;
mod log;
mod modules;
mod mpi;
mod paths;
mod posix;
mod python;
mod site;
mod streams;
