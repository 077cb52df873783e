//! What a task does, as plain data that cores, devices and the simulator all understand.

use serde::{Deserialize, Serialize};

use super::{Layout, Loan};
use crate::matrix::{C64, Diag, MatRef, Scalar, Side, Symmetry, Uplo};

/// BLAS's op(A).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    Transposed,
    Adjoint,
}

impl Form {
    pub fn apply<T: Scalar>(self, a: MatRef<T>) -> MatRef<T> {
        match self {
            Self::Plain => a,
            Self::Transposed => a.transpose(),
            Self::Adjoint => a.adjoint(),
        }
    }

    /// The triangle of op(A) that corresponds to one of A, and the reverse.
    pub fn triangle(self, uplo: Uplo) -> Uplo {
        if self == Self::Plain { uplo } else { uplo.flipped() }
    }

    /// Swaps a pair of indices or sizes if the form transposes.
    pub fn order(self, row: usize, col: usize) -> (usize, usize) {
        if self == Self::Plain { (row, col) } else { (col, row) }
    }
}

/// A triangle of a square operand, and how it is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Factor {
    pub side: Side,
    /// As it is stored.
    pub uplo: Uplo,
    pub form: Form,
    pub diag: Diag,
}

/// An operation on parts of tiles. The operands are listed in brackets, the main result last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    /// `[A, B, C]`: C = α op(A) op(B) + β C. If only a `triangle` is wanted, the tile must have no other.
    Gemm { a: Form, b: Form, alpha: C64, beta: C64, triangle: Option<Uplo> },
    /// `[A, C]`: a triangle of C = α op(A) op(A)ᴴ + β C, or the same with ᵀ.
    RankK { symmetry: Symmetry, uplo: Uplo, a: Form, alpha: C64, beta: C64 },
    /// `[A, B, C]`: C = α A B + β C, or the same with B A, where a triangle stands for A.
    Symm { symmetry: Symmetry, side: Side, uplo: Uplo, alpha: C64, beta: C64 },
    /// `[A, C]`: C = α A + β C.
    Add { alpha: C64, beta: C64 },
    /// `[A, B]`: B = α op(A)⁻¹ B, or the same from the right.
    Trsm { factor: Factor, alpha: C64 },
    /// `[A, B]`: B = α op(A) B, or the same from the right.
    Trmm { factor: Factor, alpha: C64 },
    /// `[info, A]`: the Cholesky factor, and LAPACK's `info`.
    Potrf { uplo: Uplo },
    /// `[pivots, panel]`: LU with partial pivoting.
    LuPanel,
    /// `[pivots, panel, columns]`: the panel's interchanges and eliminations.
    LuUpdate,
    /// `[pivots, pivots, ..., columns]`: the interchanges of consecutive panels.
    LuSwap,
    /// `[T, panel]`: Householder QR. T holds a triangular factor for each slice as wide as T is high.
    QrPanel,
    /// `[τ, panel, T]`: the same T, for a panel that has been factored.
    QrFactors,
    /// `[T, panel, C]`: multiplies by the panel's Q or Qᴴ.
    QrUpdate { side: Side, adjoint: bool },
    /// `[vectors, A]`: `sytrd`. The columns of `vectors` take d, e and τ. The first two are packed real numbers.
    Tridiagonal { uplo: Uplo },
    /// `[vectors, A]`: `gebrd` of an A that is not wide. The columns take d, e, and the τ of Q and of P.
    Bidiagonal,
}

/// The name under which a kernel's time is modelled and traced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KernelKind {
    Gemm,
    RankK,
    Symm,
    Add,
    Trsm,
    Trmm,
    Potrf,
    LuPanel,
    LuUpdate,
    LuSwap,
    QrPanel,
    QrFactors,
    QrUpdate,
    Reduction,
}

/// A factorization cannot go on, so the tasks that follow from this one may be skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Breakdown;

/// Runs any kernel on the calling thread.
pub type Body<'a> = &'a (dyn Fn(&Kernel, &mut [Loan]) -> Result<(), Breakdown> + Sync);

