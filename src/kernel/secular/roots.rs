//! Finds a vector of roots at once, one in each lane.
//!
//! With τ the offset from the nearest pole o and uᵢ = τ/(pᵢ - λ), the equation times τ is
//! F = τ/rho + Σ zᵢ²·uᵢ - zₒ² = 0, summed over the other poles. Every |uᵢ| is at most 1, so nothing overflows, and F is
//! negative exactly when |τ| is too small. A step keeps the nearest pole as it is, and replaces all the others by one
//! that matches their value and two derivatives. That converges cubically.

use super::{Equation, Origin, load_padded, store_leading};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, MAX_LANES, Simd};
use crate::matrix::{Real, VecRef};

/// After this many steps, every second one halves the bracket.
const TRUSTED_STEPS: usize = 12;
/// Enough for the halving alone to finish.
const MAX_STEPS: usize = TRUSTED_STEPS + 2 * 80;

impl Isa {
    /// Finds the roots from number `first` on, in ascending order.
    #[inline]
    pub fn secular_roots<R: Real>(self, equation: Equation<R>, first: usize, origins: &mut [R], offsets: &mut [R]) {
        let order = equation.d.len();
        assert!(equation.z.len() == order && origins.len() == offsets.len() && first + origins.len() <= order);
        let z = VecRef::from_slice(equation.z);
        let reach = if first + origins.len() == order { equation.rho * self.dot(z, z) } else { R::ZERO };
        // SAFETY: the leaf has no conditions.
        unsafe { self.run(FindRoots { equation, first, reach, origins, offsets }) }
    }
}

struct FindRoots<'a, R> {
    equation: Equation<'a, R>,
    first: usize,
    /// The most by which the last root lies past the last pole.
    reach: R,
    origins: &'a mut [R],
    offsets: &'a mut [R],
}

impl<R: Real> Leaf<R> for FindRoots<'_, R> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<R>>(self) {
        let groups = self.origins.chunks_mut(V::LANES).zip(self.offsets.chunks_mut(V::LANES));
        for (group, (origins, offsets)) in groups.enumerate() {
            // SAFETY: the caller's promise.
            let (origin, offset) = unsafe { solve::<R, V>(self.equation, self.first + group * V::LANES, self.reach) };
            store_leading(origin, origins);
            store_leading(offset, offsets);
        }
    }
}

/// Σ z²·u, Σ z²·|u|, Σ z²·u² and Σ z²·u³.
#[derive(Clone, Copy)]
struct Moments<V> {
    first: V,
    size: V,
    second: V,
    third: V,
}

impl<V> Moments<V> {
    /// Adds a pole to the higher moments, and gives z·u.
    #[inline(always)]
    fn add_pole<R: Real>(&mut self, z: V, u: V) -> V
    where
        V: Simd<R>,
    {
        let scaled = z.mul(u);
        let square = scaled.mul(scaled);
        (self.second, self.third) = (self.second.add(square), self.third.add_product(square, u));
        scaled
    }
}

/// The moments at `offset` for the roots from `first` on. Each lane leaves out the poles within 3/4 of its `centre`,
/// which counts from `first`.
#[inline(always)]
fn moments<R: Real, V: Simd<R>>(
    equation: Equation<R>,
    first: usize,
    centre: V,
    origin: Origin<V>,
    offset: V,
) -> Moments<V> {
    let (Equation { d, z, .. }, past) = (equation, equation.d.len().min(first + V::LANES + 1));
    // SAFETY: vectors exist.
    unsafe {
        let (zero, one, radius) = (V::zero(), V::splat(R::ONE), V::splat(R::from_f64(0.75)));
        let mut sums = Moments { first: zero, size: zero, second: zero, third: zero };
        // Each side is summed from its far end, where the terms are small.
        let (mut below, mut above, mut distance) = (zero, zero, centre);
        for (&d, &z) in d[..first].iter().zip(&z[..first]) {
            let (z, u) = (V::splat(z), offset.div(origin.gap(V::splat(d)).sub(offset)));
            below = below.add_product(z, sums.add_pole(z, u));
        }
        for (&d, &z) in d[past..].iter().zip(&z[past..]).rev() {
            let (z, u) = (V::splat(z), offset.div(origin.gap(V::splat(d)).sub(offset)));
            above = above.add_product(z, sums.add_pole(z, u));
        }
        (sums.first, sums.size) = (below.add(above), below.sub(above).abs());
        for (&d, &z) in d[first..past].iter().zip(&z[first..past]) {
            let z = distance.abs().if_less(radius, zero, V::splat(z));
            let term = z.mul(sums.add_pole(z, offset.div(origin.gap(V::splat(d)).sub(offset))));
            (sums.first, sums.size, distance) = (sums.first.add(term), sums.size.add(term.abs()), distance.sub(one));
        }
        sums
    }
}

