//! One hop of bulge chasing in a Hermitian band.
//!
//! The diagonal block is kept whole, so that it and the block below it are both rectangles that are reflected from
//! both sides. Columns are updated in whole vectors, whose spare lanes write back what they read.

use crate::kernel::simd::{Leaf, Simd};
use crate::kernel::{Isa, Reflector, make_reflector};
use crate::matrix::{Scalar, VecMut};

/// The entries of a column: `width` - 1 above the diagonal, the band and its bulges, and room for spare lanes.
pub fn band_height<T: Scalar>(isa: Isa, width: usize) -> usize {
    3 * width - 1 + isa.tile::<T>().lanes
}

/// The reflector with `v` and `tau` acts on up to `width` columns, and the next one is made from the bulge below them.
pub struct HermitianHop<'a, T> {
    /// The band from the column before the hop's own.
    pub entries: &'a mut [T],
    pub width: usize,
    /// As [`band_height`] gives it.
    pub height: usize,
    /// How many columns the matrix has from the hop's first one on.
    pub remaining: usize,
    /// Whether the reflector has yet to be made, from the column before.
    pub is_first: bool,
    /// Each v is padded with zeros to whole vectors.
    pub incoming: (&'a mut [T], &'a mut T),
    pub outgoing: (&'a mut [T], &'a mut T),
    /// Twice as long as the vectors.
    pub work: &'a mut [T],
}

impl Isa {
    #[inline(always)]
    pub fn hermitian_hop<T: Scalar>(self, hop: HermitianHop<T>) {
        match hop.width {
            2 if hop.remaining >= 4 => hop.in_registers::<2>(),
            3 if hop.remaining >= 6 => hop.in_registers::<3>(),
            // SAFETY: the leaf checks its lengths.
            _ => unsafe { self.run(hop) },
        }
    }
}

impl<T: Scalar> Leaf<T> for HermitianHop<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let Self { entries, width, height, remaining, is_first, incoming: (v, tau), outgoing: (u, sigma), work } = self;
        let (cols, padded) = (width.min(remaining), width.next_multiple_of(V::LANES));
        let (rows, stride) = (width.min(remaining - cols), height - 1);
        assert!(cols > 0 && height == 3 * width - 1 + V::LANES && entries.len() >= (cols + 1) * height);
        assert!(v.len() >= padded && u.len() >= padded && work.len() >= 2 * padded);
        // SAFETY: each column has 2·width rows and a vector more from the diagonal block's first row on.
        unsafe {
            let (x, before) = (work.as_mut_ptr(), entries.as_mut_ptr().add(width));
            let (diagonal, below) = (before.add(stride), before.add(stride + cols));
            if is_first {
                let beta;
                (beta, *tau) = reflector::<T, V, false>(v, before, x, cols);
                clear::<T, V>(before, beta, cols);
            }
            // Only the last row is new since the sweep before.
            for col in 0..cols - 1 {
                *diagonal.add((cols - 1) * stride + col) = (*diagonal.add(col * stride + cols - 1)).conj();
            }
            let both = Block { start: diagonal, rows: cols + rows, cols, stride, v: v.as_ptr(), x };
            both.multiply::<V>(*tau);
            // The lower block's last vector may reach further.
            let written = both.rows.next_multiple_of(V::LANES);
            if written < 2 * padded {
                V::zero().store(x.add(written));
            }
            let (lower, mut beta) = (Block { start: below, rows, x: x.add(cols), ..both }, T::ZERO);
            if rows > 0 {
                (beta, *sigma) = reflector::<T, V, true>(u, below, lower.x, rows);
            }
            for (block, u, sigma) in [(Block { rows: cols, ..both }, v.as_ptr(), *tau), (lower, u.as_ptr(), *sigma)] {
                if block.rows > 0 {
                    block.reflect::<V>(u, sigma);
                }
            }
            if rows > 0 {
                clear::<T, V>(below, beta, rows);
            }
        }
    }
}

