//! A typical call with operands of its own, for the tuner to time.
//!
//! It lives here so that the command runs the library's machine code, and need not compile every leaf again.

mod drivers;

pub use drivers::Driver;

use crate::blas::{level1, level2};
use crate::context::Ctx;
use crate::dispatch;
use crate::matrix::{C32, C64, MatMut, Real, Scalar, Side, Symmetry, Uplo};
use crate::tuning::{Routine, RoutineName, Shape};

/// Which of the calls with one name and shape a test problem is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Variant {
    #[default]
    Plain,
    /// With A transposed, or the upper triangle for Cholesky. LU and QR have no such variant.
    Transposed,
    /// A product with n = k = 1, through `axpy`.
    Axpy,
    /// A product with n = 1, through `gemv`.
    Gemv,
    /// A product with B transposed.
    TransposedB,
    /// In place of a product, one with a sparse matrix. The command makes that test problem.
    Sparse,
    /// In place of a product, a sparse factorization. The command makes that too.
    SparseFactors,
    /// In place of a product, another routine.
    Driver(Driver),
}

pub trait TestProblem {
    /// Puts back an input that the last run overwrote.
    fn restore(&mut self);
    fn run(&mut self, ctx: Ctx);
}

/// `None` if memory is short. The shape must be one that the routine [can have](Routine::can_have).
pub fn test_problem(name: RoutineName, variant: Variant, shape: Shape) -> Option<Box<dyn TestProblem>> {
    if let Variant::Driver(driver) = variant {
        return driver.test_problem(shape);
    }
    [make::<f32>, make::<f64>, make::<C32>, make::<C64>][name.0 as usize](name.1, variant, shape)
}

fn make<T: Scalar>(routine: Routine, variant: Variant, [m, n, k]: Shape) -> Option<Box<dyn TestProblem>> {
    let is_transposed = variant == Variant::Transposed;
    let (a, b) = match routine {
        Routine::Gemm | Routine::Syrk => {
            let a = if is_transposed { Operand::new(k, m, false) } else { Operand::new(m, k, false) };
            let n = if routine == Routine::Gemm || m != n { n } else { 0 };
            (a?, if variant == Variant::TransposedB { Operand::new(n, k, false) } else { Operand::new(k, n, false) }?)
        }
        // B holds what C is restored from.
        Routine::Trsm | Routine::Trmm => (Operand::new(k, k, true)?, Operand::new(m, n, false)?),
        _ => (Operand::new(0, 0, false)?, Operand::new(m, n, routine == Routine::Potrf)?),
    };
    let (c, pivots, tau) = (Operand::new(m, n, false)?, vec![0; m.min(n)], vec![T::ZERO; m.min(n)]);
    Some(Box::new(Operands { routine, variant, a, b, c, pivots, tau }))
}

struct Operands<T> {
    routine: Routine,
    variant: Variant,
    a: Operand<T>,
    b: Operand<T>,
    c: Operand<T>,
    pivots: Vec<u32>,
    tau: Vec<T>,
}

impl<T: Scalar> TestProblem for Operands<T> {
    fn restore(&mut self) {
        if !matches!(self.routine, Routine::Gemm | Routine::Syrk) {
            self.c.values().copy_from_slice(self.b.values());
        }
    }

    fn run(&mut self, ctx: Ctx) {
        let (stored, b, c, one) = (self.a.view().into_ref(), self.b.view().into_ref(), self.c.view(), T::ONE);
        let (a, uplo) =
            if self.variant == Variant::Transposed { (stored.transpose(), Uplo::Upper) } else { (stored, Uplo::Lower) };
        let side = if a.rows() == c.rows() { Side::Left } else { Side::Right };
        match (self.variant, self.routine) {
            (Variant::Axpy, _) => level1::axpy(ctx, c.into_col(0), one, a.col(0)),
            (Variant::Gemv, _) => level2::gemv(ctx, c.into_col(0), one, a, b.col(0), one),
            (Variant::TransposedB, _) => dispatch::gemm(ctx, c, one, a, b.transpose(), one),
            (_, Routine::Gemm) => dispatch::gemm(ctx, c, one, a, b, one),
            (_, Routine::Syrk) if b.is_empty() => {
                dispatch::rank_k(ctx, c, Uplo::Lower, Symmetry::Symmetric, one, a, one)
            }
            (_, Routine::Syrk) => dispatch::gemm_triangle(ctx, c, Uplo::Lower, one, a, b, one),
            (_, Routine::Trsm) => dispatch::trsm(ctx, side, one, a.lower(), c),
            (_, Routine::Trmm) => dispatch::trmm(ctx, side, one, a.lower(), c),
            (_, Routine::Potrf) => dispatch::cholesky(ctx, c, uplo).expect("the diagonal dominates"),
            (_, Routine::Getrf) => _ = dispatch::lu(ctx, c, &mut self.pivots),
            (_, Routine::Geqrf) => dispatch::qr(ctx, c, &mut self.tau),
        }
    }
}

/// A matrix that starts on a cache line, so that its speed does not hang on the allocator's luck.
#[derive(Clone)]
struct Operand<T> {
    workspace: Vec<T>,
    start: usize,
    rows: usize,
    cols: usize,
}

impl<T: Scalar> Operand<T> {
    fn new(rows: usize, cols: usize, is_dominant: bool) -> Option<Self> {
        let (len, line, mut workspace) = (rows.checked_mul(cols)?, 64 / size_of::<T>(), Vec::<T>::new());
        workspace.try_reserve_exact(len.checked_add(line)?).ok()?;
        let (start, mut state) = (workspace.as_ptr().align_offset(64).min(line), 1u64);
        let mut part = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            T::Real::from_f64((state >> 40) as f64 / f64::from(1 << 24) - 0.5)
        };
        workspace.resize_with(start + len, || T::from_parts(part(), part()));
        if is_dominant {
            let diagonal = workspace[start..].iter_mut().step_by(rows + 1);
            diagonal.for_each(|entry| *entry = T::from_real(T::Real::from_f64(rows as f64)));
        }
        Some(Self { workspace, start, rows, cols })
    }

    fn values(&mut self) -> &mut [T] {
        &mut self.workspace[self.start..]
    }

    fn view(&mut self) -> MatMut<'_, T> {
        let (rows, cols) = (self.rows, self.cols);
        MatMut::from_columns(self.values(), rows, cols, rows.max(1))
    }
}
