//! `libtenon_mkl.so`: MKL's families outside BLAS and LAPACK. `docs/mkl.md` is the manual.
//!
//! The entry points are made from the tables in `interface/`, and call the functions of these modules. Such a function
//! is `unsafe` because its pointers must be what MKL's manual asks for. That is "the caller's promise" everywhere.

mod fourier;
mod gemm;
mod handle;
mod host;
mod ints;
mod pardiso;
mod rci;
mod sparse;
mod vml;

#[allow(clippy::all, clippy::undocumented_unsafe_blocks, non_snake_case, non_upper_case_globals, unused)]
mod entry_points {
    use std::ffi::{c_int, c_uint, c_void};

    use tenon::matrix::{C32, C64};

    use self::constants::*;
    use crate::fourier::{dfti, fftw};
    use crate::ints::{Ints, IntsPlace};
    use crate::{gemm, host, pardiso, rci, sparse, vml};

    include!(concat!(env!("OUT_DIR"), "/entry_points.rs"));
}

use entry_points::constants;

/// An error is the family's own status code.
type Result<T = ()> = std::result::Result<T, std::ffi::c_int>;

fn require(condition: bool, status: std::ffi::c_int) -> Result {
    if condition { Ok(()) } else { Err(status) }
}
