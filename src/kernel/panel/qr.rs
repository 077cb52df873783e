//! Householder QR of a narrow panel, with the triangular factor of its block reflector.

use super::pass::{Pass, Scale};
use super::reflector::{Reflector, make_reflector};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd, opaque};
use crate::matrix::{MatMut, Scalar, VecMut};

/// The widest panel.
pub const MAX_REFLECTORS: usize = 16;
/// Columns that share one pass over v.
const GROUP: usize = 4;

/// A reflector up to this length does not repay a leaf, and is made and applied by plain loops.
pub const SHORT_REFLECTOR: usize = 16;

impl Isa {
    /// Overwrites `x`, which is not empty, with beta and the tail of its reflector, and gives tau. It is fast if contiguous.
    #[inline]
    pub fn make_reflector<T: Scalar>(self, x: VecMut<T>) -> T {
        if x.len() <= SHORT_REFLECTOR || x.as_ref().stride() != 1 {
            return make_reflector(x);
        }
        let mut tau = [T::ZERO];
        self.qr_panel(x.into_column(), &mut tau, None);
        tau[0]
    }

    /// Overwrites `a`, which is no wider than tall, with R and the reflectors.
    ///
    /// The upper triangle of `t`, if given, becomes the T for which Q = I - V·T·Vᴴ.
    #[inline]
    pub fn qr_panel<T: Scalar>(self, a: MatMut<T>, tau: &mut [T], t: Option<MatMut<T>>) {
        assert!(a.as_ref().has_contiguous_cols() && a.cols() <= a.rows().min(MAX_REFLECTORS) && tau.len() == a.cols());
        assert!(t.as_ref().is_none_or(|t| t.rows() == a.cols() && t.cols() == a.cols()));
        if !a.is_empty() {
            // SAFETY: the layout and sizes were checked.
            unsafe { self.run(Qr { a, tau, t }) }
        }
    }
}

struct Qr<'a, T> {
    a: MatMut<'a, T>,
    tau: &'a mut [T],
    t: Option<MatMut<'a, T>>,
}

impl<T: Scalar> Leaf<T> for Qr<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(mut self) {
        let (rows, cols, stride) = (self.a.rows(), self.a.cols(), self.a.as_ref().col_stride());
        let start = self.a.as_mut_ptr();
        let at = |row: usize, col: usize| start.wrapping_offset(col as isize * stride).wrapping_add(row);
        // vᴴ times each column of the panel.
        let mut products = [T::ZERO; MAX_REFLECTORS + GROUP];
        // SAFETY: every address is that of an element of the panel.
        unsafe {
            for col in (0..cols).map(opaque) {
                let v = at(0, col);
                let squares = Squares { column: v, sums: [V::zero(); 4] }.run::<4>(None, col + 1, rows);
                let tau = match Reflector::from_squares(*at(col, col), squares.total()) {
                    Some(Reflector { beta, tau, factor }) => {
                        *at(col, col) = beta;
                        Pass::<T, V>::run::<4>(Scale { column: v, factor }, None, col + 1, rows);
                        tau
                    }
                    None => make_reflector(self.a.col(col).split_at(col).1),
                };
                self.tau[col] = tau;

                // Later columns first: the next reflector waits for them, and nothing waits for T.
                let ranges = [(col + 1, cols), (0, if self.t.is_some() { col } else { 0 })];
                for (first, end) in ranges {
                    for group in (first..end).step_by(GROUP) {
                        let columns = std::array::from_fn(|offset| at(0, (group + offset).min(end - 1)));
                        let dots = Dots { v, columns, re: [[V::zero(); GROUP]; 2], im: [V::zero(); GROUP] };
                        let dots = if const { T::IS_COMPLEX } {
                            dots.run::<1>(None, col + 1, rows)
                        } else {
                            dots.run::<2>(None, col + 1, rows)
                        };
                        let (totals, mut weights) = (dots.totals(), [T::ZERO; GROUP]);
                        for offset in 0..GROUP {
                            products[group + offset] = *columns[offset].add(col) + totals[offset];
                            weights[offset] = tau.conj() * products[group + offset];
                        }
                        if group > col && tau != T::ZERO {
                            let tops: [T; GROUP] =
                                std::array::from_fn(|offset| *columns[offset].add(col) - weights[offset]);
                            (0..GROUP).for_each(|offset| *columns[offset].add(col) = tops[offset]);
                            Pass::<T, V>::run::<1>(Reflect { v, columns, weights }, None, col + 1, rows);
                        }
                    }
                }
                if let Some(t) = &mut self.t {
                    extend_factor(t, col, tau, &products);
                }
            }
        }
    }
}

