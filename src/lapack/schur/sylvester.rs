//! A·X ± X·B = scale·C for two Schur forms, by recursion on quadrants of X, after Jonsson and Kågström (2002).
//!
//! No entry of X is let past a bound under which no product can overflow. A part that has to shrink says by how much,
//! and the parts beside it follow.

use std::ops::Range;

use super::small_system::SmallSystem;
use super::{blocks_upwards, joins, largest_in_form, scale, to_unit};
use crate::context::Ctx;
use crate::dispatch::gemm;
use crate::lapack::norms::largest_part;
use crate::lapack::scaling::unit_of;
use crate::matrix::{MatMut, MatRef, Real, Scalar};

const MAX_LEAF: usize = 16;

/// A·X + `sign`·X·B. Each matrix is a Schur form as it is stored, or the adjoint of one.
#[derive(Clone, Copy)]
pub struct Sylvester<'a, T: Scalar> {
    pub a: MatRef<'a, T>,
    pub b: MatRef<'a, T>,
    pub adjoints: [bool; 2],
    pub sign: T::Real,
}

#[derive(Clone, Copy)]
pub struct Solution<R> {
    /// A power of two, which is 1 unless X would come near overflow.
    pub scale: R,
    /// A and ∓B have an eigenvalue in common, within rounding, and it was moved.
    pub is_perturbed: bool,
}

impl<R: Real> Solution<R> {
    const PLAIN: Self = Self { scale: R::ONE, is_perturbed: false };
}

impl<T: Scalar> Sylvester<'_, T> {
    /// Overwrites C with X.
    pub fn solve(self, ctx: Ctx, mut c: MatMut<T>) -> Solution<T::Real> {
        if c.is_empty() {
            return Solution::PLAIN;
        }
        // An adjoint read backwards is upper triangular again.
        let upper = |t, is_adjoint| if is_adjoint { MatRef::adjoint(t).reverse() } else { t };
        let (a, b) = (upper(self.a, self.adjoints[0]), upper(self.b, self.adjoints[1]));
        let (real, one) = (T::Real::from_f64, T::Real::ONE);
        let size = largest_in_form(ctx, a, true).max(largest_in_form(ctx, b, true));
        if !size.to_f64().is_finite() {
            c.fill(T::from_real(real(f64::NAN)));
            return Solution { is_perturbed: !size.is_nan(), ..Solution::PLAIN };
        }
        let unit = to_unit(size);
        let leaf = Leaf {
            sign: self.sign,
            unit,
            least_pivot: T::Real::EPSILON * (size * unit).max(T::Real::EPSILON),
            bound: T::Real::MAX / size.max(one) / real(64.0 * (a.rows() + b.rows()) as f64),
        };
        let first = shrinking(largest_part(ctx, c.as_ref()), T::Real::MAX / unit.max(one) / real(8.0));
        scale(ctx.isa(), c.reborrow(), first);
        let c = if self.adjoints[0] { c.reverse().reverse_cols() } else { c };
        let solution = leaf.recurse(ctx, a, b, if self.adjoints[1] { c.reverse_cols() } else { c });
        Solution { scale: first * solution.scale, ..solution }
    }
}

/// The power of two that takes `size` under `limit`. Nothing helps an infinity.
#[inline(always)]
fn shrinking<R: Real>(size: R, limit: R) -> R {
    if size > limit && size <= R::MAX { unit_of(limit) * to_unit(size) * R::from_f64(0.25) } else { R::ONE }
}

/// What all the leaves of a recursion have in common.
#[derive(Clone, Copy)]
struct Leaf<T: Scalar> {
    sign: T::Real,
    /// It takes A and B to size 1, where `least_pivot` applies.
    unit: T::Real,
    least_pivot: T::Real,
    bound: T::Real,
}

