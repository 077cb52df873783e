//! Products that are computed as Cᵀ = Bᵀ·Aᵀ, and turned as they reach C.

use std::mem::MaybeUninit;

use super::in_place::InPlace;
use super::rounding::RealUpdate;
use super::row::Row;
use super::tile::{Alpha, Target, Walk};
use super::{Tile, Update};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, MAX_LANES, Simd, chunk_len, opaque, opaque_ptr, transpose_chunks, transpose_square};
use crate::matrix::{MatMut, MatRef, Scalar, unrolled};

/// The vectors of Cᵀ that are computed at a time.
const STAGE: usize = 48;

impl Isa {
    /// Updates all of `c` with A·B. Nothing may be empty. C needs contiguous columns, and B contiguous rows.
    ///
    /// It is fast if B has few rows, or C has.
    #[inline(always)]
    pub fn multiply_turned<T: Scalar>(self, mut c: MatMut<T>, update: Update<T>, a: MatRef<T>, b: MatRef<T>) {
        let (m, n) = (c.rows(), c.cols());
        assert!(m == a.rows() && n == b.cols() && a.cols() == b.rows() && update.part.covers(m, n));
        assert!(m > 0 && n > 0 && a.cols() > 0 && b.col_stride() == 1 && c.as_ref().row_stride() == 1);
        let alpha = Alpha::new(update.before_turning().alpha, b.is_conjugated(), a.is_conjugated());
        let transposed = Row {
            a: b.as_ptr(),
            b: a.as_ptr(),
            c: std::ptr::null_mut(),
            rows: n,
            cols: m,
            b_panel_stride: a.row_stride(),
            walk: Walk { steps: a.cols(), a_step: b.row_stride(), b_step: a.col_stride(), b_stride: a.row_stride() },
            target: Target { alpha, beta: T::ZERO, stride: 0 },
        };
        let mut turned =
            Turned { transposed, c: c.as_mut_ptr(), stride: c.as_ref().col_stride(), update: update.split().1 };
        // SAFETY: the sizes and layouts were checked.
        unsafe { self.run(&mut turned) }
    }

    /// Updates all of `c` with the transpose of a product that `update.before_turning()` has made. Both need contiguous columns.
    pub fn update_with_transpose<T: Scalar>(self, mut c: MatMut<T>, update: Update<T>, p: MatRef<T>) {
        assert!(c.rows() == p.cols() && c.cols() == p.rows() && !p.is_conjugated());
        assert!(c.as_ref().has_contiguous_cols() && p.has_contiguous_cols());
        let (to, to_stride) = (c.as_mut_ptr(), c.as_ref().col_stride());
        let (rows, cols, update) = (c.rows(), c.cols(), update.split().1);
        // SAFETY: the sizes and layouts were checked.
        unsafe {
            self.run(&Transpose { to, to_stride, from: p.as_ptr(), from_stride: p.col_stride(), rows, cols, update })
        }
    }
}

struct Turned<T: Scalar> {
    /// The product Bᵀ·Aᵀ, which has no place yet.
    transposed: Row<T>,
    c: *mut T,
    stride: isize,
    update: RealUpdate<T>,
}

impl<T: Scalar> Leaf<T> for &mut Turned<T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (tile, mut stage) = (Tile::of::<T, V>(), MaybeUninit::<[V; STAGE]>::uninit());
        let Row { a: top, b: mut right, rows: n, cols: m, b_panel_stride, .. } = self.transposed;
        // A block is two tiles high and one wide, or as much taller or wider as the other side is short.
        let (tallest, widest) = match (m, n) {
            (..=2, _) => (8 * tile.rows, 2),
            (_, n) if n <= V::LANES => (V::LANES, STAGE),
            _ => (2 * tile.rows, tile.cols),
        };
        let (from, from_stride) = (stage.as_mut_ptr().cast::<T>(), tallest as isize);
        self.transposed.target.stride = from_stride;
        let mut row = 0;
        while row < m {
            // A last sliver of a few columns would be slow.
            let rows = if m - row <= widest { m - row } else { widest.min((m - row).div_ceil(2)) };
            let mut col = 0;
            while col < n {
                let cols = if n - col <= tallest {
                    n - col
                } else {
                    tallest - tile.rows * usize::from(n - col < tallest + V::LANES)
                };
                let block = &mut self.transposed;
                (block.a, block.b, block.c, block.rows, block.cols) = (top.wrapping_add(col), right, from, cols, rows);
                let (to, to_stride) =
                    (self.c.wrapping_add(row).wrapping_offset(col as isize * self.stride), self.stride);
                // SAFETY: the block lies in the operands and fits the stage, which it fills before that is read.
                unsafe {
                    InPlace(block).run::<V>();
                    V::call(&Transpose { to, to_stride, from, from_stride, rows, cols, update: self.update });
                }
                col += cols;
            }
            (row, right) = (row + rows, right.wrapping_offset(rows as isize * b_panel_stride));
        }
    }
}