impl Kernel {
    pub fn kind(&self) -> KernelKind {
        match self {
            Self::Gemm { .. } => KernelKind::Gemm,
            Self::RankK { .. } => KernelKind::RankK,
            Self::Symm { .. } => KernelKind::Symm,
            Self::Add { .. } => KernelKind::Add,
            Self::Trsm { .. } => KernelKind::Trsm,
            Self::Trmm { .. } => KernelKind::Trmm,
            Self::Potrf { .. } => KernelKind::Potrf,
            Self::LuPanel => KernelKind::LuPanel,
            Self::LuUpdate => KernelKind::LuUpdate,
            Self::LuSwap => KernelKind::LuSwap,
            Self::QrPanel => KernelKind::QrPanel,
            Self::QrFactors => KernelKind::QrFactors,
            Self::QrUpdate { .. } => KernelKind::QrUpdate,
            Self::Tridiagonal { .. } | Self::Bidiagonal => KernelKind::Reduction,
        }
    }

    /// Whether devices can run it. The last swaps of LU are mere traffic.
    pub fn is_portable(&self) -> bool {
        *self != Self::LuSwap
    }

    /// Whether it is a chain of small steps that others wait for, and so belongs in the first lane.
    pub fn is_critical(&self) -> bool {
        matches!(self, Self::Trsm { .. } | Self::Potrf { .. } | Self::LuPanel | Self::QrPanel | Self::QrFactors)
    }

    /// Whether a GPU runs it with cuSOLVER.
    pub fn needs_solver(&self) -> bool {
        use KernelKind::*;
        matches!(self.kind(), Potrf | LuPanel | LuUpdate | QrPanel | Reduction)
    }

    /// Operations in real arithmetic, given the size of each operand. A swap counts as one.
    pub fn flops(&self, operand: impl Fn(usize) -> Layout, result: Layout) -> f64 {
        let size = |layout: Layout| (layout.rows as f64, layout.cols as f64);
        let ((m, n), first) = (size(result), operand(0));
        let depth = |form: Form| form.order(first.rows, first.cols).1 as f64;
        match *self {
            Self::Gemm { a, .. } => 2.0 * m * n * depth(a),
            Self::RankK { a, .. } => m * n * depth(a),
            Self::Symm { .. } => 2.0 * m * n * first.rows as f64,
            Self::Add { .. } => 2.0 * m * n,
            Self::Trsm { .. } | Self::Trmm { .. } => m * n * first.rows as f64,
            Self::Potrf { .. } => n * n * n / 3.0,
            Self::LuPanel => n * n * (m - n / 3.0),
            Self::LuUpdate => (2.0 * m - first.rows as f64) * n * first.rows as f64,
            Self::LuSwap => m * n,
            Self::QrPanel => 2.0 * n * n * (m - n / 3.0),
            Self::QrFactors => m * n * size(operand(1)).0,
            Self::QrUpdate { side, .. } => {
                let (length, count) = size(operand(1));
                (4.0 * length - 2.0 * count) * count * if side == Side::Left { n } else { m }
            }
            Self::Tridiagonal { .. } => 4.0 * n * n * n / 3.0,
            Self::Bidiagonal => 4.0 * n * n * (m - n / 3.0),
        }
    }
}

impl KernelKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gemm => "gemm",
            Self::RankK => "rank_k",
            Self::Symm => "symm",
            Self::Add => "add",
            Self::Trsm => "trsm",
            Self::Trmm => "trmm",
            Self::Potrf => "potrf",
            Self::LuPanel => "lu_panel",
            Self::LuUpdate => "lu_update",
            Self::LuSwap => "lu_swap",
            Self::QrPanel => "qr_panel",
            Self::QrFactors => "qr_factors",
            Self::QrUpdate => "qr_update",
            Self::Reduction => "reduction",
        }
    }

    /// The kernel whose time model stands in if this one has none.
    pub fn relative(self) -> Self {
        match self {
            Self::Potrf => Self::LuPanel,
            Self::QrFactors | Self::Reduction => Self::QrPanel,
            other => other,
        }
    }
}
