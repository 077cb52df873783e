//! Householder reflectors, in LAPACK's convention: H = I - tau·v·vᴴ with v₀ = 1, and Hᴴ·x = beta·e₀ with beta real.

use crate::matrix::{Real, Scalar, VecMut};

/// A norm is summed in runs of this length, because a reflector is only as orthogonal as its norm is accurate.
pub(super) const SQUARES_AT_ONCE: usize = 32;

/// The scalars of the reflector for a vector that starts with `alpha`.
pub struct Reflector<T> {
    pub beta: T,
    pub tau: T,
    /// What turns the vector's tail into v's.
    pub factor: T,
}

impl<T: Scalar> Reflector<T> {
    /// `norm` is that of the whole vector, and far from both ends of the range.
    #[inline(always)]
    fn new(alpha: T, norm: T::Real) -> Self {
        let beta = -norm.copysign(alpha.re());
        let (gap, one) = (alpha - T::from_real(beta), T::Real::ONE);
        let factor = if T::IS_COMPLEX { gap.conj().scale(one / gap.abs2()) } else { T::from_real(one / gap.re()) };
        let quotient = if T::IS_COMPLEX { -one } else { -gap.re() } / beta;
        // Two single-precision divisions must not become one of vectors, whose idle lanes would raise the invalid flag.
        let quotient = if size_of::<T::Real>() == 4 { std::hint::black_box(quotient) } else { quotient };
        let tau = if T::IS_COMPLEX { gap.scale(quotient) } else { T::from_real(quotient) };
        Self { beta: T::from_real(beta), tau, factor }
    }

    /// The reflector, if the tail's sum of `squares` can be trusted: nothing overflowed, and what underflowed is negligible.
    #[inline(always)]
    pub fn from_squares(alpha: T, squares: T::Real) -> Option<Self> {
        let (least, total) = (T::Real::MIN_POSITIVE / (T::Real::EPSILON * T::Real::EPSILON), squares + alpha.abs2());
        (squares >= least && total <= T::Real::ONE / least).then(|| Self::new(alpha, total.sqrt()))
    }
}

/// Overwrites `x` with beta and the tail of v, and gives tau. Right for any scale, but not fast.
#[inline(never)]
pub fn make_reflector<T: Scalar>(mut x: VecMut<T>) -> T {
    let size = |value: T| value.re().abs().max(value.im().abs());
    let (alpha, tail) = (x[0], x.as_ref().range(1..x.len()));
    if alpha.im() == T::Real::ZERO && tail.iter().all(|value| value == T::ZERO) {
        return T::ZERO;
    }
    // Dividing by a power of two is exact, so subnormal entries keep their digits.
    let largest = x.as_ref().iter().fold(T::Real::ZERO, |largest, value| largest.max(size(value)));
    let exponent_bits = largest.max(T::Real::MIN_POSITIVE).to_f64().to_bits() & f64::INFINITY.to_bits();
    let unit = T::Real::from_f64(f64::from_bits(exponent_bits));
    let scaled = |value: T| value.scale(T::Real::ONE / unit);
    let run_from = |first: usize| x.as_ref().range(first..x.len().min(first + SQUARES_AT_ONCE)).iter();
    let run_squares = |first: usize| run_from(first).map(|value| scaled(value).abs2().to_f64()).sum::<f64>();
    let squares: f64 = (0..x.len()).step_by(SQUARES_AT_ONCE).map(run_squares).sum();
    let Reflector { beta, tau, factor } = Reflector::new(scaled(alpha), T::Real::from_f64(squares.sqrt()));
    x.update(|index, value| if index == 0 { beta.scale(unit) } else { scaled(value) * factor });
    tau
}
