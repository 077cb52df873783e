//! Least squares of any rank: X = A⁺·B.

use super::Failure;
use super::bisection::singular_values;
use super::divide::{Divider, Unsorted};
use super::iteration::diagonalize_and_sort;
use super::range::{exponent_of, factors_of_power, finite_size, into_range, scale};
use super::reduce::{Reduced, Reduction, TALL_FOR_VALUES, bases, is_tiny};
use super::unblocked::{Bidiagonal, reduce_in_place};
use crate::blas::level2::gemv;
use crate::context::Ctx;
use crate::dispatch::gemm;
use crate::lapack::copies::copy_shared;
use crate::lapack::householder::{generate_past_first, generate_q};
use crate::lapack::scaling::scale_all;
use crate::lapack::vectors::set_identity;
use crate::machine::scratch;
use crate::matrix::{MatMut, Real, Scalar, VecMut, VecRef};

/// What A holds afterwards.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remains {
    Nothing,
    /// Its first rows are those of Vᴴ.
    RightVectors,
}

/// Finds the X of least norm among those with the least residual, and gives the rank that A was taken to have.
///
/// Singular values up to `cutoff` times the largest count as zero. `work.d` gets them all. `b` is as
/// tall as the longer side of A. B starts in its first rows and X ends there; below a shorter X are, if the rank is
/// full, the residual's coordinates.
pub fn minimum_norm<T: Scalar>(
    ctx: Ctx,
    mut a: MatMut<T>,
    mut b: MatMut<T>,
    cutoff: T::Real,
    remains: Remains,
    mut work: Bidiagonal<T>,
) -> Result<usize, Failure> {
    let (m, n, one) = (a.rows(), a.cols(), T::Real::ONE);
    if a.is_empty() {
        b.row_range(0..n).fill(T::ZERO);
        return Ok(0);
    }
    let size = finite_size(ctx, a.as_ref()).inspect_err(|_| work.d.fill(T::Real::from_f64(f64::NAN)))?;
    if size == T::Real::ZERO {
        b.fill(T::ZERO);
        work.d.fill(T::Real::ZERO);
        if remains == Remains::RightVectors {
            set_identity(a, 0);
        }
        return Ok(0);
    }
    let (a_factor, a_shift) = (into_range(size), exponent_of(into_range(size)));
    // A right-hand side that is not finite spoils only its own solution.
    let b_shift = finite_size(ctx, b.as_ref().row_range(0..m)).map_or(0, |size| shift_of_right_side(size, a_shift));
    let shift = |mut matrix: MatMut<T>, exponent: i32| {
        factors_of_power(exponent).for_each(|factor| scale(ctx, matrix.reborrow(), factor));
    };
    scale(ctx, a.reborrow(), a_factor);
    shift(b.row_range(0..m), b_shift);
    b.row_range(m..m.max(n)).fill(T::ZERO);

    let is_wide = m < n;
    let mut problem = Problem { a: if is_wide { a.transpose() } else { a }, is_wide, b: b.reborrow(), cutoff, remains };
    let solved = (!is_tiny(ctx, problem.a.as_ref())).then(|| problem.solve_with_scratch(ctx, &mut work)).flatten();
    let rank = solved.unwrap_or_else(|| problem.solve_in_place(ctx, &mut work))?;

    let (x, residual) = b.split_at_row(n);
    shift(x, a_shift - b_shift);
    shift(residual, -b_shift);
    scale_all(work.d, one / a_factor);
    Ok(rank)
}

/// The exponent by which to scale a B of this `size`.
///
/// That of A leaves X as it is, so that none of its components leaves the range. B may be huge, as it is never squared.
fn shift_of_right_side<R: Real>(size: R, a_shift: i32) -> i32 {
    let (exponent, most) = (exponent_of(size), exponent_of(R::MAX * R::EPSILON) - 8);
    match exponent + a_shift {
        _ if size == R::ZERO => 0,
        scaled if scaled < exponent_of(R::EPSILON) => -exponent,
        scaled => scaled.min(most) - exponent,
    }
}

