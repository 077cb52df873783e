//! Reflectors of three entries, as the QR iteration for a Hessenberg matrix makes and applies them.
//!
//! No entry's bits depend on how many rows or columns are updated beside it. So the eigenvalues are the same with and
//! without the Schur form.

mod pencil;

use super::reflector::{Reflector, make_reflector};
use crate::kernel::Isa;
use crate::kernel::simd::{Leaf, Simd, opaque};
use crate::matrix::{MatMut, Scalar, VecMut};

/// v₁, v₂ and tau of H = I - tau·v·vᴴ, where v = (1, v₁, v₂).
///
/// In a *run*, reflector k acts on columns k to k + 2. If the last one lacks its third column, its v₂ is zero.
pub type Triple<T> = [T; 3];

/// The beta and the H for which Hᴴ·x = (beta, 0, 0).
#[inline(always)]
pub fn make_triple<T: Scalar>(x: [T; 3]) -> (T, Triple<T>) {
    if let Some(Reflector { beta, tau, factor }) = Reflector::from_squares(x[0], x[1].abs2() + x[2].abs2()) {
        return (beta, [x[1] * factor, x[2] * factor, tau]);
    }
    let mut x = x;
    let tau = make_reflector(VecMut::from_slice(&mut x));
    (x[0], [x[1], x[2], tau])
}

impl Isa {
    /// Z := Z·H₀·H₁···, or the same with the conjugates. It is fastest on contiguous columns.
    pub fn reflect_columns<T: Scalar>(self, z: MatMut<T>, run: &[Triple<T>], conjugate: bool) {
        assert!(z.cols() > run.len());
        if z.rows() > 0 {
            // SAFETY: each reflector has two columns at least.
            unsafe { self.run(ReflectColumns { z, run, conjugate }) }
        }
    }

    /// Chases a bulge down a block of `h` that ends before `end`: a step for each entry of `run`, which records them.
    ///
    /// The first reflector acts on the rows from `first` on. It comes from `start` if that is given, and otherwise
    /// clears the column before. Whole rows and columns of `h` are updated.
    pub fn chase_bulge<T: Scalar>(
        self,
        h: MatMut<T>,
        [first, end]: [usize; 2],
        start: Option<[T; 3]>,
        run: &mut [Triple<T>],
    ) {
        assert!(h.as_ref().row_stride() == 1 && end <= h.rows().min(h.cols()) && first + run.len() < end);
        assert!(!run.is_empty() && (first > 0 || start.is_some()));
        // SAFETY: these are the leaf's conditions.
        unsafe { self.run(Chase { h, first, end, start, run }) }
    }
}

/// A reflector as it acts on a row x: x -= (x·v)·w.
#[derive(Clone, Copy)]
struct Mirror<T> {
    v: [T; 2],
    w: [T; 3],
}

impl<T: Scalar> Mirror<T> {
    #[inline(always)]
    fn new([v1, v2, tau]: Triple<T>, conjugate: bool) -> Self {
        let (v1, v2, tau) = (v1.conj_if(conjugate), v2.conj_if(conjugate), tau.conj_if(conjugate));
        Self { v: [v1, v2], w: [tau, tau * v1.conj(), tau * v2.conj()] }
    }

    #[inline(always)]
    fn scalars(self, [x0, x1, x2]: [T; 3]) -> [T; 3] {
        let sum = x0 + x1 * self.v[0] + x2 * self.v[1];
        [x0 - sum * self.w[0], x1 - sum * self.w[1], x2 - sum * self.w[2]]
    }

    #[inline(always)]
    fn vectors<V: Simd<T>>(self, [x0, x1, x2]: [V; 3]) -> [V; 3] {
        let sum = x0.add_times(x1, self.v[0]).add_times(x2, self.v[1]);
        [x0.sub_times(sum, self.w[0]), x1.sub_times(sum, self.w[1]), x2.sub_times(sum, self.w[2])]
    }

    /// Acts on one row of `SIZE` entries, with the rounding of `vectors`.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and those entries must be writable.
    #[inline(always)]
    unsafe fn on_row<V: Simd<T>, const SIZE: usize>(self, start: *mut T, stride: isize) {
        // SAFETY: the caller's promise.
        unsafe {
            let mut x = [V::zero(); 3];
            for col in 0..SIZE {
                x[col] = V::splat(*start.offset(col as isize * stride));
            }
            x = self.vectors(x);
            for col in 0..SIZE {
                *start.offset(col as isize * stride) = x[col].first();
            }
        }
    }

