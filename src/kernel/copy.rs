//! Copies between layouts.

use super::simd::{Leaf, MAX_LANES, Simd, chunk_len, opaque, opaque_ptr, transpose_square};
use super::{Isa, UninitBuffer};
use crate::matrix::{MatMut, MatRef, Scalar, unrolled};

/// Rows and columns of the blocks in which a large matrix is transposed, so that both sides stay in cache.
const BLOCK: usize = 32;

impl Isa {
    /// `from`, copied into `workspace` with each column on a cache line's start, if it fits.
    #[inline(always)]
    pub fn with_contiguous_cols<'a, T: Scalar>(
        self,
        from: MatRef<T>,
        workspace: UninitBuffer<'a, T>,
    ) -> Option<MatRef<'a, T>> {
        let stride = from.rows().next_multiple_of(64 / size_of::<T>());
        if stride.checked_mul(from.cols())? > workspace.len {
            return None;
        }
        // SAFETY: there is room for the padded columns, and the view is of what was just written.
        let copy = unsafe {
            self.run(CopyColumns::<T, true> { to: workspace.start, stride: stride as isize, from: from.afresh() });
            MatRef::from_raw_parts(workspace.start, from.rows(), from.cols(), 1, stride as isize)
        };
        Some(copy.conj_if(from.is_conjugated()))
    }

    /// The symmetric or Hermitian matrix of which `lower` has one triangle, written out in `workspace`, if it fits.
    #[inline(always)]
    pub fn written_out<'a, T: Scalar>(
        self,
        lower: MatRef<T>,
        is_hermitian: bool,
        workspace: UninitBuffer<'a, T>,
    ) -> Option<MatRef<'a, T>> {
        let (order, to) = (lower.rows(), workspace.start);
        let stride = order.next_multiple_of(32 / size_of::<T>());
        if lower.cols() != order || stride.checked_mul(order)? > workspace.len {
            return None;
        }
        // SAFETY: the square fits the workspace, all of it is written, and only the triangle is read.
        unsafe {
            for col in (0..order).map(opaque) {
                let (mut from, diagonal) = (lower.ptr_at(col, col), to.add(col * stride + col));
                *diagonal = if is_hermitian { T::from_real((*from).re()) } else { *from };
                for offset in (1..order - col).map(opaque) {
                    from = from.offset(lower.row_stride());
                    (*diagonal.add(offset), *diagonal.add(offset * stride)) = (*from, (*from).conj_if(is_hermitian));
                }
            }
            Some(MatRef::from_raw_parts(to, order, order, 1, stride as isize).conj_if(lower.is_conjugated()))
        }
    }

    /// Copies `from` into `to`, whatever their layouts.
    #[inline(always)]
    pub fn copy<T: Scalar>(self, to: MatMut<T>, from: MatRef<T>) {
        let (mut to, from) =
            if to.as_ref().row_stride() == 1 { (to, from) } else { (to.transpose(), from.transpose()) };
        self.copy_by_columns(to.reborrow(), from.afresh());
    }

    #[inline(never)]
    fn copy_by_columns<T: Scalar>(self, mut to: MatMut<T>, mut from: MatRef<T>) {
        assert!(to.rows() == from.rows() && to.cols() == from.cols());
        if !to.as_ref().has_contiguous_cols() {
            return to.reborrow().copy_from(from.afresh());
        }
        if from.cols() > 1
            && let Some(all) = from.as_one_column()
            && to.as_ref().as_one_column().is_some()
        {
            // SAFETY: the columns of `to` follow each other without a gap.
            (to, from) = (unsafe { MatMut::from_raw_parts(to.as_mut_ptr(), all.rows(), 1, 1, 0) }, all);
        }
        let (height, width) = match from.has_contiguous_cols() {
            true => (from.rows().max(1), from.cols().max(1)),
            // The blocks of a narrow matrix are longer, so that they still repay a call.
            false if from.cols() <= BLOCK / 4 => (8 * BLOCK, BLOCK),
            false if from.rows() <= BLOCK / 4 => (BLOCK, 8 * BLOCK),
            false => (BLOCK, BLOCK),
        };
        for col in (0..from.cols()).step_by(width) {
            for row in (0..from.rows()).step_by(height) {
                let (rows, cols) = (row..from.rows().min(row + height), col..from.cols().min(col + width));
                let mut block = to.block(rows.clone(), cols.clone());
                let (from, stride) = (from.block(rows, cols), block.as_ref().col_stride());
                // SAFETY: the block has contiguous columns and the size of `from`.
                unsafe { self.run(CopyColumns::<T, false> { to: block.as_mut_ptr(), stride, from }) };
                if from.is_conjugated() {
                    block.update(|_, _, value| value.conj());
                }
            }
        }
    }
}

