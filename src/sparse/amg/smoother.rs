//! Smoothers, which damp the error that the level below cannot see.

use crate::context::Ctx;
use crate::machine::Buffer;
use crate::matrix::Real;
use crate::sparse::pass::{dot, dots, fill_with_noise, sweep, update};
use crate::sparse::{Csr, Error, Operator, Reduction, row_product};

const LANCZOS_STEPS: usize = 10;
/// Lanczos's estimate is from below, and a polynomial grows fast beyond its interval.
const SAFETY: f64 = 1.1;
/// The polynomial is small from the radius over this up to the radius.
const DAMPED_RATIO: f64 = 13.0;
/// The entries in a block of Gauss-Seidel. They stay in a core's cache for the sweep back.
const BLOCK_ENTRIES: usize = 1 << 15;

/// Three vectors that take turns as the next, the current and the previous iterate, so that none is ever copied.
pub struct Iterates<'a, T>([&'a mut [T]; 3]);

impl<'a, T> Iterates<'a, T> {
    /// After `advances` steps, the current iterate will lie in `result`.
    pub fn new(result: &'a mut [T], [one, other]: &'a mut [Buffer<T>; 2], advances: usize) -> Self {
        let mut vectors = [&mut **one, result, &mut **other];
        vectors.rotate_left(advances % 3);
        Self(vectors)
    }

    /// Lets `step(next, current, previous)` write the next iterate, which then is the current one.
    pub fn advance(&mut self, step: impl FnOnce(&mut [T], &[T], &[T])) {
        let [next, current, previous] = &mut self.0;
        step(next, current, previous);
        self.0.rotate_right(1);
    }
}

/// A Chebyshev polynomial in D⁻¹A. It needs only products, so it is as parallel as they are.
pub struct Chebyshev<T> {
    weights: Buffer<T>,
    radius: f64,
    degree: usize,
}

impl<T: Real> Chebyshev<T> {
    /// For a symmetric operator with this `diagonal`.
    pub fn new(
        ctx: Ctx,
        operator: &dyn Operator<T>,
        reduction: &dyn Reduction,
        diagonal: &[T],
        degree: usize,
    ) -> Result<Self, Error> {
        let [weights, previous, current, next] = reduction.vectors(diagonal.len())?;
        let mut smoother = Self::in_buffer(ctx, weights, diagonal, 1.0, degree);
        smoother.radius = smoother.lanczos(ctx, operator, reduction, diagonal, [previous, current, next]);
        Ok(smoother)
    }

    /// For a known spectral radius of D⁻¹A.
    pub fn with_radius(ctx: Ctx, diagonal: &[T], radius: f64, degree: usize) -> Result<Self, Error> {
        Ok(Self::in_buffer(ctx, Buffer::zeroed(diagonal.len())?, diagonal, radius, degree))
    }

    fn in_buffer(ctx: Ctx, mut weights: Buffer<T>, diagonal: &[T], radius: f64, degree: usize) -> Self {
        update(ctx, &mut weights, [diagonal], |_, [entry]| if entry == T::ZERO { T::ZERO } else { T::ONE / entry });
        Self { weights, radius, degree: degree.max(1) }
    }

    /// The diagonal of D⁻¹.
    pub fn weights(&self) -> &[T] {
        &self.weights
    }

    /// The estimate of the spectral radius of D⁻¹A.
    pub fn radius(&self) -> f64 {
        self.radius
    }

    /// How often `smooth` advances its iterates.
    pub fn degree(&self) -> usize {
        self.degree
    }

    /// Lanczos's iteration on |D|⁻¹A, which is symmetric in the inner product that |D| weights.
    fn lanczos(
        &self,
        ctx: Ctx,
        operator: &dyn Operator<T>,
        reduction: &dyn Reduction,
        diagonal: &[T],
        [mut previous, mut current, mut next]: [Buffer<T>; 3],
    ) -> f64 {
        let (isa, weights) = (ctx.isa(), &*self.weights);
        fill_with_noise(ctx, &mut next, reduction.seed(3));
        let [mut squares] = reduction.total(dots(ctx, [(&next, &next)]));
        update(ctx, &mut current, [&next, weights], |_, [noise, weight]| noise * weight.abs().sqrt());
        // The vectors keep their lengths, which a few steps cannot take out of range.
        let (mut tridiagonal, mut coupling) = (Vec::new(), 0.0);
        while tridiagonal.len() < LANCZOS_STEPS && (tridiagonal.is_empty() || coupling > T::EPSILON.to_f64()) {
            let mut sums = [0.0];
            operator.apply_then(ctx, &mut next, &current, &mut sums, &|rows, next, sums| {
                sums[0] += dot(isa, next, &current[rows]);
            });
            let centre = reduction.total(sums)[0] / squares;
            tridiagonal.push((centre, coupling));
            let (alpha, beta) = (T::from_f64(centre), T::from_f64(coupling));
            let passing = ctx.for_bytes(5 * size_of_val(diagonal));
            sweep(passing, diagonal.len(), [&mut next, &mut previous], &mut sums, &|rows, [next, previous], sums| {
                let inputs = [&weights[rows.clone()], &current[rows.clone()], previous];
                isa.elementwise(next, inputs, move |product, [w, v, old]| w.abs() * product - alpha * v - beta * old);
                isa.elementwise(previous, [next, &diagonal[rows]], |_, [next, entry]| next * entry.abs());
                sums[0] += dot(isa, next, previous);
            });
            let [next_squares] = reduction.total(sums);
            (coupling, squares) = (next_squares / squares, next_squares);
            (previous, current, next) = (current, next, previous);
        }
        // A unit diagonal puts the radius at 1 or above.
        spectral_radius(&tridiagonal).max(1.0)
    }

