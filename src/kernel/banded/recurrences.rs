//! Solutions from the factors of a tridiagonal matrix. Each factor is one sweep.

use super::sides::Sides;
use super::sweep::Recurrence;
use crate::kernel::Isa;
use crate::matrix::{MatMut, Scalar};

/// A = L·D·Lᴴ, where L has ones on its diagonal and `multipliers`, or their conjugates, under it.
#[derive(Clone, Copy)]
pub struct DefiniteTridiagonal<'a, T: Scalar> {
    pub pivots: &'a [T::Real],
    pub multipliers: &'a [T],
    pub conjugated: bool,
}

/// A = L·U, or its conjugate, where each step of L may exchange a row with the next.
#[derive(Clone, Copy)]
pub struct TridiagonalFactors<'a, T, F> {
    pub multipliers: &'a [T],
    pub is_exchanged: F,
    /// The diagonal of U and the two over it.
    pub upper: [&'a [T]; 3],
    pub conjugated: bool,
}

impl Isa {
    /// B := A⁻¹·B, for contiguous columns.
    pub fn solve_definite_tridiagonal<T: Scalar>(self, a: DefiniteTridiagonal<T>, b: MatMut<T>) {
        assert!(a.multipliers.len() + 1 == a.pivots.len());
        for mut b in b.col_chunks(self.swept_cols::<T>()) {
            self.sweep_columns(Definite::<T, false>(a), b.reborrow());
            self.sweep_columns(Definite::<T, true>(a), b);
        }
    }

    /// B := A⁻¹·B or A⁻ᵀ·B, for contiguous columns.
    pub fn solve_tridiagonal<T: Scalar>(
        self,
        a: TridiagonalFactors<T, impl Fn(usize) -> bool + Copy>,
        transposed: bool,
        b: MatMut<T>,
    ) {
        assert!(a.multipliers.len() + 1 == b.rows());
        if !transposed {
            for mut b in b.col_chunks(self.swept_cols::<T>()) {
                self.sweep_columns(Lower::<T, _, false>(a), b.reborrow());
                self.solve_tridiagonal_upper(a.upper, a.conjugated, b);
            }
            return;
        }
        for mut b in b.col_chunks(self.swept_cols::<T>()) {
            self.sweep_columns(Upper::<T, true>::new(a.upper, a.conjugated), b.reborrow());
            self.sweep_columns(Lower::<T, _, true>(a), b);
        }
    }

    /// B := U⁻¹·B, for contiguous columns.
    pub fn solve_tridiagonal_upper<T: Scalar>(self, upper: [&[T]; 3], conjugated: bool, b: MatMut<T>) {
        for b in b.col_chunks(self.swept_cols::<T>()) {
            self.sweep_columns(Upper::<T, false>::new(upper, conjugated), b);
        }
    }
}

/// An entry of a diagonal, or zero past its ends.
///
/// # Safety
/// Without `AT_EDGE`, the entry must exist.
#[inline(always)]
unsafe fn entry<T: Scalar, const AT_EDGE: bool>(diagonal: &[T], index: usize) -> T {
    // SAFETY: the caller's promise.
    if AT_EDGE { diagonal.get(index).copied().unwrap_or(T::ZERO) } else { unsafe { *diagonal.get_unchecked(index) } }
}

/// Solves with L, or with D·Lᴴ.
#[derive(Clone, Copy)]
struct Definite<'a, T: Scalar, const ADJOINT: bool>(DefiniteTridiagonal<'a, T>);

impl<T: Scalar, const ADJOINT: bool> Recurrence<T> for Definite<'_, T, ADJOINT> {
    const BACKWARD: bool = ADJOINT;

    fn order(self) -> usize {
        self.0.pivots.len()
    }

    #[inline(always)]
    unsafe fn step<S: Sides<T>, const AT_EDGE: bool>(self, row: usize, input: S, [x, _]: &mut [S; 2]) -> S {
        let DefiniteTridiagonal { pivots, multipliers, conjugated } = self.0;
        // SAFETY: only the first step lacks a multiplier.
        unsafe {
            let rest = if ADJOINT { input.over_real(*pivots.get_unchecked(row)) } else { input };
            let multiplier = entry::<T, AT_EDGE>(multipliers, if ADJOINT { row } else { row.wrapping_sub(1) });
            *x = rest.minus(*x, multiplier, conjugated != ADJOINT);
        }
        *x
    }
}

/// Solves with L and its exchanges, or with their transpose. The state is the row that may still be exchanged.
#[derive(Clone, Copy)]
struct Lower<'a, T, F, const TRANSPOSED: bool>(TridiagonalFactors<'a, T, F>);

impl<T: Scalar, F: Fn(usize) -> bool + Copy, const TRANSPOSED: bool> Recurrence<T> for Lower<'_, T, F, TRANSPOSED> {
    const BACKWARD: bool = TRANSPOSED;
    const LAGS: bool = true;

    fn order(self) -> usize {
        self.0.multipliers.len() + 1
    }

    #[inline(always)]
    unsafe fn step<S: Sides<T>, const AT_EDGE: bool>(self, row: usize, input: S, [held, _]: &mut [S; 2]) -> S {
        let (col, conjugated) = (if TRANSPOSED { row } else { row - 1 }, self.0.conjugated);
        // SAFETY: a recurrence that lags takes no step in its first row.
        let multiplier = unsafe { *self.0.multipliers.get_unchecked(col) };
        if !(self.0.is_exchanged)(col) {
            std::mem::replace(held, input.minus(*held, multiplier, conjugated))
        } else if TRANSPOSED {
            input.minus(*held, multiplier, conjugated)
        } else {
            *held = held.minus(input, multiplier, conjugated);
            input
        }
    }
}

/// Solves with U or its transpose.
#[derive(Clone, Copy)]
struct Upper<'a, T, const TRANSPOSED: bool> {
    diagonals: [&'a [T]; 3],
    conjugated: bool,
}

impl<'a, T, const TRANSPOSED: bool> Upper<'a, T, TRANSPOSED> {
    #[inline(always)]
    fn new([main, first, second]: [&'a [T]; 3], conjugated: bool) -> Self {
        Self { diagonals: [main, &first[..main.len() - 1], &second[..main.len().saturating_sub(2)]], conjugated }
    }
}

impl<T: Scalar, const TRANSPOSED: bool> Recurrence<T> for Upper<'_, T, TRANSPOSED> {
    const BACKWARD: bool = !TRANSPOSED;

    fn order(self) -> usize {
        self.diagonals[0].len()
    }

    #[inline(always)]
    unsafe fn step<S: Sides<T>, const AT_EDGE: bool>(self, row: usize, input: S, state: &mut [S; 2]) -> S {
        let ([main, first, second], shift) = (self.diagonals, usize::from(TRANSPOSED));
        // SAFETY: only the first two steps lack an entry.
        let (pivot, near, far) = unsafe {
            let near = entry::<T, AT_EDGE>(first, row.wrapping_sub(shift));
            (*main.get_unchecked(row), near, entry::<T, AT_EDGE>(second, row.wrapping_sub(2 * shift)))
        };
        let rest = input.minus(state[1], far, self.conjugated).minus(state[0], near, self.conjugated);
        *state = [rest.over(pivot.conj_if(self.conjugated)), state[0]];
        state[0]
    }
}
