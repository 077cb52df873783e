//! Updates of a matrix or triangle by one or two outer products.

use std::ops::Range;

use super::band::{Band, BandMut};
use super::lanes::{Factor, Line, Spread, lead_in, not_vectorised, opaque_index};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd};
use crate::matrix::{Scalar, VecRef};

/// The matrix α x yᵀ.
#[derive(Clone, Copy, Debug)]
pub struct Outer<'a, T> {
    pub alpha: T,
    pub x: VecRef<'a, T>,
    pub y: VecRef<'a, T>,
}

/// What a rank update does besides its arithmetic.
#[derive(Clone, Copy, Debug)]
pub struct Conventions {
    /// As in the reference's level 2, a zero in y keeps a NaN in x out of its column.
    skips_zeros: bool,
    real_diagonal: bool,
}

impl Conventions {
    pub const LEVEL_3: Self = Self { skips_zeros: false, real_diagonal: false };

    /// With `real_diagonal`, the matrix must be a triangle.
    pub const fn level_2(real_diagonal: bool) -> Self {
        Self { skips_zeros: true, real_diagonal }
    }
}

/// Adds `RANK` products to the stored matrix, which must be writable and of their shape.
#[derive(Clone, Copy)]
struct Update<'a, T, const RANK: usize> {
    a: Band<'a, T>,
    terms: [Outer<'a, T>; RANK],
    conventions: Conventions,
}

/// The same for a range of columns, `W` at a time.
///
/// Several need adjacent operands, and all rows or all of a triangle's.
struct Panels<'a, T, const RANK: usize, const W: usize>(&'a Update<'a, T, RANK>, usize, usize);

impl<T: Scalar, const RANK: usize> Leaf<T> for Update<'_, T, RANK> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let (a, (mut first, end)) = (self.a, self.a.window);
        let is_whole = a.below == a.rows && a.above == a.cols;
        // Where stores are the limit, long columns that share the cache's sets hold each other up.
        let singles_are_quicker = a.rows >= 128 && a.columns_collide();
        // SAFETY: the columns are in the window, and the conditions of wide panels are checked.
        unsafe {
            if self.is_adjacent() && (is_whole || a.is_triangle() && a.below + a.above == a.cols) {
                // As many columns as leave their factors in registers. More streams pay only from afar.
                if const { !T::IS_COMPLEX && RANK == 1 } && a.is_large() && !a.columns_collide() {
                    first = V::call(Panels::<T, RANK, 8>(&self, first, end));
                } else if const { T::IS_COMPLEX && RANK == 2 } {
                    first = Panels::<T, RANK, 2>(&self, first, end).run::<V>();
                } else if RANK == 2 || T::IS_COMPLEX || !singles_are_quicker {
                    first = Panels::<T, RANK, 4>(&self, first, end).run::<V>();
                }
            }
            if first < end {
                V::call(Panels::<T, RANK, 1>(&self, first, end));
            }
        }
    }
}

impl<T: Scalar, const RANK: usize, const W: usize> Leaf<T> for Panels<'_, T, RANK, W> {
    /// The first column that is left.
    type Output = usize;

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) -> usize {
        let Self(update, mut first, end) = self;
        // SAFETY: the caller vouches for the columns.
        unsafe {
            while first + W <= end {
                let columns = update.a.columns::<W>(first);
                // The imaginary parts need not be set on entry, and rounding leaves a trace in them.
                update.clear_imaginary_diagonal(first, columns);
                if update.panel::<V, W>(first, columns).is_none() && W > 1 {
                    V::call(Panels::<T, RANK, 1>(update, first, first + W));
                }
                update.clear_imaginary_diagonal(first, columns);
                first = opaque_index(first + W);
            }
        }
        first
    }
}