/// A or, if that `is_wide`, its transpose, as Q·B·Pᵀ. The *near* one of Q and P is on the side of the equations, and
/// the *far* one on that of the unknowns.
struct Problem<'a, 'b, T: Scalar> {
    a: MatMut<'a, T>,
    is_wide: bool,
    b: MatMut<'b, T>,
    cutoff: T::Real,
    remains: Remains,
}

impl<T: Scalar> Problem<'_, '_, T> {
    /// Gives `None`, with nothing changed, if memory is short.
    fn solve_with_scratch(&mut self, ctx: Ctx, work: &mut Bidiagonal<T>) -> Option<Result<usize, Failure>> {
        let (order, is_wide, cutoff) = (self.a.cols(), self.is_wide, self.cutoff);
        let kept = if self.remains == Remains::RightVectors { order } else { 0 };
        // Only one of the two bases multiplies the kept vectors.
        let mut reduction = Reduction::new(ctx, self.a.as_ref(), TALL_FOR_VALUES, self.b.cols() + kept / 2, false)?;
        // What only a deficient rank needs costs nothing until it is touched.
        let (mut divider, mut workspace) = (Divider::new(ctx, order)?, scratch::<T>(order * (order + self.b.cols()))?);
        let (equations, unknowns) = if is_wide { (order, self.b.rows()) } else { (self.b.rows(), order) };
        let (mut copy, mut right_workspace) = (scratch::<T::Real>(2 * order)?, scratch::<T>(unknowns * kept)?);
        let mut right_vectors = MatMut::from_columns(&mut right_workspace, unknowns, kept, unknowns);

        let (Reduced { d, e, left, right }, _) = reduction.reduce(ctx, self.a.reborrow(), work);
        // One copy of B turns into the singular values, and the other stays for the solution.
        let (values, spent, (d, e)) = (d, e, copy[..2 * order - 1].split_at_mut(order));
        d.copy_from_slice(values);
        e.copy_from_slice(spent);
        let [near, far] = near_and_far([left, right], is_wide);
        near.project(ctx, self.b.row_range(0..equations));
        let small = match self.remains {
            Remains::RightVectors => divider.solve(ctx, values, spent).map(Some),
            Remains::Nothing => singular_values(ctx, values, spent)
                .and_then(|()| (rank_of(values, cutoff) < order).then(|| divider.solve(ctx, d, e)).transpose()),
        };
        let small = match small {
            Ok(sides) => sides.map(|sides| near_and_far(sides, is_wide)),
            Err(failure) => return Some(Err(failure)),
        };
        let (rank, c) = (rank_of(values, cutoff), self.b.row_range(0..order));
        match small.filter(|_| rank < order) {
            Some(sides) => apply_pseudoinverse(ctx, sides, &values[..rank], c, &mut workspace),
            None => substitute(ctx, d, e, is_wide, c),
        }
        far.combine_conjugated(ctx, self.b.row_range(0..unknowns));
        if let (Remains::RightVectors, Some([_, small])) = (self.remains, small) {
            small.write(ctx, 0, right_vectors.row_range(0..order));
            far.expand(ctx, right_vectors.reborrow(), order);
            let place = if is_wide { self.a.reborrow() } else { self.a.row_range(0..order).transpose() };
            copy_shared(ctx, place, right_vectors.as_ref());
        }
        Some(Ok(rank))
    }