/// Adds column `col` to T, given that reflector's `products` with the earlier ones.
///
/// # Safety
/// T must be square and have column `col`, and there must be `col` products.
#[inline(always)]
unsafe fn extend_factor<T: Scalar>(t: &mut MatMut<T>, col: usize, tau: T, products: &[T]) {
    let view = t.as_ref();
    // SAFETY: `col` is a column of the square T, and there are as many products.
    unsafe {
        for row in (0..col).map(opaque) {
            let mut sum = T::ZERO;
            for earlier in (row..col).map(opaque) {
                sum += *view.ptr_at(row, earlier) * products.get_unchecked(earlier).conj();
            }
            *view.ptr_at(row, col).cast_mut() = -tau * sum;
        }
        *view.ptr_at(col, col).cast_mut() = tau;
    }
}

#[derive(Clone, Copy)]
struct Squares<T, V> {
    column: *const T,
    sums: [V; 4],
}

impl<T: Scalar, V: Simd<T>> Pass<T, V> for Squares<T, V> {
    #[inline(always)]
    unsafe fn rows<const VECTORS: usize, const MASKED: bool>(&mut self, row: usize, mask: V::Mask) {
        for vector in 0..VECTORS {
            // SAFETY: the rows lie in the column.
            let x = unsafe { V::load_if::<MASKED>(self.column.add(row + vector * V::LANES), mask) };
            self.sums[vector] = self.sums[vector].add_product(x, x);
        }
    }
}

impl<T: Scalar, V: Simd<T>> Squares<T, V> {
    #[inline(always)]
    fn total(&self) -> T::Real {
        let sum = self.sums[0].add(self.sums[1].add(self.sums[2].add(self.sums[3]))).sum();
        if T::IS_COMPLEX { sum.re() + sum.im() } else { sum.re() }
    }
}

/// vᴴ times each of a group of columns.
#[derive(Clone, Copy)]
struct Dots<T, V> {
    v: *const T,
    columns: [*mut T; GROUP],
    re: [[V; GROUP]; 2],
    im: [V; GROUP],
}

impl<T: Scalar, V: Simd<T>> Pass<T, V> for Dots<T, V> {
    #[inline(always)]
    unsafe fn rows<const VECTORS: usize, const MASKED: bool>(&mut self, row: usize, mask: V::Mask) {
        for vector in 0..VECTORS {
            // SAFETY: the rows lie in the panel.
            unsafe {
                let v = V::load_if::<MASKED>(self.v.add(row + vector * V::LANES), mask);
                for col in 0..GROUP {
                    let x = V::load_if::<MASKED>(self.columns[col].add(row + vector * V::LANES), mask);
                    self.re[vector][col] = self.re[vector][col].add_product(v, x);
                    if T::IS_COMPLEX {
                        self.im[col] = self.im[col].add_product(v.times_i(), x);
                    }
                }
            }
        }
    }
}

impl<T: Scalar, V: Simd<T>> Dots<T, V> {
    #[inline(always)]
    fn totals(&self) -> [T; GROUP] {
        let [even, odd] = self.re;
        let re = V::sums([even[0].add(odd[0]), even[1].add(odd[1]), even[2].add(odd[2]), even[3].add(odd[3])]);
        if !T::IS_COMPLEX {
            return re;
        }
        let im = V::sums(self.im);
        std::array::from_fn(|col| T::from_parts(re[col].re() + re[col].im(), im[col].re() + im[col].im()))
    }
}

/// Subtracts a multiple of v from each of a group of columns, of which the last may repeat.
#[derive(Clone, Copy)]
struct Reflect<T> {
    v: *const T,
    columns: [*mut T; GROUP],
    weights: [T; GROUP],
}

impl<T: Scalar, V: Simd<T>> Pass<T, V> for Reflect<T> {
    #[inline(always)]
    unsafe fn rows<const VECTORS: usize, const MASKED: bool>(&mut self, row: usize, mask: V::Mask) {
        const { assert!(VECTORS == 1) };
        // SAFETY: the rows lie in the panel.
        unsafe {
            let v = V::load_if::<MASKED>(self.v.add(row), mask);
            // All loads come first, so that a repeated column is updated only once.
            let mut x = [v; GROUP];
            for col in 0..GROUP {
                x[col] = V::load_if::<MASKED>(self.columns[col].add(row), mask).sub_times(v, self.weights[col]);
            }
            for col in 0..GROUP {
                x[col].store_if::<MASKED>(self.columns[col].add(row), mask);
            }
        }
    }
}