impl<T: Scalar, const RANK: usize> Update<'_, T, RANK> {
    #[inline(always)]
    fn is_adjacent(&self) -> bool {
        self.a.row_stride == 1 && self.terms.iter().all(|term| term.x.stride() == 1)
    }

    /// # Safety
    /// The `columns` must be those from `first` on of a triangle, with their diagonal entries.
    #[inline(always)]
    unsafe fn clear_imaginary_diagonal<const W: usize>(&self, first: usize, columns: [Line<T>; W]) {
        for col in 0..if T::IS_COMPLEX && self.conventions.real_diagonal { W } else { 0 } {
            // SAFETY: a real diagonal is asked only of a triangle, whose columns have theirs.
            unsafe { *columns[col].at(first + col).cast::<T::Real>().add(1) = T::Real::ZERO };
        }
    }

    /// Changes nothing and gives `None` if a column is to be passed over.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. The `columns` must be the matrix's from `first` on, and the vectors
    /// must fit its shape.
    #[inline(always)]
    unsafe fn panel<V: Simd<T>, const W: usize>(&self, first: usize, columns: [Line<T>; W]) -> Option<()> {
        // SAFETY: the leaf's conditions; each row is taken only with the columns that have it.
        unsafe {
            let mut scalars = [[V::zero(); RANK]; W];
            for col in 0..W {
                let mut is_skipped = self.conventions.skips_zeros;
                for term in 0..RANK {
                    let Outer { alpha, y, .. } = self.terms[term];
                    let element = *Line::of(y).at(first + col);
                    is_skipped = is_skipped && element == T::ZERO;
                    scalars[col][term] = V::splat(alpha * element.conj_if(y.is_conjugated()));
                }
                if is_skipped {
                    return None;
                }
            }
            let (start, end) = (self.a.rows_of(first + W - 1).start, self.a.rows_of(first).end);
            for depth in 1..if self.a.above == 0 { W } else { 0 } {
                self.row(columns, start - depth, 0..W - depth, &scalars);
            }
            for depth in 1..if self.a.below == 0 && self.a.rows > 0 { W } else { 0 } {
                self.row(columns, end + depth - 1, depth..W, &scalars);
            }
            if end >= start + V::LANES && (W > 1 || self.is_adjacent()) {
                self.by_vectors(columns, start..end, &scalars);
            } else {
                for row in start..end {
                    self.row(columns, row, 0..W, &scalars);
                    not_vectorised();
                }
            }
        }
        Some(())
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and the vectors and each of the `cols` must have the row.
    #[inline(always)]
    unsafe fn row<V: Simd<T>, const W: usize>(
        &self,
        columns: [Line<T>; W],
        row: usize,
        cols: Range<usize>,
        scalars: &[[V; RANK]; W],
    ) {
        // SAFETY: the caller vouches that the columns have the row.
        unsafe {
            let mut x = [T::ZERO; RANK];
            for term in 0..RANK {
                let line = Line::of(self.terms[term].x);
                x[term] = *if W > 1 { line.with_unit_stride() } else { line }.at(row);
            }
            for col in 0..W {
                if cols.contains(&col) {
                    let mut entry = V::splat(*columns[col].at(row));
                    for term in 0..RANK {
                        let factor = Spread::new(scalars[col][term], self.terms[term].x.is_conjugated());
                        entry = factor.accumulate(entry, false, x[term]);
                    }
                    *columns[col].at(row) = entry.first();
                }
            }
        }
    }

    /// # Safety
    /// The processor must have `V`'s instructions, and the vectors and all the `columns` must have the `rows`, which
    /// fill at least one vector.
    #[inline(always)]
    unsafe fn by_vectors<V: Simd<T>, const W: usize>(
        &self,
        columns: [Line<T>; W],
        rows: Range<usize>,
        scalars: &[[V; RANK]; W],
    ) {
        // SAFETY: no vector starts before the rows or after `last`.
        unsafe {
            let mut factors = [[Factor::<V>::new(T::ZERO, false); RANK]; W];
            for col in 0..W {
                for term in 0..RANK {
                    factors[col][term] = Factor::from_spread(scalars[col][term], self.terms[term].x.is_conjugated());
                }
            }
            let (x, columns) =
                (std::array::from_fn(|term| self.terms[term].x.as_ptr()), columns.map(|column| column.start));
            let (mut at, last) = (rows.start, rows.end - V::LANES);
            let lead_in = if last < at + 12 * V::LANES { 0 } else { lead_in::<T, V>(columns[0].add(at)) };
            if lead_in > 0 {
                add_vectors(columns, x, &factors, [at, at + lead_in]);
                at += lead_in + V::LANES;
            }
            while at + 2 * V::LANES <= last {
                add_vectors(columns, x, &factors, [at, at + V::LANES]);
                at += 2 * V::LANES;
            }
            if at + V::LANES <= last {
                add_vectors(columns, x, &factors, [at]);
                at += V::LANES;
            }
            if at == last {
                add_vectors(columns, x, &factors, [at])
            } else {
                add_vectors(columns, x, &factors, [at, last])
            }
        }
    }
}

/// Updates the vectors at the given rows of each column. They may overlap, since all are read before any is written.
///
/// # Safety
/// The processor must have `V`'s instructions, and each of `columns` and `x` must have a whole vector at each of the
/// `rows`.
#[inline(always)]
unsafe fn add_vectors<T: Scalar, V: Simd<T>, const RANK: usize, const W: usize, const N: usize>(
    columns: [*mut T; W],
    x: [*const T; RANK],
    factors: &[[Factor<V>; RANK]; W],
    rows: [usize; N],
) {
    // SAFETY: the caller vouches for a whole vector at each row.
    unsafe {
        let mut elements = [[V::zero(); RANK]; N];
        for vector in 0..N {
            for term in 0..RANK {
                elements[vector][term] = V::load(x[term].add(rows[vector]));
            }
        }
        for col in 0..W {
            let mut entries = [V::zero(); N];
            for vector in 0..N {
                entries[vector] = V::load(columns[col].add(rows[vector]));
                for term in 0..RANK {
                    entries[vector] = factors[col][term].add_to(entries[vector], elements[vector][term]);
                }
            }
            for vector in 0..N {
                entries[vector].store(columns[col].add(rows[vector]));
            }
        }
    }
}

impl Isa {
    /// Adds one or two products to the entries of `a`.
    #[inline(always)]
    pub fn add_outer<T: Scalar, const RANK: usize>(
        self,
        a: BandMut<T>,
        mut terms: [Outer<T>; RANK],
        conventions: Conventions,
    ) {
        const { assert!(RANK == 1 || RANK == 2) };
        let a = a.0;
        assert!(terms.iter().all(|term| [term.x.len(), term.y.len()] == a.shape()));
        assert!(!conventions.real_diagonal || a.is_triangle());
        for term in &mut terms {
            (term.x, term.y) = if a.transposed { (term.y, term.x) } else { (term.x, term.y) };
        }
        // A column that is shorter than a vector is done in scalars, so two narrow ones beat one wide one.
        let isa = self.narrowed_if(a.rows * size_of::<T>() <= 2 * Self::NARROW_BYTES);
        // SAFETY: the band is exclusive, and the shapes agree.
        unsafe { isa.run(Update { a, terms, conventions }) }
    }
}
