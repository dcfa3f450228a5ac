//! Runs programs on real MPI and HDF5.
