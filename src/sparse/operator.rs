//! What a solver sees of a problem.
//!
//! Vectors hold this process's rows only, which may be none. Every method is called on the solver's own thread,
//! in the same order on all processes. None can fail: one that has to, gives NaN, which the next sum carries to all.

use std::ops::Range;

use super::pass::{dot, dots, fill_with_noise, sweep, update};
use super::{Cost, Error};
use crate::blas::level1::nrm2;
use crate::context::Ctx;
use crate::machine::Buffer;
use crate::matrix::{Real, VecRef};

/// What follows a product while a piece of it is still in cache: gets the rows, those rows of y, and sums to add to.
pub type Finish<'a, T> = &'a (dyn Fn(Range<usize>, &mut [T], &mut [f64]) + Sync);

/// A linear map.
pub trait Operator<T: Real> {
    /// The rows of this process.
    fn rows(&self) -> usize;

    /// y = A x
    fn apply(&self, ctx: Ctx, y: &mut [T], x: &[T]);

    /// y = A x, then `finish` on each piece of y. Sets `sums` to this process's totals.
    fn apply_then(&self, ctx: Ctx, y: &mut [T], x: &[T], sums: &mut [f64], finish: Finish<T>) {
        self.apply(ctx, y, x);
        sweep(ctx.for_bytes(3 * size_of_val(y)), y.len(), [y], sums, &|rows, [y], sums| finish(rows, y, sums));
    }

    /// r = b - A x
    fn residual(&self, ctx: Ctx, r: &mut [T], b: &[T], x: &[T]) {
        self.apply_then(ctx, r, x, &mut [], &|rows, r, _| ctx.isa().elementwise(r, [&b[rows]], |ax, [b]| b - ax));
    }

    /// Computes r = b - A x again without rounding, unless rounding is far below `slack`. Says whether it did.
    fn sharpen_residual(&self, _: Ctx, _r: &mut [T], _b_and_x: [&[T]; 2], _slack: f64) -> bool {
        false
    }

    /// Whether the rounding errors of A x may come near `size`, if that can be told.
    fn rounding_reaches(&self, _: Ctx, _x: &[T], _size: f64) -> bool {
        false
    }

    /// Of one product.
    fn cost(&self) -> Cost {
        Cost::default()
    }
}

/// An approximate inverse.
pub trait Preconditioner<T: Real> {
    /// z = M⁻¹ r
    fn apply(&self, ctx: Ctx, z: &mut [T], r: &[T]);

    /// The diagonal of M⁻¹, if that is all of it: CG then fuses it into another pass.
    fn weights(&self) -> Option<&[T]> {
        None
    }

    /// The one value of all `weights`, if they have one: CG then neither reads them nor stores z.
    fn common_weight(&self) -> Option<T> {
        None
    }

    /// Whether it may differ from call to call, which makes GMRES flexible at the price of a second basis.
    fn varies(&self) -> bool {
        false
    }

    /// Of one application.
    fn cost(&self) -> Cost {
        Cost::default()
    }
}

/// Sums over the processes that share a system. All must get the same bits.
pub trait Reduction {
    /// Replaces each value with its sum over all processes.
    fn sum(&self, values: &mut [f64]);

    /// As `sum`, and runs `work` while the values travel.
    fn sum_during(&self, values: &mut [f64], work: &mut dyn FnMut()) {
        work();
        self.sum(values);
    }

    /// A seed below 16, made different on each process. Noise that repeats from one to the next has blind spots.
    fn seed(&self, common: u64) -> u64 {
        common
    }
}

/// The reduction of a process that has all the rows.
pub struct Alone;

impl Reduction for Alone {
    fn sum(&self, _: &mut [f64]) {}
}

impl dyn Reduction + '_ {
    pub fn total<const N: usize>(&self, mut values: [f64; N]) -> [f64; N] {
        self.sum(&mut values);
        values
    }

    /// The Euclidean norm of a whole vector, over the whole range of numbers.
    pub fn norm<T: Real>(&self, ctx: Ctx, x: &[T]) -> f64 {
        let [squares] = dots(ctx, [(x, x)]);
        let is_safe = |squares: f64| (1e-200..1e200).contains(&squares);
        let own =
            if is_safe(squares) { squares.sqrt() } else { nrm2(ctx.sequential(), VecRef::from_slice(x)).to_f64() };
        let scale = 2f64.powi(600);
        match self.total([own / scale, own, own * scale].map(|norm| norm * norm)) {
            [_, squares, _] if is_safe(squares) => squares.sqrt(),
            [shrunk, squares, _] if squares > 1e300 => shrunk.sqrt() * scale,
            [_, squares, grown] if squares < 1e-300 => grown.sqrt() / scale,
            [_, squares, _] => squares.sqrt(),
        }
    }

    /// `N` vectors of `len` zeros, on all processes or on none.
    pub fn vectors<T: Real, const N: usize>(&self, len: usize) -> Result<[Buffer<T>; N], Error> {
        let vectors: Vec<_> = (0..N).filter_map(|_| Buffer::zeroed(len).ok()).collect();
        let [missing] = self.total([(N - vectors.len()) as f64]);
        vectors.try_into().ok().filter(|_| missing == 0.0).ok_or(Error::OutOfMemory)
    }
}

/// How far uᵀA v is from vᵀA u for two random vectors, in units of what rounding can cause: up to 1, A is symmetric.
///
/// The `diagonal`, where known, evens out the scales of the rows. The result is NaN if A holds a NaN or an infinity.
pub fn asymmetry<T: Real>(
    ctx: Ctx,
    operator: &dyn Operator<T>,
    reduction: &dyn Reduction,
    diagonal: Option<&[T]>,
) -> Result<f64, Error> {
    let [mut u, mut v, mut product] = reduction.vectors::<T, 3>(operator.rows())?;
    for (seed, vector) in [(1, &mut u), (2, &mut v)] {
        fill_with_noise(ctx, vector, reduction.seed(seed));
        if let Some(diagonal) = diagonal {
            update(ctx, vector, [diagonal], |x, [d]| if d == T::ZERO { x } else { x / d.abs().sqrt() });
        }
    }
    let mut form = |left: &[T], right: &[T]| {
        let mut sums = [0.0; 2];
        operator.apply_then(ctx, &mut product, right, &mut sums, &|rows, terms, sums| {
            sums[0] += dot(ctx.isa(), terms, &left[rows.clone()]);
            ctx.isa().elementwise(terms, [&left[rows]], |term, [left]| term * left);
            sums[1] += dot(ctx.isa(), terms, terms);
        });
        sums
    };
    let ([one, squares], [other, more_squares]) = (form(&u, &v), form(&v, &u));
    let [difference, squares] = reduction.total([one - other, squares + more_squares]);
    let noise = (30.0 * T::EPSILON.to_f64()).max(1e-11) * squares.sqrt();
    Ok(if difference == 0.0 { 0.0 } else { difference.abs() / noise })
}
