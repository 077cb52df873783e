//! The rotation of two columns in the one-sided Jacobi method.

use super::Isa;
use super::simd::{Leaf, Simd};
use super::vector::lanes::Factor;
use crate::matrix::Scalar;

/// A plane rotation as three shears: x += `outer`·y, y += `inner`·x, and x += `outer`·y again.
///
/// They take fewer operations than a cosine and a sine, and do not lengthen the columns when the cosine rounds to one.
#[derive(Clone, Copy)]
pub struct Shears<T> {
    pub outer: T,
    pub inner: T,
    /// Whether the new x and y change places.
    pub exchanges: bool,
}

impl Isa {
    /// With `MEASURES`, gives the sums of the squares of what `x` and `y` then hold.
    #[inline]
    pub fn shear<T: Scalar, const MEASURES: bool>(self, x: &mut [T], y: &mut [T], shears: Shears<T>) -> [T::Real; 2] {
        assert!(x.len() == y.len());
        // SAFETY: the lengths were checked.
        unsafe { self.run(Shear::<T, MEASURES> { x, y, shears }) }
    }
}

struct Shear<'a, T, const MEASURES: bool> {
    x: &'a mut [T],
    y: &'a mut [T],
    shears: Shears<T>,
}

impl<T: Scalar, const MEASURES: bool> Leaf<T> for Shear<'_, T, MEASURES> {
    type Output = [T::Real; 2];

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> [T::Real; 2] {
        let (len, from) = (self.x.len(), [self.x.as_mut_ptr(), self.y.as_mut_ptr()]);
        let to = if self.shears.exchanges { [from[1], from[0]] } else { from };
        // SAFETY: each step covers a whole vector of both slices, or the lanes that are left of them.
        unsafe {
            let factors = [Factor::<V>::new(self.shears.outer, false), Factor::new(self.shears.inner, false)];
            let (pass, whole) = (Pass { from, to, factors }, V::mask(V::LANES));
            let (mut even, mut odd, mut at) = ([V::zero(); 2], [V::zero(); 2], 0);
            while at + 2 * V::LANES <= len {
                pass.step::<false, MEASURES>(at, whole, &mut even);
                pass.step::<false, MEASURES>(at + V::LANES, whole, &mut odd);
                at += 2 * V::LANES;
            }
            if at + V::LANES <= len {
                pass.step::<false, MEASURES>(at, whole, &mut even);
                at += V::LANES;
            }
            if at < len {
                pass.step::<true, MEASURES>(at, V::mask(len - at), &mut odd);
            }
            let [x, y] = [even[0].add(odd[0]).sum().abs1(), even[1].add(odd[1]).sum().abs1()];
            if self.shears.exchanges { [y, x] } else { [x, y] }
        }
    }
}

struct Pass<T, V> {
    from: [*mut T; 2],
    to: [*mut T; 2],
    factors: [Factor<V>; 2],
}

impl<T: Scalar, V: Simd<T>> Pass<T, V> {
    /// # Safety
    /// The vector from `at` on, or with `MASKED` its selected lanes, must lie within both columns.
    #[inline(always)]
    unsafe fn step<const MASKED: bool, const MEASURES: bool>(&self, at: usize, mask: V::Mask, squares: &mut [V; 2]) {
        let [outer, inner] = self.factors;
        // SAFETY: the caller's promise.
        unsafe {
            let y = V::load_if::<MASKED>(self.from[1].add(at), mask);
            let x = outer.add_to(V::load_if::<MASKED>(self.from[0].add(at), mask), y);
            let y = inner.add_to(y, x);
            let x = outer.add_to(x, y);
            x.store_if::<MASKED>(self.to[0].add(at), mask);
            y.store_if::<MASKED>(self.to[1].add(at), mask);
            if MEASURES {
                *squares = [squares[0].add_product(x, x), squares[1].add_product(y, y)];
            }
        }
    }
}