    /// Acts on `count` lines of `SIZE` entries. The strides are from line to line, and within a line.
    ///
    /// # Safety
    /// All the entries of those lines must be writable.
    #[inline(always)]
    unsafe fn on_lines<const SIZE: usize>(self, start: *mut T, count: usize, [along, across]: [isize; 2]) {
        for line in 0..count {
            let (start, mut x) = (start.wrapping_offset(opaque(line) as isize * along), [T::ZERO; 3]);
            // SAFETY: the caller vouches for the lines.
            unsafe {
                (0..SIZE).for_each(|index| x[index] = *start.offset(index as isize * across));
                x = self.scalars(x);
                (0..SIZE).for_each(|index| *start.offset(index as isize * across) = x[index]);
            }
        }
    }
}

/// Takes `SIZE` contiguous columns through the first of the `mirrors`, and if there are four through both.
///
/// # Safety
/// The processor must have `V`'s instructions, and each column must have `rows` writable entries.
#[inline(always)]
unsafe fn on_columns<T: Scalar, V: Simd<T>, const SIZE: usize>(
    mirrors: [Mirror<T>; 2],
    start: *mut T,
    rows: usize,
    stride: isize,
) {
    // SAFETY: the caller vouches for the columns; whole vectors and the masked rest fill them.
    unsafe {
        let (mask, whole) = (V::mask(rows % V::LANES), rows / V::LANES);
        for vector in 0..whole {
            on_vectors::<T, V, SIZE, false>(mirrors, start.add(opaque(vector) * V::LANES), stride, mask);
        }
        if whole * V::LANES < rows {
            on_vectors::<T, V, SIZE, true>(mirrors, start.add(whole * V::LANES), stride, mask);
        }
    }
}

/// # Safety
/// The processor must have `V`'s instructions, and each column must have a writable vector, or the lanes of `mask` if
/// it is `MASKED`.
#[inline(always)]
unsafe fn on_vectors<T: Scalar, V: Simd<T>, const SIZE: usize, const MASKED: bool>(
    [first, second]: [Mirror<T>; 2],
    start: *mut T,
    stride: isize,
    mask: V::Mask,
) {
    // SAFETY: the caller vouches for a vector in each column.
    unsafe {
        let mut x = [V::zero(); 4];
        for col in 0..SIZE {
            x[col] = V::load_if::<MASKED>(start.offset(col as isize * stride), mask);
        }
        [x[0], x[1], x[2]] = first.vectors([x[0], x[1], x[2]]);
        if SIZE == 4 {
            [x[1], x[2], x[3]] = second.vectors([x[1], x[2], x[3]]);
        }
        for col in 0..SIZE {
            x[col].store_if::<MASKED>(start.offset(col as isize * stride), mask);
        }
    }
}

struct ReflectColumns<'a, T> {
    z: MatMut<'a, T>,
    run: &'a [Triple<T>],
    conjugate: bool,
}

impl<T: Scalar> Leaf<T> for ReflectColumns<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(mut self) {
        let (rows, cols, first) = (self.z.rows(), self.z.cols(), self.z.as_mut_ptr());
        let strides @ [along, stride] = [self.z.as_ref().row_stride(), self.z.as_ref().col_stride()];
        let mirror = |k: usize| Mirror::new(self.run[k], self.conjugate);
        let mut k = 0;
        // SAFETY: each arm takes only the columns that there are.
        unsafe {
            // Two at once need a third fewer stores, which is what limits one.
            while const { !T::IS_COMPLEX } && along == 1 && k + 2 <= self.run.len() && k + 4 <= cols {
                on_columns::<T, V, 4>([mirror(k), mirror(k + 1)], first.offset(k as isize * stride), rows, stride);
                k += 2;
            }
            for k in k..self.run.len() {
                let (mirror, start) = (mirror(k), first.offset(k as isize * stride));
                match (along == 1, k + 3 <= cols) {
                    (true, true) => on_columns::<T, V, 3>([mirror; 2], start, rows, stride),
                    (true, false) => on_columns::<T, V, 2>([mirror; 2], start, rows, stride),
                    (false, true) => mirror.on_lines::<3>(start, rows, strides),
                    (false, false) => mirror.on_lines::<2>(start, rows, strides),
                }
            }
        }
    }
}

struct Chase<'a, T> {
    h: MatMut<'a, T>,
    first: usize,
    end: usize,
    start: Option<[T; 3]>,
    run: &'a mut [Triple<T>],
}