/// Copies what `from` stores, unconjugated, to contiguous columns that are `stride` apart.
///
/// With `PAD`, zeros fill each column up to a whole number of vectors. `to` must have room for all that.
pub(super) struct CopyColumns<'a, T, const PAD: bool> {
    pub to: *mut T,
    pub stride: isize,
    pub from: MatRef<'a, T>,
}

impl<T: Scalar, const PAD: bool> Leaf<T> for CopyColumns<'_, T, PAD> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Simd<T>>(self) {
        let Self { to, stride, from } = self;
        let (rows, cols) = (from.rows(), from.cols());
        let whole = rows - rows % V::LANES;
        // SAFETY: every access is to an element of `from`, or to its place in `to`, or to the padding.
        unsafe {
            if from.has_contiguous_cols() {
                let mask = V::mask(rows - whole);
                for col in 0..cols {
                    let (from, to) = (from.ptr_at(0, col), to.offset(col as isize * stride));
                    let mut row = 0;
                    while row < whole {
                        V::load(from.add(row)).store(to.add(row));
                        // Hidden from the optimiser, which would call `memcpy` for each short column.
                        row = opaque(row + V::LANES);
                    }
                    if whole < rows {
                        let tail = V::load_masked(from.add(whole), mask);
                        if PAD { tail.store(to.add(whole)) } else { tail.store_masked(to.add(whole), mask) }
                    }
                }
                return;
            }
            // Squares would be half empty or worse.
            let is_narrow = (chunk_len::<T>()..=V::LANES / 2).contains(&cols) && rows >= V::LANES;
            if const { V::LANES >= 4 * chunk_len::<T>() }
                && from.col_stride() == 1
                && rows * cols > 2 * V::LANES
                && !is_narrow
            {
                return self.by_squares::<V>();
            }
            if PAD && whole < rows {
                for col in (0..cols).map(opaque) {
                    V::zero().store(to.offset(col as isize * stride).add(whole));
                }
            }
            if from.col_stride() != 1 || rows < V::LANES || cols < chunk_len::<T>() {
                return self.by_elements();
            }
            // At the edges, vectors and chunks overlap those before them.
            let (mut row, chunk) = (0, chunk_len::<T>());
            while row < rows {
                let first = row.min(rows - V::LANES);
                let second = (row + V::LANES).min(rows - V::LANES) - first;
                let transposition = Transposition { stride, row_stride: from.row_stride(), second };
                let (top, left) = (to.add(first), from.ptr_at(first, 0));
                let (mut to, mut from) = (top, left);
                for _ in 0..cols / chunk {
                    transposition.run::<T, V>(to, from);
                    (to, from) = (to.wrapping_offset(chunk as isize * stride), opaque_ptr(from.add(chunk)));
                }
                if cols % chunk != 0 {
                    transposition.run::<T, V>(top.offset((cols - chunk) as isize * stride), left.add(cols - chunk));
                }
                row = opaque(row + 2 * V::LANES);
            }
        }
    }
}