/// The origins and offsets of the roots from `first` on. Lanes past the last root repeat it.
///
/// # Safety
/// The processor must have `V`'s instructions.
#[inline(always)]
unsafe fn solve<R: Real, V: Simd<R>>(equation: Equation<R>, first: usize, reach: R) -> (V, V) {
    let (Equation { poles, d, z, rho }, last) = (equation, equation.d.len() - 1);
    let lane_numbers: [R; MAX_LANES] = std::array::from_fn(|lane| R::from_f64(lane as f64));
    // SAFETY: the caller's promise; no vector has more than `MAX_LANES` lanes.
    unsafe {
        let (zero, half, one) = (V::zero(), V::splat(R::from_f64(0.5)), V::splat(R::ONE));
        let (lanes, last_lane) = (V::load(lane_numbers.as_ptr()), V::splat(R::from_f64((last - first) as f64)));
        let (left, right) = (load_padded::<R, V>(d, first, d[last]), load_padded::<R, V>(d, first + 1, d[last]));
        let (z_left, z_right) = (load_padded::<R, V>(z, first, z[last]), load_padded::<R, V>(z, first + 1, R::ZERO));
        let (left_weight, right_weight, inverse_rho) =
            (z_left.mul(z_left), z_right.mul(z_right), V::splat(R::ONE / rho));

        // The sign of the equation halfway between two poles tells which is nearer.
        let (origin, lane) = (Origin::new(poles, left), lanes.if_less(last_lane, lanes, last_lane));
        let size = lanes.if_less(last_lane, origin.gap(right).mul(half), V::splat(reach));
        let outer = moments(equation, first, lane.add(half), origin, size);
        let halfway = outer.first.add_product(size, inverse_rho).add(right_weight.sub(left_weight));
        let side = lanes.if_less(last_lane, halfway.if_less(zero, zero.sub(one), one), one);
        let origin = Origin::new(poles, side.if_less(zero, right, left));
        let (centre, opposite) =
            (side.if_less(zero, lane.add(one), lane), side.if_less(zero, left_weight, right_weight));
        let mut sums = Moments {
            first: opposite.add_product(side, outer.first),
            size: opposite.add(outer.size),
            second: opposite.add(outer.second),
            third: opposite.add_product(side, outer.third),
        };
        let mut search = Search {
            weight: side.if_less(zero, right_weight, left_weight),
            slope: side.mul(inverse_rho),
            size,
            low: zero,
            high: lanes.if_less(last_lane, size, size.add(size)),
            open: one,
        };
        for step in 0..MAX_STEPS {
            if search.step(sums, step < TRUSTED_STEPS || step % 2 == 1) {
                break;
            }
            sums = moments(equation, first, centre, origin, side.mul(search.size));
        }
        (origin.number, side.mul(search.size))
    }
}

/// The search for |τ|.
struct Search<V> {
    /// zₒ²
    weight: V,
    /// 1/rho, with the sign of τ.
    slope: V,
    size: V,
    low: V,
    high: V,
    /// 1 in the lanes that go on, and 0 in the others.
    open: V,
}

impl<V> Search<V> {
    /// Moves on from the point where `sums` were taken, and tells whether every lane has arrived.
    #[inline(always)]
    fn step<R: Real>(&mut self, sums: Moments<V>, trusts_model: bool) -> bool
    where
        V: Simd<R>,
    {
        // SAFETY: vectors exist.
        let (zero, one, quarter, epsilon, least) = unsafe {
            (V::zero(), V::splat(R::ONE), V::splat(R::from_f64(0.25)), V::splat(R::EPSILON), V::splat(R::MIN_POSITIVE))
        };
        let Self { weight, size, .. } = *self;
        let rest = sums.first.add_product(size, self.slope);
        let (residual, derivative) = (rest.sub(weight), sums.second.add(weight));
        (self.low, self.high) = (residual.if_less(zero, size, self.low), residual.if_less(zero, self.high, size));

        // The model's root is s·τ, where a·s² + b·s = c. Close to the root, s - 1 has a more accurate form.
        let mean = sums.third.div(sums.second.max(least));
        let mean_past_one = mean.add(one).max(epsilon);
        let (a, c) = (sums.second.sub_product(mean, rest), weight.mul(mean_past_one));
        let b = weight.mul(mean).sub(sums.second).add_product(rest, mean_past_one);
        let (twice_a, twice_c) = (a.add(a), c.add(c));
        let radical = b.mul(b).add_product(twice_a, twice_c).abs().sqrt();
        let (miss, close) = (residual.abs(), derivative.mul(quarter));
        let numerator = b.if_less(zero, radical.sub(b), twice_c);
        let numerator = miss.if_less(close, zero.sub(residual.add(residual)), numerator);
        let shifted_b = derivative.add_product(residual, one.sub(mean));
        let denominator = miss.if_less(close, shifted_b.add(radical), b.if_less(zero, twice_a, b.add(radical)));
        let ratio = numerator.div(denominator.max(numerator.abs().mul(epsilon).mul(epsilon)).max(least));
        let proposal = miss.if_less(close, size, zero).add_product(size, ratio);

        // The model's error is at most second·|s - 1|³, so a short step needs no further look at the poles.
        let change = miss.if_less(close, ratio.abs(), zero);
        let model_error = sums.second.mul(change).mul(change.mul(change));
        let model_error = miss.if_less(close, model_error, derivative);
        let noise = sums.size.add(weight).add_product(size, self.slope.abs()).mul(epsilon);
        let mut open = model_error.if_less(close.mul(epsilon), zero, one);
        open = miss.if_less(noise.add(noise), zero, open);
        open = self.high.sub(self.low).if_less(self.high.mul(epsilon.add(epsilon)), zero, open);

        let inside = self.low.if_less(proposal, proposal.if_less(self.high, proposal, zero), zero);
        let mut next = open.if_less(one, miss.if_less(close, proposal, size), if trusts_model { inside } else { zero });
        next = self.open.if_less(one, size, next);
        if next.equal_bits(zero) != 0 {
            let middle = self.low.max(self.high.mul(epsilon).mul(epsilon)).sqrt().mul(self.high.sqrt());
            next = zero.if_less(next, next, middle);
        }
        (self.size, self.open) = (next, self.open.mul(open));
        self.open.equal_bits(one) == 0
    }
}
