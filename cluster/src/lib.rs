//! libtenon_mpi.so and the `tenon-mpi` program. `docs/cluster.md` is their manual.
//!
//! The modules are listed from the lowest up. Only the thread that calls the library calls MPI.

pub mod planning;

#[cfg(feature = "mpi")]
mod error;
#[cfg(feature = "mpi")]
mod host;
#[cfg(feature = "mpi")]
mod link;
#[cfg(feature = "mpi")]
mod memory;
#[cfg(feature = "mpi")]
mod mpi;

#[cfg(feature = "mpi")]
mod cpus;
#[cfg(feature = "mpi")]
mod gemm;
#[cfg(feature = "mpi")]
mod reshape;
#[cfg(feature = "mpi")]
mod sparse;

#[cfg(feature = "mpi")]
mod abi;
#[cfg(feature = "mpi")]
mod command;
