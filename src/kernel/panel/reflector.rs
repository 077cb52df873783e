//! Householder reflectors, in LAPACK's convention: H = I - tau·v·vᴴ with v₀ = 1, and Hᴴ·x = beta·e₀ with beta real.

use crate::matrix::{Real, Scalar, VecMut};

/// A norm is summed in runs of this length, because a reflector is only as orthogonal as its norm is accurate.
pub(super) const SQUARES_AT_ONCE: usize = 32;

#[inline(always)]
fn least_trusted<R: Real>() -> R {
    R::MIN_POSITIVE / (R::EPSILON * R::EPSILON)
}

/// Whether a sum of squares is far from both ends of the range.
#[inline(always)]
pub fn is_moderate<R: Real>(squares: R) -> bool {
    squares >= least_trusted() && squares <= R::ONE / least_trusted()
}

/// The scalars of the reflector for a vector that starts with `alpha`.
#[derive(Clone, Copy)]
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
        let tau = if T::IS_COMPLEX { gap.scale(quotient) } else { T::from_real(quotient) };
        Self { beta: T::from_real(beta), tau, factor }
    }

    /// The reflector, if the tail's sum of `squares` can be trusted: nothing overflowed, and what underflowed is negligible.
    #[inline(always)]
    pub fn from_squares(alpha: T, squares: T::Real) -> Option<Self> {
        let (least, total) = (least_trusted::<T::Real>(), squares + alpha.abs2());
        (squares >= least && total <= T::Real::ONE / least).then(|| Self::new(alpha, total.sqrt()))
    }

    /// Overwrites `alpha` with beta and `tail` with v's, and gives tau. Right for any scale, but not fast.
    #[inline(never)]
    pub fn make_with_care(alpha: &mut T, mut tail: VecMut<T>) -> T {
        let (size, x) = (|value: T| value.re().abs().max(value.im().abs()), tail.as_ref());
        if alpha.im() == T::Real::ZERO && x.iter().all(|value| value == T::ZERO) {
            return T::ZERO;
        }
        // Dividing by a power of two is exact, so subnormal entries keep their digits.
        let largest = x.iter().fold(size(*alpha), |largest, value| largest.max(size(value)));
        let normal = largest.max(T::Real::MIN_POSITIVE).min(T::Real::ONE / T::Real::MIN_POSITIVE);
        let unit = T::Real::from_f64(f64::from_bits(normal.to_f64().to_bits() & f64::INFINITY.to_bits()));
        let scaled = |value: T| value.scale(T::Real::ONE / unit);
        let square = |value: T| scaled(value).abs2().to_f64();
        let run_squares =
            |first: usize| x.range(first..x.len().min(first + SQUARES_AT_ONCE)).iter().map(square).sum::<f64>();
        let squares = square(*alpha) + (0..x.len()).step_by(SQUARES_AT_ONCE).map(run_squares).sum::<f64>();
        let Self { beta, tau, factor } = Self::new(scaled(*alpha), T::Real::from_f64(squares.sqrt()));
        *alpha = beta.scale(unit);
        tail.update(|_, value| scaled(value) * factor);
        tau
    }
}

/// As [`Reflector::make_with_care`], for alpha and its tail in one vector.
#[inline]
pub fn make_reflector<T: Scalar>(x: VecMut<T>) -> T {
    let (mut head, mut tail) = x.split_at(1);
    let squares = || tail.as_ref().iter().fold(T::Real::ZERO, |sum, value| sum + value.abs2());
    let quick = (tail.len() <= SQUARES_AT_ONCE).then(|| Reflector::from_squares(head[0], squares())).flatten();
    let Some(Reflector { beta, tau, factor }) = quick else {
        return Reflector::make_with_care(&mut head[0], tail.reborrow());
    };
    head[0] = beta;
    tail.update(|_, value| value * factor);
    tau
}
