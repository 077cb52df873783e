//! The norms that choose a scaling. They are logarithms to base 2, so that no power overflows.

use super::Error;
use crate::blas::level3::gemm;
use crate::context::Ctx;
use crate::matrix::{MatMut, MatRef, Matrix, Real, Scalar, noise};

/// How many vectors an estimate follows at once.
const VECTORS: usize = 4;
/// Up to this order it is as quick to follow every unit vector, which gives the exact norm.
const EXACT_ORDER: usize = 3 * VECTORS;

/// The largest sum of |re| + |im| in a column, or `None` if an entry is NaN or infinite.
pub fn log_norm<T: Scalar>(ctx: Ctx, a: MatRef<T>) -> Option<f64> {
    let (isa, most) = (ctx.isa(), T::Real::MAX);
    let of_column = |col: usize| match isa.sum_magnitudes(a.col(col)) {
        sum if sum <= most => Some(sum.to_f64() / 4.0 / a.rows() as f64),
        // Only the sum has overflowed, and this bounds it.
        _ => Some(isa.largest_part(a.col(col))).filter(|&largest| largest <= most).map(|part| part.to_f64() / 2.0),
    };
    let ctx = ctx.for_bytes(a.rows() * a.cols() * size_of::<T>());
    let (count, mut largest) = (ctx.threads(), vec![None; ctx.threads()]);
    ctx.for_each(largest.iter_mut().enumerate(), |(index, largest)| {
        let mut cols = a.cols() * index / count..a.cols() * (index + 1) / count;
        *largest = cols.try_fold(0.0, |so_far: f64, col| Some(so_far.max(of_column(col)?)));
    });
    let largest = largest.into_iter().try_fold(0.0, |so_far: f64, part| Some(so_far.max(part?)))?;
    Some(largest.log2() + (4.0 * a.rows() as f64).log2())
}

/// Fails if a result holds a NaN or an infinity.
pub fn check_result<T: Scalar>(ctx: Ctx, f: MatRef<T>) -> Result<(), Error> {
    log_norm(ctx, f).map(drop).ok_or(Error::Overflow)
}

/// How often to halve a matrix of this norm so that its powers up to `highest` cannot overflow.
pub fn safe_halvings<T: Scalar>(log_norm: f64, highest: usize) -> i32 {
    (log_norm - (T::Real::MAX.to_f64().log2() / highest as f64 - 2.0)).ceil().max(0.0) as i32
}

/// Estimates the largest of ‖Xᵏ‖^(1/k) for k = `power` and the next two, given `factors` whose product is that power.
///
/// It is what decides the tail of a series, and far less than ‖X‖ if X is far from normal or has mixed signs. This is
/// one round of Hager's method. The root makes light of an estimate that is short by a factor.
pub fn log_growth<T: Scalar>(ctx: Ctx, x: MatRef<T>, factors: &[MatRef<T>], power: usize) -> f64 {
    let n = x.rows();
    let follow = |block: &mut Block<T>| {
        factors.iter().for_each(|&factor| block.multiply(ctx, factor));
        let image = block.vectors.clone();
        let growth = (power..power + 3).fold(f64::NEG_INFINITY, |growth, k| {
            if k > power {
                block.multiply(ctx, x);
            }
            growth.max(block.log_norm / k as f64)
        });
        (growth, image)
    };
    let unit_vectors = |rows: &[usize]| Block::new(ctx, Matrix::from_fn(n, rows.len(), |i, j| one_if(i == rows[j])));
    let mut rows: Vec<usize> = (0..n).collect();
    if n <= EXACT_ORDER {
        return follow(&mut unit_vectors(&rows)).0;
    }
    let (first_guess, mut image) = follow(&mut Block::new(ctx, Matrix::from_fn(n, VECTORS, start)));
    let sign = |entry: T| entry.abs().safe_reciprocal().map_or(T::ONE, |inverse| entry.scale(inverse));
    image.as_mut().update(|_, _, entry| sign(entry));
    let mut gradient = Block::new(ctx, image);
    factors.iter().for_each(|factor| gradient.multiply(ctx, factor.adjoint()));
    let steepest =
        |row| gradient.vectors.as_ref().row(row).iter().map(|entry| entry.abs1().to_f64()).fold(0.0, f64::max);
    let slopes: Vec<f64> = (0..n).map(steepest).collect();
    rows.select_nth_unstable_by(VECTORS, |&i, &j| slopes[j].total_cmp(&slopes[i]));
    first_guess.max(follow(&mut unit_vectors(&rows[..VECTORS])).0)
}

fn one_if<T: Scalar>(condition: bool) -> T {
    if condition { T::ONE } else { T::ZERO }
}

/// A column of ones, and then columns without a pattern that a matrix could cancel.
fn start<T: Scalar>(row: usize, col: usize) -> T {
    if col == 0 { T::ONE } else { super::real(noise((row * VECTORS + col) as u64)) }
}

/// A few vectors, kept at a norm of 1.
struct Block<T> {
    vectors: Matrix<T>,
    spare: Matrix<T>,
    /// How much they have grown.
    log_norm: f64,
}

impl<T: Scalar> Block<T> {
    fn new(ctx: Ctx, mut vectors: Matrix<T>) -> Self {
        normalise(ctx, vectors.as_mut());
        Self { spare: vectors.clone(), vectors, log_norm: 0.0 }
    }

    fn multiply(&mut self, ctx: Ctx, a: MatRef<T>) {
        gemm(ctx, self.spare.as_mut(), T::ONE, a, self.vectors.as_ref(), T::ZERO);
        std::mem::swap(&mut self.spare, &mut self.vectors);
        self.log_norm += normalise(ctx, self.vectors.as_mut());
    }
}

/// Divides by the norm, and returns its logarithm. Vectors too small for that count as zero.
fn normalise<T: Scalar>(ctx: Ctx, mut vectors: MatMut<T>) -> f64 {
    let sums = (0..vectors.cols()).map(|col| ctx.isa().sum_magnitudes(vectors.as_ref().col(col)));
    let norm = sums.fold(T::Real::ZERO, Real::max);
    let inverse = norm.safe_reciprocal();
    vectors.update(|_, _, entry| entry.scale(inverse.unwrap_or(T::Real::ZERO)));
    inverse.map_or(f64::NEG_INFINITY, |_| norm.to_f64().log2())
}
