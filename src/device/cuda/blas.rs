//! The cuBLAS routines that Tenon calls. They queue work on their handle's stream, and need its context to be current.

use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use cudarc::cublas::sys::{
    self as blas, cublasDiagType_t, cublasFillMode_t, cublasOperation_t, cublasSideMode_t, cublasStatus_t,
};
use cudarc::driver::sys::CUstream;

use super::block::{Block, Status, by_precision, checked};
use super::loader::{Library, Toolkit, call};
use crate::device::{Factor, Fault, Form, lock};
use crate::matrix::{C64, Diag, Precision, Side, Symmetry, Uplo};

/// α or β on the host. A routine that wants a real number reads only the first half.
#[repr(C, align(16))]
union HostScalar {
    single: [f32; 2],
    double: [f64; 2],
}

impl HostScalar {
    fn new(precision: Precision, C64 { re, im }: C64) -> Self {
        match precision {
            Precision::S | Precision::C => Self { single: [re as f32, im as f32] },
            Precision::D | Precision::Z => Self { double: [re, im] },
        }
    }

    fn at<T>(&self) -> *const T {
        (&raw const *self).cast()
    }
}

impl Status for cublasStatus_t {
    fn check(self, call: &'static str) -> Result<(), Fault> {
        match self {
            Self::CUBLAS_STATUS_SUCCESS => Ok(()),
            Self::CUBLAS_STATUS_ALLOC_FAILED => Err(Fault::OutOfMemory),
            _ => Err(Fault::Failed { call, cause: format!("cuBLAS status {}", self as u32) }),
        }
    }
}

fn operation(form: Form) -> cublasOperation_t {
    use cublasOperation_t::*;
    [CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C][form as usize]
}

fn fill(uplo: Uplo) -> cublasFillMode_t {
    use cublasFillMode_t::*;
    if uplo == Uplo::Lower { CUBLAS_FILL_MODE_LOWER } else { CUBLAS_FILL_MODE_UPPER }
}

fn side_mode(side: Side) -> cublasSideMode_t {
    use cublasSideMode_t::*;
    if side == Side::Left { CUBLAS_SIDE_LEFT } else { CUBLAS_SIDE_RIGHT }
}

fn options(factor: Factor) -> (cublasSideMode_t, cublasFillMode_t, cublasOperation_t, cublasDiagType_t) {
    use cublasDiagType_t::*;
    let diag = if factor.diag == Diag::Unit { CUBLAS_DIAG_UNIT } else { CUBLAS_DIAG_NON_UNIT };
    (side_mode(factor.side), fill(factor.uplo), operation(factor.form), diag)
}

/// The first candidate that has started on this driver. All GPUs use it.
pub static TOOLKIT: OnceLock<Toolkit> = OnceLock::new();

/// A cuBLAS handle. Its methods pass device addresses, which the host never follows.
pub struct Blas(blas::cublasHandle_t, Library);

// SAFETY: a handle may move between threads; it is not `Sync`, so two never use it at once.
unsafe impl Send for Blas {}

impl Blas {
    pub fn new(stream: CUstream) -> Result<Self, Fault> {
        let mut handle = null_mut();
        let mut start = |toolkit: Toolkit| {
            // SAFETY: the pointer is to a local.
            let status = unsafe { call!(toolkit.blas, blas::cublasCreate_v2(&mut handle), &OnceLock::new()) };
            status?.check("cublasCreate")
        };
        static CHOOSING: Mutex<()> = Mutex::new(());
        let (_choosing, mut outcome) = (lock(&CHOOSING), Err(Fault::Absent("libcublas")));
        let is_eligible = |_: &Toolkit| TOOLKIT.get().is_none();
        for toolkit in TOOLKIT.get().copied().into_iter().chain(Toolkit::candidates().take_while(is_eligible)) {
            outcome = start(toolkit).map(|()| TOOLKIT.get_or_init(|| toolkit).blas);
            if !matches!(outcome, Err(Fault::Failed { .. } | Fault::Absent(_))) {
                break;
            }
        }
        let library = outcome?;
        // SAFETY: the stream lasts as long as the handle.
        unsafe { checked!(library, blas::cublasSetStream_v2(handle, stream.cast())) }?;
        Ok(Self(handle, library))
    }

    pub fn gemm(&self, alpha: C64, a: (Form, Block), b: (Form, Block), beta: C64, c: Block) -> Result<(), Fault> {
        let (k, (op_a, a), (op_b, b)) = (a.1.depth(a.0), (operation(a.0), a.1), (operation(b.0), b.1));
        if k == 0 || c.rows == 0 || c.cols == 0 {
            assert!(beta == C64::ONE);
            return Ok(());
        }
        let (alpha, beta) = (HostScalar::new(c.precision, alpha), HostScalar::new(c.precision, beta));
        // SAFETY: the scalars are read before the call returns.
        unsafe {
            by_precision!(self.1, c.precision, blas::[cublasSgemm_v2, cublasDgemm_v2, cublasCgemm_v2, cublasZgemm_v2](
                self.0, op_a, op_b, c.rows, c.cols, k, alpha.at(), a.at(), a.ld, b.at(), b.ld, beta.at(), c.at(), c.ld
            ))
        }
    }