/// Updates a block of C of `rows` × `cols` with the transpose of another. Both have contiguous columns.
#[derive(Clone, Copy)]
struct Transpose<T: Scalar> {
    to: *mut T,
    to_stride: isize,
    from: *const T,
    from_stride: isize,
    rows: usize,
    cols: usize,
    update: RealUpdate<T>,
}

impl<T: Scalar> Leaf<T> for &Transpose<T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        // SAFETY: the leaf's conditions.
        unsafe {
            match self.update.beta {
                beta if beta == T::ONE => self.cover::<V, true, false>(),
                beta if beta == T::ZERO => self.cover::<V, false, false>(),
                _ => self.cover::<V, true, true>(),
            }
        }
    }
}

// C is `READ` at all, and needs to be `SCALED`. No two stores overlap, since a load would wait for a partial one.
impl<T: Scalar> Transpose<T> {
    /// Takes a vector's lanes of columns at a time: their rows in vectors, then in 16-byte chunks, then one by one.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and both blocks must have their size.
    #[inline(always)]
    unsafe fn cover<V: Simd<T>, const READ: bool, const SCALED: bool>(&self) {
        let (Self { to_stride, from_stride, rows, cols, update, .. }, chunk) = (*self, chunk_len::<T>());
        let mut col = 0;
        while col < cols {
            let (width, mut row) = (V::LANES.min(cols - col), 0);
            let (to, mut from) = (self.to.wrapping_offset(col as isize * to_stride), self.from.wrapping_add(col));
            // SAFETY: each step takes rows that are left of these `width` columns.
            unsafe {
                let (mask, alpha) = (V::mask(width), V::splat_real(update.alpha));
                while row + V::LANES <= rows {
                    let (mut lines, mut to) = ([V::zero(); MAX_LANES], to.add(row));
                    unrolled!(line in 0..V::LANES, while true, {
                        lines[line] = V::load_masked(from, mask);
                        from = opaque_ptr(from.wrapping_offset(from_stride));
                    });
                    let columns = transpose_square(lines);
                    unrolled!(index in 0..V::LANES, while index < width, {
                        let old = if READ { V::load(to) } else { V::zero() };
                        let old = if SCALED { old.times(update.beta) } else { old };
                        (if READ { old.add_product(columns[index], alpha) } else { columns[index].mul(alpha) }).store(to);
                        to = opaque_ptr(to.wrapping_offset(to_stride)).cast_mut();
                    });
                    row += V::LANES;
                }
                while const { chunk_len::<T>() > 1 && V::LANES > chunk_len::<T>() } && row + chunk <= rows {
                    let (mut lines, mut to) = ([V::zero(); 4], to.add(row));
                    for line in 0..chunk {
                        lines[line] = V::load_masked(from, mask);
                        from = from.wrapping_offset(from_stride);
                    }
                    let columns = transpose_chunks(lines);
                    unrolled!(index in 0..V::LANES, while index < width, {
                        let new = (&raw const columns[index % chunk]).cast::<T>().add(index / chunk * chunk);
                        let mut sums = [T::ZERO; 4];
                        for lane in 0..chunk {
                            sums[lane] = update.updated::<V, READ, SCALED>(*new.add(lane), to.add(lane));
                        }
                        to.copy_from_nonoverlapping(sums.as_ptr(), chunk);
                        to = opaque_ptr(to.wrapping_offset(to_stride)).cast_mut();
                    });
                    row = opaque(row + chunk);
                }
                while row < rows {
                    let mut to = to.add(row);
                    unrolled!(index in 0..V::LANES, while index < width, {
                        *to = update.updated::<V, READ, SCALED>(*from.add(index), to);
                        to = opaque_ptr(to.wrapping_offset(to_stride)).cast_mut();
                    });
                    (row, from) = (opaque(row + 1), from.wrapping_offset(from_stride));
                }
            }
            col = opaque(col + V::LANES);
        }
    }
}
