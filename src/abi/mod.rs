//! The C surface: decodes and checks arguments, calls down, and reports errors.
//!
//! [`declare`] explains how a routine is declared. Each gets one entry point per integer width here;
//! the build script adds the other spellings.

#[macro_use]
mod declare;

mod auxiliary;
#[cfg(feature = "full-lapack")]
mod guards;
mod host;
pub mod host_services;
mod process;
#[cfg(feature = "full-lapack")]
mod reference;
mod services;
mod threads;
#[cfg(feature = "full-lapack")]
mod tuners;
mod xerbla;

mod batch;
pub mod cel;
mod direct;
mod lapack;
mod level1;
mod level2;
mod level3;
mod matcopy;
mod matfun;