    pub fn rank_k(
        &self,
        (symmetry, uplo): (Symmetry, Uplo),
        alpha: C64,
        (form, a): (Form, Block),
        beta: C64,
        c: Block,
    ) -> Result<(), Fault> {
        let (alpha, beta) = (HostScalar::new(c.precision, alpha), HostScalar::new(c.precision, beta));
        let (uplo, k) = (fill(uplo), a.depth(form));
        let op = operation(if form == Form::Adjoint && !c.precision.is_complex() { Form::Transposed } else { form });
        macro_rules! update {
            ($c:ident, $z:ident) => {
                by_precision!(self.1, c.precision, blas::[cublasSsyrk_v2, cublasDsyrk_v2, $c, $z](
                    self.0, uplo, op, c.rows, k, alpha.at(), a.at(), a.ld, beta.at(), c.at(), c.ld
                ))
            };
        }
        // SAFETY: the scalars are read before the call returns.
        unsafe {
            match symmetry {
                Symmetry::Symmetric => update!(cublasCsyrk_v2, cublasZsyrk_v2),
                Symmetry::Hermitian => update!(cublasCherk_v2, cublasZherk_v2),
            }
        }
    }

    pub fn symm(
        &self,
        (symmetry, side, uplo): (Symmetry, Side, Uplo),
        alpha: C64,
        [a, b]: [Block; 2],
        beta: C64,
        c: Block,
    ) -> Result<(), Fault> {
        let (alpha, beta) = (HostScalar::new(c.precision, alpha), HostScalar::new(c.precision, beta));
        let (side, uplo) = (side_mode(side), fill(uplo));
        macro_rules! multiply {
            ($c:ident, $z:ident) => {
                by_precision!(self.1, c.precision, blas::[cublasSsymm_v2, cublasDsymm_v2, $c, $z](
                    self.0, side, uplo, c.rows, c.cols, alpha.at(), a.at(), a.ld, b.at(), b.ld, beta.at(), c.at(), c.ld
                ))
            };
        }
        // SAFETY: the scalars are read before the call returns.
        unsafe {
            match symmetry {
                Symmetry::Symmetric => multiply!(cublasCsymm_v2, cublasZsymm_v2),
                Symmetry::Hermitian => multiply!(cublasChemm_v2, cublasZhemm_v2),
            }
        }
    }

    pub fn trsm(&self, alpha: C64, (factor, a): (Factor, Block), b: Block) -> Result<(), Fault> {
        let ((side, uplo, op, diag), alpha) = (options(factor), HostScalar::new(b.precision, alpha));
        // SAFETY: the scalar is read before the call returns.
        unsafe {
            by_precision!(self.1, b.precision, blas::[cublasStrsm_v2, cublasDtrsm_v2, cublasCtrsm_v2, cublasZtrsm_v2](
                self.0, side, uplo, op, diag, b.rows, b.cols, alpha.at(), a.at(), a.ld, b.at(), b.ld
            ))
        }
    }

    /// C = α op(A) B, or the same from the right. C may be B.
    pub fn trmm(&self, alpha: C64, (factor, a): (Factor, Block), b: Block, c: Block) -> Result<(), Fault> {
        let ((side, uplo, op, diag), alpha) = (options(factor), HostScalar::new(b.precision, alpha));
        // SAFETY: the scalar is read before the call returns.
        unsafe {
            by_precision!(self.1, b.precision, blas::[cublasStrmm_v2, cublasDtrmm_v2, cublasCtrmm_v2, cublasZtrmm_v2](
                self.0, side, uplo, op, diag, b.rows, b.cols, alpha.at(), a.at(), a.ld, b.at(), b.ld, c.at(), c.ld
            ))
        }
    }

    /// C = α A + β C. With β = 0, C is not read.
    pub fn add(&self, alpha: C64, a: Block, beta: C64, c: Block) -> Result<(), Fault> {
        let (alpha, beta) = (HostScalar::new(c.precision, alpha), HostScalar::new(c.precision, beta));
        let op = operation(Form::Plain);
        // SAFETY: the scalars are read before the call returns.
        unsafe {
            by_precision!(self.1, c.precision, blas::[cublasSgeam, cublasDgeam, cublasCgeam, cublasZgeam](
                self.0, op, op, c.rows, c.cols, alpha.at(), a.at(), a.ld, beta.at(), c.at(), c.ld, c.at(), c.ld
            ))
        }
    }

    /// Copies the start of a column to a `row`.
    pub fn set_row(&self, column: Block, row: Block) -> Result<(), Fault> {
        // SAFETY: no host memory is passed.
        unsafe {
            by_precision!(self.1, row.precision, blas::[cublasScopy_v2, cublasDcopy_v2, cublasCcopy_v2, cublasZcopy_v2](
                self.0, row.cols, column.at(), 1, row.at(), row.ld
            ))
        }
    }
}
