//! The cuSOLVER routines that Tenon calls. They queue work on their handle's stream, and need its context to be current.

use std::ptr::null_mut;

use cudarc::cusolver::sys::{self as solver, cusolverStatus_t};
use cudarc::driver::sys::CUstream;

use super::blas::TOOLKIT;
use super::block::{Block, Status, by_precision, checked};
use super::loader::{Library, call};
use crate::device::Fault;
use crate::matrix::{Precision, Uplo};

impl Status for cusolverStatus_t {
    fn check(self, call: &'static str) -> Result<(), Fault> {
        match self {
            Self::CUSOLVER_STATUS_SUCCESS => Ok(()),
            Self::CUSOLVER_STATUS_ALLOC_FAILED => Err(Fault::OutOfMemory),
            _ => Err(Fault::Failed { call, cause: format!("cuSOLVER status {}", self as u32) }),
        }
    }
}

/// As `by_precision`, for the `_bufferSize` routines, whose last argument receives the answer.
macro_rules! buffer_size {
    ($library:expr, $precision:expr, $module:ident::$routines:tt($($argument:expr),*)) => {{
        let mut length = 0;
        by_precision!($library, $precision, $module::$routines($($argument),*, &mut length)).map(|()| length)
    }};
}

/// A cuSOLVER handle. Its methods pass device addresses, which the host never follows.
pub struct Solver(solver::cusolverDnHandle_t, Library);

// SAFETY: a handle may move between threads; it is not `Sync`, so two never use it at once.
unsafe impl Send for Solver {}

impl Solver {
    pub fn new(stream: CUstream) -> Result<Self, Fault> {
        let (library, mut handle) = (TOOLKIT.get().ok_or(Fault::Absent("libcublas"))?.solver()?, null_mut());
        // SAFETY: the pointer is to a local, and the stream lasts as long as the handle.
        unsafe {
            checked!(library, solver::cusolverDnCreate(&mut handle))?;
            checked!(library, solver::cusolverDnSetStream(handle, stream.cast()))?;
        }
        Ok(Self(handle, library))
    }

    /// Elements of workspace.
    pub fn potrf_workspace(&self, uplo: Uplo, a: Block) -> Result<i32, Fault> {
        // SAFETY: the only host pointer is to a local.
        unsafe {
            buffer_size!(self.1, a.precision, solver::[
                cusolverDnSpotrf_bufferSize, cusolverDnDpotrf_bufferSize,
                cusolverDnCpotrf_bufferSize, cusolverDnZpotrf_bufferSize
            ](self.0, fill(uplo), a.rows, a.at(), a.ld))
        }
    }

    pub fn potrf(&self, uplo: Uplo, a: Block, workspace: Block, info: u64) -> Result<(), Fault> {
        // SAFETY: no host memory is passed.
        unsafe {
            by_precision!(self.1, a.precision, solver::[cusolverDnSpotrf, cusolverDnDpotrf, cusolverDnCpotrf, cusolverDnZpotrf](
                self.0, fill(uplo), a.rows, a.at(), a.ld, workspace.at(), workspace.rows, info as *mut i32
            ))
        }
    }

    /// Elements of workspace.
    pub fn getrf_workspace(&self, a: Block) -> Result<i32, Fault> {
        // SAFETY: the only host pointer is to a local.
        unsafe {
            buffer_size!(self.1, a.precision, solver::[
                cusolverDnSgetrf_bufferSize, cusolverDnDgetrf_bufferSize,
                cusolverDnCgetrf_bufferSize, cusolverDnZgetrf_bufferSize
            ](self.0, a.rows, a.cols, a.at(), a.ld))
        }
    }

    pub fn getrf(&self, a: Block, workspace: Block, pivots: u64, info: Block) -> Result<(), Fault> {
        // SAFETY: no host memory is passed.
        unsafe {
            by_precision!(self.1, a.precision, solver::[cusolverDnSgetrf, cusolverDnDgetrf, cusolverDnCgetrf, cusolverDnZgetrf](
                self.0, a.rows, a.cols, a.at(), a.ld, workspace.at(), pivots as *mut i32, info.at()
            ))
        }
    }

