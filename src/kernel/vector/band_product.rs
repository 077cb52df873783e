//! Products of a vector with a general or symmetric band.

use super::band::Band;
use super::lanes::{Line, Spread};
use super::panel::{Panel, Pass, Rows};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd};
use crate::matrix::{Scalar, Symmetry, VecMut, VecRef};

/// y += αAx if it scatters, y += αAᵀx if it gathers, and the symmetric product if it does both.
///
/// x and y must have the lengths that this needs. In the last case A must be a triangle, upper unless `LOWER`.
#[derive(Clone, Copy)]
struct Product<'a, T, const SCATTER: bool, const GATHER: bool, const LOWER: bool> {
    pass: Pass<'a, T, SCATTER, GATHER>,
    alpha: T,
}

/// The same for a range of positions, `W` columns at a time.
struct Panels<'a, P, const W: usize>(&'a P, usize, usize);

impl<T: Scalar, const SCATTER: bool, const GATHER: bool, const LOWER: bool> Leaf<T>
    for Product<'_, T, SCATTER, GATHER, LOWER>
{
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        // As many columns as leave their factors and sums in registers. More streams pay only from afar.
        let a = self.pass.a;
        let width = match (SCATTER && GATHER, T::IS_COMPLEX) {
            (true, true) if V::REGISTERS < 32 => 2,
            (true, false) if a.is_large() => 6,
            _ => 4,
        };
        let (first, window_end) = if LOWER { a.window } else { (a.cols - a.window.1, a.cols - a.window.0) };
        // Later columns of a wide band are empty, though α still multiplies their zero sums.
        let end = window_end.min(a.rows + a.above).max(first);
        let odd = if width == 6 { (end - first) % 6 } else { (end - first) & (width - 1) };
        let middle = if self.pass.has_panels(width) { first + odd } else { end };
        // SAFETY: the columns are in the window, and only lone ones may be empty.
        unsafe {
            if first < middle {
                V::call(Panels::<_, 1>(&self, first, middle));
            }
            match width {
                // The constants spare the compiler the widths that cannot occur.
                2 if const { SCATTER && GATHER && T::IS_COMPLEX } => Panels::<_, 2>(&self, middle, end).run::<V>(),
                6 if const { SCATTER && GATHER && !T::IS_COMPLEX } => V::call(Panels::<_, 6>(&self, middle, end)),
                _ => Panels::<_, 4>(&self, middle, end).run::<V>(),
            }
            if !SCATTER && end < window_end {
                V::call(Panels::<_, 1>(&self, end, window_end));
            }
        }
    }
}

impl<T: Scalar, const SCATTER: bool, const GATHER: bool, const LOWER: bool, const W: usize> Leaf<T>
    for Panels<'_, Product<'_, T, SCATTER, GATHER, LOWER>, W>
{
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let Self(&product, mut position, end) = self;
        while position < end {
            // SAFETY: the caller vouches for the positions.
            unsafe { product.columns::<V, W>(position) };
            position += W;
        }
    }
}

impl<'a, T: Scalar, const SCATTER: bool, const GATHER: bool, const LOWER: bool> Product<'a, T, SCATTER, GATHER, LOWER> {
    #[inline(always)]
    fn new(y: VecMut<T>, alpha: T, a: Band<'a, T>, x: VecRef<T>, hermitian: bool) -> Self {
        assert!(a.shape() == [y.len(), x.len()]);
        let conjugate_scattered = a.conjugated != (hermitian && a.transposed);
        let (conjugate_gathered, conjugate_x) = (conjugate_scattered != hermitian, x.is_conjugated());
        let (x, y) = (Line::of(x), Line::of_mut(y));
        Self { pass: Pass { a, x, y, conjugate_scattered, conjugate_gathered, conjugate_x }, alpha }
    }

    /// # Safety
    /// The processor must have `V`'s instructions. The band must have `W` columns from `position` on, and x and y must
    /// fit its shape.
    #[inline(always)]
    unsafe fn columns<V: Simd<T>, const W: usize>(self, position: usize) {
        let (pass, symmetric) = (self.pass.for_width(W), SCATTER && GATHER);
        let panel = Panel::<T, W>::of_triangle(pass.a, position, LOWER);
        let rows = if !symmetric {
            Rows::All
        } else if LOWER {
            Rows::BelowSquare
        } else {
            Rows::AboveSquare
        };
        // SAFETY: the leaf's conditions.
        unsafe {
            let mut factors = [V::zero(); W];
            for col in 0..if SCATTER { W } else { 0 } {
                factors[col] = V::splat(self.alpha * (*pass.x.at(panel.first + col)).conj_if(pass.conjugate_x));
            }
            let mut gathered = pass.over::<V, W>(panel, rows, 0, factors, false);
            if symmetric {
                self.add_square(panel, &mut gathered);
            }
            for col in 0..if GATHER { W } else { 0 } {
                let y = pass.y.at(panel.first + col);
                *y = V::splat(*y).add_times(gathered[col], self.alpha).first();
            }
        }
    }

    /// Adds the product of x with the symmetric square on the diagonal.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and x and y must have an element for each of the panel's columns.
    #[inline(always)]
    unsafe fn add_square<V: Simd<T>, const W: usize>(self, panel: Panel<T, W>, sums: &mut [V; W]) {
        let pass = self.pass.for_width(W);
        let hermitian = T::IS_COMPLEX && pass.conjugate_scattered != pass.conjugate_gathered;
        // SAFETY: only the square's stored triangle is read.
        unsafe {
            let elements = panel.elements::<V>(pass.x);
            let (mut stored, mut mirrored) =
                ([Spread::new(elements[0], false); W], [Spread::new(elements[0], false); W]);
            for col in 0..W {
                let (x, entry) = (elements[col].conj_if(pass.conjugate_x), panel.square(col, col));
                (stored[col], mirrored[col]) =
                    (Spread::new(x, pass.conjugate_scattered), Spread::new(x, pass.conjugate_gathered));
                sums[col] =
                    stored[col].accumulate(sums[col], false, if hermitian { T::from_real(entry.re()) } else { entry });
            }
            for late in 1..W {
                for early in 0..W {
                    if early < late {
                        let (row, col) = if LOWER { (late, early) } else { (early, late) };
                        let entry = panel.square(row, col);
                        sums[row] = stored[col].accumulate(sums[row], false, entry);
                        sums[col] = mirrored[row].accumulate(sums[col], false, entry);
                    }
                }
            }
        }
    }
}

impl Isa {
    /// y += αAx
    #[inline(always)]
    pub fn add_band_product<T: Scalar>(self, y: VecMut<T>, alpha: T, a: Band<T>, x: VecRef<T>) {
        // SAFETY: `new` checks the lengths.
        unsafe {
            if a.transposed {
                self.run(Product::<T, false, true, true>::new(y, alpha, a, x, false));
            } else {
                self.run(Product::<T, true, false, true>::new(y, alpha, a, x, false));
            }
        }
    }

    /// y += αAx, where `a` is one triangle of A.
    #[inline(always)]
    pub fn add_symmetric_product<T: Scalar>(self, y: VecMut<T>, alpha: T, a: Band<T>, kind: Symmetry, x: VecRef<T>) {
        assert!(a.is_triangle());
        let hermitian = kind == Symmetry::Hermitian;
        // SAFETY: `a` is the triangle that each leaf expects, and `new` checks the lengths.
        unsafe {
            if a.above == 0 {
                self.run(Product::<T, true, true, true>::new(y, alpha, a, x, hermitian));
            } else {
                self.run(Product::<T, true, true, false>::new(y, alpha, a, x, hermitian));
            }
        }
    }
}
