//! From the roots to eigenvectors or singular vectors.

use super::{Equation, Origin, Roots, load_padded, store_leading};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd};
use crate::matrix::{MatMut, Real};

impl Isa {
    /// The entries, from number `first` on, of the z for which all the `roots` are exact.
    #[inline]
    pub fn secular_fit<R: Real>(self, equation: Equation<R>, roots: Roots<R>, first: usize, fitted: &mut [R]) {
        let order = equation.d.len();
        assert!(roots.origins.len() == order && roots.offsets.len() == order && first + fitted.len() <= order);
        // SAFETY: the leaf has no conditions.
        unsafe { self.run(Fit { equation, roots, first, fitted }) }
    }

    /// Column j becomes the unit vector along `numerators[i]`/(pᵢ - λⱼ), or along -1 in the row `border`.
    ///
    /// The columns must be contiguous, and the numerator of a border must be zero.
    #[inline]
    pub fn secular_vectors<R: Real>(
        self,
        roots: Roots<R>,
        d: &[R],
        numerators: &[R],
        border: Option<usize>,
        out: MatMut<R>,
    ) {
        assert!(out.rows() == d.len() && out.rows() == numerators.len() && out.cols() == roots.origins.len());
        assert!(out.as_ref().has_contiguous_cols());
        // SAFETY: the sizes and the layout were checked.
        unsafe { self.run(Vectors { roots, d, numerators, border, out }) }
    }
}

struct Fit<'a, R> {
    equation: Equation<'a, R>,
    roots: Roots<'a, R>,
    first: usize,
    fitted: &'a mut [R],
}

impl<R: Real> Leaf<R> for Fit<'_, R> {
    type Output = ();

    /// Löwner's formula, rho·zᵢ² = Π (λⱼ - pᵢ) / Π (pⱼ - pᵢ), with each root over the neighbouring pole that is
    /// further from pᵢ. All the factors then lie between 0 and 1.
    #[inline(always)]
    unsafe fn run<V: Simd<R>>(self) {
        let (Equation { poles, d, z, rho }, Roots { origins, offsets, .. }) = (self.equation, self.roots);
        for (group, fitted) in self.fitted.chunks_mut(V::LANES).enumerate() {
            let (first, last) = (self.first + group * V::LANES, d.len() - 1);
            // SAFETY: the caller's promise.
            unsafe {
                let pole = Origin::new(poles, load_padded::<R, V>(d, first, d[last]));
                let mut product = pole.gap(V::splat(origins[last])).add(V::splat(offsets[last])).div(V::splat(rho));
                for ((&origin, &offset), pair) in origins.iter().zip(offsets).zip(d.windows(2)) {
                    let further = V::splat(pair[0]).if_less(pole.number, V::splat(pair[0]), V::splat(pair[1]));
                    product = product.mul(pole.gap(V::splat(origin)).add(V::splat(offset)).div(pole.gap(further)));
                }
                let (size, zero) = (product.sqrt(), V::zero());
                store_leading(load_padded::<R, V>(z, first, R::ZERO).if_less(zero, zero.sub(size), size), fitted);
            }
        }
    }
}

/// `out` has contiguous columns, as long as `d` and `numerators`.
struct Vectors<'a, R> {
    roots: Roots<'a, R>,
    d: &'a [R],
    numerators: &'a [R],
    border: Option<usize>,
    out: MatMut<'a, R>,
}

impl<R: Real> Leaf<R> for Vectors<'_, R> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<R>>(mut self) {
        let Self { roots, d, numerators, border, .. } = self;
        let whole = d.len() / V::LANES * V::LANES;
        for col in 0..self.out.cols() {
            let column = self.out.col(col).as_mut_ptr();
            // This keeps the largest entry, and its square, in range.
            let scale = roots.offsets[col].abs() / border.map_or(R::ONE, |_| roots.value(col));
            // SAFETY: the caller's promise; whole vectors end at `whole`, and the mask covers the rest.
            unsafe {
                let (origin, offset) =
                    (Origin::new(roots.poles, V::splat(roots.origins[col])), V::splat(roots.offsets[col]));
                let (factor, mask) = (V::splat(scale), V::mask(d.len() - whole));
                let tail = factor.div(origin.gap(load_padded::<R, V>(d, whole, roots.origins[col])).sub(offset));
                let tail = tail.mul(load_padded::<R, V>(numerators, whole, R::ZERO));
                let mut squares = tail.mul(tail);
                for row in (0..whole).step_by(V::LANES) {
                    let ratio = factor.div(origin.gap(V::load(d.as_ptr().add(row))).sub(offset));
                    let entries = ratio.mul(V::load(numerators.as_ptr().add(row)));
                    entries.store(column.add(row));
                    squares = squares.add_product(entries, entries);
                }
                let inverse_norm = R::ONE / (squares.sum() + border.map_or(R::ZERO, |_| scale * scale)).sqrt();
                for row in (0..whole).step_by(V::LANES) {
                    V::load(column.add(row)).times(inverse_norm).store(column.add(row));
                }
                tail.times(inverse_norm).store_masked(column.add(whole), mask);
                if let Some(row) = border {
                    self.out[(row, col)] = -scale * inverse_norm;
                }
            }
        }
    }
}