/// Gives beta and tau for the `len` entries of `column`, less those of `x` if `LESS`. `v` gets zeros in spare lanes.
///
/// # Safety
/// The processor must have `V`'s instructions. `v`, `column`, and `x` if `LESS`, must have `len` entries, rounded up to
/// whole vectors.
#[inline(always)]
unsafe fn reflector<T: Scalar, V: Simd<T>, const LESS: bool>(
    v: &mut [T],
    column: *const T,
    x: *const T,
    len: usize,
) -> (T, T) {
    // SAFETY: the caller vouches for whole vectors at all three places.
    unsafe {
        let (mut squares, alpha) = (V::zero(), if LESS { *column - *x } else { *column });
        for row in (0..len).step_by(V::LANES) {
            let entries = V::load(column.add(row));
            let entries = if LESS { entries.sub(V::load(x.add(row))) } else { entries };
            let entries = entries.select(V::zero(), V::mask(V::LANES.min(len - row)));
            entries.store(v.as_mut_ptr().add(row));
            let tail = V::zero().select(entries, V::mask(usize::from(row == 0)));
            squares = squares.add_product(tail, tail);
        }
        let Some(Reflector { beta, tau, factor }) = Reflector::from_squares(alpha, sum_of_parts(squares.sum())) else {
            let tau = make_reflector(VecMut::from_slice(&mut v[..len]));
            return (std::mem::replace(&mut v[0], T::ONE), tau);
        };
        for row in (0..len).step_by(V::LANES) {
            let entries = V::load(v.as_ptr().add(row)).times(factor);
            V::splat(T::ONE).select(entries, V::mask(usize::from(row == 0))).store(v.as_mut_ptr().add(row));
        }
        (beta, tau)
    }
}

/// Writes `beta` and then zeros. What follows in the last vector is outside the band, and so zero already.
///
/// # Safety
/// The processor must have `V`'s instructions, and `column` must have `len` writable entries, rounded up to whole
/// vectors.
#[inline(always)]
unsafe fn clear<T: Scalar, V: Simd<T>>(column: *mut T, beta: T, len: usize) {
    // SAFETY: the caller vouches for whole vectors.
    unsafe {
        for row in (0..len).step_by(V::LANES) {
            V::splat(beta).select(V::zero(), V::mask(usize::from(row == 0))).store(column.add(row));
        }
    }
}

#[inline(always)]
fn sum_of_parts<T: Scalar>(value: T) -> T::Real {
    if T::IS_COMPLEX { value.re() + value.im() } else { value.re() }
}

/// A matrix M that is to be multiplied from the right by I - tau·v·vᴴ, and x = tau·M·v.
#[derive(Clone, Copy)]
struct Block<T> {
    start: *mut T,
    rows: usize,
    cols: usize,
    stride: usize,
    v: *const T,
    x: *mut T,
}