    /// Swaps each of the first `count` rows with its pivot.
    pub fn laswp(&self, a: Block, pivots: u64, count: i32) -> Result<(), Fault> {
        // SAFETY: no host memory is passed.
        unsafe {
            by_precision!(self.1, a.precision, solver::[cusolverDnSlaswp, cusolverDnDlaswp, cusolverDnClaswp, cusolverDnZlaswp](
                self.0, a.cols, a.at(), a.ld, 1, count, pivots as *const i32, 1
            ))
        }
    }

    /// Elements of workspace.
    pub fn geqrf_workspace(&self, a: Block) -> Result<i32, Fault> {
        // SAFETY: the only host pointer is to a local.
        unsafe {
            buffer_size!(self.1, a.precision, solver::[
                cusolverDnSgeqrf_bufferSize, cusolverDnDgeqrf_bufferSize,
                cusolverDnCgeqrf_bufferSize, cusolverDnZgeqrf_bufferSize
            ](self.0, a.rows, a.cols, a.at(), a.ld))
        }
    }

    pub fn geqrf(&self, a: Block, tau: Block, workspace: Block, info: Block) -> Result<(), Fault> {
        // SAFETY: no host memory is passed.
        unsafe {
            by_precision!(self.1, a.precision, solver::[cusolverDnSgeqrf, cusolverDnDgeqrf, cusolverDnCgeqrf, cusolverDnZgeqrf](
                self.0, a.rows, a.cols, a.at(), a.ld, tau.at(), workspace.at(), workspace.rows, info.at()
            ))
        }
    }

    /// Elements of workspace.
    pub fn sytrd_workspace(&self, uplo: Uplo, a: Block, [d, e, tau]: [Block; 3]) -> Result<i32, Fault> {
        // SAFETY: the only host pointer is to a local.
        unsafe {
            buffer_size!(self.1, a.precision, solver::[
                cusolverDnSsytrd_bufferSize, cusolverDnDsytrd_bufferSize,
                cusolverDnChetrd_bufferSize, cusolverDnZhetrd_bufferSize
            ](self.0, fill(uplo), a.rows, a.at(), a.ld, d.at(), e.at(), tau.at()))
        }
    }

    pub fn sytrd(&self, uplo: Uplo, a: Block, [d, e, tau]: [Block; 3], [work, info]: [Block; 2]) -> Result<(), Fault> {
        // SAFETY: no host memory is passed.
        unsafe {
            by_precision!(self.1, a.precision, solver::[cusolverDnSsytrd, cusolverDnDsytrd, cusolverDnChetrd, cusolverDnZhetrd](
                self.0, fill(uplo), a.rows, a.at(), a.ld, d.at(), e.at(), tau.at(), work.at(), work.rows, info.at()
            ))
        }
    }

    /// Elements of workspace.
    pub fn gebrd_workspace(&self, a: Block) -> Result<i32, Fault> {
        // SAFETY: the only host pointer is to a local.
        unsafe {
            buffer_size!(self.1, a.precision, solver::[
                cusolverDnSgebrd_bufferSize, cusolverDnDgebrd_bufferSize,
                cusolverDnCgebrd_bufferSize, cusolverDnZgebrd_bufferSize
            ](self.0, a.rows, a.cols))
        }
    }

    pub fn gebrd(&self, a: Block, [d, e, left, right]: [Block; 4], [work, info]: [Block; 2]) -> Result<(), Fault> {
        // SAFETY: no host memory is passed.
        unsafe {
            by_precision!(self.1, a.precision, solver::[cusolverDnSgebrd, cusolverDnDgebrd, cusolverDnCgebrd, cusolverDnZgebrd](
                self.0, a.rows, a.cols, a.at(), a.ld, d.at(), e.at(), left.at(), right.at(), work.at(), work.rows, info.at()
            ))
        }
    }
}

fn fill(uplo: Uplo) -> solver::cublasFillMode_t {
    use solver::cublasFillMode_t::*;
    if uplo == Uplo::Lower { CUBLAS_FILL_MODE_LOWER } else { CUBLAS_FILL_MODE_UPPER }
}