impl<T: Scalar> Leaf<T> {
    fn recurse(self, ctx: Ctx, a: MatRef<T>, b: MatRef<T>, c: MatMut<T>) -> Solution<T::Real> {
        let (m, n, leaf) = (c.rows(), c.cols(), ctx.parameters().sylvester.leaf);
        if c.is_empty() {
            return Solution::PLAIN;
        } else if m.max(n) <= leaf {
            return self.solve(a, b, c);
        }
        let ctx = ctx.for_flops::<T>(m as f64 * n as f64 * (m + n + 4 * MAX_LEAF) as f64);
        let row = if m > leaf && 2 * m >= n { middle(a) } else { 0 };
        let col = if n > leaf && 2 * n >= m { middle(b) } else { n };
        let ((a11, a12, _, a22), (b11, b12, _, b22)) = (a.split_at(row, row), b.split_at(col, col));
        let (mut c11, mut c12, mut c21, mut c22) = c.split_at(row, col);
        let (minus_one, minus_sign) = (-T::ONE, T::from_real(-self.sign));
        let shrink = |parts: &mut [&mut MatMut<T>], factor| {
            parts.iter_mut().for_each(|part| scale(ctx.isa(), part.reborrow(), factor));
        };

        let first = self.recurse(ctx, a22, b11, c21.reborrow());
        shrink(&mut [&mut c11, &mut c12, &mut c22], first.scale);
        let is_alone = c11.is_empty() || c22.is_empty();
        let mut upper = |ctx: Ctx| {
            add_product(ctx, c11.reborrow(), minus_one, a12, c21.as_ref());
            self.recurse(ctx, a11, b11, c11.reborrow())
        };
        let mut right = |ctx: Ctx| {
            add_product(ctx, c22.reborrow(), minus_sign, c21.as_ref(), b12);
            self.recurse(ctx, a22, b22, c22.reborrow())
        };
        let (upper, right) = if is_alone { (upper(ctx), right(ctx)) } else { ctx.join(upper, right) };
        let least = upper.scale.min(right.scale);
        for (part, own) in [(&mut c11, upper.scale), (&mut c22, right.scale)] {
            scale(ctx.isa(), part.reborrow(), if own > least { least / own } else { T::Real::ONE });
        }
        shrink(&mut [&mut c12, &mut c21], least);

        add_product(ctx, c12.reborrow(), minus_one, a12, c22.as_ref());
        add_product(ctx, c12.reborrow(), minus_sign, c11.as_ref(), b12);
        let last = self.recurse(ctx, a11, b22, c12);
        shrink(&mut [&mut c11, &mut c21, &mut c22], last.scale);
        let is_perturbed = [first, upper, right, last].iter().any(|part| part.is_perturbed);
        Solution { scale: first.scale * least * last.scale, is_perturbed }
    }

    /// Bartels and Stewart's substitution, on copies.
    #[inline(never)]
    fn solve(self, a: MatRef<T>, b: MatRef<T>, mut c: MatMut<T>) -> Solution<T::Real> {
        let (m, n) = (c.rows(), c.cols());
        let (left, right) = (copy_of_form(a, self.unit), copy_of_form(b, self.unit * self.sign));
        let [a, b] =
            [(&left, m), (&right, n)].map(|(t, len)| MatRef::from_columns(t.as_flattened(), len, len, MAX_LEAF));
        let mut x = [[T::ZERO; MAX_LEAF]; MAX_LEAF];
        (0..n).for_each(|col| (0..m).for_each(|row| x[col][row] = c[(row, col)].scale(self.unit)));
        let mut solution = Solution::PLAIN;
        for cols in blocks_upwards(b.transpose().reverse(), 0..n).map(|block| n - block.end..n - block.start) {
            for col in cols.clone() {
                x[col] = (0..cols.start).fold(x[col], |rest, k| less_multiple(rest, &x[k], right[col][k]));
            }
            for rows in blocks_upwards(a, 0..m) {
                if rows.len() + cols.len() == 2 {
                    let pivot = left[rows.start][rows.start] + right[cols.start][cols.start];
                    self.divide(&mut x, [rows.start, cols.start], pivot, &mut solution);
                } else {
                    self.solve_block(&mut x, [a, b], [rows.clone(), cols.clone()], &mut solution);
                }
                for column in &mut x[cols.clone()] {
                    let (above, solved) = column.split_at_mut(rows.start);
                    for (&solved, factors) in solved.iter().zip(&left[rows.clone()]) {
                        above.iter_mut().zip(factors).for_each(|(rest, &factor)| *rest -= factor * solved);
                    }
                }
            }
        }
        (0..n).for_each(|col| (0..m).for_each(|row| c[(row, col)] = x[col][row]));
        solution
    }