    /// The way for tiny matrices, and for any matrix when there is no scratch memory.
    ///
    /// The rotations of the near side go straight to B, and the far vectors take the place of A.
    fn solve_in_place(mut self, ctx: Ctx, work: &mut Bidiagonal<T>) -> Result<usize, Failure> {
        let order = self.a.cols();
        reduce_in_place(ctx, self.a.reborrow(), work);
        let [near, _] = near_and_far(bases(self.a.as_ref(), work.left, work.right), self.is_wide);
        near.project(ctx, self.b.row_range(0..if self.is_wide { order } else { self.a.rows() }));
        let mut far = if self.is_wide { self.a } else { self.a.into_block(0..order, 0..order).transpose() };
        if self.is_wide {
            generate_q(ctx, far.reborrow(), work.left);
        } else {
            generate_past_first(ctx, far.reborrow(), work.right);
        }
        let [u, v] = near_and_far([self.b.row_range(0..order).transpose(), far.reborrow()], self.is_wide);
        diagonalize_and_sort(ctx.isa(), work.d, work.e, u, v)?;
        let rank = rank_of(work.d, self.cutoff);
        for col in 0..self.b.cols() {
            let (mut x, weights) = (self.b.block(0..far.rows(), col..col + 1).into_col(0), &mut work.left[..rank]);
            VecMut::from_slice(weights).update(|row, _| over(x[row], work.d[row]));
            let vectors = far.as_ref().col_range(0..rank).conj_if(true);
            gemv(ctx, x.reborrow(), T::ONE, vectors, VecRef::from_slice(weights), T::ZERO);
        }
        Ok(rank)
    }
}

fn near_and_far<Side>([left, right]: [Side; 2], is_wide: bool) -> [Side; 2] {
    if is_wide { [right, left] } else { [left, right] }
}

fn rank_of<R: Real>(values: &[R], cutoff: R) -> usize {
    values.partition_point(|&value| value > (cutoff * values[0]).max(R::MIN_POSITIVE))
}

#[inline(always)]
fn over<T: Scalar>(x: T, divisor: T::Real) -> T {
    T::from_parts(x.re() / divisor, if T::IS_COMPLEX { x.im() / divisor } else { x.im() })
}

/// C := far·Σ⁻¹·nearᵀ·C, of as many vectors as there are `values`.
fn apply_pseudoinverse<T: Scalar>(
    ctx: Ctx,
    [near, far]: [Unsorted<T::Real>; 2],
    values: &[T::Real],
    c: MatMut<T>,
    workspace: &mut [T],
) {
    let (order, rank) = (c.rows(), values.len());
    let (vectors, workspace) = workspace.split_at_mut(order * rank);
    let mut vectors = MatMut::from_columns(vectors, order, rank, order);
    let mut weights = MatMut::from_columns(workspace, rank, c.cols(), rank);
    near.write(ctx, 0, vectors.reborrow());
    gemm(ctx, weights.reborrow(), T::ONE, vectors.as_ref().transpose(), c.as_ref(), T::ZERO);
    weights.update(|row, _, weight| over(weight, values[row]));
    far.write(ctx, 0, vectors.reborrow());
    gemm(ctx, c, T::ONE, vectors.as_ref(), weights.as_ref(), T::ZERO);
}

/// C := B⁻¹·C or B⁻ᵀ·C. At full rank that is the solution, with less work and less error than by way of the vectors.
fn substitute<T: Scalar>(ctx: Ctx, d: &[T::Real], e: &[T::Real], transposed: bool, c: MatMut<T>) {
    // The columns of a group hide each other's divisions.
    const GROUP: usize = 8;
    let last = d.len() - 1;
    ctx.for_bytes(4 * c.rows() * c.cols() * size_of::<T>()).for_each(c.col_chunks(GROUP), |mut c| {
        let mut known = [T::ZERO; GROUP];
        for step in 0..=last {
            let row = if transposed { step } else { last - step };
            let coupling = if step == 0 { T::Real::ZERO } else { e[row - usize::from(transposed)] };
            for col in 0..c.cols() {
                known[col] = over(c[(row, col)] - known[col].scale(coupling), d[row]);
                c[(row, col)] = known[col];
            }
        }
    });
}
