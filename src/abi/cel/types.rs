//! The constants and types of `cel.h` and `cel.f90`, which `make headers` copies from here.

#![allow(non_camel_case_types)]

use std::ffi::{c_int, c_void};

use crate::matrix::{C32, C64};

/// Statuses. A solve succeeds only if the residual, computed afresh from x, meets the tolerance.
pub const CEL_SUCCESS: c_int = 0;
pub const CEL_ITERATION_LIMIT: c_int = 1;
pub const CEL_STAGNATION: c_int = 2;
pub const CEL_BREAKDOWN: c_int = 3;
pub const CEL_INDEFINITE: c_int = 4;
pub const CEL_NOT_SYMMETRIC: c_int = 5;
pub const CEL_ZERO_DIAGONAL: c_int = 6;
pub const CEL_ZERO_PIVOT: c_int = 7;
pub const CEL_NOT_FINITE: c_int = 8;
pub const CEL_STOPPED: c_int = 9;
pub const CEL_BAD_INDEX: c_int = 10;
pub const CEL_BAD_ARGUMENT: c_int = 11;
pub const CEL_BAD_FILE: c_int = 12;
pub const CEL_IO_ERROR: c_int = 13;
pub const CEL_OUT_OF_MEMORY: c_int = 14;
pub const CEL_SINGULAR: c_int = 15;

/// Leaves a method, a preconditioner or a format to the solver.
pub const CEL_AUTOMATIC: c_int = 0;

/// Methods. Both kinds of CG need a symmetric or Hermitian definite matrix.
pub const CEL_METHOD_CG: c_int = 1;
pub const CEL_METHOD_GMRES: c_int = 2;
pub const CEL_METHOD_BICGSTAB: c_int = 3;
pub const CEL_METHOD_PIPELINED_CG: c_int = 4;
pub const CEL_METHOD_DIRECT: c_int = 5;

/// Preconditioners.
pub const CEL_PRECOND_NONE: c_int = 1;
pub const CEL_PRECOND_JACOBI: c_int = 2;
pub const CEL_PRECOND_BLOCK_JACOBI: c_int = 3;
pub const CEL_PRECOND_ILU0: c_int = 4;
pub const CEL_PRECOND_AMG: c_int = 5;

/// Storage formats.
pub const CEL_FORMAT_CRS: c_int = 1;
pub const CEL_FORMAT_JAD: c_int = 2;
pub const CEL_FORMAT_COO: c_int = 3;
pub const CEL_FORMAT_SLICED: c_int = 4;

/// The sub-operations that have a counter each.
pub const CEL_PHASE_SETUP: c_int = 0;
pub const CEL_PHASE_PRODUCT: c_int = 1;
pub const CEL_PHASE_PRECONDITIONER: c_int = 2;
pub const CEL_PHASE_VECTORS: c_int = 3;
pub const CEL_PHASE_REDUCTION: c_int = 4;

/// Zero is the default of every field, and null options are all defaults.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct cel_options {
    pub method: c_int,
    pub precond: c_int,
    pub format: c_int,
    /// 10000 by default.
    pub max_iterations: c_int,
    /// The goal for |b - A x| / |b|: by default 1e-8, or 1e-4 in single precision.
    pub tolerance: f64,
    /// From what share of its row's strongest AMG takes a coupling as strong; 0.1.
    pub amg_threshold: f64,
    /// GMRES's restart length; 30.
    pub restart: c_int,
    /// The rows of a block for block Jacobi (8), and of a node for AMG (1).
    pub block_size: c_int,
    /// Nonzero: precondition the matrix as scaled to a unit diagonal.
    pub scale: c_int,
    /// Nonzero: start from the given x instead of zero.
    pub use_guess: c_int,
    /// Nonzero: pin each thread to a CPU during a solve.
    pub pin_threads: c_int,
}

/// How a solve ended, well or not.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct cel_result {
    pub iterations: c_int,
    /// What the solver ended with.
    pub method: c_int,
    pub precond: c_int,
    pub format: c_int,
    /// The true |b - A x| / |b|, or NaN if there is none.
    pub relative_residual: f64,
    /// All set-up since the solve before.
    pub setup_seconds: f64,
    pub solve_seconds: f64,
}

/// The totals of one sub-operation. Flops and bytes are counted from the sizes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct cel_counter {
    pub calls: i64,
    pub seconds: f64,
    pub flops: f64,
    pub bytes: f64,
}

/// What the direct solver found.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct cel_factors {
    pub entries: i64,
    /// The memory that the analysis foresaw.
    pub bytes: i64,
    pub flops: f64,
    pub perturbed_pivots: i64,
    /// How many eigenvalues have each sign, or -1 unless the matrix is symmetric or Hermitian.
    pub positive: i64,
    pub negative: i64,
    /// Nonzero if the matrix is singular to working precision.
    pub is_singular: c_int,
}

/// Sets y to a linear map of x. Callbacks run on the calling thread, and return nonzero to stop.
pub type cel_apply = Option<unsafe extern "C" fn(data: *mut c_void, x: *const f64, y: *mut f64) -> c_int>;
pub type cel_apply_f = Option<unsafe extern "C" fn(data: *mut c_void, x: *const f32, y: *mut f32) -> c_int>;
pub type cel_apply_z = Option<unsafe extern "C" fn(data: *mut c_void, x: *const C64, y: *mut C64) -> c_int>;
pub type cel_apply_c = Option<unsafe extern "C" fn(data: *mut c_void, x: *const C32, y: *mut C32) -> c_int>;

/// Gets the number of each iteration, from 1, and its estimate of the relative residual.
pub type cel_monitor = Option<unsafe extern "C" fn(data: *mut c_void, iteration: c_int, residual: f64) -> c_int>;