    #[inline(always)]
    fn divide(self, x: &mut Tile<T>, [row, col]: [usize; 2], mut pivot: T, solution: &mut Solution<T::Real>) {
        if pivot.abs1() < self.least_pivot {
            (pivot, solution.is_perturbed) = (T::from_real(self.least_pivot), true);
        }
        let (size, limit) = (x[col][row].abs1(), self.bound * pivot.abs1());
        if size > limit {
            shrink_tile(x, shrinking(size, limit), solution);
        }
        let side = x[col][row];
        x[col][row] =
            if T::IS_COMPLEX { side * pivot.conj().scale(T::Real::ONE / pivot.abs2()) } else { side.divide(pivot) };
    }

    fn solve_block(
        self,
        x: &mut Tile<T>,
        [a, b]: [MatRef<T>; 2],
        [rows, cols]: [Range<usize>; 2],
        solution: &mut Solution<T::Real>,
    ) {
        let places = || cols.clone().flat_map(|col| rows.clone().map(move |row| (col, row)));
        let largest = |values: &[T; 4]| values.iter().fold(T::Real::ZERO, |most, value| most.max(value.abs1()));
        let mut system = SmallSystem::<T, 4>::new(rows.len() * cols.len());
        let blocks = [a.block(rows.clone(), rows.clone()), b.block(cols.clone(), cols.clone())];
        system.add_terms(blocks, [T::Real::ONE; 2], 0, [0, 0]);
        places().enumerate().for_each(|(index, (col, row))| system.sides[index] = x[col][row]);
        // Large sides are solved for in a unit of their own, where nothing overflows.
        let mut size = unit_of(largest(&system.sides).max(T::Real::ONE));
        system.sides = system.sides.map(|side| side.scale(T::Real::ONE / size));
        let (values, is_raised) = system.solve(self.least_pivot);
        solution.is_perturbed |= is_raised;
        if largest(&values) * size > self.bound {
            let factor = shrinking(largest(&values), self.bound / size);
            shrink_tile(x, factor, solution);
            size *= factor;
        }
        places().zip(values).for_each(|((col, row), value)| x[col][row] = value.scale(size));
    }
}

/// A leaf's matrix, by columns.
type Tile<T> = [[T; MAX_LEAF]; MAX_LEAF];

fn copy_of_form<T: Scalar>(t: MatRef<T>, factor: T::Real) -> Tile<T> {
    let mut tile = [[T::ZERO; MAX_LEAF]; MAX_LEAF];
    for col in 0..t.cols() {
        (0..col + 1 + usize::from(joins(t, col + 1))).for_each(|row| tile[col][row] = t.get(row, col).scale(factor));
    }
    tile
}

#[inline(always)]
fn less_multiple<T: Scalar>(rest: [T; MAX_LEAF], column: &[T; MAX_LEAF], factor: T) -> [T; MAX_LEAF] {
    std::array::from_fn(|row| rest[row] - column[row] * factor)
}

#[cold]
fn shrink_tile<T: Scalar>(x: &mut Tile<T>, factor: T::Real, solution: &mut Solution<T::Real>) {
    x.as_flattened_mut().iter_mut().for_each(|entry| *entry = entry.scale(factor));
    solution.scale *= factor;
}

/// Where to cut a Schur form of order 3 or more. Whole vectors go first.
fn middle<T: Scalar>(t: MatRef<T>) -> usize {
    let half = t.rows() / 2;
    let at = if half >= MAX_LEAF / 2 { half.next_multiple_of(MAX_LEAF / 2) } else { half + 1 };
    at - usize::from(joins(t, at))
}

/// C += alpha·A·B, with every view turned forwards again, which is the quick way.
fn add_product<'a, T: Scalar>(ctx: Ctx, mut c: MatMut<T>, alpha: T, mut a: MatRef<'a, T>, mut b: MatRef<'a, T>) {
    if c.is_empty() || a.is_empty() {
        return;
    }
    if c.as_ref().row_stride() < 0 {
        (c, a) = (c.reverse().reverse_cols(), a.reverse().reverse_cols());
    }
    if c.as_ref().col_stride() < 0 {
        (c, b) = (c.reverse_cols(), b.reverse_cols());
    }
    if a.col_stride() < 0 {
        (a, b) = (a.reverse_cols(), b.reverse().reverse_cols());
    }
    gemm(ctx, c, alpha, a, b, T::ONE);
}