impl<T: Scalar, const PAD: bool> CopyColumns<'_, T, PAD> {
    /// The inner loop goes along the longer side.
    ///
    /// # Safety
    /// The destination must have a place for each element of the source.
    #[inline(always)]
    unsafe fn by_elements(self) {
        let Self { to, stride, from } = self;
        let (from, [line_stride, step]) =
            if from.rows() > from.cols() { (from.transpose(), [stride, 1]) } else { (from, [1, stride]) };
        for line in 0..from.rows() {
            let (mut source, mut to) = (from.ptr_at(line, 0), to.wrapping_offset(line as isize * line_stride));
            for _ in 0..from.cols() {
                // SAFETY: this is an element of the source, and its place.
                unsafe { *to = *source };
                (source, to) = (opaque_ptr(source.wrapping_offset(from.col_stride())), to.wrapping_offset(step));
            }
        }
    }

    /// For contiguous rows, where vectors are so long that gathering their chunks would take longer than shuffling.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions. The source must have contiguous rows, and the destination a place
    /// for each of its elements.
    #[inline(always)]
    unsafe fn by_squares<V: Simd<T>>(self) {
        let Self { to, stride, from } = self;
        let (mut row, row_stride) = (0, from.row_stride());
        while row < from.rows() {
            let height = V::LANES.min(from.rows() - row);
            let (mut square, mut cols) =
                (Square { to: to.wrapping_add(row), stride, from: from.ptr_at(row, 0), row_stride }, from.cols());
            // SAFETY: the squares cover `from`, and their places in `to`.
            unsafe {
                while height == V::LANES && cols >= V::LANES {
                    square.turn::<V, PAD, false>(V::LANES, V::LANES);
                    cols -= V::LANES;
                }
                while cols > 0 {
                    square.turn::<V, PAD, true>(height, cols.min(V::LANES));
                    cols = cols.saturating_sub(V::LANES);
                }
            }
            row = opaque(row + V::LANES);
        }
    }
}

/// Up to a vector's lanes of rows and of columns.
struct Square<T> {
    to: *mut T,
    stride: isize,
    from: *const T,
    row_stride: isize,
}

impl<T: Scalar> Square<T> {
    /// Turns rows into columns, and moves on to the next square on the right. Only one at an `EDGE` may be smaller.
    ///
    /// # Safety
    /// The processor must have `V`'s instructions, and the square must lie in the source and have its place in the
    /// destination.
    #[inline(always)]
    unsafe fn turn<V: Simd<T>, const PAD: bool, const EDGE: bool>(&mut self, height: usize, width: usize) {
        // SAFETY: the caller vouches for these rows and columns.
        unsafe {
            let (mut rows, mut from, along, down) =
                ([V::zero(); MAX_LANES], self.from, V::mask(width), V::mask(height));
            unrolled!(row in 0..V::LANES, while row < height, {
                rows[row] = V::load_if::<EDGE>(from, along);
                from = opaque_ptr(from.wrapping_offset(self.row_stride));
            });
            let columns = transpose_square(rows);
            unrolled!(col in 0..V::LANES, while col < width, {
                if PAD { columns[col].store(self.to) } else { columns[col].store_if::<EDGE>(self.to, down) };
                self.to = opaque_ptr(self.to.wrapping_offset(self.stride)).cast_mut();
            });
        }
        self.from = self.from.wrapping_add(V::LANES);
    }
}

/// Turns one chunk of two vectors' worth of rows into columns. The second vector starts `second` rows down.
struct Transposition {
    stride: isize,
    row_stride: isize,
    second: usize,
}

impl Transposition {
    /// # Safety
    /// The processor must have `V`'s instructions, and both pointers must have all the rows and columns of this block.
    #[inline(always)]
    unsafe fn run<T: Scalar, V: Simd<T>>(&self, to: *mut T, from: *const T) {
        for row in [0, self.second] {
            // SAFETY: the caller vouches for these rows and columns.
            unsafe {
                let columns = V::load_transposed(from.offset(row as isize * self.row_stride), self.row_stride);
                for col in 0..chunk_len::<T>() {
                    columns[col].store(to.offset(col as isize * self.stride).add(row));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::Matrix;
    use crate::testing::{Random, for_each_scalar};

    #[test]
    fn copies_between_any_layouts() {
        fn check<T: Scalar>(random: &mut Random) {
            for isa in Isa::available() {
                let [rows, cols] = random.pick(&[[70, 70], [600, 10], [10, 600]]).map(|bound| random.below(bound));
                let (values, zeros) = (random.matrix::<T>(rows, cols), Matrix::zeros(rows, cols));
                let (from, mut to) = (random.operand(values.as_ref()), random.operand(zeros.as_ref()));
                let from = from.as_ref().conj_if(random.flip());
                let from = if random.below(4) == 0 { from.reverse() } else { from };
                isa.copy(to.as_mut(), from);
                assert_eq!(Matrix::copy_of(to.as_ref()), Matrix::copy_of(from));
            }
        }
        (0..120).for_each(|seed| for_each_scalar!(check(&mut Random::new(seed))));
    }
}