impl<T: Scalar> Leaf<T> for Chase<'_, T> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(mut self) {
        // SAFETY: each step has two rows before the end, and three if it asks for them.
        unsafe {
            self.begin();
            for index in 0..self.run.len() {
                let mirrors = [Mirror::new(self.run[index], true), Mirror::new(self.run[index], false)];
                match self.first + index + 2 < self.end {
                    true => self.step::<V, 3>(index, mirrors),
                    false => self.step::<V, 2>(index, mirrors),
                }
            }
        }
    }
}

impl<T: Scalar> Chase<'_, T> {
    #[inline(always)]
    fn at(&self, row: usize, col: usize) -> *mut T {
        self.h.as_ref().as_ptr().wrapping_add(row).wrapping_offset(col as isize * self.stride()).cast_mut()
    }

    #[inline(always)]
    fn stride(&self) -> isize {
        self.h.as_ref().col_stride()
    }

    /// Makes the first reflector, which must have two rows before the end.
    ///
    /// # Safety
    /// Two rows from the first one on must lie before the end.
    #[inline(always)]
    unsafe fn begin(&mut self) {
        self.run[0] = match self.start {
            Some(column) => make_triple(column).1,
            // SAFETY: the caller's promise.
            None => unsafe { self.clear_column_before(self.first) },
        };
    }

    /// The columns of the diagonal block from `k` on, which must be there, after the `left` reflector.
    ///
    /// # Safety
    /// `SIZE` rows and columns from `k` on must lie in the matrix.
    #[inline(always)]
    unsafe fn left_core<const SIZE: usize>(&self, k: usize, left: Mirror<T>) -> [[T; 3]; 3] {
        let mut core = [[T::ZERO; 3]; 3];
        for col in 0..SIZE {
            // SAFETY: the caller's promise.
            (0..SIZE).for_each(|row| core[col][row] = unsafe { *self.at(k + row, k + col) });
            core[col] = left.scalars(core[col]);
        }
        core
    }

    /// Puts that block back, after the `right` reflector.
    ///
    /// # Safety
    /// `SIZE` rows and columns from `k` on must lie in the matrix.
    #[inline(always)]
    unsafe fn store_core<const SIZE: usize>(&mut self, k: usize, core: [[T; 3]; 3], right: Mirror<T>) {
        for row in (0..SIZE).rev() {
            let x = right.scalars([core[0][row], core[1][row], core[2][row]]);
            // SAFETY: the caller vouches for the block.
            (0..SIZE).for_each(|col| unsafe { *self.at(k + row, k + col) = x[col] });
        }
    }

    /// Makes the reflector for the rows from `k` on, of which two must lie before the end.
    ///
    /// # Safety
    /// Rows `k` and `k + 1` must lie before the end, and there must be a column before `k`.
    #[inline(always)]
    unsafe fn clear_column_before(&mut self, k: usize) -> Triple<T> {
        let x = self.at(k, k - 1);
        // SAFETY: the caller's promise, and the test of the third row.
        unsafe {
            let third = if k + 2 < self.end { x.add(2).replace(T::ZERO) } else { T::ZERO };
            let (beta, triple) = make_triple([*x, x.add(1).replace(T::ZERO), third]);
            *x = beta;
            triple
        }
    }

    /// The entries around the diagonal go first, so that the next reflector's root and divisions overlap with the rest.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and `SIZE` rows and columns from the step's first one on must lie
    /// before the end.
    #[inline(always)]
    unsafe fn step<V: Simd<T>, const SIZE: usize>(&mut self, index: usize, [left, right]: [Mirror<T>; 2]) {
        let k = self.first + index;
        // SAFETY: `SIZE` rows and columns from k on lie before the end, and the rest are within the matrix.
        unsafe {
            self.store_core::<SIZE>(k, self.left_core::<SIZE>(k, left), right);
            if SIZE == 3 && k + 3 < self.end {
                let x = *self.at(k + 3, k + 2);
                let sum = x * right.v[1];
                *self.at(k + 3, k) = -(sum * right.w[0]);
                *self.at(k + 3, k + 1) = -(sum * right.w[1]);
                *self.at(k + 3, k + 2) = x - sum * right.w[2];
            }
            if SIZE == 3 && index + 1 < self.run.len() {
                self.run[index + 1] = self.clear_column_before(k + 1);
            }
            left.on_lines::<SIZE>(self.at(k, k + SIZE), self.h.cols() - k - SIZE, [self.stride(), 1]);
            // A masked store would hold up the loads of the rows just below it, on which the next reflector waits.
            let whole = k - k % V::LANES;
            on_columns::<T, V, SIZE>([right; 2], self.at(0, k), whole, self.stride());
            for row in (whole..k).map(opaque) {
                right.on_row::<V, SIZE>(self.at(row, k), self.stride());
            }
        }
    }
}
