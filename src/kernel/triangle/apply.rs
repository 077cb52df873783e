//! Solves and products with one small triangle, or with two in a row.

use std::mem::MaybeUninit;

use super::MAX_ORDER;
use super::few_columns::FewColumns;
use crate::kernel::simd::{Leaf, Simd, prefetch};
use crate::kernel::strip::{Factors, Strip};
use crate::kernel::{Isa, StackBuffer, UninitBuffer};
use crate::matrix::{Diag, MatMut, MatRef, Scalar, Triangular, Uplo};

/// What a triangle does to a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Solve,
    Multiply,
}

/// Up to this order, the columns of a strip stay in L1 wherever they are, and need no copy.
const IN_PLACE_ORDER: usize = 8;

impl Isa {
    /// X := alpha·X·A⁻¹ or X := alpha·X·A.
    #[inline]
    pub fn apply_triangle<T: Scalar>(self, action: Action, x: MatMut<T>, alpha: T, a: Triangular<T>) {
        assert!(x.cols() == a.order() && a.order() <= self.max_triangle::<T>());
        if !x.is_empty() {
            // SAFETY: the sizes agree, and a strip fits on the stack.
            unsafe { self.run(&mut Apply { action, x, alpha, exchanges: &[], triangles: &[a] }) }
        }
    }

    /// Exchanges each column i of X with column `exchanges[i]`, and then solves with one or two triangles in turn.
    pub fn solve_in_turn<T: Scalar>(self, x: MatMut<T>, exchanges: &[u32], triangles: &[Triangular<T>]) {
        assert!(x.cols() <= self.max_triangle::<T>() && exchanges.len() <= x.cols() && triangles.len() <= 2);
        assert!(
            triangles.iter().all(|a| a.order() == x.cols()) && exchanges.iter().all(|&col| (col as usize) < x.cols())
        );
        if !x.is_empty() {
            // SAFETY: the sizes and the exchanges were checked, and a strip fits on the stack.
            unsafe { self.run(&mut Apply { action: Action::Solve, x, alpha: T::ONE, exchanges, triangles }) }
        }
    }
}

struct Apply<'a, 'b, T> {
    action: Action,
    x: MatMut<'a, T>,
    alpha: T,
    exchanges: &'b [u32],
    triangles: &'b [Triangular<'b, T>],
}

/// A triangle as a strip meets it. Read `backwards`, a lower one is an upper one.
#[derive(Clone, Copy)]
struct Upper<'a, T> {
    matrix: MatRef<'a, T>,
    backwards: bool,
    factors: Factors<T>,
    /// Whether the diagonal has no safe reciprocals.
    must_divide: bool,
}

impl<'a, T: Scalar> Upper<'a, T> {
    /// # Safety
    /// `factors` must be writable for the triangle's order, and outlive the result.
    #[inline(always)]
    unsafe fn new(action: Action, a: &Triangular<'a, T>, factors: *mut T) -> Self {
        let (backwards, mut must_divide) = (a.uplo == Uplo::Lower, false);
        let matrix = if backwards { a.matrix.reverse() } else { a.matrix };
        for col in 0..a.order() * usize::from(a.diag == Diag::NonUnit) {
            // SAFETY: the entry is on the diagonal, and the caller vouches for the workspace.
            unsafe {
                let entry = (*matrix.ptr_at(col, col)).conj_if(matrix.is_conjugated());
                let factor = if action == Action::Solve { entry.safe_reciprocal() } else { Some(entry) };
                must_divide |= factor.is_none();
                factors.add(col).write(factor.unwrap_or(entry));
            }
        }
        Self { matrix, backwards, factors: (a.diag == Diag::NonUnit).then_some(factors.cast_const()), must_divide }
    }
}

impl<T: Scalar> Leaf<T> for &mut Apply<'_, '_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (order, height, mut x) = (self.x.cols(), Strip::<T, V>::ROWS, self.x.reborrow());
        let (mut factors, mut uppers) = (MaybeUninit::<[[T; MAX_ORDER]; 2]>::uninit(), [MaybeUninit::uninit(); 2]);
        let (mut stack, has_columns) = (StackBuffer::uninit(), x.as_ref().row_stride() == 1);
        // SAFETY: the order is at most `MAX_ORDER`, the strips fit their workspace, and each triangle is made before its use.
        unsafe {
            for (index, a) in self.triangles.iter().enumerate() {
                uppers[index].write(Upper::new(
                    self.action,
                    a,
                    factors.as_mut_ptr().cast::<T>().add(index * MAX_ORDER),
                ));
            }
            let uppers = std::slice::from_raw_parts(uppers.as_ptr().cast::<Upper<T>>(), self.triangles.len());
            if const { !T::IS_COMPLEX }
                && let &[Upper { matrix: upper, backwards, factors, must_divide: false }] = uppers
                && (!has_columns && (2..=3).contains(&order) && self.exchanges.is_empty() && self.alpha == T::ONE)
            {
                let x = if backwards { x.reverse_cols() } else { x };
                return V::call(FewColumns { action: self.action, x, upper, factors });
            }
            let workspace: UninitBuffer<T> = stack.workspace();
            // Several strips at once spare calls. In columns, they also read whole cache lines.
            let most = if x.rows() <= height { 1 } else { (workspace.capacity() / (order * height)).min(16) };
            while x.rows() > 0 {
                let whole = x.rows() / height;
                let is_in_place = has_columns && order <= IN_PLACE_ORDER && whole > 0;
                let mut rows = x.take_rows(if whole == 0 { x.rows() } else { whole.min(most) * height });
                let count = whole.clamp(1, most);
                let strips = match is_in_place {
                    true => Strip::<T, V>::over(rows.reborrow(), count),
                    false => Strip::<T, V>::several(workspace.start, order, count),
                };
                if !is_in_place {
                    strips.load_all(rows.as_ref());
                }
                if has_columns && !is_in_place && x.rows() > 0 && most <= 2 {
                    for (col, strip) in (0..order).flat_map(|col| (1..=most).map(move |strip| (col, strip))) {
                        prefetch(x.as_ref().ptr_at(0, col).wrapping_add(strip * height - 1));
                    }
                }
                if self.alpha != T::ONE {
                    strips.scale(self.alpha);
                }
                for (col, &other) in self.exchanges.iter().enumerate() {
                    strips.exchange(col, other as usize);
                }
                let is_half = const { V::IS_NATIVE } && rows.rows() <= V::LANES;
                for upper in uppers {
                    let ordered = if upper.backwards { strips.reversed() } else { strips };
                    match self.action {
                        Action::Solve if upper.must_divide => ordered.solve_by_division(upper.matrix, rows.rows()),
                        Action::Solve if is_half => ordered.solve::<true>(upper.matrix, upper.factors),
                        Action::Solve => ordered.solve::<false>(upper.matrix, upper.factors),
                        Action::Multiply if is_half => ordered.multiply::<true>(upper.matrix, upper.factors),
                        Action::Multiply => ordered.multiply::<false>(upper.matrix, upper.factors),
                    }
                }
                if !is_in_place {
                    strips.store_all(rows);
                }
            }
        }
    }
}