impl<T: Scalar> Block<T> {
    /// Computes x.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the block and x must have whole vectors of rows.
    #[inline(always)]
    unsafe fn multiply<V: Simd<T>>(self, tau: T) {
        let mut row = 0;
        while row < self.rows {
            // SAFETY: the caller vouches for whole vectors of rows.
            row += unsafe {
                match (self.rows - row).div_ceil(V::LANES) {
                    6.. => self.multiply_rows::<V, 6>(row, tau),
                    4.. => self.multiply_rows::<V, 4>(row, tau),
                    2.. => self.multiply_rows::<V, 2>(row, tau),
                    _ => self.multiply_rows::<V, 1>(row, tau),
                }
            };
        }
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and the block and x must have `VECTORS` vectors of rows from `row`
    /// on.
    #[inline(always)]
    unsafe fn multiply_rows<V: Simd<T>, const VECTORS: usize>(self, row: usize, tau: T) -> usize {
        // SAFETY: the caller vouches for these rows.
        unsafe {
            let mut sums = [V::zero(); VECTORS];
            for col in 0..self.cols {
                let (column, weight) = (self.start.add(col * self.stride + row), *self.v.add(col));
                for vector in 0..VECTORS {
                    sums[vector] = sums[vector].add_times(V::load(column.add(vector * V::LANES)), weight);
                }
            }
            for vector in 0..VECTORS {
                sums[vector].times(tau).store(self.x.add(row + vector * V::LANES));
            }
        }
        VECTORS * V::LANES
    }

    /// M := (I - sigma·u·uᴴ)ᴴ·(M - x·vᴴ), where u has zeros in its spare lanes.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the block, x and `u` must have whole vectors of rows.
    #[inline(always)]
    unsafe fn reflect<V: Simd<T>>(self, u: *const T, sigma: T) {
        // SAFETY: the caller vouches for whole vectors of rows; x is one column.
        unsafe {
            let last = (self.rows - 1) / V::LANES * V::LANES;
            let last_x = V::load_masked(self.x.add(last), V::mask(self.rows - last));
            let [along] = Self { start: self.x, ..self }.products::<V, 1>(u, 0);
            let mut col = 0;
            while col < self.cols {
                col += match self.cols - col {
                    4.. if !T::IS_COMPLEX => self.reflect_cols::<V, 4>(col, u, [sigma, along], last_x),
                    2.. => self.reflect_cols::<V, 2>(col, u, [sigma, along], last_x),
                    _ => self.reflect_cols::<V, 1>(col, u, [sigma, along], last_x),
                };
            }
        }
    }

    /// uᴴ times `COLS` columns from `first` on.
    ///
    /// # Safety
    /// As `reflect`, and the block must have those columns.
    #[inline(always)]
    unsafe fn products<V: Simd<T>, const COLS: usize>(self, u: *const T, first: usize) -> [T; COLS] {
        // SAFETY: the caller vouches for the columns.
        unsafe {
            // The imaginary parts are summed in the second half.
            let (mut sums, mut products) = ([V::zero(); 4], [T::ZERO; COLS]);
            for row in (0..self.rows).step_by(V::LANES) {
                let u = V::load(u.add(row));
                for col in 0..COLS {
                    let entries = V::load(self.start.add((first + col) * self.stride + row));
                    sums[col] = sums[col].add_product(entries, u);
                    if T::IS_COMPLEX {
                        sums[(col + 2) % 4] = sums[(col + 2) % 4].add_product(entries, u.times_i());
                    }
                }
            }
            let sums = if COLS == 1 && !T::IS_COMPLEX { [sums[0].sum(); 4] } else { V::sums(sums) };
            for col in 0..COLS {
                let imaginary = if T::IS_COMPLEX { sum_of_parts(sums[(col + 2) % 4]) } else { T::Real::ZERO };
                products[col] = T::from_parts(sum_of_parts(sums[col]), imaginary);
            }
            products
        }
    }

    /// `along` is uᴴ·x, and `last_x` the last vector of x.
    ///
    /// # Safety
    /// As `reflect`, and the block must have `COLS` columns from `first` on.
    #[inline(always)]
    unsafe fn reflect_cols<V: Simd<T>, const COLS: usize>(
        self,
        first: usize,
        u: *const T,
        [sigma, along]: [T; 2],
        last_x: V,
    ) -> usize {
        // SAFETY: the caller vouches for the columns.
        unsafe {
            let (mut of_x, mut of_u) = ([T::ZERO; COLS], self.products::<V, COLS>(u, first));
            for col in 0..COLS {
                of_x[col] = (*self.v.add(first + col)).conj();
                of_u[col] = sigma.conj() * (of_u[col] - along * of_x[col]);
            }
            for row in (0..self.rows).step_by(V::LANES) {
                let x = if row + V::LANES < self.rows { V::load(self.x.add(row)) } else { last_x };
                let u = V::load(u.add(row));
                for col in 0..COLS {
                    let place = self.start.add((first + col) * self.stride + row);
                    V::load(place).sub_times(x, of_x[col]).sub_times(u, of_u[col]).store(place);
                }
            }
        }
        COLS
    }
}