    /// Improves the current iterate for A x = b, or with `from_zero` starts afresh.
    pub fn smooth(&self, ctx: Ctx, operator: &dyn Operator<T>, iterates: &mut Iterates<T>, b: &[T], from_zero: bool) {
        let (isa, weights, top) = (ctx.isa(), &*self.weights, SAFETY * self.radius);
        let (centre, half_width) = (0.5 * (top + top / DAMPED_RATIO), 0.5 * (top - top / DAMPED_RATIO));
        let mut ratio = half_width / centre;
        for step in 0..self.degree {
            let (mut momentum, mut gain) = (T::ZERO, T::from_f64(1.0 / centre));
            if step > 0 {
                let next_ratio = 1.0 / (2.0 * centre / half_width - ratio);
                (momentum, gain) = (T::from_f64(next_ratio * ratio), T::from_f64(2.0 * next_ratio / half_width));
                ratio = next_ratio;
            }
            iterates.advance(|next, x, previous| {
                if from_zero && step == 0 {
                    return update(ctx, next, [b, weights], move |_, [b, weight]| gain * weight * b);
                }
                let has_previous = step > usize::from(from_zero);
                let (keep, forget) = (T::ONE + momentum, if has_previous { momentum } else { T::ZERO });
                let previous = if has_previous { previous } else { x };
                operator.apply_then(ctx, next, x, &mut [], &|rows, next, _| {
                    let inputs = [x, previous, b, weights].map(|vector| &vector[rows.clone()]);
                    isa.elementwise(next, inputs, move |ax, [x, old, b, w]| {
                        keep * x - forget * old + gain * w * (b - ax)
                    });
                });
            });
        }
    }
}

/// Of a symmetric tridiagonal matrix, given each diagonal entry and the square of the one before it, by bisection.
fn spectral_radius(tridiagonal: &[(f64, f64)]) -> f64 {
    let is_below = |bound: f64, sign: f64| {
        let pivot = |before: f64, &(centre, coupling): &(f64, f64)| bound - sign * centre - coupling / before;
        tridiagonal.iter().try_fold(1.0, |before, row| Some(pivot(before, row)).filter(|&pivot| pivot > 0.0)).is_some()
    };
    let (mut low, mut high) =
        (0.0, tridiagonal.iter().map(|(centre, square)| centre.abs() + 2.0 * square.sqrt()).sum());
    for _ in 0..30 {
        let middle: f64 = 0.5 * (low + high);
        *if is_below(middle, 1.0) && is_below(middle, -1.0) { &mut high } else { &mut low } = middle;
    }
    high
}

/// A sweep forwards and one backwards, as one advance of the iterates. `weights` are the reciprocals of the diagonal.
///
/// It is the hybrid form: each block of rows sees the others as they were before. The blocks depend on the matrix
/// alone, so any number of threads gives the same bits.
pub fn gauss_seidel<T: Real>(
    ctx: Ctx,
    (matrix, weights): (&Csr<T>, &[T]),
    iterates: &mut Iterates<T>,
    b: &[T],
    from_zero: bool,
) {
    let height = matrix.rows().div_ceil(matrix.entries().div_ceil(BLOCK_ENTRIES).max(1)).max(1);
    iterates.advance(|next, x, _| {
        let old = |row: usize| if from_zero { T::ZERO } else { x[row] };
        ctx.for_bytes(4 * matrix.bytes()).for_each(next.chunks_mut(height).enumerate(), |(index, block)| {
            let rows = index * height..index * height + block.len();
            block.iter_mut().zip(rows.clone()).for_each(|(value, row)| *value = old(row));
            for row in rows.clone().chain(rows.clone().rev()) {
                let latest = |col: usize| block.get(col.wrapping_sub(rows.start)).map_or_else(|| old(col), |&new| new);
                let residual = b[row] - row_product(matrix.row(row), |col| latest(col as usize));
                block[row - rows.start] += weights[row] * residual;
            }
        });
    });
}
